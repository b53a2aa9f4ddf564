"""Whether a model is still good, on plants where the answer is known."""

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.comparison import compare


def noisier(sensor, names, size):
    noise = np.random.default_rng(1).normal(0, size, sensor.lab.height)
    return sensor.lab.with_columns(pl.col(names.plotly) + noise)


def test_a_sensor_on_an_unchanged_plant_is_kept(sensor, names):
    review = sensor.model.review(sensor.new, sensor.lab)
    assert (review.advice, review.moved) == ("keep", [])
    said = sensor.model.predict(sensor.new, sensor.lab).join(sensor.lab, on="time")
    error = (pl.col("estimate") - pl.col(names.plotly)).pow(2).mean().sqrt()
    daily = said.group_by(pl.col("time").dt.date()).agg(error).sort("time")["estimate"]
    assert [period.label for period in review.periods] == [f"0{d} Mar 2025" for d in (7, 8, 9)]
    assert [period.figure for period in review.periods][1:] == pytest.approx(daily.to_list()[1:])


def test_a_sensor_that_has_lost_the_lab_is_refitted(sensor, names):
    review = sensor.model.review(sensor.new, noisier(sensor, names, 1.5))
    assert review.advice == "refit"
    assert review.summary().startswith("Refit: RMSE is ")


def test_one_mistyped_result_does_not_call_for_a_refit(sensor, names):
    lab = sensor.lab.clone()
    lab[60, names.plotly] *= 10
    review = sensor.model.review(sensor.new, lab)
    assert review.advice == "keep"
    assert "set aside as probably wrong" in review.summary()


def test_a_broken_input_is_blamed_rather_than_the_model(sensor, names):
    stuck = sensor.new.with_columns(pl.lit(3.0).alias(names.script), pl.lit(70.0).alias(names.link))
    review = sensor.model.review(stuck, sensor.lab)
    assert review.advice == "check"
    assert "is frozen in 100% of the latest rows. Repair" in review.verdict


def test_a_change_of_unit_is_not_cured_by_a_refit(sensor, names):
    rescaled = sensor.new.with_columns(pl.col(names.script) * 1000, pl.col(names.link) * 1000)
    assert sensor.model.review(rescaled, sensor.lab).advice == "check"


def test_without_a_lab_a_change_of_unit_still_shows(sensor, names):
    review = sensor.model.review(sensor.new.with_columns(pl.col(names.script) * 1000))
    assert review.advice == "unknown"
    assert [(each.tag, each.state) for each in review.moved] == [(names.script, "out of range")]
    assert review.inputs[0].median == pytest.approx(
        1000 * sensor.new[-1440:][names.script].median()
    )
    assert review.page().charts[0].title == "Inputs that have changed"


def test_rows_of_the_training_period_are_never_scored(sensor):
    review = sensor.model.review(pl.concat([sensor.old, sensor.new]), sensor.all_lab)
    assert (review.rows, review.accuracy.overall.count) == (sensor.new.height, sensor.lab.height)
    with pytest.raises(ps.PlantsenseError, match="fitted on these rows"):
        sensor.model.review(sensor.old, sensor.all_lab)


def test_a_monitor_is_not_told_to_learn_a_fault(monitor, furnace):
    assert monitor.review(furnace.new).advice == "keep"
    review = monitor.review(furnace.leaking)
    assert review.advice == "check"
    assert review.accuracy.overall.figure == pytest.approx(
        monitor.predict(furnace.leaking)["alarm"].mean()
    )


def test_rows_that_are_not_running_are_no_moved_inputs(furnace):
    model = ps.Monitor(exclude="state", when="FI204 > 100").fit(furnace.old)
    stopped = furnace.new.with_columns(pl.col("FI204") * (pl.int_range(pl.len()) < 3500))
    assert model.review(stopped).moved == []


def test_a_shutdown_is_no_moved_input(monitor, furnace):
    stopped = pl.int_range(pl.len()).is_between(3300, 3900)
    off = furnace.new.with_columns(pl.col(pl.Float64) * pl.when(stopped).then(0.01).otherwise(1))
    review = monitor.review(off)
    assert review.moved == []
    assert "look like a shutdown" in review.summary()


