"""The result of a run of some cases, or of one arm."""

from aces_ci.gate.live import LiveVerdict


def rehearsal_verdict(problem: str | None) -> LiveVerdict:
    """Never passes or fails a skill, whatever its trials scored."""
    if problem:
        return LiveVerdict("error", blocks=True, reasons=[problem])
    return LiveVerdict("not_measured", blocks=False, reasons=["This run was partial, so it gives no verdict."])
