"""The published methods as members of a panel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plantsense import methods
from plantsense.core.storage import stored
from plantsense.models.adapter import StoredEstimator
from plantsense.models.classifier.panel import Lesson, doubted_log

PUBLISHED: dict[str, tuple[str, dict[str, Any]]] = {
    "prototypes": ("SubclassPrototypes", {}),
    "pca-bp": ("PCABackprop", {}),
    "swarm-pnn": ("SwarmPNN", {"priors": "empirical"}),
}


@stored("class estimator")
@dataclass(frozen=True)
class Published:
    stored: StoredEstimator

    @classmethod
    def learn(cls, lesson: Lesson, method: str) -> Self:
        name, settings = PUBLISHED[method]
        estimator = getattr(methods, name)(**settings)
        return cls(StoredEstimator.of(estimator.fit(lesson.scaled.astype(float), lesson.codes)))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        estimator = self.stored.estimator
        scaled = columns[:, : estimator.n_features_in_].astype(float)
        return doubted_log(estimator.predict_proba(scaled))
