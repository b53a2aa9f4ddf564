"""Faults put into a steady plant are caught and named, and normal rows are left alone."""

import numpy as np
import pytest

from plantsense import Monitor
from plantsense.plants.furnace import simulate_furnace


def furnace(frame, minutes, **how):
    tags = simulate_furnace(minutes, **how)
    del tags["state"]
    return frame(np.column_stack(list(tags.values())), list(tags))


def leaders(outputs):
    return outputs["suspects"].str.split(";").list.first()


@pytest.mark.parametrize("method", ["auto", "pca"])
@pytest.mark.parametrize("rate", [0.002, 0.01, 0.05])
def test_the_false_alarm_rate_holds_on_later_rows(frame, steady, watch, method, rate):
    shares = []
    for seed in range(6):
        rows = steady(13_000, seed=seed)
        monitor = Monitor(rate, method).fit(frame(rows[:3000]))
        shares.append(watch(monitor, rows[3000:])["alarm"].mean())
    assert np.mean(shares) <= rate


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_allowing_more_false_alarms_buys_sensitivity(frame, steady, method):
    fits = (Monitor(rate, method).fit(frame(steady(3000))) for rate in (0.0001, 0.01, 0.1))
    strict, usual, lax = (fit.fitted_.evaluation.sensitivity.typical for fit in fits)
    assert strict > usual > lax


@pytest.mark.parametrize("tag", range(10))
def test_a_bias_well_inside_the_range_names_its_tag_alone(monitor, watch, later, tag):
    rows = later[:300]
    rows[100:, tag] += 1
    outputs = watch(monitor, rows)[110:]
    assert outputs["alarm"].min() == 1
    assert (leaders(outputs) == f"T{tag}").all()
    assert (outputs["suspects"] == f"T{tag}").mean() > 0.8


def test_two_faults_are_named_worst_first(monitor, watch, later):
    rows = later[:300]
    rows[100:, [2, 7]] += [1.5, -4]
    outputs = watch(monitor, rows)[110:]
    assert outputs["suspects"].str.starts_with("T7;T2").mean() > 0.9


def test_a_noisier_tag_is_caught(monitor, watch, later):
    rows = later[:400]
    rows[100:, 4] += np.random.default_rng(0).normal(0, 0.25, 300)
    assert (leaders(watch(monitor, rows)[150:]) == "T4").mean() > 0.9


def test_a_slow_drift_is_not_absorbed(monitor, watch, later):
    rows = later[:5000]
    rows[:, 1] += np.linspace(0, 1, 5000)
    assert (leaders(watch(monitor, rows)[2000:]) == "T1").mean() > 0.98


def test_one_spike_is_no_alarm_and_a_fault_is_one_episode(monitor, watch, later):
    rows = later[:900]
    rows[100, 3] += 2
    rows[300:500, 5] += 0.7
    (episode,) = monitor.episodes(outputs := watch(monitor, rows)).to_dicts()
    assert outputs["score"][100] > 1
    assert outputs["time"][300] < episode["start"] <= outputs["time"][310]
    assert outputs["time"][499] <= episode["end"] <= outputs["time"][620]
    assert (episode["suspects"], episode["ongoing"]) == ("T5", False)


def test_the_on_delay_is_a_time(frame, steady, watch, later):
    monitor = Monitor(on_delay="15min").fit(frame(steady(20_000)[:3000]))
    rows = later[:200]
    rows[100:, 0] += 20
    assert watch(monitor, rows)["alarm"].arg_max() == 115


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_the_reported_sensitivity_is_real(frame, steady, watch, later, method):
    monitor = Monitor(method=method).fit(frame(steady(20_000)[:3000]))

    def alarmed(times):
        shares = []
        for tag, step in enumerate(monitor.fitted_.evaluation.sensitivity.steps):
            rows = later[1000 * tag :][:1000].copy()
            rows[100:, tag] += times * step
            shares.append(watch(monitor, rows)["alarm"][400:].mean())
        return np.array(shares)

    assert alarmed(1).min() > 0.1
    assert alarmed(2).min() > 0.9
    assert alarmed(0.2).mean() < 0.1


def test_expected_values_ignore_the_tag_itself(monitor, frame, later):
    rows = later[:300].copy()
    rows[:, 6] += 3
    expected = monitor.expected(frame(rows))["T6"].to_numpy()
    assert np.std(expected - later[:300, 6]) < 0.2
    assert abs(np.mean(expected - later[:300, 6])) < 0.05


@pytest.mark.parametrize(
    ("fault", "culprits"),
    [
        ("air-leak", {"AI206", "PI207", "TI201"}),
        ("burner-fouling", {"TI201", "TI202", "FI204"}),
        ("sensor-drift", {"TI202"}),
    ],
)
def test_furnace_faults_among_changing_rates_and_states(frame, fault, culprits):
    table = furnace(frame, 5000, fault=(4500, fault))
    outputs = Monitor().fit(table[:4400]).predict(table)
    assert leaders(outputs[4600:]).is_in(culprits).mean() > 0.9


def test_furnaces_keep_to_the_rate_on_average(frame):
    tables = [furnace(frame, 9000, seed=seed) for seed in range(8)]
    shares = [Monitor().fit(table[:4500]).predict(table[4500:])["alarm"].mean() for table in tables]
    assert np.mean(shares) <= 0.01


def test_many_tags_are_modelled_in_groups_that_keep_twins_together(frame, watch):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(1200, 70)), 2) + rng.normal(0, 0.05, (1200, 140))
    rows[1100:, 75] += 1.5
    monitor = Monitor().fit(frame(rows[:1000]))
    outputs = watch(monitor, rows[1000:])
    assert len(monitor.fitted_.engine.groups) == 2
    assert outputs["alarm"][:100].mean() < 0.05
    assert leaders(outputs[105:]).is_in(["T75", "T5"]).all()
    assert monitor.fitted_.evaluation.sensitivity.steps.max() < 0.5


def test_a_long_history_is_learned_from_a_sample(frame, steady, watch):
    rows = steady(140_000, tags=6)
    rows[:, 5] = np.cumsum(np.random.default_rng(0).normal(size=len(rows)))
    monitor = Monitor().fit(frame(rows[:130_000]))
    rows[139_000:, 2] += 2
    outputs = watch(monitor, rows[130_000:])
    assert monitor.fitted_.evaluation.drifting_tags == ["T5"]
    assert outputs["alarm"][:9000].mean() <= 0.01
    assert outputs["alarm"][9020:].min() == 1
