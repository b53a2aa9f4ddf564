"""From lab samples to an engine, by any of the methods."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from plantsense.data.lab import matching_window
from plantsense.jobs.sensor.analyser_fitting import following_analyser, training_results
from plantsense.jobs.sensor.bias_fitting import BiasFitter, fit_signed_pls, published
from plantsense.jobs.sensor.blend_fitting import BlendFitter
from plantsense.jobs.sensor.delays import Delays, LaggedTags
from plantsense.jobs.sensor.engine import OnlineLearner, SensorEngine
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.jobs.sensor.equation.fitting import EquationFitter
from plantsense.jobs.sensor.equation.formula import Equation
from plantsense.jobs.sensor.features import SensorFeatures
from plantsense.jobs.sensor.influence import SensitivityAnalysis, TagInfluence
from plantsense.jobs.sensor.lab_buffer import LabBuffer, thin_older
from plantsense.jobs.sensor.lab_rules import OutlierRule, is_rejected
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData
from plantsense.jobs.sensor.row_buffer import ROWS_KEPT
from plantsense.jobs.sensor.sample_tables import row_hashes
from plantsense.runtime.training_data import TrainingData

_MOST_RESULTS = 20_000
_TYPICAL_ROWS = 1500
_INTERVALS_UNTIL_STALE = 20


class LearnerFitter(Protocol):
    follows_analyser: bool  # whether an `AnalyserRule` may choose its results and correct it

    def delays(self, samples: LabSamples) -> Delays:
        """How the learner looks back in time."""

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[OnlineLearner, np.ndarray]:
        """The learner, and each sample's outlier weight. `typical` are rows of delayed inputs."""


FITTERS: dict[str, Callable[[], LearnerFitter]] = {
    "auto": BlendFitter,
    "equation": EquationFitter,
    "pls": lambda: BiasFitter(fit_signed_pls),
    "fuzzy-lssvr": lambda: BiasFitter(published("FuzzyLSSVR")),
    "rbf": lambda: BiasFitter(published("ClusteringRBF")),
}


@dataclass
class SensorFit:
    training: TrainingData  # with only the tags that the engine takes
    engine: SensorEngine
    find_influences: Callable[[], list[TagInfluence]]  # slow, and a test does without them
    rejected: LabSamples


def fit_engine(all_samples: LabSamples, fitter: LearnerFitter) -> SensorFit:
    samples = all_samples[thin_older(all_samples.sampled, _MOST_RESULTS, _MOST_RESULTS // 3)]
    delays = fitter.delays(samples)
    if is_analyser := fitter.follows_analyser and samples.is_from_analyser:
        samples = training_results(all_samples)
    if isinstance(delays, LaggedTags):
        used, renumbered = np.unique(delays.tags, return_inverse=True)
        samples = replace(samples, training=samples.training.keep(used))
        delays = replace(delays, tags=renumbered)
    training, count, period = samples.training, len(samples), samples.period
    features = SensorFeatures.learn(training, delays)
    typical_rows = np.linspace(0, len(training.block) - 1, _TYPICAL_ROWS).astype(int)
    delayed, tag_variances = features.at(training, np.r_[samples.rows, typical_rows])
    delayed, tag_variances, typical = delayed[:count], tag_variances[:count], delayed[count:]

    # Until the model says how much each tag matters, they share the variance equally.
    input_variance = tag_variances.mean(axis=1) * samples.values.var()
    times = (samples.sampled - samples.sampled[0]) / samples.interval
    data = SampleData(delayed, times, samples.values, input_variance)
    learner, outlier_weight = fitter.fit(samples, data, typical)
    kept = thin_older(samples.sampled, SensorEngine.lab_thinned_to, SensorEngine.lab_newest_kept)
    lab = _lab_buffer(samples.sampled[kept], data.take(kept), learner, outlier_weight[kept])

    scale = samples.constraints.scale
    analysis = SensitivityAnalysis(features, learner, lab, typical, scale)
    imputer = replace(features.imputer, decay=np.exp(-1 / (analysis.memories() + 0.5)))
    expected = lab.values.copy()
    # Only a result that may count less needs its expected value.
    if (odd := lab.outlier_weight > 0).any():
        expected[odd] = analysis.posterior.predict(lab.sampled[odd], lab.encoded[odd])[0]
    lab_delay = np.quantile(all_samples.reported - all_samples.sampled, 0.95)
    # So that the row of a very late result is still stored.
    rows_needed = int(3 * max(lab_delay, all_samples.interval) / period) if period else 1
    learned = all_samples.sampled
    if not period:
        learned = row_hashes(training.binding, training.table)[all_samples.rows]
    engine = SensorEngine(
        features=replace(features, imputer=imputer),
        learner=learner,
        lab=replace(
            lab, expected=expected, input_variance=tag_variances[kept] @ analysis.variances
        ),
        learned=learned,
        sensitivity=analysis.variances,
        period=period,
        matching_window=matching_window(period),
        stale_after=int(_INTERVALS_UNTIL_STALE * all_samples.interval + 2 * lab_delay),
        row_stride=-(-rows_needed // ROWS_KEPT),
        next_row_share=samples.next_row_share,
        scale=scale,
        # A logarithm may fall below zero, however long it has been above.
        outlier_rule=OutlierRule(results_for_nonnegative=sys.maxsize)
        if scale.is_log
        else OutlierRule(),
    )
    if isinstance(learner, Equation):
        engine = EquationEngine.of(engine, rows_needed)
    if is_analyser:
        engine = following_analyser(engine, all_samples, rows_needed)
    accepted = ~is_rejected(outlier_weight)
    influences = partial(analysis.influences, samples[accepted], delayed[accepted])
    return SensorFit(training, engine, influences, samples[~accepted])


def _lab_buffer(
    sampled: np.ndarray, data: SampleData, learner: OnlineLearner, outlier_weight: np.ndarray
) -> LabBuffer:
    return LabBuffer(
        sampled=sampled,
        values=data.values,
        encoded=learner.encode(data.delayed),
        input_variance=data.input_variance,
        # An expectation far from an outlier takes away its influence.
        expected=data.values + 10 * data.values.std() * (outlier_weight > 0),
        outlier_weight=outlier_weight,
        rejected=is_rejected(outlier_weight),
        errors=np.full(len(sampled), np.nan),
        missed=np.full(len(sampled), np.nan),
        segments=np.zeros(len(sampled), np.int64),
    )
