"""The choices for `--method`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from plantsense.jobs.sensor.bias_fitting import BiasFitter, fit_pls, published
from plantsense.jobs.sensor.committee_fitting import CommitteeFitter
from plantsense.jobs.sensor.engine import Learner
from plantsense.jobs.sensor.lessons import Lessons, Samples
from plantsense.jobs.sensor.taps import Chain, Lags


class Fitter(Protocol):
    def taps(self, lessons: Lessons) -> Chain | Lags:
        """How the learner looks back in time."""

    def fit(
        self, lessons: Lessons, samples: Samples, typical: np.ndarray
    ) -> tuple[Learner, np.ndarray]:
        """The learner, and its distrust of each sample. `typical` are rows of delayed inputs."""


METHODS: dict[str, Callable[[], Fitter]] = {
    "auto": CommitteeFitter,
    "pls": lambda: BiasFitter(fit_pls),
    "fuzzy-lssvr": lambda: BiasFitter(published("FuzzyLSSVR")),
    "rbf": lambda: BiasFitter(published("ClusteringRBF")),
}
