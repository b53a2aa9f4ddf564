"""A reading counts from its own stamp, and each row given gets one answer."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plantsense as ps
from plantsense.data.grid import on_grid
from plantsense.data.options import Selection
from plantsense.data.selection import select
from plantsense.durations import parse_duration
from plantsense.io.reading import as_table

rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, 300))
Y = 2 * A + rng.normal(0, 0.3, 300)
HOURS = {
    "three days a week": 24 * np.tile([2, 2, 3], 100),
    "1 to 4 days": 24 * rng.integers(1, 5, 300),
    "5 to 9 hours": rng.integers(5, 10, 300),
    "at random": 0.02 + rng.exponential(10, 300),
    "in groups of three": np.tile([23.96, 0.02, 0.02], 100),
    "nearly even": np.repeat([87, 60, 85], [140, 40, 120]) / 60,
}


def at(hours, **columns):
    times = np.datetime64("2024-01-01T08:00") + (3600e6 * hours).astype("timedelta64[us]")
    return pl.DataFrame({"time": times} | columns)


def fitted(hours, **options):
    sensor = ps.SoftSensor("y", lab_delay="30min", method="pls", **options)
    return sensor.fit(at(hours, a=A, b=B)[:200], at(hours, y=Y)[:200])


@pytest.mark.parametrize("calendar", HOURS)
def test_a_result_is_paired_with_the_inputs_of_its_own_row(calendar):
    hours = HOURS[calendar].cumsum()
    sensor, rows, lab = fitted(hours), at(hours, a=A, b=B), at(hours, y=Y)
    outputs = sensor.predict(rows, lab)
    assert outputs["time"].equals(rows["time"])
    assert np.sqrt(np.mean((outputs["estimate"].to_numpy() - Y)[200:] ** 2)) < 0.36
    assert outputs["reason"].str.contains("rows are missing").mean() <= 0.01
    for evaluation in (sensor.evaluation_, sensor.review(rows, lab).evaluation):
        assert evaluation.scores[0].rmse < 0.38


def test_a_chosen_rate_does_not_move_a_reading_to_a_later_row():
    assert fitted(HOURS["1 to 4 days"].cumsum(), every="1d").evaluation_.scores[0].rmse < 0.38


def test_rows_that_keep_coming_much_faster_are_averaged():
    sensor = fitted(HOURS["5 to 9 hours"].cumsum())
    estimates = sensor.predict(at(9000 + np.arange(300) / 2, a=A, b=B))["estimate"]
    assert estimates[20:].n_unique() == pytest.approx(140 / 7, abs=2)


def test_rows_of_one_time_are_averaged_and_each_gets_the_answer():
    hours = HOURS["1 to 4 days"].cumsum()
    sensor = fitted(hours)
    twice = pl.concat([at(hours, a=A + shift, b=B) for shift in (-1, 1)]).sort("time")
    once = sensor.predict(at(hours, a=A, b=B))
    assert_frame_equal(sensor.predict(twice), once[np.arange(300).repeat(2)])


@pytest.fixture(scope="module")
def on_change():
    """Three tags, each with its own stamps."""
    rng, tags = np.random.default_rng(1), []
    for number, tag in enumerate("abc"):
        hours = (rng.integers(10, 120, 900).cumsum() + number / 4) / 3600
        tags.append(at(hours, **{tag: rng.normal(size=900)}))
    return as_table(pl.concat(tags, how="diagonal").sort("time"))


@pytest.mark.parametrize("filled", [False, True])
def test_tags_with_their_own_stamps_are_averaged_by_time(on_change, filled):
    table = as_table(on_change.fill_null(strategy="forward")) if filled else on_change
    chosen = select(table, Selection(every="5min"))
    assert_frame_equal(chosen.table[:150], on_grid(on_change, parse_duration("5min"))[:150])
    assert select(table, Selection()).uneven is None


def test_a_wide_export_stored_on_change_gets_the_latest_answer_at_each_row(on_change):
    monitor = ps.Monitor(method="pca").fit(on_change)
    by_period = monitor.predict(on_grid(on_change, monitor.fitted_.preprocessor.period))
    expected = on_change.select("time").join_asof(by_period, on="time")
    assert monitor.predict(on_change)["score"].equals(expected["score"])
    long = on_change.unpivot(index="time", variable_name="tag").drop_nulls()
    assert monitor.predict(long)["score"].equals(by_period["score"])
