"""How doubtful inputs lower the status of a row."""

from dataclasses import dataclass

import numpy as np

from plantsense.numerics.compiled import compiled, vectorised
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
        doubtful_shares, missing_shares = _shares(block.quality, weights)
        doubtful = doubtful_shares > self.uncertain_above
        if np.count_nonzero(doubtful):
            quality = block.quality[doubtful]
            outputs.flag(doubtful, UNCERTAIN, _reasons(quality, block.tags, weights))
            outputs.status[doubtful & (missing_shares > self.bad_above)] = BAD


@vectorised
def _shares(quality: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the weight in each row: on doubtful readings, and on missing ones."""
    if quality.shape[1] != len(weights):
        raise ValueError("the weights do not fit the tags")
    doubtful_shares, missing_shares = np.empty(len(quality)), np.empty(len(quality))
    for row in range(len(quality)):
        doubtful = missing = 0.0
        for tag in range(len(weights)):
            doubtful += weights[tag] * (quality[row, tag] != 0)
            missing += weights[tag] * (quality[row, tag] == MISSING)
        doubtful_shares[row], missing_shares[row] = doubtful, missing
    return doubtful_shares, missing_shares


def _reasons(quality: np.ndarray, tags: tuple[str, ...], weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]

    def text(row: np.ndarray) -> str:
        count, *cells = row.tolist()
        named = zip(cells[::2], cells[1::2], strict=True)
        text = "; ".join([f"{tags[tag]} {_WORDS[code]}" for tag, code in named if code])
        return f"{text} (and {count - _TAGS_NAMED} more)" if count > _TAGS_NAMED else text

    return row_texts(_first_doubtful(quality, order), text)


@compiled
def _first_doubtful(quality: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each row: the count of its doubtful tags, then the first few, each with its quality."""
    found = np.zeros((len(quality), 1 + 2 * _TAGS_NAMED), np.int32)
    for row in range(len(quality)):
        count = 0
        for tag in order:
            if count < _TAGS_NAMED and quality[row, tag]:
                found[row, 1 + 2 * count], found[row, 2 + 2 * count] = tag, quality[row, tag]
            count += quality[row, tag] != 0
        found[row, 0] = count
    return found
