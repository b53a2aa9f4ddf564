import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from plantsense.jobs.classifier.evaluation import ClassifiedRows, ClassifierEvaluation, NearestMean

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "classifier.md"
TRUTH = np.repeat([0, 1, 2], 200)


def evaluation(truth, predicted, baseline, classes=("ok", "leak", "drift"), known=3, **changes):
    half = np.full(len(truth), 0.5)
    times = np.arange(len(truth)) * 60_000_000
    rows = ClassifiedRows(times, truth, predicted, baseline, half, half, half < 0)
    about = {"label": "state", "method": "auto", "normal": "ok", "over_time": False}
    about |= {"tested_on": "rows", "baseline": NearestMean(np.eye(2), np.ones(2)), "zone": None}
    return ClassifierEvaluation.of(rows, classes, known=known, **about | changes)


def with_errors(*counts):
    """The truth, with so many rows of each class given the next class."""
    return (TRUTH + (np.arange(600) % 200 < np.array(counts)[TRUTH])) % 3


def test_an_evaluation_counts_what_happened():
    truth, predicted = np.array([0, 0, 0, 1, 1, 1, 1, 2]), np.array([0, 0, 0, 0, 0, 1, 1, 3])
    result = evaluation(truth, predicted, 0 * truth, known=2, over_time=True)
    assert result.confusion.tolist() == [[3, 0, 0, 0, 0], [2, 2, 0, 0, 0], [0, 0, 0, 1, 0]]
    assert (result.score, result.baseline_score) == pytest.approx((2.5 / 3, 1 / 3))
    assert [each.tolist() for each in result.delays] == [[0], [120], [0]]


CASES = {
    "Not scored": (np.full(600, -1), TRUTH, TRUTH),
    "No better than guessing": (TRUTH, 0 * TRUTH, TRUTH),
    "Only ... of normal rows are called": (TRUTH, with_errors(20, 0, 0), 0 * TRUTH),
    "No better than the plain alternative": (TRUTH, with_errors(0, 5, 0), TRUTH),
    "Mostly misses": (TRUTH, with_errors(0, 150, 0), 0 * TRUTH),
    "Finds only": (TRUTH, with_errors(0, 50, 0), 0 * TRUTH),
    "Cannot tell": (TRUTH, with_errors(0, 5, 0), 0 * TRUTH),
    "Unsure of": (TRUTH, np.where(np.arange(600) < 20, 3, TRUTH), 0 * TRUTH),
    "Unproven for": (TRUTH, with_errors(2, 5, 0), 0 * TRUTH),
    "LABEL is right on": (TRUTH, with_errors(2, 5, 0), 0 * TRUTH),
}


def documented_levels():
    return dict(
        re.findall(r"^\| (.+?) \| `(good|doubtful|bad)` \|", MANUAL.read_text("utf-8"), re.M)
    )


def openings_of(verdict):
    patterns = {o: o.replace("...", r"\S+").replace("LABEL", "state") for o in documented_levels()}
    return [opening for opening, pattern in patterns.items() if re.match(pattern, verdict)]


@pytest.mark.parametrize("opening", CASES)
def test_each_opening_has_the_level_that_the_manual_gives(opening):
    result = evaluation(*CASES[opening], seen_once=() if "LABEL" in opening else ("leak",))
    result = replace(result, wanted={"leak": 0.9} if "Finds" in opening else {})
    result = replace(result, lookalikes={"leak": "drift"} if "Cannot" in opening else {})
    assert documented_levels().keys() == CASES.keys()
    assert openings_of(result.verdict) == [opening]
    assert result.verdict.level == documented_levels()[opening]
    assert result.summary().startswith(result.verdict.in_full())


@pytest.mark.parametrize("seed", range(30))
def test_any_verdict_has_one_opening_and_names_a_missed_class_once(seed):
    rng = np.random.default_rng(seed)
    errors = rng.choice([0, 5, 50, 150, 200], 3)
    verdict = evaluation(
        TRUTH, with_errors(*errors), with_errors(*rng.integers(200, size=3))
    ).verdict
    (opening,) = openings_of(verdict)
    assert verdict.level == documented_levels()[opening]
    assert verdict.in_full().count("Mostly misses") == (errors.max() > 100)
