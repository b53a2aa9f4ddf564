"""A model that failed its test, or is unproven, never answers `good`."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.controller.verdict import judge
from plantsense.jobs.loading import loads
from plantsense.plants.ph_tank import PhTank

FAILED, UNPROVEN = "the model failed its test", "the model is unproven"
TIMES = np.datetime64("2024-01-01", "us") + np.arange(1300) * np.timedelta64(1, "m")


def noise(rows):
    return pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), ["a", "b", "c"])


def random_grades():
    rows = noise(300).with_columns(grade=np.random.default_rng(1).choice(["x", "y"], 300))
    return ps.Classifier("grade").fit(rows[:200]), rows[200:]


def flooding_monitor():
    upsets = 9 * ((np.arange(1300) > 900) & (np.arange(1300) % 40 < 20))
    rows = noise(1300).with_columns(time=TIMES, a=pl.col("a") + pl.Series(upsets))
    return ps.Monitor(method="pca").fit(rows[:1200]), rows[1200:]


def barely_tested_monitor():
    rows = noise(200).with_columns(time=TIMES[:200])
    return ps.Monitor(method="pca").fit(rows[:100]), rows[100:]


@pytest.mark.parametrize(
    ("make", "reason"),
    [(random_grades, FAILED), (flooding_monitor, FAILED), (barely_tested_monitor, UNPROVEN)],
)
def test_every_answer_is_uncertain_and_says_why(make, reason):
    model, later = make()
    for each in (model, loads(model.to_bytes(), "saved")):
        outputs, row = each.predict(later), later.row(0, named=True)
        assert set(outputs["status"]) == {"uncertain"}
        assert outputs["reason"].str.ends_with(reason).all()
        assert each.start().step(row.get("time"), row).reason.endswith(reason)


def test_a_classifier_that_is_as_right_as_the_plain_alternative_has_not_failed():
    grades = np.arange(300) % 2
    rows = noise(300).with_columns(pl.col("a") + pl.Series(20 * grades), grade=grades)
    model = ps.Classifier("grade").fit(rows[:200])
    assert model.verdict_.startswith("No better than the plain alternative")
    assert (model.predict(rows[200:])["status"] == "good").mean() > 0.9


def test_a_controller_that_is_only_no_better_than_a_pid_has_not_failed():
    steps = PhTank().step_test(steps=40)
    model = ps.Controller("pH", "base", (0, 30), setpoint=7, calm=4).fit(steps[:-100])
    assert "does not beat a tuned PID" in model.verdict_
    assert "good" in model.predict(steps[-100:])["status"]
    run = model.evaluation_.free_run
    useless = replace(run, error=2 * run.spread)
    assert judge(replace(model.evaluation_, free_run=useless)).caution == FAILED