def test_a_review_searches_the_same_tags_for_shutdowns_as_the_fit():
    noise = np.random.default_rng(0).normal(size=(3, 2000))
    times = np.datetime64("2025-01-01", "us") + np.arange(2000).astype("m8[m]")
    plant = pl.DataFrame({"time": times, "TI1": 80 + noise[0], "FI1": 40 + noise[1]})
    plant = plant.with_columns(FI2=pl.col("FI1") / 2, y=pl.col("TI1") / 4 + 0.1 * noise[2])
    sensor = ps.SoftSensor("y", tags="TI1", lab_delay="5min", method="pls").fit(plant[:1000])
    monitor = ps.Monitor(tags="TI1").fit(plant[:1000])

    def stopped(model, *tags):
        off = pl.when(pl.int_range(pl.len()).is_between(400, 499)).then(0.01).otherwise(1)
        return model.review(plant[1000:].with_columns(pl.col(tags) * off)).shutdown_rows

    assert stopped(sensor, "FI1", "FI2") == 100
    assert stopped(monitor, "FI1", "FI2") == 0
    plant = plant.drop("FI2")
    assert stopped(sensor, "FI1", "y") == 0  # The target is no second tag that has stopped.


def test_a_classifier_is_scored_on_new_labels(classifier, furnace, names):
    review = classifier.review(furnace.new)
    assert review.advice == "keep"
    assert review.accuracy.overall.figure == pytest.approx(1 - review.evaluation.score)
    swap = pl.col("state").replace({"normal": names.link, names.link: "normal"})
    assert classifier.review(furnace.new.with_columns(swap)).advice == "refit"
    unlabelled = classifier.review(furnace.new.drop("state"))
    assert unlabelled.advice == "unknown"
    assert unlabelled.page().charts[0].title == "Timeline"


def test_independent_samples_are_reviewed_by_month_but_not_on_their_own_file(tmp_path):
    def samples(seed, start):
        x = np.random.default_rng(seed).normal(size=(2, 180))
        times = np.datetime64(start, "us") + 12 * np.arange(180).astype("m8[h]")
        grade = np.where(x[0] > 0, "A", "B")
        return pl.DataFrame({"time": times, "a": x[0], "b": x[1], "grade": grade})

    samples(0, "2024-01-01").write_csv(tmp_path / "old.csv")
    model = ps.Classifier("grade", independent=True).fit(tmp_path / "old.csv")
    review = model.review(samples(1, "2025-01-01"))
    counts = [(period.label, period.count) for period in review.periods]
    assert counts == [("Jan 2025", 62), ("Feb 2025", 56), ("Mar 2025", 62)]
    untimed = model.review(samples(1, "2025-01-01").drop("time").with_columns(pl.col("b") + 50))
    assert [each.tag for each in untimed.moved] == ["b"]
    for subject in (model, review, untimed):
        subject.report(tmp_path / "report.html")
    with pytest.raises(ps.PlantsenseError, match="fitted on these rows"):
        model.review(tmp_path / "old.csv")


def test_a_controller_is_checked_when_its_model_no_longer_foretells(controller):
    assert controller.model.review(controller.new).advice == "keep"
    review = controller.model.review(controller.loaded)
    assert review.advice == "check"
    assert review.page().charts[0].title == "Free run"


def test_a_candidate_wins_only_by_being_clearly_better(sensor, names):
    good, lab = sensor.model, sensor.all_lab
    poor = ps.SoftSensor(names.plotly, method="pls", tags="TI102").fit(sensor.old, lab[:144])
    assert (whole := compare(poor, good, sensor.new, sensor.lab)).better
    assert not compare(good, poor, sensor.new, sensor.lab).better
    same = compare(good, good, sensor.new, sensor.lab)
    assert same.is_judged and not same.better
    late = int(sensor.lab["time"].dt.epoch("us")[-5])
    short = compare(poor, good, sensor.new, sensor.lab, scored_from=late)
    assert short.summary() == "Not compared: only 5 lab results could be scored."
    assert compare(poor, good, sensor.new, sensor.lab, left_out=[(late, 2 * late)]).count == (
        whole.count - 5
    )


def test_a_classifier_does_not_win_by_losing_a_class(classifier, furnace, names):
    fewer = ps.Classifier("state").fit(furnace.old[:2880].filter(pl.col("state") != names.image))
    assert compare(fewer, classifier, furnace.new).better
    easy = furnace.new.filter(pl.col("state") != names.image)
    assert "no longer knows" in compare(classifier, fewer, easy).summary()
    assert not compare(fewer, classifier, easy.filter(state="normal")).is_judged


def test_a_monitor_does_not_win_by_being_duller(monitor, furnace):
    dull = ps.Monitor(false_alarms=1e-5, exclude="state").fit(furnace.old)
    assert "no sharper" in compare(monitor, dull, furnace.new).summary()
    assert not compare(monitor, dull, furnace.new).better
