"""Fitting the ensemble of Gaussian processes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from plantsense.jobs.sensor.delays import BoundedDelayChain, DelayChain
from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.kernel import similarity
from plantsense.jobs.sensor.gp.posterior import GaussianProcess
from plantsense.jobs.sensor.gp.projections import FilterBank, RelevanceWeights
from plantsense.jobs.sensor.gp.tuning import NOISY, GPTuner
from plantsense.jobs.sensor.lab_buffer import thin_older
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_RESULTS_TO_TUNE_ON = 1200
_EVALUATIONS = 24
_MOST_DIMENSIONS = 24
_RESULTS_SCORED_OF_FEW = 30
_USUAL_DELAY = 1800e6  # microseconds


class GPEnsembleFitter:
    """Keeps its tuners, so that a second fit on more results starts from the first."""

    def __init__(self) -> None:
        self._tuners: list[GPTuner] = []
        self._inputs: object = None
        self._tap_delays = np.empty(0)

    def delays(self, samples: LabSamples) -> DelayChain | BoundedDelayChain:
        chain, constraints = DelayChain.reaching(samples.horizon), samples.constraints
        self._tap_delays = chain.mean_delays
        if not constraints.dead_times:
            return chain
        return BoundedDelayChain.of(chain, *constraints.dead_times_of(samples.training.tags))

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[GPEnsemble, np.ndarray]:
        tags = samples.training.tags
        data = data._replace(delayed=data.delayed.reshape(len(samples), -1, len(tags)))
        inputs, evaluations = (tags, data.delayed.shape[1], samples.are_few), _EVALUATIONS // 2
        if inputs != self._inputs or samples.are_few:  # Few are fitted too well by two passes.
            self._tuners, self._inputs = _tuners(samples, self._tap_delays), inputs
            evaluations = _EVALUATIONS
        first, *others = self._tuners
        outlier_weight = outlier_weights(data.median_residuals())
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
            ensemble = replace(ensemble, scored_results=_RESULTS_SCORED_OF_FEW, unscored_share=0.0)
        if not samples.period:  # Such samples have no age, so no variance may depend on it.
            ensemble = replace(ensemble, max_drift_share=0.0)
        return ensemble, outlier_weight


def _tuners(samples: LabSamples, delays: np.ndarray) -> list[GPTuner]:
    """Different enough that their errors partly cancel."""
    tags = len(samples.training.tags)
    filters = FilterBank(len(delays), tags, filters=2)
    if samples.are_few:
        # Few results cannot tell a long delay from a chance correlation: short ones are preferred.
        recent = (1 + delays * min(samples.period / _USUAL_DELAY, 1)) ** -1.5
        weights = RelevanceWeights(recent, tags, size=0.3, tag_std=1.2, delay_std=0.7)
        return [
            GPTuner(weights, smoothness=1.0, warps=True, kernel_prior=NOISY, uncertainty=0.4),
            GPTuner(filters, smoothness=0.0, warps=True, kernel_prior=NOISY, uncertainty=0.3),
        ]
    narrow = RelevanceWeights(np.ones(len(delays)), tags, size=0.3, tag_std=1.0)
    wide = RelevanceWeights(np.ones(len(delays)), tags, size=1.0, tag_std=1.5)
    return [
        GPTuner(narrow, smoothness=1.0, warps=True, uncertainty=0.3),
        GPTuner(filters, smoothness=1.0, warps=True),
        GPTuner(wide, smoothness=0.0, warps=False),
    ]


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
