"""The soft sensor on a refinery's real lab results, beside peers that are refitted at each."""

import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, Ridge
from sklearn.svm import SVR

from plantsense import SoftSensor

DELAY = np.timedelta64(4, "h")


def refinery_rows(data: Path) -> Iterator[list]:
    """The first 60% of the results train. The figure is the mean absolute error on the others."""
    plant = pl.read_parquet(data / "refinery/process.parquet")
    for quality in ("olefins", "end_point", "vapour_pressure"):
        lab = pl.read_csv(data / f"refinery/{quality}.csv", try_parse_dates=True).drop_nulls()
        lab = (
            lab.unique("time", keep="last").filter(pl.col("time") >= plant["time"][0]).sort("time")
        )
        sampled, results, cut = lab["time"].to_numpy(), lab[quality].to_numpy(), len(lab) * 3 // 5
        rows = np.searchsorted(plant["time"].to_numpy(), sampled, "right") - 1
        sensor = SoftSensor(quality, lab_delay="4h").fit(plant[: rows[cut - 1] + 1], lab[:cut])
        estimates = sensor.predict(plant, lab)["estimate"].forward_fill().to_numpy()[rows]
        known = np.searchsorted(sampled + DELAY, sampled, "right")
        with warnings.catch_warnings(action="ignore"):
            peers = dict(_peers(plant.drop("time"), rows, results, known, cut))
        errors = {name: np.abs(each - results)[cut:].mean() for name, each in peers.items()}
        own, best = np.abs(estimates - results)[cut:].mean(), min(errors, key=errors.get)
        yield [quality, cut, own, errors[best], own / errors[best], best]


def _peers(
    tags: pl.DataFrame, rows: np.ndarray, results: np.ndarray, known: np.ndarray, cut: int
) -> Iterator[tuple[str, np.ndarray]]:
    centre, spread = np.median(results[:cut]), results[:cut].std()
    y, tags = (results - centre) / spread, tags.fill_null(strategy="forward").fill_null(0)
    learners = [Ridge(3), Ridge(30), Lasso(0.01), Lasso(0.05), PLSRegression(2), SVR(C=3)]
    for window, learner in product((1, 4), learners):
        x = tags.select(pl.all().rolling_mean(window, min_samples=1)).to_numpy()[rows]
        x = ((x - x[:cut].mean(axis=0)) / x[:cut].std(axis=0).clip(1e-6)).clip(-6, 6)
        estimates = y.copy()
        for k in range(cut, len(y)):
            estimates[k] = learner.fit(x[: known[k]], y[: known[k]]).predict(x[[k]]).item()
        for gain in (0, 0.3, 0.7):
            bias = lfilter([gain], [1, gain - 1], y - estimates)[known - 1]
            name = f"{learner}, mean of {window} rows, bias gain {gain}"
            yield name, (estimates + bias) * spread + centre
