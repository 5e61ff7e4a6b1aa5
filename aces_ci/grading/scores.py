"""Builds scores from parts."""

from collections.abc import Iterable

from aces_ci.results.trial import Score


def yes_or_no(holds: bool, if_so: str, if_not: str) -> Score:
    return Score(value=holds, evidence=[if_so if holds else if_not])


def mean_of(parts: Iterable[Score | None]) -> Score | None:
    """Returns the mean of the parts that are present. The mean of none is absent."""
    present = [part for part in parts if part]
    if not present:
        return None
    evidence = [line for part in present for line in part.evidence]
    return Score(value=sum(part.value for part in present) / len(present), evidence=evidence)


def summary_of(parts: dict[str, Score | None]) -> Score | None:
    """Returns the mean of whole metrics, which carry their own evidence."""
    return mean_of(
        Score(value=part.value, evidence=[f"{name} {part.value:.2f}"]) for name, part in parts.items() if part
    )
