"""A weighted average of Gaussian processes, each with its own projection of the inputs."""

from dataclasses import dataclass

import numpy as np

from plantsense.jobs.sensor.gp.posterior import GaussianProcess, GPPosterior
from plantsense.jobs.sensor.gp.prediction import GP_RECORD, kernel_sums, predict_rows
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form

_DISTANCES_AT_ONCE = 100_000  # so that they stay in the processor's cache


@stored_form("sensor gp ensemble", version=3)
@dataclass(frozen=True)
class GPEnsemble:
    gps: list[GaussianProcess]
    projection: np.ndarray  # from delayed inputs to the points of every GP, side by side
    interval: float  # the usual time between samples, in microseconds
    scored_results: int = 200  # the latest results, whose errors give each GP its weight
    unscored_share: float = 0.25  # the oldest of those may have had few results before them
    max_drift_share: float = 0.8  # of a GP's usual variance
    max_novelty: float = 30.0  # times the usual one
    # The mean depends on the far tail of the warp, which few results do not show.
    by_median: bool = False

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        return delayed @ self.projection

    def posterior(self, lab: LabBuffer) -> "GPEnsemblePosterior":
        return GPEnsemblePosterior(self, lab)


class GPEnsemblePosterior:
    """The posteriors of the GPs, weighted by their recent errors."""

    def __init__(self, ensemble: GPEnsemble, lab: LabBuffer) -> None:
        self._ensemble = ensemble
        self._origin: int | None = None
        width = lab.encoded.shape[1] // len(ensemble.gps)
        self._posteriors = [
            GPPosterior(gp, slice(k * width, (k + 1) * width), ensemble.interval, lab)
            for k, gp in enumerate(ensemble.gps)
        ]
        self._reweight(lab)

    def extend(self, lab: LabBuffer) -> None:
        for posterior in self._posteriors:
            posterior.extend(lab)
        self._reweight(lab)

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if times[0] >= self._sampled[-1]:
            return self._predict_from(self._sampled[-1], times, encoded)
        # A row between samples, as when the training period is replayed, uses the one before it.
        origins = self._sampled[(np.searchsorted(self._sampled, times, "right") - 1).clip(min=0)]
        estimates, variances = np.empty((2, len(times)))
        for origin in np.unique(origins):
            at = origins == origin
            estimates[at], variances[at] = self._predict_from(origin, times[at], encoded[at])
        return estimates, variances

    def _predict_from(
        self, origin: int, times: np.ndarray, encoded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if origin != self._origin:
            each = zip(self._posteriors, self._weights, self._usual_variances, strict=True)
            parts = (gp.as_of(origin, weight, variance) for gp, weight, variance in each)
            nonlinear_weights, slopes, terms = zip(*parts, strict=True)
            self._nonlinear_weights, self._slopes = np.array(nonlinear_weights), np.array(slopes)
            self._origin, self._terms = origin, np.array(list(terms), GP_RECORD)
        points = encoded.reshape(len(encoded), len(self._posteriors), -1).transpose(1, 0, 2)
        nonlinear, nearest = np.empty((*points.shape[:2], 2)), np.empty(points.shape[:2])
        step = 1 + _DISTANCES_AT_ONCE // (len(points) * len(self._sampled))
        for first in range(0, len(encoded), step):
            rows = slice(first, first + step)
            distances = self._points.distances(points[:, rows])
            nonlinear[:, rows] = kernel_sums(distances, self._nonlinear_weights)
            np.minimum.reduce(distances, axis=2, out=nearest[:, rows])
        ensemble = self._ensemble
        ages = np.abs(times - origin) / ensemble.interval
        rules = ensemble.max_drift_share, ensemble.max_novelty, ensemble.by_median
        return predict_rows(self._terms, ages, nonlinear, points @ self._slopes, nearest, *rules)

    def _reweight(self, lab: LabBuffer) -> None:
        rows = np.flatnonzero(~lab.rejected)[-self._ensemble.scored_results :]
        rows = rows[int(self._ensemble.unscored_share * len(rows)) :]
        self._usual_variances, errors = np.array([gp.score(rows) for gp in self._posteriors]).T
        weights = (errors.min() / errors) ** 2 if errors.all() else np.ones(len(errors))
        weights *= [gp.prior_weight for gp in self._ensemble.gps]
        self._weights = weights / weights.sum()
        self.recent_error = float(self._weights @ errors)  # a mean square
        self._points = Points(np.array([posterior.points for posterior in self._posteriors]))
        self._sampled, self._origin = np.sort(lab.sampled), None
