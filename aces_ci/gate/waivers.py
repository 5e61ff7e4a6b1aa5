"""Who may waive a live run, and which content a waiver covers."""

from dataclasses import dataclass

from aces_ci.results.ledger import Ledger, LedgerEntry
from aces_ci.results.past import Labelling, Past, WaiverClaim


@dataclass(frozen=True)
class WaiverRuling:
    waived_by: str | None = None
    notes: tuple[str, ...] = ()


def waiver_for(digest: str, entries: list[LedgerEntry], past: Past) -> WaiverRuling:
    """Decides whether the waiver label covers this content. `entries` are the skill's own."""
    claim, label = past.claim, past.facts.waive_label
    if not claim or not digest:
        return WaiverRuling()
    labelling = claim.labelling
    recorded_for_it = any(entry.labelling == labelling.id and entry.digest == digest for entry in entries)
    if recorded_for_it or is_new(claim, past.ledger):
        return WaiverRuling(waived_by=labelling.login)
    if is_recorded(labelling, past.ledger) or may_waive(claim.permission):
        note = f"`{label}` was applied to earlier content. Remove it and apply it again to renew."
    else:
        note = f"`{label}` is ignored: {_why_ignored(claim)}."
    return WaiverRuling(notes=(note,))


def is_new(claim: WaiverClaim, ledger: Ledger) -> bool:
    """Says whether the label covers all that is here now. Once recorded, it covers only what was recorded."""
    return not is_recorded(claim.labelling, ledger) and may_waive(claim.permission) and _saw_the_head(claim)


def is_recorded(labelling: Labelling, ledger: Ledger) -> bool:
    return any(entry.labelling == labelling.id for entry in ledger.entries)


def may_waive(permission: str | None) -> bool:
    """Requires write access. The triage role can apply labels too, and GitHub reports it as `read`."""
    return permission in ("admin", "write")


def _saw_the_head(claim: WaiverClaim) -> bool:
    """Says whether the present head was the head when the label was applied.

    The run that the label started may have left no record: a fork's cannot, and a queued one can be dropped.
    Commit dates can be forged, so the proof is a run at this commit from before the label.
    """
    if claim.started_this_run:
        return True
    if claim.labelling.force_pushed_since:
        return False
    return any(started < claim.labelling.at for started in claim.runs_at_head)


def _why_ignored(claim: WaiverClaim) -> str:
    who = f"`{claim.labelling.login}`, who applied it,"
    if claim.permission_error:
        return f"the access of {who} could not be confirmed ({claim.permission_error})"
    return f"{who} has no write access"
