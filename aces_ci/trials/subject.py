from aces_ci.trials.target import targets_of as subjects_of

__all__ = ["subjects_of"]
