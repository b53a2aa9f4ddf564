"""The published methods as members of an ensemble."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plantsense import methods
from plantsense.jobs.classifier.ensemble.members import SMOOTHING, LabelledFeatures
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.modelfile.codec import stored_form

PUBLISHED: dict[str, tuple[str, dict[str, Any]]] = {
    "prototypes": ("SubclassPrototypes", {}),
    "pca-bp": ("PCABackprop", {}),
    "swarm-pnn": ("SwarmPNN", {"priors": "empirical"}),
}


@stored_form("published classifier", version=2)
@dataclass(frozen=True)
class PublishedClassifier:
    stored: StoredEstimator
    smoothing: float = SMOOTHING

    @classmethod
    def fit(cls, rows: LabelledFeatures, method: str) -> Self:
        name, settings = PUBLISHED[method]
        estimator = getattr(methods, name)(**settings)
        return cls(StoredEstimator.of(estimator.fit(rows.scaled_tags.astype(float), rows.codes)))

    def scores(self, features: np.ndarray) -> np.ndarray:
        estimator = self.stored.estimator
        scaled = features[:, : estimator.n_features_in_].astype(float)
        return np.log(estimator.predict_proba(scaled) + self.smoothing)
