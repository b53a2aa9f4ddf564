"""Fitting the ensemble of Gaussian processes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.kernel import similarity
from plantsense.jobs.sensor.gp.members import tuners_for_few, tuners_for_many
from plantsense.jobs.sensor.gp.posterior import GaussianProcess
from plantsense.jobs.sensor.gp.tuning import GPTuner
from plantsense.jobs.sensor.lab_buffer import thin_older
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_RESULTS_TO_TUNE_ON = 1200
_EVALUATIONS = 24
_MOST_DIMENSIONS = 24
_RESULTS_SCORED_OF_FEW = 30


class GPEnsembleFitter:
    """Keeps its tuners, so that a second fit on more results starts from the first."""

    def __init__(self) -> None:
        self._tuners: list[GPTuner] = []
        self._inputs: object = None

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[GPEnsemble, np.ndarray]:
        tags = samples.training.tags
        data = data._replace(delayed=data.delayed.reshape(len(samples), -1, len(tags)))
        outlier_weight = outlier_weights(data.median_residuals())
        evaluations = self._start(samples, accepted_data(data, outlier_weight))
        first, *others = self._tuners
        for _ in range(2):
            first.tune(accepted_data(data, outlier_weight), evaluations // 2)
            outlier_weight = outlier_weights(first.residuals(data, ~is_rejected(outlier_weight)))
        accepted = accepted_data(data, outlier_weight)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda tuner: tuner.tune(accepted, evaluations), others))
        fitted = [_tuned_gp(tuner, accepted, typical) for tuner in self._tuners]
        width = max(projection.shape[1] for _, projection in fitted)
        projection = np.hstack([np.pad(p, [(0, 0), (0, width - p.shape[1])]) for _, p in fitted])
        ensemble = GPEnsemble([gp for gp, _ in fitted], projection, samples.interval)
        if samples.are_few:  # The errors on few training results are too small, so they soon go.
            ensemble = replace(
                ensemble, scored_results=_RESULTS_SCORED_OF_FEW, unscored_share=0.0, by_median=True
            )
        if not samples.period:  # Such samples have no age, so no variance may depend on it.
            ensemble = replace(ensemble, max_drift_share=0.0)
        return ensemble, outlier_weight

    def _start(self, samples: LabSamples, data: SampleData) -> int:
        """Make the tuners ready, and return the number of evaluations that each is to take."""
        taps, tags = data.delayed.shape[1:]
        inputs, last = (samples.training.tags, taps, samples.are_few), self._inputs
        self._inputs = inputs
        if samples.are_few:  # More steps, or steps on from the last fit, would fit them by chance.
            self._tuners = tuners_for_few(data, samples.tap_recency)
            return _EVALUATIONS // 2
        if inputs == last:
            return _EVALUATIONS // 2
        self._tuners = tuners_for_many(taps, tags)
        return _EVALUATIONS


def accepted_data(data: SampleData, outlier_weight: np.ndarray) -> SampleData:
    data = data.take(~is_rejected(outlier_weight))
    return data.take(thin_older(data.times, _RESULTS_TO_TUNE_ON, _RESULTS_TO_TUNE_ON // 3))


def _tuned_gp(
    tuner: GPTuner, data: SampleData, typical: np.ndarray
) -> tuple[GaussianProcess, np.ndarray]:
    """The GP, and a projection onto the principal components of its points."""
    taps, tags = data.delayed.shape[1:]
    projection = tuner.points(tuner.x, np.eye(taps * tags).reshape(-1, taps, tags))
    points = tuner.points(tuner.x, typical.reshape(-1, taps, tags))
    largest = max(points.shape[1] - _MOST_DIMENSIONS, 0), points.shape[1] - 1
    _, directions = eigh(points.T @ points, subset_by_index=largest)
    projection = projection @ directions
    points = data.delayed.reshape(len(data.values), -1) @ projection
    similarities = similarity(points, points)
    np.fill_diagonal(similarities, 0)
    novelty = max(float(np.median(1 - similarities.max(axis=1))), 1e-4)
    warp = tuner.warp(tuner.x, data.values)
    return GaussianProcess(tuner.kernel(tuner.x), warp, novelty), projection
