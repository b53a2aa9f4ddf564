from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plantsense import PlantsenseError
from plantsense.data.grid import is_regular, on_grid, period_of
from plantsense.durations import format_duration, parse_duration
from plantsense.io import merging
from plantsense.io.reading import as_table

MINUTE = timedelta(minutes=1)


def on_change(seed, count=400):
    rng = np.random.default_rng(seed)
    return np.cumsum(rng.integers(1, 60, count) ** 2 // 30 + 1), rng.normal(50, 5, count)


@pytest.mark.parametrize("seed", range(3))
def test_means_equal_those_of_a_signal_held_second_by_second(timed, seed):
    seconds, values = on_change(seed)
    seconds -= seconds[0]
    held = values[np.searchsorted(seconds, np.arange(-(-seconds[-1] // 60) * 60), "right") - 1]
    means = on_grid(timed(seconds, x=values), MINUTE)["x"]
    np.testing.assert_allclose(means, [values[0], *held.reshape(-1, 60).mean(axis=1)])


@pytest.mark.parametrize("seed", range(3))
def test_later_readings_change_no_earlier_row(timed, seed):
    seconds, values = on_change(seed)
    table = timed(seconds, x=values, y=[v if v > 55 else None for v in values])
    early = on_grid(as_table(table[:250]), MINUTE)[:-1]
    assert_frame_equal(early, on_grid(table, MINUTE)[: early.height])


def test_even_rows_stand_for_the_interval_before_them(timed):
    table = timed(x=[1, 2, 4, np.nan, 8], mode=list("aabba"))
    assert_frame_equal(on_grid(table, MINUTE), table)
    assert on_grid(table, 2 * MINUTE).drop("time").rows() == [(1, "a"), (3, "b"), (8, "a")]


def test_a_dead_tag_is_held_only_so_long_and_a_set_point_lasts(timed):
    table = timed(
        alive=np.arange(200.0), dead=[0.1] * 50 + [None] * 150, target=[7.0] + [None] * 199
    )
    grid = on_grid(table, MINUTE)
    assert grid["dead"].to_list() == [0.1] * 55 + [None] * 145
    assert grid["target"].to_list() == [7] * 200


def test_a_bad_reading_ends_the_hold(timed):
    grid = on_grid(timed([0, 20, 50, 170, 200], x=[1, 4, np.nan, 6, 6]), MINUTE)
    np.testing.assert_allclose(grid["x"], [1, 2.8, np.nan, 6, 6])


def test_a_stray_date_adds_one_row(timed):
    seconds, values = on_change(0)
    whole = on_grid(timed([-54 * 365 * 86400, *seconds], x=[0, *values]), MINUTE)
    assert whole["time"][0].year == 1970
    assert_frame_equal(whole[1:], on_grid(timed(seconds, x=values), MINUTE))


def test_a_blow_up_is_refused():
    table = as_table(
        pl.DataFrame({"time": [datetime(1970, 1, 1), datetime(2024, 1, 1)], "x": [1, 2]})
    )
    with pytest.raises(PlantsenseError, match=r"1970-01-01.*--every"):
        on_grid(table, timedelta(seconds=1))


def test_a_huge_sparse_export_goes_straight_onto_the_grid(timed, monkeypatch):
    tags = [timed(on_change(seed)[0] + seed / 100, value=on_change(seed)[1]) for seed in range(12)]
    long = pl.concat(tag.with_columns(tag=pl.lit(f"T{n}")) for n, tag in enumerate(tags))
    expected = on_grid(as_table(long))
    monkeypatch.setattr(merging, "MAX_SPARSE_CELLS", 0)
    assert_frame_equal(as_table(long), expected)


@pytest.mark.parametrize(
    ("seconds", "regular"),
    [
        ([0], True),
        ([0, 60, 864000], True),
        ([0, 60, 120, 240, 300, 360, 420], True),
        (60 * np.arange(300) + np.random.default_rng(0).uniform(-5, 5, 300), True),
        ([0, 0, 0, 1, 1, 1, 2, 2], False),
        (on_change(0)[0], False),
    ],
)
def test_regularity(timed, seconds, regular):
    rows = len(seconds)
    table = timed(seconds, x=np.arange(rows) + 0.5, lab=[1.0] + [None] * (rows - 1))
    assert is_regular(table) == regular
    if regular and rows > 1:
        assert period_of(table) == MINUTE


def test_durations():
    assert parse_duration("1h30min") == parse_duration("1.5 H") == timedelta(minutes=90)
    assert [format_duration(timedelta(seconds=s)) for s in (0, 90, 9000)] == [
        "0 s",
        "1.5 min",
        "2.5 h",
    ]
    for wrong in ("5", "-1h", "2 moons", "", "9" * 400 + "d"):
        with pytest.raises(PlantsenseError):
            parse_duration(wrong)
