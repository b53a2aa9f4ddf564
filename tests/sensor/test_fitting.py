"""Fitting on a plant whose equation is known."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

import plantsense as ps

MINUTE = 60e6


def error_after(sensor, unit, row):
    estimates = sensor.predict(unit.plant, unit.lab)["estimate"].to_numpy()
    return np.sqrt(np.mean((estimates - unit.truth)[row:] ** 2))


def test_it_finds_the_tags_their_gains_and_their_delays(sensor):
    found = {each.tag: each for each in sensor.evaluation_.influences}
    assert found["x0"].gain == pytest.approx(2, rel=0.1)
    assert found["x0"].dead_time / MINUTE == pytest.approx(12, abs=3)
    assert found["x0"].lag / MINUTE == pytest.approx(8, abs=3)
    assert found["x1"].gain == pytest.approx(-1, rel=0.1)
    assert found["x1"].dead_time + found["x1"].lag <= MINUTE
    assert found["x2"].share < 0.005


def test_later_estimates_are_near_the_truth_and_the_interval_holds(sensor, unit):
    assert error_after(sensor, unit, 3000) < 0.06 * unit.truth.std()
    outputs = sensor.predict(unit.plant, unit.lab).join(unit.lab[150:], on="time")
    assert 0.82 <= outputs["y"].is_between(outputs["lower"], outputs["upper"]).mean() <= 0.98


def test_the_verdict_is_earned_on_the_later_results_alone(sensor, unit):
    evaluation = sensor.evaluation_
    np.testing.assert_array_equal(evaluation.values, unit.lab["y"][105:150])
    last = next(score for score in evaluation.scores if score.name == "last lab result")
    assert last.rmse == pytest.approx(np.sqrt((unit.lab["y"].diff()[105:150] ** 2).mean()))
    assert {"auto", "pls"} < {score.name for score in evaluation.scores}


def test_a_sensor_with_nothing_to_go_on_says_so_first(make_unit):
    unit = make_unit()
    noise = unit.lab.with_columns(y=np.random.default_rng(1).normal(size=unit.lab.height))
    assert re.match("Do not use|Unproven", ps.SoftSensor("y").fit(unit.plant, noise).summary())


@pytest.mark.parametrize(
    ("rows", "tags", "every", "seconds", "share"),
    [(1800, 3, 30, 1, 0.3), (1800, 3, 30, 86400, 0.3), (3000, 150, 10, 60, 0.15)],
)
def test_few_results_many_tags_and_any_time_scale(make_unit, rows, tags, every, seconds, share):
    unit = make_unit(rows, tags, every, seconds)
    sensor = ps.SoftSensor("y").fit(unit.plant[: rows // 2], unit.lab[: rows // 2 // every])
    assert error_after(sensor, unit, rows // 2) < share * unit.truth.std()


def test_two_tags_that_act_only_together_are_found_among_many(make_unit):
    plant = make_unit(4000, tags=60).plant
    lab = plant.select("time", y=pl.col("x0") + pl.col("x17") * pl.col("x41"))[::8]
    influences = ps.SoftSensor("y").fit(plant, lab).evaluation_.influences
    assert {each.tag for each in influences[:3]} == {"x0", "x17", "x41"}


@pytest.mark.parametrize("held", [False, True])
def test_the_target_may_be_a_column_of_the_export(unit, sensor, held):
    plant = unit.plant[:3000].join(unit.lab, on="time", how="left")
    plant = plant.with_columns(pl.col("y").forward_fill()) if held else plant
    own = ps.SoftSensor("y", lab_delay="10min").fit(plant)
    assert "y" not in own.tags_
    assert own.evaluation_.rmse == pytest.approx(sensor.evaluation_.rmse, rel=0.01)


def test_the_pls_equation_is_in_engineering_units(unit):
    plant = unit.plant.with_columns(x0=300 + 10 * pl.col("x0"))
    lab = plant.select("time", y=5 + 0.2 * pl.col("x0").shift(3) - pl.col("x1"))[20::20]
    sensor = ps.SoftSensor("y", method="pls").fit(plant, lab)
    terms = re.findall(r"([+-]) ([\d.e-]+) \* (x\d \(.*\))", sensor.summary())
    slopes = {name: float(sign + size) for sign, size, name in terms}
    assert slopes["x0 (3 min ago)"] == pytest.approx(0.2)
    assert slopes["x1 (now)"] == pytest.approx(-1)
    assert float(re.search(r"y = (\S+)", sensor.summary())[1]) == pytest.approx(5, abs=1e-4)


def test_compare_ranks_every_method_and_keeps_the_best(make_unit):
    unit = make_unit(1600)
    evaluation = ps.SoftSensor("y", method="compare").fit(unit.plant, unit.lab).evaluation_
    errors = {score.name: score.rmse for score in evaluation.scores}
    assert errors.keys() > {"auto", "pls", "fuzzy-lssvr", "rbf"}
    assert evaluation.method == min(errors, key=errors.get)


def test_columns_may_be_numbers(unit):
    plant = pd.DataFrame(unit.plant.drop("time").to_numpy(), index=pd.DatetimeIndex(unit.times))
    lab = pd.DataFrame({9: unit.lab["y"].to_numpy()}, index=plant.index[19::20])
    sensor = ps.SoftSensor(9, method="pls").fit(plant[:2000], lab[:100])
    stepped = sensor.start().step(plant.index[3000], plant.iloc[3000])
    assert stepped.estimate == pytest.approx(sensor.predict(plant[3000:])["estimate"].iloc[0])


def test_the_same_input_gives_the_same_model(sensor, unit):
    again = ps.SoftSensor("y", lab_delay="10min").fit(unit.plant[:3000], unit.lab[:150])
    assert again.to_bytes() == sensor.to_bytes()


def test_another_analysis_is_an_input_only_once_reported(unit):
    rng = np.random.default_rng(2)
    grade = rng.normal(size=unit.lab.height)
    lab = unit.lab.with_columns(grade=grade, y=pl.col("y") + np.roll(grade, 1))
    sensor = ps.SoftSensor("y", lab_delay="10min", lab_inputs=["grade"]).fit(unit.plant, lab)
    assert sensor.evaluation_.rmse < 0.3
    early = lab.with_columns(y=unit.lab["y"] + grade)
    sensor = ps.SoftSensor("y", lab_delay="10min", lab_inputs=["grade"]).fit(unit.plant, early)
    assert sensor.evaluation_.rmse > 0.8


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda lab: lab[:12], "Too few results: 'y' has 12"),
        (lambda lab: lab.rename({"y": "yy"}), "no tag 'y'; nearest: 'yy'"),
        (lambda lab: lab.with_columns(y=1.0), "hardly ever changes"),
        (lambda lab: lab.with_columns(pl.col("time") + timedelta(days=99)), "do not overlap"),
        (lambda lab: lab.with_columns(pl.col("time").dt.replace_time_zone("UTC")), "time zone"),
    ],
)
def test_results_that_cannot_support_a_fit_are_refused(unit, corrupt, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        ps.SoftSensor("y").fit(unit.plant, corrupt(unit.lab))


def test_an_input_that_gives_the_answer_away_is_named(unit):
    plant = unit.plant.with_columns(y=pl.col("x0") - pl.col("x2"))
    with pytest.raises(ps.PlantsenseError, match=r"x0.*x2"):
        ps.SoftSensor("y").fit(plant)


def test_with_few_results_and_many_related_tags_it_keeps_up_with_ridge_regression():
    ratios = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = lfilter([0.3], [1, -0.95], rng.normal(size=(2400, 36)), axis=0)
        x = x[:, :6] @ rng.normal(size=(6, 30)) / 2 + x[:, 6:]
        y = (x @ rng.normal(size=30) / 5 + 0.4 * rng.standard_t(3, 2400))[19::20]
        times = np.datetime64("2025-01-01", "us") + np.arange(2400).astype("m8[h]")
        plant = pl.DataFrame(x).with_columns(time=times)
        lab = pl.DataFrame({"time": times[19::20], "y": y})
        sensor = ps.SoftSensor("y", lab_delay="4h").fit(plant[:1400], lab[:70])
        own, x = sensor.predict(plant, lab)["estimate"].to_numpy()[19::20][70:], x[19::20]
        ridge = [
            RidgeCV([1, 3, 10, 30]).fit(x[:k], y[:k]).predict(x[[k]])[0] for k in range(70, 120)
        ]
        ratios.append(np.abs(own - y[70:]).mean() / np.abs(ridge - y[70:]).mean())
    assert max(ratios) < 1.15 and np.mean(ratios) < 1.05


def test_a_sample_between_two_rows_belongs_to_the_one_shown_then(make_unit):
    plant = make_unit(1500).plant
    lab = plant.select(pl.col("time") + timedelta(seconds=30), y=pl.col("x1").tanh())[10::20]
    sensor = ps.SoftSensor("y", lab_delay="5min").fit(plant[:1000], lab[:50])
    errors = sensor.predict(plant, lab)["estimate"] - plant["x1"].tanh()
    assert sensor.evaluation_.rmse < 0.1 and errors[1000:].std() < 0.1
