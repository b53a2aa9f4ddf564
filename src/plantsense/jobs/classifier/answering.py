"""Class probabilities as output rows."""

from functools import cache

import numpy as np

from plantsense.jobs.classifier.recursions import leads
from plantsense.runtime.outputs import UNCERTAIN, Outputs

BAD_ABOVE = 0.6  # the share of the tags' weight that may be missing
_CLOSE_CALL = 0.1


def name_classes(classes: tuple[str, ...], probabilities: np.ndarray, named: np.ndarray) -> Outputs:
    """`confidence` is the named class's probability, and `margin` its lead over the next."""
    names = _as_array(classes)
    confidence, margin, rival = leads(probabilities, named)
    answers = Outputs.of(label=names[named], confidence=confidence, margin=margin)
    if np.count_nonzero(close := margin < _CLOSE_CALL):
        answers.flag(close, UNCERTAIN, "could be " + names[rival[close]])
    return answers


@cache
def _as_array(classes: tuple[str, ...]) -> np.ndarray:
    return np.array(classes, object)
