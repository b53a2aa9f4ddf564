import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from plantsense import Controller
from plantsense.modelfile.codec import FORM
from plantsense.modelfile.migrations.controller import copy_calm
from plantsense.plants.ph_tank import PhTank

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "controller.md"
# The free-run error over the spread, the error over the PID's, the level and the opening.
CASES = [
    (0.1, 0.6, "good", "The controller beats a tuned PID"),
    (0.1, 1.0, "doubtful", "The controller does not beat a tuned PID"),
    (0.1, 2.0, "doubtful", "The controller does not beat a tuned PID"),
    (0.1, 2.1, "bad", "The controller is much worse than a tuned PID"),
    (0.1, math.nan, "bad", "The controller is much worse than a tuned PID"),
    (0.85, 0.6, "doubtful", "The model is too rough"),
    (0.85, 15, "bad", "The controller is much worse than a tuned PID"),
    (1.0, 0.6, "bad", "The model is no better than a constant"),
]
DOUBT = "doubtful", "The test leaves doubt"
NO_CHANGE = "doubtful", "The trial cannot compare the controllers"


@pytest.mark.parametrize(("free_run", "ratio", "level", "opening"), CASES)
def test_level_and_words_agree(ph_model, free_run, ratio, level, opening):
    fitted = ph_model.evaluation_
    run, trial = fitted.free_run, fitted.trial
    evaluation = replace(
        fitted,
        free_run=replace(run, error=free_run * run.spread),
        trial=replace(trial, learned=replace(trial.learned, error=ratio * trial.pid.error)),
    )
    assert evaluation.verdict.level == level
    assert evaluation.verdict.startswith(opening)
    assert evaluation.summary().startswith(evaluation.verdict)


def test_the_manual_gives_each_opening_its_level():
    table = MANUAL.read_text("utf-8").split("| The verdict begins")[1].split("\n\n")[0]
    rows = re.findall(r"^\| (.*?) \| `(\w+)` \|", table, re.MULTILINE)
    assert {(level, opening) for opening, level in rows} == {c[2:] for c in CASES} | {
        NO_CHANGE,
        DOUBT,
    }


def test_a_doubt_about_a_short_test_is_in_the_verdict(logs):
    u = np.repeat([40.0, 45, 39, 44], 120)
    position = u - np.repeat([1, 1, -1, 1], 120)
    data = logs.frame(u=u, y=logs.lagged(position, 10, 3) + logs.noise(u, 0.05))
    model = Controller("y", "u", (0, 100)).fit(data)
    assert (model.verdict_.level, model.verdict_[:21]) == DOUBT
    assert "The valve has backlash" in model.summary()


def test_an_unstable_loop_is_bad(ph_model):
    trial = ph_model.simulate(setpoints=[7, 8], gain_factor=5, delay_factor=4)
    assert trial.error_ratio > 2
    assert trial.verdict.level == trial.page().verdict.level == "bad"
    assert trial.summary().startswith("The controller is much worse")


def test_a_loop_that_is_slow_on_purpose_is_not_bad():
    model = Controller("pH", "base", (0, 30), calm=10).fit(PhTank().step_test(steps=40))
    fitted = model.evaluation_
    assert fitted.trial.error_ratio > 2
    assert model.verdict_.level == model.simulate(PhTank()).verdict.level == "doubtful"
    assert "slow on purpose, with --calm 10" in model.verdict_.in_full()
    hunting = replace(fitted.trial.learned, travel=3 * fitted.trial.pid.travel)
    assert replace(fitted, trial=replace(fitted.trial, learned=hunting)).verdict.level == "bad"


def test_an_old_file_takes_calm_from_its_options():
    old = {"engine": {FORM: "controller engine"}, "evaluation": {"trial": {}}}
    copy_calm(old | {"options": {"calm": 10.0}})
    assert old["evaluation"]["trial"] == {"calm": 10.0}


def test_a_trial_without_any_change_is_not_judged_on_its_noise(ph_model):
    verdict = ph_model.simulate(setpoints=[7]).verdict
    assert (verdict.level, verdict.split(":")[0]) == NO_CHANGE
