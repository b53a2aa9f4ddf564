"""How doubtful inputs lower the status of a row."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OUT_OF_RANGE
from plantsense.runtime.outputs import BAD, UNCERTAIN, Outputs, row_texts

_WORDS = {MISSING: "has no good reading", FROZEN: "is frozen", OUT_OF_RANGE: "is out of range"}
_TAGS_NAMED = 3


@dataclass(frozen=True)
class StatusRule:
    """Shares of a model's weight on its tags, above which a row is `uncertain` or `bad`.

    Any doubtful reading counts towards `uncertain`; only missing ones count towards `bad`.
    """

    uncertain_above: float = 0.02
    bad_above: float = 0.9

    def apply(self, outputs: Outputs, block: Block, weights: np.ndarray) -> None:
        """`weights` say how much the model depends on each tag, and sum to one."""
        if not np.count_nonzero(block.quality):
            return
        doubtful = (block.quality != 0) @ weights > self.uncertain_above
        if np.count_nonzero(doubtful):
            quality = block.quality[doubtful]
            outputs.flag(doubtful, UNCERTAIN, _reasons(quality, block.tags, weights))
            is_bad = (quality == MISSING) @ weights > self.bad_above
            outputs.status[np.flatnonzero(doubtful)[is_bad]] = BAD


def _reasons(quality: np.ndarray, tags: tuple[str, ...], weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    named, others = _first_doubtful(quality, order)

    def text(row: np.ndarray) -> str:
        return "; ".join([f"{tags[tag]} {_WORDS[code]}" for tag, code in row.tolist() if code])

    # The count changes much more often than the names do.
    return row_texts(named, text) + _endings(len(tags))[others]


@compiled
def _first_doubtful(quality: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first doubtful tags in `order`, each with its quality, and how many follow."""
    named = np.zeros((len(quality), _TAGS_NAMED, 2), np.int64)
    others = np.zeros(len(quality), np.int64)
    for row in range(len(quality)):
        count = 0
        for tag in order:
            if count < _TAGS_NAMED and quality[row, tag]:
                named[row, count, 0], named[row, count, 1] = tag, quality[row, tag]
            count += quality[row, tag] != 0
        others[row] = max(count - _TAGS_NAMED, 0)
    return named, others


@cache
def _endings(most: int) -> np.ndarray:
    return np.array(["", *(f" (and {count} more)" for count in range(1, most))], object)
