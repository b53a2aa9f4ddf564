"""Fitting the ensemble of Gaussian processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plantsense.jobs.sensor.delays import BoundedDelayChain, DelayChain
from plantsense.jobs.sensor.gp.ensemble import GPEnsemble
from plantsense.jobs.sensor.gp.kernel import similarity
from plantsense.jobs.sensor.gp.posterior import GaussianProcess
from plantsense.jobs.sensor.gp.projections import FilterBank, RelevanceWeights
from plantsense.jobs.sensor.gp.tuning import GPTuner
from plantsense.jobs.sensor.lab_buffer import thin_older
from plantsense.jobs.sensor.lab_rules import is_rejected, outlier_weights
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData

_RESULTS_TO_TUNE_ON = 1200
_EVALUATIONS = 24
_MOST_DIMENSIONS = 24


class GPEnsembleFitter:
    """Keeps its tuners, so that a second fit on more results starts from the first."""

    def __init__(self) -> None:
        self._tuners: list[GPTuner] = []
        self._inputs: object = None

    def delays(self, samples: LabSamples) -> DelayChain | BoundedDelayChain:
        chain, constraints = DelayChain.reaching(samples.horizon), samples.constraints
        if not constraints.dead_times:
            return chain
        return BoundedDelayChain.of(chain, *constraints.dead_times_of(samples.training.tags))

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[GPEnsemble, np.ndarray]:
        tags = samples.training.tags
        data = data._replace(delayed=data.delayed.reshape(len(samples), -1, len(tags)))
        inputs, evaluations = (tags, data.delayed.shape[1]), _EVALUATIONS // 2
        if inputs != self._inputs:
            self._tuners, self._inputs = _tuners(*data.delayed.shape[1:]), inputs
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
        return GPEnsemble([gp for gp, _ in fitted], projection, samples.interval), outlier_weight


def _tuners(taps: int, tags: int) -> list[GPTuner]:
    """Different enough that their errors partly cancel."""
    return [
        GPTuner(RelevanceWeights(taps, tags, size=0.3, tag_std=1.0), smoothness=1.0, warps=True),
        GPTuner(FilterBank(taps, tags, filters=2), smoothness=1.0, warps=True),
        GPTuner(RelevanceWeights(taps, tags, size=1.0, tag_std=1.5), smoothness=0.0, warps=False),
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
    points = typical @ projection
    directions = np.linalg.eigh(points.T @ points).eigenvectors[:, ::-1]
    projection = projection @ directions[:, :_MOST_DIMENSIONS]
    points = data.delayed.reshape(len(data.values), -1) @ projection
    similarities = similarity(points, points)
    np.fill_diagonal(similarities, 0)
    novelty = max(float(np.median(1 - similarities.max(axis=1))), 1e-4)
    warp = tuner.warp(tuner.x, data.values)
    return GaussianProcess(tuner.kernel(tuner.x), warp, novelty), projection
