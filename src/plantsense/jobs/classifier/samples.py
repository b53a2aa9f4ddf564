"""The engine for independent samples."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.costs import Costs
from plantsense.jobs.classifier.ensemble.pooling import ClassifierEnsemble
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.importance import tag_weights
from plantsense.jobs.classifier.outputs import Classified, ClassStatusRule, class_outputs
from plantsense.jobs.classifier.seen import SeenSamples
from plantsense.jobs.classifier.shapes import require_array
from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING
from plantsense.runtime.outputs import UNCERTAIN, Outputs

_LANDMARKS = 400


@dataclass(frozen=True)
class NoveltyDetector:
    """A sample is novel if its features are farther than `radius` from every landmark."""

    landmarks: np.ndarray  # the features of some training samples
    radius: float

    @classmethod
    def fit(cls, features: np.ndarray) -> Self:
        points = np.random.default_rng(0).permutation(features)
        landmarks, others = np.split(points, [min(_LANDMARKS, len(points) * 2 // 3)])
        distances = cls(landmarks, 1.0).novelty(others)
        return cls(landmarks, float(2 * np.quantile(distances, 0.99) + 1))

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """The distance to the nearest landmark, in radii."""
        return np.sqrt(np.abs(self._points.distances(features).min(axis=1))) / self.radius

    @cached_property
    def _points(self) -> Points:
        return Points(self.landmarks)


@stored_form("sample classifier", version=2)
@dataclass(frozen=True)
class SampleClassifier:
    """Gives each sample the class that its ensemble finds likeliest."""

    classes: tuple[str, ...]
    normal: str | None
    ensemble: ClassifierEnsemble
    detector: NoveltyDetector
    tag_weights: np.ndarray
    seen: SeenSamples | None = None
    costs: Costs | None = None
    status_rule: ClassStatusRule = field(default_factory=ClassStatusRule)

    def __post_init__(self) -> None:
        require_array(self.tag_weights, len(self.ensemble.features.precision))

    @classmethod
    def of(cls, ensemble: ClassifierEnsemble, examples: Examples) -> Self:
        """Around an ensemble that was fitted to these examples."""
        detector = NoveltyDetector.fit(ensemble.features.transform(examples.sample()[0]))
        weights, seen = tag_weights(examples), SeenSamples.of(examples)
        return cls(examples.classes, examples.normal_name, ensemble, detector, weights, seen)

    def start(self) -> None:
        return None

    def restart(self, state: None) -> None:
        pass

    def run(self, state: None, block: Block) -> Outputs:
        return self.classify(state, block).outputs

    def classify(self, state: None, block: Block) -> Classified:
        missing = block.quality == MISSING if np.count_nonzero(block.quality) else None
        features = self.ensemble.features.transform(block.values, missing)
        novelty = self.detector.novelty(features)
        # The confidence was calibrated only near the training samples.
        scores = self.ensemble.scores(features) / np.maximum(novelty, 1)[:, None] ** 2
        probabilities, rule = softmax(scores, axis=1), self.status_rule
        codes = scores.argmax(axis=1) if self.costs is None else self.costs.choose(probabilities)
        outputs = class_outputs(self.classes, probabilities, codes, rule)
        outputs.flag(novelty > 1, UNCERTAIN, "unlike any training sample")
        rule.inputs.apply(outputs, block, self.tag_weights)
        return Classified(outputs, probabilities)
