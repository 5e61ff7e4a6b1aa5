"""Small values for the rules about history. The skill is at `a`, with content `C`, in setup `S`."""

from datetime import UTC, datetime, timedelta

from aces_ci.results.history import SkillIdentity
from aces_ci.results.ledger import Ledger, LedgerEntry
from aces_ci.results.past import Labelling, Past, RunFacts, WaiverClaim
from aces_ci.results.report import Lift, LiveResult

LABELLED_AT = datetime(2026, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


def skill(**fields):
    return SkillIdentity(**{"path": "a", "digest": "C", "setup": "S", "status": "modified", **fields})


def lift(mean):
    return Lift(mean=mean, low=mean - 1, high=mean + 1, with_skill=mean, baseline=0.0)


def result(verdict, **fields):
    blocks = verdict not in ("pass", "not_measured")
    return LiveResult(**{"agent": "inline", "model": "m", "verdict": verdict, "blocks": blocks, **fields})


def entry(verdict, at, **fields):
    """Its commit is `c` and its time, so that a test can tell which entry was used."""
    measured = result(verdict, **{name: fields[name] for name in fields.keys() & {"blocks"}})
    live = [] if verdict == "error" else [measured]
    usual = {"path": "a", "digest": "C", "setup": "S", "commit": f"c{at}", "blocks": measured.blocks, "live": live}
    return LedgerEntry(verdict=verdict, at=at, **{**usual, **fields})


def waiver(at, **fields):
    usual = {"path": "a", "digest": "C", "commit": f"c{at}", "labelling": 7}
    return LedgerEntry(verdict="waived", at=at, **{**usual, **fields})


def claim(permission="write", force_pushed_since=False, **fields):
    return WaiverClaim(Labelling(7, "maintainer", LABELLED_AT, force_pushed_since), permission, **fields)


def facts(kind="pull_request", **fields):
    return RunFacts(kind, "head", "live", "waive", **fields)


def past(*entries, shared=(), claim=None, paths="a", deleted="", overflowed=False, **of_the_run):
    """`paths` and `deleted` are strings of one-letter paths."""
    ledger = Ledger(entries=list(entries), overflowed=overflowed)
    return Past(facts(**of_the_run), ledger, Ledger(entries=list(shared)), claim, frozenset(paths), frozenset(deleted))
