"""The published methods as members of a panel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plantsense import methods
from plantsense.jobs.classifier.panel import Lesson, doubted_log
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.modelfile.codec import stored_form

PUBLISHED: dict[str, tuple[str, dict[str, Any]]] = {
    "prototypes": ("SubclassPrototypes", {}),
    "pca-bp": ("PCABackprop", {}),
    "swarm-pnn": ("SwarmPNN", {"priors": "empirical"}),
}


@stored_form("class estimator", version=1)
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
