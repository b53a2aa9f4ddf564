"""The equation beside the default sensor, and the intervals of the gains on known plants."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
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


def gain_scores(plants: int = 20) -> Scores:
    """A tag matters if its true gain is at least 0.3. One that a method drops is not counted."""
    true = np.array([*GAINS.values()])
    kinds = {
        "4 tags": [(few_tag_plant(seed), true) for seed in range(plants)],
        "4 tags, slow": [(few_tag_plant(seed, (20, 80)), true) for seed in range(plants)],
        "Many tags, sparse": [many_tag_plant(seed, False) for seed in range(2 * plants)],
        "Many tags, dense": [many_tag_plant(seed, True) for seed in range(2 * plants)],
    }
    rows = []
    for (kind, cases), method in product(kinds.items(), ("auto", "equation", "pls")):
        found = pl.concat(gains_beside_truth(case, gains, method) for case, gains in cases)
        row = [kind, method, (found["gain"] - found["true"]).abs().mean()]
        for matters in (True, False):
            part = found.filter((pl.col("true").abs() >= 0.3) == matters)
            figures = (
                (f"{part['covered'].mean():.0%}", part["width"].median()) if len(part) else "--"
            )
            row += [str(len(part)), *figures]
        rows.append(row)
    figures = ["Covered", "Median width"]
    header = ["Plants", "Method", "Mean error", "Tags that matter", *figures, "Others", *figures]
    return Scores("Gains of known plants", header, rows)


def gains_beside_truth(case: Case, gains: np.ndarray, method: str) -> pl.DataFrame:
    table = case.fit(method).gains()
    table = table.with_columns(true=gains[[int(tag[1:]) for tag in table["tag"]]])
    covered = pl.col("true").is_between("lower", "upper")
    return table.with_columns(covered=covered, width=pl.col("upper") - pl.col("lower"))


def few_tag_plant(seed: int, lags: tuple[float, float] = (1, 20)) -> Case:
    """Random dead times and lags, two correlated tags, a drift, and 120 noisy training results."""
    rng, rows = np.random.default_rng(seed), 4000
    inputs = lfilter([0.25], [1, -0.97], rng.normal(size=(rows, len(GAINS))), axis=0)
    inputs[:, 1] += 0.7 * inputs[:, 0]
    truth = lfilter([0.02], [1, -0.998], rng.normal(size=rows))
    for gain, column in zip(GAINS.values(), inputs.T, strict=True):
        pole = np.exp(-1 / rng.uniform(*lags))
        truth += gain * lfilter([0] * rng.integers(15) + [1 - pole], [1, -pole], column)
    return Case("", inputs, truth, 20, 10, rng.normal(0, 0.3, rows // 20))


def many_tag_plant(seed: int, is_dense: bool) -> tuple[Case, np.ndarray]:
    """30 to 45 tags with a few common causes, a drift, and 50 to 200 noisy training results.

    Returns the true gains too. Three to five tags have one, or all if the plant `is_dense`.
    """
    rng = np.random.default_rng([seed, is_dense])
    tags, causes, results = rng.integers(30, 46), rng.integers(3, 6), 50 * 4 ** rng.random()
    rows = 100 * round(results / 3)

    def movements(count: int) -> np.ndarray:
        poles = np.exp(-1 / rng.uniform(20, 150, count))
        return np.column_stack(
            [lfilter([np.sqrt(1 - p**2)], [1, -p], rng.normal(size=rows)) for p in poles]
        )

    inputs = movements(causes) @ rng.normal(0, causes**-0.5, (causes, tags))
    inputs += rng.uniform(0.15, 0.7, tags) * movements(tags)
    gains = rng.normal(0, 0.3, tags) * is_dense
    if not is_dense:
        count = rng.integers(3, 6)
        gains[:count] = rng.choice([-1, 1], count) * rng.uniform(0.4, 1.5, count)
    truth = lfilter([rng.uniform(0.01, 0.04)], [1, -0.998], rng.normal(size=rows))
    for gain, column in zip(gains, inputs.T, strict=True):
        pole = np.exp(-1 / rng.uniform(1, 20))
        truth += gain * lfilter([0] * rng.integers(15) + [1 - pole], [1, -pole], column)
    inputs += rng.normal(0, 0.05, inputs.shape)
    return Case("", inputs, truth, 20, 10, rng.normal(0, rng.uniform(0.2, 0.6), rows // 20)), gains
