import numpy as np
import pytest

from plantsense.numerics.scaling import Scaler


@pytest.mark.parametrize("level", [0.1, 1 / 3, 1e6 + 0.1])
def test_a_long_constant_column_does_not_vary(level):
    noise = np.random.default_rng(0).normal(level, 1e-9 * level, 1_000_000)
    scaler = Scaler.fit(np.column_stack([np.full(len(noise), level), noise]))
    assert (scaler.centre[0], scaler.scale[0]) == (level, 1)
    assert scaler.scale[1] == pytest.approx(1e-9 * level, rel=0.01)
