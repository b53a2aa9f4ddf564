"""The engine for independent samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.core.answers import UNCERTAIN, Answers
from plantsense.core.block import Block
from plantsense.core.degrading import degrade
from plantsense.core.storage import stored
from plantsense.dynamics.holding import MISSING
from plantsense.methods.probabilities import softmax
from plantsense.models.classifier.answering import BAD_ABOVE, name_classes
from plantsense.models.classifier.examples import Examples
from plantsense.models.classifier.familiar import Familiar
from plantsense.models.classifier.importance import tag_weights
from plantsense.models.classifier.panel import MOST_ROWS, Learner, Panel
from plantsense.models.classifier.shapes import require_array


@stored("grader")
@dataclass(frozen=True)
class Grader:
    """Gives each sample the class that its panel finds likeliest."""

    classes: tuple[str, ...]
    panel: Panel
    familiar: Familiar
    tag_weights: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.tag_weights, len(self.panel.features.centre))

    @classmethod
    def learn(cls, examples: Examples, learners: Sequence[Learner]) -> Self:
        panel = Panel.calibrated(examples, learners)
        familiar = Familiar.learn(panel.features.columns(examples.sample(MOST_ROWS)[0]))
        return cls(examples.classes, panel, familiar, tag_weights(examples))

    def start(self) -> None:
        return None

    def restart(self, state: None) -> None:
        pass

    def run(self, state: None, block: Block) -> Answers:
        gaps = block.quality == MISSING if np.count_nonzero(block.quality) else None
        columns = self.panel.features.columns(block.values, gaps)
        strangeness = self.familiar.strangeness(columns)
        # Far from the training samples no member has earned its confidence.
        scores = self.panel.scores(columns) / np.maximum(strangeness, 1)[:, None] ** 2
        answers = name_classes(self.classes, softmax(scores), scores.argmax(axis=1))
        answers.flag(strangeness > 1, UNCERTAIN, "unlike any training sample")
        degrade(answers, block, self.tag_weights, bad_above=BAD_ABOVE)
        return answers
