"""The soft sensor on few lab results, beside peers that are fitted again at each result."""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.stats import gmean
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, Ridge
from sklearn.svm import SVR

from benchmarks import sensor_lab_cases as cases
from benchmarks.harness import Scores
from benchmarks.sensor_lab_cases import LabCase

LASSO = "Lasso(alpha=0.05), mean of 1 rows, bias gain 0.3"


def few_results_scores(data: Path) -> Iterator[Scores]:
    rows = []
    for case in cases.refinery(data):
        own, peers = case.error(case.estimates(case.fit())), peer_errors(case)
        best = min(peers, key=peers.get)
        equation = case.error(case.estimates(case.fit(method="equation")))
        rows.append([case.name, case.cut, own, peers[best], own / peers[best], best, equation])
    header = ["Quality", "Training results", "Error", "Best peer", "Ratio", "That peer", "Equation"]
    yield Scores("Few results: a refinery", header, rows)
    groups = {
        "Parts of the refinery's training results, also in reverse order": cases.refinery_training,
        "Measured qualities: flotation and a gas turbine": cases.measured_qualities,
        "A tag as the quality, on four records": cases.tags_as_qualities,
    }
    header = ["Cases", "Count", "To the best peer", "To the lasso", "Three signs", "Equation"]
    rows = ([name, *_summary(group(data))] for name, group in groups.items())
    yield Scores("Few results: geometric mean of the ratios (worst)", header, rows)


def _summary(group: Iterator[LabCase]) -> list:
    ratios = []
    for case in group:
        sensor, peers = case.fit(), peer_errors(case)
        own, best = case.error(case.estimates(sensor)), min(peers.values())
        strongest = sensor.gains().select("tag", "gain").head(3).rows()
        signs = [f"{tag}={'+' if gain > 0 else '-'}" for tag, gain in strongest]
        signed = case.error(case.estimates(case.fit(sign=signs)))
        equation = case.error(case.estimates(case.fit(method="equation")))
        ratios.append([own / best, own / peers[LASSO], signed / own, equation / own])
    return [len(ratios), *(f"{gmean(each):.2f} ({each.max():.2f})" for each in np.array(ratios).T)]


def peer_errors(case: LabCase) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        return {name: case.error(estimates) for name, estimates in peer_estimates(case)}


def peer_estimates(case: LabCase) -> Iterator[tuple[str, np.ndarray]]:
    results, known, cut = case.results, case.known, case.cut
    yield "last lab result", results[known - 1]
    centre, spread = np.median(results[:cut]), results[:cut].std()
    y, tags = (results - centre) / spread, case.plant.drop("time").fill_nan(None)
    tags = tags.fill_null(strategy="forward").fill_null(strategy="backward").fill_null(0)
    learners = [Ridge(3), Ridge(30), Lasso(0.01), Lasso(0.05), PLSRegression(2), SVR(C=3)]
    for window, learner in product((1, 4), learners):
        x = tags.select(pl.all().rolling_mean(window, min_samples=1)).to_numpy()[case.rows]
        x = ((x - x[:cut].mean(axis=0)) / x[:cut].std(axis=0).clip(1e-6)).clip(-6, 6)
        estimates = y.copy()
        for k in range(cut, len(y)):
            estimates[k] = learner.fit(x[: known[k]], y[: known[k]]).predict(x[[k]]).item()
        for gain in (0, 0.3, 0.7):
            bias = lfilter([gain], [1, gain - 1], y - estimates)[known - 1]
            name = f"{learner}, mean of {window} rows, bias gain {gain}"
            yield name, (estimates + bias) * spread + centre
