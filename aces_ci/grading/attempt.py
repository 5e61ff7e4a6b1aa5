"""The old name of `trial_facts.TrialFacts`."""

from aces_ci.grading.trial_facts import TrialFacts as Attempt

__all__ = ["Attempt"]
