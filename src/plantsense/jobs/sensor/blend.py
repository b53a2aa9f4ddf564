"""The Gaussian processes and a linear regression, weighted by their recent errors.

The GPs keep the tag weights of their fit. The regression finds its own again as results come, so
it takes over where few results have misled the GPs, or where the plant has changed.
"""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.signed import SignedEnsemble
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.sparse_regression import Observations, SparseRegression
from plantsense.modelfile.codec import stored_form


@stored_form("sensor blend", version=2)
@dataclass(frozen=True)
class Blend:
    """The encoded inputs are those of the ensemble, and then one signal for each tag."""

    ensemble: GPEnsemble | SignedEnsemble
    regression: SparseRegression
    tap_weights: np.ndarray  # that make a tag's signal
    interval: float  # the usual time between samples, in microseconds
    prior_weight: float = 0.3  # of the regression, if the ensemble's is one
    window: int = 200  # the latest results, that the regression learns from
    scored_results: int = 30
    results_per_tuning: int = 4

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        signals = self.tap_weights @ delayed.reshape(len(delayed), len(self.tap_weights), -1)
        return np.hstack([self.ensemble.encode(delayed), signals])

    def posterior(self, lab: LabBuffer) -> "BlendPosterior":
        return BlendPosterior(self, lab)


class BlendPosterior:
    def __init__(self, blend: Blend, lab: LabBuffer) -> None:
        self._blend, self._width = blend, lab.encoded.shape[1] - len(blend.regression.signs)
        self._gps = blend.ensemble.posterior(self._for_gps(lab))
        self._tune(lab)
        self._fit(lab)

    def extend(self, lab: LabBuffer) -> None:
        self._gps.extend(self._for_gps(lab))
        if len(lab) % self._blend.results_per_tuning == 0:
            self._tune(lab)
        self._fit(lab)

    def predict(self, times: np.ndarray, encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, variances = self._gps.predict(times, encoded[:, : self._width])
        fit, blend = self._linear, self._blend
        last = np.maximum(self._sampled.searchsorted(times, "right") - 1, 0)
        ages = np.abs(times - self._sampled[last]) / blend.interval
        bias = fit.biases[last] * np.exp(-ages / blend.regression.bias_time)
        linear = encoded[:, self._width :] @ fit.slopes + fit.intercept + bias
        return estimates + self._weight * (linear - estimates), variances

    def _for_gps(self, lab: LabBuffer) -> LabBuffer:
        return replace(lab, encoded=lab.encoded[:, : self._width])

    def _tune(self, lab: LabBuffer) -> None:
        """On the results that a running sensor had then, so that a restored one agrees with it."""
        known = lab[: len(lab) - len(lab) % self._blend.results_per_tuning]
        self._prior = self._blend.regression.tune(self._observations(self._latest(known)))

    def _fit(self, lab: LabBuffer) -> None:
        latest, blend = self._latest(lab), self._blend
        self._sampled = latest.sampled
        self._linear = blend.regression.fit(self._observations(latest), self._prior)
        error = np.mean(self._linear.errors[-blend.scored_results :] ** 2)
        weight = blend.prior_weight * self._gps.recent_error**2
        self._weight = weight / (weight + error**2 or 1.0)

    def _latest(self, lab: LabBuffer) -> LabBuffer:
        rows = lab.newest(self._blend.window)
        return lab[rows[~lab.rejected[rows]]]

    def _observations(self, lab: LabBuffer) -> Observations:
        times = (lab.sampled - lab.sampled[0]) / self._blend.interval
        odds = lab.outlier_weight / (1 - lab.outlier_weight)
        noise = lab.input_variance + odds * (lab.values - lab.expected) ** 2
        return Observations(lab.encoded[:, self._width :], times, lab.values, noise)
