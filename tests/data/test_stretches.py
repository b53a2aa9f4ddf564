import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plantsense.data.periods import mask_of
from plantsense.data.stretches import frozen_runs
from plantsense.runtime.limits import FROZEN, TagLimits


@given(st.integers(0, 10_000), st.integers(0, 4), st.sampled_from([0, 1, 6]), st.booleans())
def test_inspect_and_a_model_find_the_same_frozen_runs(seed, count, decimals, rests):
    rng = np.random.default_rng(seed)
    values = rng.normal(5, 3, 2000).round(decimals).clip(2 if rests else None)
    for start in rng.integers(0, 1900, count):
        values[start : start + rng.integers(8, 60)] = values[start]
    values[rng.integers(0, 2000, 30)] = np.nan
    limits = TagLimits.learn([values], np.arange(2000), drop_wild=False)
    flagged = limits.judge(values[:, None].copy(), limits.start())[:, 0] == FROZEN
    runs = frozen_runs(values)
    assert flagged[runs[:, 1] - 1].all()
    assert not flagged[~mask_of(runs, len(values))].any()


def test_a_run_starts_at_the_first_repeat():
    values = np.arange(1000.0)
    values[500:513], values[700:712] = 500, 700
    assert frozen_runs(values).tolist() == [[501, 513]]
