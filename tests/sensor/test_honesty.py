"""Cases in which a sensor could look better than it is."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.comparison import compare
from plantsense.jobs.loading import loads


def fit(plant, lab, **options):
    return ps.SoftSensor("y", **{"lab_delay": "10min", "method": "pls"} | options).fit(plant, lab)


def with_typos(lab, rows):
    return lab.with_columns(y=pl.col("y") * (1 + 9 * pl.int_range(pl.len()).is_in(rows)))


@pytest.fixture(scope="module")
def noise(unit):
    return unit.lab.with_columns(y=np.random.default_rng(0).normal(12, 0.3, unit.lab.height))


@pytest.mark.parametrize("rows", [[10], [10, 11], [10, 11, 12], [174], [200]])
def test_typos_do_not_make_noise_look_predictable(unit, noise, rows):
    sensor = fit(unit.plant, with_typos(noise, rows))
    assert sensor.verdict_.level != "good"
    assert sensor.evaluation_.baseline.rmse == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("row", [200, 249])
def test_a_typo_in_the_test_is_left_out_and_named(unit, row):
    sensor, clean = fit(unit.plant, with_typos(unit.lab, [row])), fit(unit.plant, unit.lab)
    assert sensor.verdict_.level == "good"
    assert sensor.evaluation_.rmse == pytest.approx(clean.evaluation_.rmse, rel=0.05)
    assert "leaves out 1 lab result with a gross error" in sensor.verdict_.reasons[0]
    assert sensor.evaluation_.rejected_values == pytest.approx([10 * unit.lab["y"][row]])


def test_a_real_shift_that_the_sensor_misses_is_scored(unit):
    lab = unit.lab.with_columns(y=pl.col("y") + 30 * (pl.int_range(pl.len()) >= 200))
    evaluation = fit(unit.plant, lab).evaluation_
    assert len(evaluation.values) == 75 and evaluation.rmse > 3


def test_a_sensor_that_did_not_pass_stays_uncertain_on_noise(unit, noise):
    sensor = fit(unit.plant[:2000], noise[:100])
    outputs = sensor.predict(unit.plant, with_typos(noise, [130]))
    assert outputs["reason"].str.contains("failed its test|is unproven").all()
    assert (outputs["status"] == "uncertain").all()


def test_later_results_can_prove_it(unit):
    wrong = np.random.default_rng(0).normal(0, 3, 250) * np.isin(np.arange(250), range(60, 100))
    lab = unit.lab.with_columns(y=pl.col("y") + wrong)
    fitted = fit(unit.plant[:2000], lab[:100], method="auto")
    sensor = loads(fitted.to_bytes(), "saved")
    assert sensor.verdict_.level != "good"
    doubted = sensor.predict(unit.plant, lab)["reason"].str.contains("its test|unproven")
    assert doubted[: 120 * 20].all() and not doubted[4000:].any()
    assert (sensor.predict(unit.plant)["status"] == "uncertain").all()

    stream, rows = sensor.start(), unit.plant[2000:4100].to_dicts()
    for sampled, value in lab[100:].rows():
        stream.add_lab(sampled, value, sampled + timedelta(minutes=10))
    for row in rows[:-1]:
        stream.step(row["time"], row)
    assert sensor.start(stream.snapshot()).step(rows[-1]["time"], rows[-1]).status == "good"


def test_a_lab_result_kept_as_a_tag_is_refused(unit, noise):
    copy = np.interp(np.arange(5000), np.arange(19, 5000, 20) + 0.4, noise["y"])
    with pytest.raises(ps.PlantsenseError, match="given away by 'AI7'"):
        fit(unit.plant.with_columns(AI7=copy), noise)


def test_an_unknown_delay_is_assumed_long_and_the_verdict_says_so(unit):
    drift = np.random.default_rng(0).normal(0, 0.1, 250).cumsum()
    lab = unit.lab.with_columns(y=pl.col("y") + drift)
    unknown, slow, fast = (
        fit(unit.plant, lab, lab_delay=d, method="auto") for d in (None, "4h", "0s")
    )
    assert unknown.evaluation_.rmse == slow.evaluation_.rmse > 1.3 * fast.evaluation_.rmse
    assert "assumed lab delay of 4 h" in unknown.verdict_
    assert unknown.evaluation_.without_delay.rmse == pytest.approx(fast.evaluation_.rmse, rel=0.1)
    assert "assumed" not in slow.verdict_ + fast.verdict_
    reported = lab.with_columns(reported=pl.col("time") + timedelta(minutes=5))
    assert "assumed" not in fit(unit.plant, reported, lab_delay=None).verdict_


def test_a_gain_that_needs_the_assumed_delay_is_not_good(unit):
    slow = unit.plant.with_columns(x0=pl.int_range(pl.len()).truediv(150).sin())
    noisy = np.random.default_rng(0).normal(slow["x0"], 0.5)
    lab = slow.select("time", y="x0")[19::20]
    sensor = fit(slow.with_columns(x0=noisy), lab, lab_delay=None)
    assert sensor.evaluation_.baseline_test.level == "good"
    assert sensor.verdict_.level == "doubtful" and "faster lab" in sensor.verdict_


def test_results_beyond_a_detection_limit_are_remarked_on(unit, tmp_path):
    cells = ["<7" if value < 7 else f"{value:.3f}" for value in unit.lab["y"]]
    unit.lab.with_columns(y=pl.Series(cells)).write_csv(tmp_path / "lab.csv")
    reasons = fit(unit.plant, tmp_path / "lab.csv").verdict_.reasons
    assert f"Took {cells.count('<7')} lab results beyond a detection limit" in reasons[0]


def test_it_says_why_results_were_left_out(unit):
    lab = unit.lab.with_columns(y=unit.lab["y"].clone().scatter([3, 4], np.nan))
    skip = [(unit.times[1005], unit.times[1205])]
    summary = fit(unit.plant[205:], lab, end=unit.times[4005], skip=skip).summary()
    assert (
        "68 lab results: 50 outside the chosen period, 10 in skipped periods, 8 with no" in summary
    )
    assert "Left out 2 lab results with no valid number." in summary


@pytest.fixture(scope="module")
def upset(unit):
    """Tag x2 shows three short, real upsets of the quality. Result 240 is a typo."""
    in_upset = (pl.int_range(pl.len()) // 20).is_in([20, 50, 80, 110, 190, 205, 220])
    plant = unit.plant.with_columns(x2=pl.col("x2") + 30 * in_upset)
    y = plant[19::20].select(y=pl.col("x2") + pl.col("x1") + 10)["y"]
    y += np.random.default_rng(0).normal(0, 0.1, len(y))
    return plant, with_typos(unit.lab.with_columns(y), [240])


def test_two_sensors_are_compared_on_the_same_results(upset):
    plant, lab = upset
    blind, seeing = (fit(plant[:3000], lab[:150], tags=tags) for tags in ("x1", "x*"))
    own = [sensor.evaluate(plant, lab) for sensor in (blind, seeing)]
    assert [len(each.values) for each in own] == [96, 99]
    for pair in (blind, seeing), (seeing, blind):
        assert compare(*pair, plant, lab).count == 99
    comparison = compare(blind, seeing, plant, lab)
    assert comparison.better
    assert comparison.current == pytest.approx(30 * np.sqrt(3 / 99), rel=0.15)
    assert comparison.candidate == pytest.approx(own[1].rmse)


def test_a_constraint_cannot_hide_its_cost_among_gross_errors(upset):
    free, wrong = fit(*upset).evaluation_, fit(*upset, sign="x2=-").evaluation_
    assert np.array_equal(wrong.sampled, free.sampled)
    assert wrong.unconstrained_rmse == pytest.approx(free.rmse)
    assert wrong.rmse == pytest.approx(30 * np.sqrt(3 / 74), rel=0.15)
    assert [score.name for score in wrong.scores].count("pls") == len(wrong.scores) - 2


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_review_leaves_out_the_samples_that_when_excludes(unit, is_timed):
    is_on = np.arange(5000) // 250 % 2 == 0
    plant = unit.plant.with_columns(on=1.0 * is_on)
    lab = unit.lab.with_columns(y=pl.col("y") + 30 * ~is_on[19::20])
    if is_timed:
        sensor = fit(plant[:3000], lab[:150], when="on > 0")
        review = sensor.review(plant[3000:], lab)
    else:
        table = plant.join(lab, "time").drop("time")
        sensor = ps.SoftSensor("y", method="pls", when="on > 0").fit(table[:150])
        review = sensor.review(table[150:])
    # The first sample of a table has no average to be compared with.
    assert len(review.evaluation.values) == is_on[3019::20].sum() - (not is_timed)
    assert review.evaluation.unanswered == 0 and "no estimate" not in review.summary()
    # The baselines do without them too, or they would be easy to beat.
    assert review.evaluation.baseline.rmse < 4
