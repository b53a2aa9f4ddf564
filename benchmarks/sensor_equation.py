"""The equation beside the default sensor, and the intervals of the gains on known plants."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import Scores
from benchmarks.sensor_cases import Case, public_cases

GAINS = {"x0": 2.0, "x1": -1.0, "x2": 0.5, "x3": 0.0}


def equation_scores(data: Path) -> Scores:
    rows = []
    for case in public_cases(data):
        sensor, dirty = case.fit("equation"), case.dirty()
        error, coverage = case.score(sensor)
        sizes = len(sensor.tags_), len(sensor.engine_.learner.terms)
        dirty_error, _ = dirty.score(dirty.fit("equation"))
        rows.append([case.name, error, f"{coverage:.0%}", dirty_error, *map(str, sizes)])
    return Scores("The equation", ["Case", "RMSE", "Covered", "RMSE, dirty", "Tags", "Terms"], rows)


def gain_scores() -> Scores:
    rows = []
    for method in ("auto", "equation", "pls"):
        tables = [case.fit(method).gains() for case in known_plants()]
        found = [(row, GAINS[row["tag"]]) for table in tables for row in table.to_dicts()]
        error = np.mean([abs(row["gain"] - true) for row, true in found])
        covered = np.mean([row["lower"] <= true <= row["upper"] for row, true in found])
        rows.append([method, str(len(found)), error, f"{covered:.0%}"])
    return Scores("Gains of known plants", ["Method", "Gains", "Mean error", "Covered"], rows)


def known_plants() -> Iterator[Case]:
    """Random dead times and lags, two correlated tags, a drift, and 120 noisy training results."""
    for seed in range(20):
        rng, rows = np.random.default_rng(seed), 4000
        inputs = lfilter([0.25], [1, -0.97], rng.normal(size=(rows, len(GAINS))), axis=0)
        inputs[:, 1] += 0.7 * inputs[:, 0]
        truth = lfilter([0.02], [1, -0.998], rng.normal(size=rows))
        for gain, column in zip(GAINS.values(), inputs.T, strict=True):
            pole = np.exp(-1 / rng.uniform(1, 20))
            truth += gain * lfilter([0] * rng.integers(15) + [1 - pole], [1, -pole], column)
        yield Case("", inputs, truth, 20, 10, rng.normal(0, 0.3, rows // 20))
