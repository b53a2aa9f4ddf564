"""The verdict's level, its words and the manual agree."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from plantsense.jobs.sensor.evaluation import LAST_RESULT, SensorScore

MANUAL = Path(__file__).parents[2] / "docs/how-to/sensor.md"


def with_errors(evaluation, own):
    """The baseline is wrong by 1 at every result."""
    errors = {"auto": np.resize(own, len(evaluation.values)), LAST_RESULT: 1.0}
    scores = [SensorScore(n, np.sqrt(np.mean(e**2)), np.nan, np.nan) for n, e in errors.items()]
    predictions = {name: evaluation.values + error for name, error in errors.items()}
    return replace(evaluation, scores=scores, predictions=predictions)


@pytest.mark.parametrize(
    ("errors", "opening", "level"),
    [
        ([0.5], "The sensor estimates", "good"),
        ([0.95], "Unproven", "doubtful"),
        ([1.0], "Do not use", "bad"),
        ([2.0], "Do not use", "bad"),
    ],
)
def test_each_opening_has_one_level(sensor, errors, opening, level):
    evaluation = with_errors(sensor.evaluation_, errors)
    assert evaluation.verdict.startswith(opening) and evaluation.verdict.level == level
    assert evaluation.summary().startswith(evaluation.verdict)
    assert f"| `{opening}` | `{level}` |" in MANUAL.read_text("utf-8")
