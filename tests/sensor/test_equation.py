"""The equation finds a known plant, obeys the engineer, and follows the lab."""

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.sensor.equation.bias import Bias, BiasRule


def fitted(unit, lab=None, **options):
    sensor = ps.SoftSensor("y", lab_delay="10min", method="equation", **options)
    return sensor.fit(unit.plant[:3000], (unit.lab if lab is None else lab)[:150])


@pytest.fixture(scope="module")
def equation(unit):
    return fitted(unit)


def test_it_finds_the_plant_and_leaves_out_the_idle_tag(equation, unit):
    assert equation.tags_ == ("x0", "x1")
    assert list(equation.gains()["gain"]) == pytest.approx([2, -1], rel=0.04)
    estimates = equation.predict(unit.plant[3000:], unit.lab[150:])["estimate"].to_numpy()
    assert np.sqrt(np.mean((estimates - unit.truth[3000:])[100:] ** 2)) < 0.06
    assert equation.gains().select("dead_time_s", "lag_s").row(1) == (0, 0)
    assert "with --method auto" in equation.verdict_.reasons[0]
    assert "x1 (dead time none, filter none)" in equation.summary()


def test_it_can_be_reviewed_and_explained(equation, unit):
    plant, lab = unit.plant[3000:], unit.lab[150:]
    assert equation.evaluate(plant, lab).verdict.level == "good"
    move = equation.explain(plant, lab, start=unit.times[3500], end=unit.times[3640])
    parts = dict(move.contributions.select("tag", "contribution").rows())
    assert parts["x1"] == pytest.approx(plant["x1"][500] - plant["x1"][640], rel=0.04)


def test_it_adds_a_product_where_that_pays(unit):
    x1, x2 = (unit.plant[tag].to_numpy()[19::20] for tag in ("x1", "x2"))
    sensor = fitted(unit, unit.lab.with_columns(pl.col("y") + 0.4 * x1 * x2))
    changes = [sensor.what_if({"x2": 1}, {"x1": level, "x2": 0}).change for level in (-1, 1)]
    assert changes == pytest.approx([-0.4, 0.4], abs=0.05)


def test_it_obeys_signs_dead_times_and_kept_tags(unit):
    sensor = fitted(unit, sign=["x1=+"], dead_time=["x0=15min..20min"], keep=["x2"])
    assert sensor.tags_ == ("x0", "x1", "x2")
    assert np.diff(sensor.response_curves().filter(tag="x1")["estimate"]).min() >= 0
    delays = sensor.engine_.features.delays
    assert all(15 <= lag <= 20 for lag in delays.lags[delays.tags == 0])


def test_a_wrong_result_is_set_aside_and_a_shift_is_followed(equation, unit):
    errors = np.zeros(100)
    errors[20], errors[60:] = 50, 5
    lab = unit.lab[150:].with_columns(pl.col("y") + errors)
    outputs = equation.predict(unit.plant[3000:], lab)
    offsets = outputs["estimate"].to_numpy() - unit.truth[3000:]
    assert np.abs(offsets[100:1200]).max() < 0.25
    assert np.abs(offsets[1250:] - 5).max() < 0.35
    assert "set aside" in outputs["reason"][435]


def test_a_corrected_or_withdrawn_result_counts_as_if_it_had_always_been_so(equation, unit):
    def last_estimate(results, change=lambda stream: None):
        stream = equation.start()
        for time, value in results:
            stream.add_lab(time, value)
        for row in unit.plant[3000:3101].to_dicts():
            if row["time"] == unit.times[3100]:
                change(stream)
            output = stream.step(row["time"], row)
        return output.estimate

    (time, value), *later = unit.lab[150:154].rows()
    wrong = [(time, value + 1), *later]
    right = last_estimate([(time, value), *later])
    assert last_estimate(wrong) != pytest.approx(right)
    assert last_estimate(wrong, lambda s: s.add_lab(time, value)) == pytest.approx(right)
    assert last_estimate(wrong, lambda s: s.withdraw_lab(time)) == pytest.approx(
        last_estimate(later)
    )


def test_the_fit_and_the_run_use_the_same_bias_update():
    random, rule = np.random.default_rng(0), BiasRule(0.1, 0.5, 30.0)
    times, residuals = random.integers(1, 40, 50).cumsum(), random.normal(size=50)
    biases = [Bias(0.0)]
    for time, residual in zip(times.tolist(), residuals, strict=True):
        biases.append(rule.updated(biases[-1], time, residual))
    known = (np.arange(50) - 2).clip(min=0)
    expected = residuals - [rule.at(biases[k], time) for k, time in zip(known, times, strict=True)]
    assert rule.errors(residuals[:, None], times, known).ravel() == pytest.approx(expected)


def test_an_equation_from_few_results_soon_follows_a_small_lasting_shift(make_unit):
    unit, rng = make_unit(2400), np.random.default_rng(0)
    shift = 0.8 * (np.arange(120) >= 80)
    lab = unit.lab.with_columns(y=pl.col("y") + rng.normal(0, 0.3, 120) + shift)
    sensor = ps.SoftSensor("y", lab_delay="10min", method="equation")
    outputs = sensor.fit(unit.plant[:1600], lab[:80]).predict(unit.plant, lab)
    assert abs((outputs["estimate"].to_numpy() - unit.truth)[1900:2100].mean() - 0.8) < 0.2


def test_a_kept_tag_without_effect_gets_no_long_delay_by_chance(make_unit):
    for seed in range(5):
        unit = make_unit(2400, every=40, seconds=3600, seed=seed)
        sensor = ps.SoftSensor("y", lab_delay="4h", method="equation", keep="x2")
        idle = sensor.fit(unit.plant, unit.lab).gains().filter(tag="x2")
        assert (idle["dead_time_s"] + idle["lag_s"]).item() <= 12 * 3600
