import base64
import json
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aces_ci.gate.history import attempt_of
from aces_ci.gate.recording import verdict_entry
from aces_ci.github.hidden_line import DamagedLedger, LaterLedger, marker, read_line, write_line
from aces_ci.record import digest
from aces_ci.results.ledger import Ledger
from aces_ci.results.report import CaseResult, Lift, LiveResult, SkillReport

KEY = "4318b4d03a1a"
RELEASED_COMMENT = Path(__file__).with_name("format-1") / "comment.md"
"""As 0.1.0 posted it. Never write it again."""


def entry(path, version=0):
    noise = int(digest(path, version)[:6], 16) / 2**24
    lift = Lift(mean=noise, low=noise / 3, high=noise * 1.1, with_skill=noise, baseline=noise / 7)
    cases = [CaseResult(id=str(n), prompt=digest(path, n), activation="expected") for n in range(3)]
    result = LiveResult(agent="a", model="m", verdict="fail", blocks=True, lift={"task": lift}, cases=cases)
    skill = SkillReport(path=path, name="", digest=digest(path, version), setup=digest(version, path), live=[result])
    return verdict_entry(skill, digest(version) + "c" * 8, at=1_800_000_000_000 + version * 654_321)


def reread(ledger, most_bytes=40_000):
    line = write_line(ledger, KEY, most_bytes)
    assert len(line.encode()) <= most_bytes
    return read_line(line, KEY)


def unpacked(line):
    return json.loads(zlib.decompress(base64.b64decode(line.split()[3])))


def within(part, whole):
    if isinstance(part, dict):
        return all(name in whole and within(value, whole[name]) for name, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(within, part, whole))
    return part == whole


def test_the_first_releases_ledger_opens_whole():
    text = RELEASED_COMMENT.read_text(encoding="utf-8")
    ledger = read_line(text, KEY)
    assert sorted(each.verdict for each in ledger.entries) == ["fail", "fail", "pass", "waived", "waived"]
    assert within(unpacked(text), ledger.model_dump(mode="json"))


def test_the_format_is_written_even_for_an_empty_ledger():
    assert unpacked(write_line(Ledger(), KEY, 1000)) == {"format": 1}


def test_a_later_format_is_not_called_damage():
    packed = base64.b64encode(zlib.compress(b'{"format": 2, "entries": "new"}')).decode()
    with pytest.raises(LaterLedger, match=r"format 2.*update the action"):
        read_line(f"{marker(KEY)}{packed} -->", KEY)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text() | st.sampled_from(["--> <!--", "\n\n", marker(KEY)]))
def test_any_path_survives_and_cannot_end_the_hidden_line(path):
    ledger = Ledger(entries=[entry(path)])
    assert reread(ledger) == ledger
    assert "-" not in write_line(ledger, KEY, 40_000).removeprefix(marker(KEY)).removesuffix("-->")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, 400), st.integers(0, 5), st.text(max_size=3))
def test_a_damaged_line_is_refused_or_reads_the_same(start, length, inserted):
    ledger = Ledger(entries=[entry("a")])
    line = write_line(ledger, KEY, 40_000)
    with suppress(DamagedLedger):
        assert read_line(line[:start] + inserted + line[start + length :], KEY) == ledger


def test_277_verdicts_fit_with_their_lifts():
    kept = reread(Ledger(entries=[entry(f"skills/skill-{number}") for number in range(277)]))
    assert len(kept.entries) == 277
    assert all(attempt_of(each).lift for each in kept.entries)


def test_ten_blocked_attempts_at_each_of_100_skills_are_all_counted():
    kept = reread(Ledger(entries=[entry(f"skills/s-{n}", version) for version in range(10) for n in range(100)]))
    assert sum(each.blocks for each in kept.entries) == 1000
    assert not kept.overflowed
