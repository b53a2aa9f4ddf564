"""Trips, brief upsets, operating modes and wild history, and what the reports say of them."""

import numpy as np
import polars as pl
import pytest

from plantsense import Monitor


def daily(frame, rows, first=0):
    days = np.datetime64("2020-01-01", "us") + (first + np.arange(len(rows))) * 86_400_000_000
    return frame(rows).with_columns(time=days)


def test_a_trip_alarms_the_shutdown_is_not_running_and_the_restart_is_quiet(monitor, watch, later):
    rows = later[:2000]
    rows[500:1000] = np.random.default_rng(0).normal(0, 0.01, (500, 10))
    rows[1000:1030] *= np.linspace(0.1, 1, 30)[:, None]
    outputs = watch(monitor, rows)
    assert outputs["alarm"][500] == 1
    assert outputs["reason"][530:1000].str.contains("not running").all()
    assert outputs["alarm"][530:].fill_null(0).sum() < 20
    assert set(outputs["status"][1200:]) == {"good"}


def test_a_one_day_upset_in_daily_data_alarms(frame, steady):
    rows = steady(1200)
    rows[1100, 3] += 3
    outputs = Monitor().fit(daily(frame, rows[:1000])).predict(daily(frame, rows[1000:], 1000))
    assert outputs["suspects"][100].startswith("T3")


def test_tags_far_off_together_alarm_on_their_first_row(monitor, watch, later):
    rows = later[:200]
    rows[100, :4] = 50 - 5.5
    assert watch(monitor, rows)["alarm"][99:101].to_list() == [0, 1]


def test_a_score_over_the_limit_on_both_sides_of_a_missing_row_alarms(monitor, watch, later):
    rows = later[:200]
    rows[100:103, 3] += 1.5
    rows[101] = np.nan
    assert watch(monitor, rows)["alarm"][100:103].to_list() == [0, None, 1]


@pytest.mark.parametrize("relation", ["power curve", "spare pump"])
def test_a_fault_inside_a_curved_or_switched_relation_is_caught(frame, watch, relation):
    rng, count = np.random.default_rng(0), 6000
    load = 1 + np.sin(np.arange(count) / 37) * np.cos(np.arange(count) / 101)
    if relation == "power curve":
        rows = np.column_stack([load, np.clip(load - 0.4, 0, 1) ** 3 * 2])
    else:
        is_first = rng.integers(2, size=count // 100).repeat(100)
        rows = np.column_stack([1 + load, is_first * (1 + load**2), (1 - is_first) * (3 - load)])
    rows = 10 + rows + rng.normal(0, 0.02, rows.shape)
    monitor = Monitor().fit(frame(rows[:4000]))
    assert watch(monitor, rows[4000:])["alarm"].mean() <= 0.01
    rows[5000:, 1] += 0.5
    assert watch(monitor, rows[4000:])["alarm"][1000:1060].mean() > 0.7


def test_a_change_of_unit_in_the_history_is_named_and_blinds_nothing(frame, steady, watch, later):
    rows = steady(20_000)[:3000]
    rows[:, 2], later[:, 2] = rows[:, 2] * 6, later[:, 2] * 6 * 1.8 + 32
    rows[1500:, 2] = rows[1500:, 2] * 1.8 + 32
    monitor = Monitor().fit(frame(rows))
    later[500:, 2] += 200
    outputs = watch(monitor, later[:1500])
    assert "T2" in monitor.verdict_.in_full()
    assert outputs["alarm"][:500].mean() < 0.02
    assert (outputs["suspects"] + outputs["changed"])[505:].str.contains("T2").all()


def test_a_review_says_first_that_an_alarm_is_on_and_names_its_file(frame, steady, later, tmp_path):
    names = ["AI206; flue O2", *(f"T{tag}" for tag in range(1, 10))]
    frame(steady(20_000)[:3000], names).write_csv(tmp_path / "training.csv")
    later[-60:, 0] += 3
    (table := frame(later, names, 3000)).write_csv(tmp_path / "march.csv")
    review = Monitor().fit(tmp_path / "training.csv").review(tmp_path / "march.csv")
    assert review.verdict.level == "bad"
    assert "alarm is on" in review.summary().splitlines()[0].lower()
    assert f"since {table['time'][-59]:%Y-%m-%d %H:}" in review.verdict
    assert "AI206; flue O2" in review.verdict
    assert "march.csv" in review.page().subtitle and "training.csv" not in review.page().subtitle


def test_a_valve_held_wide_open_is_not_called_a_frozen_instrument(monitor, frame, later):
    rows = later[:2000]
    rows[300:, 3] = 100
    review = monitor.review(frame(rows, first=100_000))
    assert "T3" in review.verdict
    assert "Repair" not in review.summary()


def test_tags_that_go_far_off_together_do_not_vouch_for_each_other(frame, steady):
    rows = steady(3300)
    rows[:, 1] = rows[:, 0] + np.random.default_rng(0).normal(0, 0.01, 3300)
    monitor = Monitor().fit(frame(rows[:3000]))
    rows[3100:, :2] *= 3
    expected = monitor.expected(frame(rows))[3100:].select(pl.col("T0").mean()).item()
    assert expected == pytest.approx(50, abs=3)
