"""How doubtful inputs lower the status of a row."""

from dataclasses import dataclass

import numpy as np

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
    return row_texts(quality, lambda row: _reason(row, order[row[order] != 0].tolist(), tags))


def _reason(quality: np.ndarray, doubtful: list[int], tags: tuple[str, ...]) -> str:
    text = "; ".join(f"{tags[tag]} {_WORDS[quality[tag]]}" for tag in doubtful[:_TAGS_NAMED])
    others = len(doubtful) - _TAGS_NAMED
    return f"{text} (and {others} more)" if others > 0 else text
