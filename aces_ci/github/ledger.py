"""Live verdicts and waivers by content digest, kept in a hidden first line of what the action posts."""

import base64
import re
import time
import zlib
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from aces_ci.record import Record
from aces_ci.report.escape import clip
from aces_ci.results.history import SkillIdentity
from aces_ci.results.report import Attempt, Interval, LiveResult, SkillReport, SkillVerdict

MOST_UNPACKED_BYTES = 20_000_000
MOST_REVIEWS = 20
# An error is retried, which is pointless beside a result that blocks anyway.
WORST_FIRST: tuple[SkillVerdict, ...] = ("fail", "inconclusive", "error", "pass", "not_measured")


class Entry(Record):
    path: str
    digest: str
    setup: str = ""
    commit: str
    verdict: SkillVerdict
    """Of the live run alone. Scans are cheap, and run again every time."""
    blocks: bool = False
    live: list[LiveResult] = []
    labelling: int | None = None
    """For a waiver, the id of the issue event that applied its label."""
    at: int
    """Milliseconds since the epoch."""

    @classmethod
    def of(cls, skill: SkillReport, commit: str) -> "Entry":
        deciding = [result for result in skill.live if result.blocks] or skill.live
        verdict = min((result.verdict for result in deciding), key=WORST_FIRST.index)
        return cls(
            path=skill.path,
            digest=skill.digest,
            setup=skill.setup,
            commit=commit,
            at=_now(),
            verdict=verdict,
            blocks=verdict == "error" or any(result.blocks for result in deciding),
            live=[] if verdict == "error" else [_without_trials(result) for result in skill.live],
        )

    @classmethod
    def of_start(cls, skill: SkillIdentity, commit: str) -> "Entry":
        return cls(path=skill.path, digest=skill.digest, commit=commit, at=_now(), verdict="error", blocks=True)

    @classmethod
    def of_waiver(cls, skill: SkillReport, commit: str, labelling: int) -> "Entry":
        return cls(
            path=skill.path, digest=skill.digest, commit=commit, at=_now(), verdict="waived", labelling=labelling
        )

    @property
    def attempt(self) -> Attempt:
        lifts = [result.lift[result.gate_metric] for result in self.live if result.gate_metric in result.lift]
        worst = min(lifts, key=lambda lift: lift.mean, default=None)
        lift = Interval(mean=worst.mean, low=worst.low, high=worst.high) if worst else None
        return Attempt(digest=self.digest, commit=self.commit, verdict=self.verdict, blocks=self.blocks, lift=lift)


class Ledger(Record):
    entries: list[Entry] = []
    """Oldest first."""
    reviews: dict[Annotated[str, Field(pattern="^[0-9a-f]+$")], str] = {}
    """The rubric's cache files by name, oldest first."""
    overflowed: bool = False
    """Entries that block were dropped for want of room, so having none proves nothing."""
    commit: str = ""
    run: int = 0
    """With `commit`, what the text below the ledger is about."""

    def merged(self, other: "Ledger") -> "Ledger":
        unique = {(entry.at, entry.path, entry.verdict): entry for entry in [*other.entries, *self.entries]}
        ordered = sorted(unique.values(), key=lambda entry: entry.at)
        last = {(entry.path, entry.digest): entry for entry in ordered if not entry.labelling}
        # An error matters only until its content is tried again.
        entries = [entry for entry in ordered if entry.verdict != "error" or last[entry.path, entry.digest] is entry]
        reviews = dict(list((other.reviews | self.reviews).items())[-MOST_REVIEWS:])
        overflowed = self.overflowed or other.overflowed
        return self.model_copy(update={"entries": entries, "reviews": reviews, "overflowed": overflowed})

    def line(self, key: str, most_bytes: int) -> str:
        """Base64 keeps the text of skills from ending the HTML comment."""
        for ledger in self._ever_shorter():
            packed = zlib.compress(ledger.model_dump_json(exclude_defaults=True).encode(), 9)
            line = f"{marker(key)}{base64.b64encode(packed).decode()} -->"
            if len(line) <= most_bytes:
                break
        return line

    @classmethod
    def read(cls, key: str, text: str) -> "Ledger":
        """Only the very start of the text counts. Raises `ValueError` if it is damaged."""
        found = re.match(rf"{re.escape(marker(key))}(\S+) -->", text)
        try:
            packed = base64.b64decode(found[1] if found else "")
            return cls.model_validate_json(zlib.decompressobj().decompress(packed, MOST_UNPACKED_BYTES))
        except zlib.error as error:
            raise ValueError(error) from None

    def _ever_shorter(self) -> Iterator["Ledger"]:
        yield self
        yield self.model_copy(update={"reviews": {}})
        entries = [entry.model_copy(update={"live": list(map(_gist, entry.live))}) for entry in self.entries]
        latest = {entry.path: entry for entry in entries if not entry.labelling}
        # First to go are superseded attempts, then passes. Losing either costs a run, but turns nothing green.
        ranked = sorted(entries, key=lambda e: (bool(e.labelling) or latest[e.path] is e, e.blocks), reverse=True)
        for count in sorted({len(ranked) * tenths // 10 for tenths in range(11)}, reverse=True):
            kept = sorted(ranked[:count], key=lambda entry: entry.at)
            lost = any(entry.blocks and latest[entry.path] is entry for entry in ranked[count:])
            yield self.model_copy(update={"entries": kept, "reviews": {}, "overflowed": self.overflowed or lost})


def marker(key: str) -> str:
    return f"<!-- aces-ci {key} "


def _now() -> int:
    return time.time_ns() // 1_000_000


def _without_trials(result: LiveResult) -> LiveResult:
    """Enough to show the same comment again. Nothing is spent by a run that recalls it."""
    cases = [case.model_copy(update={"trials": [], "prompt": clip(case.prompt, 200)}) for case in result.cases]
    return LiveResult.model_validate({**dict(result), "cases": cases, "spent": {}})


def _gist(result: LiveResult) -> LiveResult:
    gist = result.model_dump(include={"agent", "model", "verdict", "blocks", "gate_metric", "threshold", "workspace"})
    if lift := result.lift.get(result.gate_metric):
        numbers: dict[str, Any] = lift.model_dump(include={"mean", "low", "high", "with_skill", "baseline"})
        gist["lift"] = {result.gate_metric: {name: round(number, 3) for name, number in numbers.items()}}
    return LiveResult.model_validate(gist)
