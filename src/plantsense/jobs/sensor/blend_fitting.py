"""Fitting the default sensor: Gaussian processes, and with few results a regression too."""

from dataclasses import dataclass, field

import numpy as np

from plantsense.jobs.sensor.blend import Blend
from plantsense.jobs.sensor.delays import BoundedDelayChain, DelayChain
from plantsense.jobs.sensor.engine import OnlineLearner
from plantsense.jobs.sensor.gp.signed_fitting import SignedFitter
from plantsense.jobs.sensor.lab_samples import LabSamples, SampleData
from plantsense.jobs.sensor.sparse_regression import SparseRegression


@dataclass
class BlendFitter:
    gps: SignedFitter = field(default_factory=SignedFitter)
    follows_analyser = True

    def delays(self, samples: LabSamples) -> DelayChain | BoundedDelayChain:
        chain, constraints = DelayChain.reaching(samples.horizon), samples.constraints
        if not constraints.dead_times:
            return chain
        return BoundedDelayChain.of(chain, *constraints.dead_times_of(samples.training.tags))

    def fit(
        self, samples: LabSamples, data: SampleData, typical: np.ndarray
    ) -> tuple[OnlineLearner, np.ndarray]:
        ensemble, outlier_weight = self.gps.fit(samples, data, typical)
        # A table of samples brings no later results to tune on.
        if not (samples.are_few and samples.period):
            return ensemble, outlier_weight
        taps = samples.tap_recency**3
        regression = SparseRegression(samples.constraints.signs_of(samples.training.tags))
        return Blend(ensemble, regression, taps / taps.sum(), samples.interval), outlier_weight
