"""What a fitted sensor does with wrong results, real shifts and bad inputs."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.loading import loads
from plantsense.jobs.sensor.engine import SensorEngine


def estimates(sensor, plant, lab):
    return sensor.predict(plant, lab)["estimate"].to_numpy()


def shifted(lab, rows, by):
    return lab.with_columns(y=pl.col("y") + by * pl.int_range(pl.len()).is_in(list(rows)))


def test_one_wrong_result_is_set_aside(sensor, unit):
    outputs = sensor.predict(unit.plant, shifted(unit.lab, [180], 8))
    clean = estimates(sensor, unit.plant, unit.lab)
    assert np.abs(outputs["estimate"].to_numpy() - clean).max() < 0.1
    assert "disagrees" in outputs["reason"][181 * 20 + 15]


def test_a_real_shift_is_followed_within_three_results(sensor, unit):
    predicted = estimates(sensor, unit.plant, shifted(unit.lab, range(180, 250), 3))
    assert np.abs(predicted - unit.truth - 3)[183 * 20 + 10 :].max() < 0.5


def test_a_slow_drift_is_followed(sensor, unit):
    drift = np.clip(np.arange(5000) - 3000, 0, None) / 2000
    lab = unit.lab.with_columns(y=pl.col("y") + drift[19::20])
    assert np.abs(estimates(sensor, unit.plant, lab) - unit.truth - drift)[4000:].mean() < 0.2


def test_a_result_has_no_effect_until_it_is_reported(sensor, unit):
    change = estimates(sensor, unit.plant, shifted(unit.lab, [180], 0.1))
    change = change - estimates(sensor, unit.plant, unit.lab)
    assert np.flatnonzero(change)[0] == 181 * 20 - 1 + 10


def stream_at(sensor, unit, row):
    stream = sensor.start()
    for readings in unit.plant[3000:row].iter_rows(named=True):
        stream.step(readings["time"], readings)
    return stream


def test_late_disordered_and_corrected_results_end_in_the_same_estimate(sensor, unit):
    results, finals = unit.lab[152:156].rows(), []
    mistake = (results[1][0], results[1][1] + 0.1)
    for given in (results, [results[3], mistake, results[0], results[2], results[1], results[2]]):
        stream = stream_at(sensor, unit, 3200)
        for result in given:
            stream.add_lab(*result)
        finals.append(stream.step(unit.times[3200], unit.plant.row(3200, named=True)).estimate)
        assert len(stream.state.lab) == 154
    assert finals[0] == pytest.approx(finals[1], abs=2e-3)


def test_results_of_the_training_period_count_once_and_its_rows_are_marked(sensor, unit):
    outputs = sensor.predict(unit.plant, unit.lab)
    assert outputs["reason"][:3000].str.ends_with("trained").all()
    assert not outputs["reason"][3000:].str.contains("trained").any()
    np.testing.assert_allclose(outputs["estimate"], estimates(sensor, unit.plant, unit.lab[150:]))


@pytest.mark.parametrize(("cell", "words"), [(np.nan, "no good reading"), (0.123, "is frozen")])
def test_a_failed_tag_counts_by_how_much_it_matters(sensor, unit, cell, words):
    def without(tag):
        failed = pl.when(pl.int_range(pl.len()).is_between(4000, 4040)).then(cell)
        return sensor.predict(unit.plant.with_columns(failed.otherwise(tag).alias(tag)), unit.lab)

    important, unimportant = (
        without("x0").row(4035, named=True),
        without("x2").row(4035, named=True),
    )
    assert (important["status"], unimportant["status"]) == ("uncertain", "good")
    assert f"x0 {words}" in important["reason"].replace("has ", "")
    assert important["upper"] - important["lower"] > 3 * (
        unimportant["upper"] - unimportant["lower"]
    )
    assert important["lower"] < unit.truth[4035] < important["upper"]


def test_when_the_plant_changes_it_falls_back_on_the_lab_and_says_so(sensor, unit):
    calm = unit.lab.with_columns(y=pl.when(pl.int_range(pl.len()) < 150).then("y").otherwise(10.0))
    outputs = sensor.predict(unit.plant, calm)[4200:]
    assert (outputs["estimate"] - 10).abs().mean() < 0.1
    assert outputs["reason"].str.contains("worse than the last lab result").mean() > 0.9


def test_the_fallback_does_not_hide_a_real_move(sensor, unit):
    rows = pl.int_range(pl.len())
    calm = unit.plant.with_columns(
        pl.col(pl.Float64) * pl.when(rows < 3000).then(1).otherwise(0.02)
    )
    plant = calm.with_columns(x1=pl.col("x1") - 2 * (rows >= 4000))
    lab = unit.lab.with_columns(y=pl.when(rows < 150).then("y").otherwise(10.0))
    outputs = sensor.predict(plant, lab)
    assert "worse than the last lab result" in outputs["reason"][3999]
    assert outputs["estimate"][4005] > 11.2


def test_without_lab_results_it_grows_uncertain(sensor, unit):
    outputs = sensor.predict(unit.plant)
    assert (outputs["reason"][3100], outputs["reason"][4000]) == ("", "no recent lab result")


def test_the_state_stays_bounded(make_unit):
    capacity = SensorEngine.lab_capacity
    unit = make_unit(capacity + 500, every=1, seconds=3600)
    stream = ps.SoftSensor("y", method="pls").fit(unit.plant[:300], unit.lab[:300]).start()
    for readings, result in zip(unit.plant[300:].to_dicts(), unit.lab[300:].rows(), strict=True):
        stream.step(readings["time"], readings)
        stream.add_lab(*result)
    assert 0.8 * capacity < len(stream.state.lab) <= capacity


@pytest.mark.parametrize(
    ("value", "early", "message"),
    [("n/a", 0, "must be a number"), (np.nan, 0, "finite"), (1.0, 5, "cannot be reported")],
)
def test_an_impossible_result_is_refused(sensor, unit, value, early, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        sensor.start().add_lab(unit.times[9], value, unit.times[9] - timedelta(minutes=early))


@pytest.mark.parametrize("day", ["2025-01-03", date(2025, 1, 3)])
def test_a_result_reported_on_a_date_counts_from_its_end(sensor, unit, day):
    told, untold, moved = sensor.start(), sensor.start(), []
    told.add_lab("2025-01-03 23:00", unit.truth[4260] + 0.1, reported_at=day)
    for row in unit.plant[4200:4330].to_dicts():
        if told.step(row["time"], row).estimate != untold.step(row["time"], row).estimate:
            moved.append(row["time"])
    assert moved[0] == datetime(2025, 1, 4)


def test_the_rules_that_decide_the_outputs_come_from_the_model_file(sensor, unit):
    engine = sensor.engine_
    lenient = replace(engine, outlier_rule=replace(engine.outlier_rule, threshold=1e9))
    saved = ps.SoftSensor.restore(replace(sensor.fitted_, engine=lenient)).to_bytes()
    outputs = loads(saved, "lenient.psm").predict(unit.plant, shifted(unit.lab, [180], 8))
    assert "disagrees" not in outputs["reason"][181 * 20 + 15]
