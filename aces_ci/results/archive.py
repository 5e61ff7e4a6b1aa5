"""Trials in an output folder: `trials/ID/trajectory.json` is plain ATIF, and `trial.json` holds the rest."""

from pathlib import Path

from pydantic_core import from_json

from aces_ci.files import write_atomically
from aces_ci.results.trial import Trial


def save(output: Path, trial: Trial) -> None:
    folder = output / "trials" / trial.id
    write_atomically(folder / "trajectory.json", trial.outcome.trajectory.to_json())
    write_atomically(folder / "trial.json", trial.model_dump_json(exclude={"outcome": {"trajectory"}}, indent=1))


def load(output: Path, trial_id: str) -> Trial | None:
    """None where the trial is missing or unreadable."""
    folder = output / "trials" / Path(trial_id).name
    try:
        fields = from_json((folder / "trial.json").read_bytes())
        fields["outcome"]["trajectory"] = from_json((folder / "trajectory.json").read_bytes())
        return Trial.model_validate(fields)
    except (OSError, ValueError, LookupError, TypeError):
        return None
