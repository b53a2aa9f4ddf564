"""Several qualities, tables of samples, and an analyser with a result at every row."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import plantsense as ps
from plantsense.jobs.loading import loads


def test_each_target_gets_a_file_and_is_no_input_of_another(make_unit, cli, tmp_path):
    unit = make_unit(1000)
    lab = unit.lab.with_columns(pl.col("y").mul(-2).alias("ash %/dry"))
    unit.plant.join(lab, on="time", how="left").write_csv(tmp_path / "all.csv")
    words = "fit", "sensor", tmp_path / "all.csv", "--method", "pls", "-o", tmp_path / "m.psm"
    assert not cli(*words, "--target", "y", "--target", "ash %/dry").code
    y, ash = (ps.load(tmp_path / name) for name in ("m-y.psm", "m-ash_dry.psm"))
    assert (y.target, ash.target) == ("y", "ash %/dry") and y.tags_ == ash.tags_
    assert ash.evaluation_.rmse == pytest.approx(2 * y.evaluation_.rmse)
    assert "no tag 'z'" in cli(*words, "--target", "y", "--target", "z").err
    assert "one quality" in cli(*words, "--target", "y", "--target", "x0", "--sign", "x1=+").err


def samples(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    return pl.DataFrame(x, list("abcd")).with_columns(
        y=rng.normal(np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2], 0.1)
    )


@pytest.fixture(scope="module")
def of_samples():
    return loads(ps.SoftSensor("y").fit(samples(200, 0)).to_bytes(), "saved")


def test_samples_without_times_are_estimated_each_alone(of_samples):
    new = samples(300, 1)
    outputs = of_samples.predict(new)
    assert "60 unseen samples" in of_samples.verdict_ and of_samples.verdict_.level == "good"
    assert (outputs["estimate"] - new["y"]).std() < 0.2
    assert 0.8 < ((outputs["lower"] < new["y"]) & (new["y"] < outputs["upper"])).mean() < 0.98
    assert (outputs["status"] == "good").mean() > 0.9
    np.testing.assert_allclose(
        of_samples.predict(new.reverse())["estimate"].reverse(), outputs["estimate"]
    )
    stream = of_samples.start()
    assert stream.step(None, new.row(7, named=True)).estimate == pytest.approx(
        outputs["estimate"][7]
    )
    with pytest.raises(ps.PlantsenseError, match="only one with times"):
        stream.add_lab("2025-01-01", 1.0)


def test_a_review_of_samples_scores_only_new_ones(of_samples, tmp_path):
    review = of_samples.review(pl.concat([samples(200, 0)[:150], samples(80, 1)]))
    assert (review.rows, review.advice) == (80, "keep")
    with pytest.raises(ps.PlantsenseError, match="fitted on these rows"):
        of_samples.review(samples(200, 0)[:199])
    review.report(tmp_path / "review.html")
    of_samples.report(tmp_path / "fit.html")
    assert "Residuals in order" in (tmp_path / "fit.html").read_text("utf-8")


def test_replicates_do_not_make_noise_look_predictable():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(70, 6))[rng.permutation(np.arange(210) // 3)]
    table = pl.DataFrame(rng.normal(rows, 0.01), list("abcdey"))
    assert ps.SoftSensor("y").fit(table).verdict_.level != "good"


def test_the_test_sets_the_interval_for_samples(of_samples):
    outputs = of_samples.predict(samples(300, 1))
    # The errors have a standard deviation of 0.12, so 90% of them are within 0.2.
    assert (outputs["upper"] - outputs["estimate"]).median() == pytest.approx(0.2, rel=0.2)


def test_pls_on_samples_has_no_bias_and_no_lags():
    table = samples(100, 0).with_columns(y=pl.col("y") / 20 + 3 * pl.col("d"))
    equation = ps.SoftSensor("y", method="pls").fit(table).summary().split("y = ")[1]
    assert "* d" in equation and "bias" not in equation and "now" not in equation


@pytest.fixture(scope="module")
def analysed(make_unit):
    """A result at every row, 3 rows late. A fifth of the quality's spread is in no tag."""
    unit, rng = make_unit(5000, every=1), np.random.default_rng(1)
    unit.hidden = lfilter([0.06], [1, -0.99], rng.normal(size=5000))
    unit.lab = unit.lab.with_columns(y=pl.col("y") + unit.hidden)
    unit.sensor = ps.SoftSensor("y", lab_delay="3min").fit(unit.plant[:2000], unit.lab[:2000])
    return unit


