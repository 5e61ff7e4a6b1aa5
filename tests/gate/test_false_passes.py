"""A quick form of benchmarks/gate.py."""

import numpy as np
import pytest

from benchmarks.gate import SCORES, false_passes


@pytest.mark.parametrize("scores", SCORES)
def test_a_lift_at_the_threshold_seldom_passes(scores):
    assert np.mean([false_passes("The gate, at its defaults", 150, scores, cases) for cases in (1, 4, 20)]) <= 0.05
