"""Lines across an outage are bad readings as soon as the past shows them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plantsense as ps
from plantsense.data.periods import mask_of
from plantsense.data.ramps import LineTracker, ramp_runs
from plantsense.inspection.examining import examine
from plantsense.runtime.limits import TagLimits

MINUTE = 60_000_000
ROWS = np.arange(4000)


def flagged(values, times=ROWS * MINUTE, learn_from=2000):
    limits = TagLimits.learn([values[:learn_from]], times[:learn_from], drop_wild=False)
    cleaned = limits.without_ramps(times, values[:, None].copy(), MINUTE, LineTracker.start(1))
    return np.isnan(cleaned[:, 0]) & np.isfinite(values)


def with_line(values, times, first, last):
    values = values.copy()
    values[first:last] = np.interp(times[first:last], times[[first, last]], [45, 55])
    return values


@given(st.integers(0, 999), st.sampled_from([1, 2, 8]), st.booleans())
def test_a_model_finds_from_the_past_what_the_fit_finds_in_hindsight(seed, decimals, uneven):
    rng = np.random.default_rng(seed)
    times = (rng.integers(30, 91, 4000).cumsum() * MINUTE) // 60 if uneven else ROWS * MINUTE
    values = with_line(rng.normal(50, 3, 4000), times, 3000, 3300).round(decimals)
    values[rng.integers(0, 4000, 40)] = np.nan
    found, hindsight = flagged(values, times), mask_of(ramp_runs(values, times), 4000)
    known = np.isfinite(values)
    assert found[3050:3300][known[3050:3300]].all() and hindsight[3030:3297].all()
    assert not (found | hindsight)[np.r_[:2997, 3304:4000]].any()


def test_outages_in_the_training_rows_do_not_make_lines_usual():
    values = np.random.default_rng(0).normal(50, 3, 4000)
    for first in (300, 900, 1500, 3000):
        values = with_line(values, ROWS, first, first + 200)
    assert flagged(values)[3030:3200].all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "kind", ["compressed", "compressed in calm times", "totaliser", "set point"]
)
def test_a_tag_that_is_usually_straight_is_left_alone(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "totaliser":
        values = rng.normal(10, 0.3, 4000).cumsum().round()
    elif kind == "set point":
        values = np.interp(
            ROWS, rng.integers(40, 200, 60).cumsum(), rng.normal(50, 5, 30).repeat(2)
        )
    else:
        intervals = rng.geometric(1 / 40, 4000)
        if kind != "compressed":
            intervals[rng.random(4000) < 0.97] = 1
        values = np.interp(ROWS, intervals.cumsum(), rng.normal(50, 3, 4000)).round(2)
    assert not flagged(values).any() and not len(ramp_runs(values, ROWS))


def test_inspect_finds_a_line_through_uneven_rows():
    rng = np.random.default_rng(0)
    times = rng.integers(30, 91, 1000).cumsum() * 1_000_000
    line, noise = with_line(rng.normal(50, 3, 1000), times, 500, 600), rng.normal(size=1000)
    table = ps.read(pl.DataFrame({"time": times.astype("datetime64[us]"), "a": line, "b": noise}))
    ((first, last),) = examine(table).tags[0].periods["interpolated"]
    assert times[499] <= first <= times[502] and times[598] <= last <= times[601]


def test_predict_and_step_give_no_answer_inside_a_filled_outage():
    values = np.random.default_rng(0).normal(50, 3, (3, 1400))
    times = np.datetime64("2024-01-01", "us") + ROWS[:1400] * np.timedelta64(1, "m")
    filled = [with_line(tag, ROWS, 1100, 1300) for tag in values]
    table = pl.DataFrame({"time": times} | dict(zip("abc", filled, strict=True)))
    monitor = ps.Monitor(method="pca").fit(table[:1000])
    statuses, stream = monitor.predict(table[1000:])["status"], monitor.start()
    assert set(statuses[125:300]) == {"bad"} and "bad" not in {*statuses[:119], *statuses[302:]}
    for row, status in zip(table[1000:].to_dicts(), statuses, strict=True):
        assert stream.step(row["time"], row).status == status