def test_every_result_of_an_analyser_corrects_the_estimate(analysed):
    outputs = analysed.sensor.predict(analysed.plant, analysed.lab)[2100:]
    errors = (outputs["estimate"] - analysed.lab["y"][2100:]).to_numpy()
    # Three steps of the hidden drift and the noise alone make 0.115. The drift's spread is 0.4.
    assert np.sqrt(np.mean(errors**2)) < 0.16
    assert (
        0.83 < np.mean(np.abs(errors) < (outputs["upper"] - outputs["estimate"]).to_numpy()) < 0.97
    )
    assert (outputs["status"] == "good").mean() > 0.97


def test_a_spike_of_an_analyser_is_set_aside_and_a_step_is_followed(analysed):
    rows = pl.int_range(pl.len())
    lab = analysed.lab.with_columns(y=pl.col("y") + 30 * (rows == 2500) + 2 * (rows >= 3000))
    outputs = analysed.sensor.predict(analysed.plant[:3300], lab)
    errors = (outputs["estimate"] - lab["y"][:3300]).abs()
    assert errors[2501:2600].max() < 0.6 and "disagrees" in outputs["reason"][2503]
    assert errors[3010:].mean() < 0.3
    silent = analysed.sensor.predict(analysed.plant[:3000], lab[:2400])
    assert "no recent lab result" in silent["reason"][2450]


def test_an_equation_renews_its_interval_every_ten_minutes(analysed):
    sensor = ps.SoftSensor("y", lab_delay="3min", method="equation")
    sensor.fit(analysed.plant[:2000], analysed.lab[:2000])
    outputs = sensor.predict(analysed.plant, analysed.lab)[2100:]
    half, errors = (
        outputs["upper"] - outputs["estimate"],
        outputs["estimate"] - analysed.lab["y"][2100:],
    )
    assert (half.diff().abs() > 1e-9).sum() == pytest.approx(len(outputs) / 10, rel=0.1)
    assert 0.87 < (errors.abs() < half).mean() < 0.93


def test_each_lab_result_counts_while_the_analyser_is_out_of_service(analysed):
    lab = analysed.lab[2100::100].with_columns(pl.col("y") + 2)
    outputs = analysed.sensor.predict(analysed.plant, lab)
    assert abs((outputs["estimate"] - analysed.lab["y"])[2600:].mean() - 2) < 0.3


def test_only_a_sensor_fitted_on_a_lab_warns_of_an_analyser(analysed, caplog):
    plant, lab = analysed.plant, analysed.lab
    sparse = ps.SoftSensor("y", lab_delay="3min", method="pls").fit(plant[:1000], lab[:1000:10])
    longer = pl.concat([lab, lab.with_columns(pl.col("time") + timedelta(days=9))])
    analysed.sensor.predict(plant[:10], longer)
    sparse.predict(plant[:10], lab[:3000])
    assert "analyser" not in caplog.text
    sparse.predict(plant[:10], longer)
    assert caplog.text.count("as often as an analyser's") == 1


def test_a_slow_analyser_teaches_the_model_at_least_once_a_shift(make_unit):
    unit, start = make_unit(16_000, every=1), pl.col("time").first()
    plant, lab = (
        table.with_columns(time=start + (pl.col("time") - start) * 20)
        for table in (unit.plant, unit.lab)
    )
    sensor = ps.SoftSensor("y", lab_delay="20min", method="pls").fit(plant[:15_000], lab[:15_000])
    stream = sensor.start()
    for row, value in zip(plant[15_000:].to_dicts(), lab["y"][15_000:], strict=True):
        stream.step(row["time"], row)
        stream.add_lab(row["time"], value)
    learned = stream.state.lab.sampled[len(sensor.engine_.lab) :]
    assert len(learned) >= 1000 // 24 and np.diff(learned).max() <= 8 * 3600e6


@pytest.mark.parametrize("method", ["auto", "equation"])
def test_steps_and_a_restart_agree_with_predict_for_an_analyser(analysed, method):
    sensor, rows = analysed.sensor, slice(2000, 2200)
    if method == "equation":
        sensor = ps.SoftSensor("y", lab_delay="3min", method=method)
        sensor.fit(analysed.plant[1000:2000], analysed.lab[1000:2000])
    stream, stepped = sensor.start(), []
    for row, (sampled, value) in zip(
        analysed.plant[rows].to_dicts(), analysed.lab[rows].rows(), strict=True
    ):
        stream.add_lab(sampled, value, sampled + timedelta(minutes=3))
        stepped.append(stream.step(sampled, row)[1:4])
        stream = sensor.start(stream.snapshot()) if len(stepped) == 100 else stream
    np.testing.assert_allclose(
        stepped,
        sensor.predict(analysed.plant[rows], analysed.lab[rows]).select(
            "estimate", "lower", "upper"
        ),
    )
    assert method == "equation" or len(stream.state.lab) - len(sensor.engine_.lab) < 40
