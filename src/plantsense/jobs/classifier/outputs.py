"""Class probabilities as output rows."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.runtime.outputs import UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule

UNKNOWN_LABEL = "unknown"
NO_ANSWER = "no answer"  # what tables call the empty label of a bad row


class Classified(NamedTuple):
    outputs: Outputs
    probabilities: np.ndarray  # rows × classes; all zero where no class fits


@dataclass(frozen=True)
class ClassStatusRule:
    """When a classified row is not `good`."""

    least_margin: float = 0.1
    inputs: StatusRule = field(default_factory=lambda: StatusRule(bad_above=0.6))
    lookalikes: dict[str, str] = field(default_factory=dict)  # labels not told from another
    unproven: tuple[str, ...] = ()  # labels that were seen only once

    @cached_property
    def cautions(self) -> dict[str, str]:
        """The labels that are never `good`, with the reason."""
        unproven = {name: f"{name} was seen only once in training" for name in self.unproven}
        alike = {name: f"cannot be told from {other}" for name, other in self.lookalikes.items()}
        return unproven | alike | {UNKNOWN_LABEL: "a state that was dropped"}


def class_outputs(
    classes: tuple[str, ...], probabilities: np.ndarray, codes: np.ndarray, rule: ClassStatusRule
) -> Outputs:
    """`confidence` is the probability of the class in `codes`, and `margin` its lead."""
    names = _as_array(classes)
    confidence, margin, runner_up = margins(probabilities, codes)
    outputs = Outputs.of(label=names[codes], confidence=confidence, margin=margin)
    close = margin < rule.least_margin
    for name in rule.cautions.keys() & classes:
        outputs.flag(rows := codes == classes.index(name), UNCERTAIN, rule.cautions[name])
        close &= ~rows
    if np.count_nonzero(close):
        outputs.flag(close, UNCERTAIN, "could be " + names[runner_up[close]])
    return outputs


@compiled
def margins(
    probabilities: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's probability of its class, its lead over the best other class, and that class."""
    rows, classes = probabilities.shape
    confidence, margin, runner_up = np.empty(rows), np.empty(rows), np.empty(rows, np.int64)
    for row in range(rows):
        other = 1 if codes[row] == 0 else 0
        for k in range(classes):
            if k != codes[row] and probabilities[row, k] > probabilities[row, other]:
                other = k
        confidence[row], runner_up[row] = min(probabilities[row, codes[row]], 1.0), other
        margin[row] = max(confidence[row] - probabilities[row, other], 0.0)
    return confidence, margin, runner_up


@cache
def _as_array(classes: tuple[str, ...]) -> np.ndarray:
    return np.array(classes, object)
