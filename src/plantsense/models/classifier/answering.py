"""Class probabilities as output rows."""

import numpy as np

from plantsense.core.answers import UNCERTAIN, Answers
from plantsense.models.classifier.scorers import Scorer

_DOUBT = 0.01  # added to a member's probabilities, so that none has a veto
_CLOSE_CALL = 0.1


def log_probabilities(scorer: Scorer, values: np.ndarray) -> np.ndarray:
    return np.log(scorer.probabilities(values) + _DOUBT)


def name_classes(classes: tuple[str, ...], probabilities: np.ndarray, named: np.ndarray) -> Answers:
    """`confidence` is the named class's probability, and `margin` its lead over the next.

    `probabilities` is overwritten.
    """
    rows, names = np.arange(len(named)), np.array(classes, object)
    confidence = probabilities[rows, named]
    probabilities[rows, named] = -1
    rival = probabilities.argmax(axis=1)
    margin = np.maximum(confidence - probabilities[rows, rival], 0)
    answers = Answers.of(label=names[named], confidence=confidence, margin=margin)
    if np.count_nonzero(close := margin < _CLOSE_CALL):
        answers.flag(close, UNCERTAIN, "could be " + names[rival[close]])
    return answers
