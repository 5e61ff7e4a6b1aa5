from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.github.ledger import Entry, Ledger, marker
from aces_ci.record import digest
from aces_ci.results.report import CaseResult, Lift, LiveResult, SkillReport

KEY = "0123456789ab"


def entry(path, verdict="fail", version=0):
    noise = int(digest(path, version)[:6], 16) / 2**24
    lift = Lift(mean=noise, low=noise / 3, high=noise * 1.1, with_skill=noise, baseline=noise / 7)
    cases = [CaseResult(id=str(n), prompt=digest(path, n), activation="expected") for n in range(3)]
    result = LiveResult(
        agent="a", model="m", verdict=verdict, blocks=verdict != "pass", lift={"task": lift}, cases=cases
    )
    skill = SkillReport(path=path, name="", digest=digest(path, version), setup=digest(version, path), live=[result])
    return Entry.of(skill, "c" * 40)


def reread(ledger, most_bytes=40_000):
    line = ledger.line(KEY, most_bytes)
    assert len(line.encode()) <= most_bytes
    return Ledger.read(KEY, line)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text() | st.sampled_from(["--> <!--", "\n\n", marker(KEY)]))
def test_any_path_survives_and_cannot_end_the_hidden_line(path):
    ledger = Ledger(entries=[entry(path)])
    assert reread(ledger) == ledger
    assert "-" not in ledger.line(KEY, 40_000).removeprefix(marker(KEY)).removesuffix("-->")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 400), st.integers(0, 5), st.text(max_size=3))
def test_a_damaged_line_is_refused_or_reads_the_same(start, length, inserted):
    ledger = Ledger(entries=[entry("a").model_copy(update={"at": 1})])
    line = ledger.line(KEY, 40_000)
    with suppress(ValueError):
        assert Ledger.read(KEY, line[:start] + inserted + line[start + length :]) == ledger


def test_277_verdicts_fit_with_their_lifts():
    kept = reread(Ledger(entries=[entry(f"skills/skill-{number}") for number in range(277)]))
    assert (len(kept.entries), kept.overflowed) == (277, False)
    assert all(each.attempt.lift for each in kept.entries)


def test_failures_are_the_last_to_go_and_their_loss_is_remembered():
    superseded, passes = [entry(f"f{n}", version=1) for n in range(20)], [entry(f"p{n}", "pass") for n in range(100)]
    failures = [entry(f"f{n}") for n in range(20)]
    ledger = Ledger(entries=[*superseded, *failures, *passes])
    kept = reread(ledger, 6_000)
    assert {each.digest for each in kept.entries if each.blocks} == {each.digest for each in failures}
    assert not kept.overflowed
    assert Ledger().merged(reread(ledger, 1_000)).overflowed


def test_one_agents_failure_is_kept_although_another_had_an_error():
    def recorded(*verdicts):
        live = [LiveResult(agent=v, model="m", verdict=v, blocks=v != "pass") for v in verdicts]
        made = Entry.of(SkillReport(path="a", name="a", live=live), "c")
        return made.verdict, made.blocks, len(made.live)

    assert recorded("error", "fail") == ("fail", True, 2)
    assert recorded("error", "pass") == ("error", True, 0)
