"""The old home of `judge_view.blind_evidence`."""

from aces_ci.grading.judge_view import blind_evidence

__all__ = ["blind_evidence"]
