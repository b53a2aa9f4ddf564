"""The engine for independent samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from plantsense.jobs.classifier.answering import BAD_ABOVE, name_classes
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.familiar import Familiar
from plantsense.jobs.classifier.importance import tag_weights
from plantsense.jobs.classifier.panel import MOST_ROWS, Learner, Panel
from plantsense.jobs.classifier.shapes import require_array
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING
from plantsense.runtime.outputs import UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule


@stored_form("grader", version=1)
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

    def run(self, state: None, block: Block) -> Outputs:
        gaps = block.quality == MISSING if np.count_nonzero(block.quality) else None
        columns = self.panel.features.columns(block.values, gaps)
        strangeness = self.familiar.strangeness(columns)
        # Far from the training samples no member has earned its confidence.
        scores = self.panel.scores(columns) / np.maximum(strangeness, 1)[:, None] ** 2
        answers = name_classes(self.classes, softmax(scores, axis=1), scores.argmax(axis=1))
        answers.flag(strangeness > 1, UNCERTAIN, "unlike any training sample")
        StatusRule(bad_above=BAD_ABOVE).apply(answers, block, self.tag_weights)
        return answers
