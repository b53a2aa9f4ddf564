"""How doubtful inputs lower the status of a row."""

import numpy as np

from plantsense.core.answers import BAD, UNCERTAIN, Answers
from plantsense.core.block import Block
from plantsense.dynamics.holding import FROZEN, MISSING, OUT_OF_RANGE

_WORDS = {MISSING: "has no good reading", FROZEN: "is frozen", OUT_OF_RANGE: "is out of range"}
_TAGS_NAMED = 3


def degrade(
    answers: Answers,
    block: Block,
    weights: np.ndarray,
    *,
    uncertain_above: float = 0.02,
    bad_above: float = 0.9,
) -> None:
    """Flag rows by how much the model leans on their doubtful tags. `weights` sum to one.

    Any doubt counts towards `uncertain`; only missing readings count towards `bad`.
    """
    if not np.count_nonzero(block.quality):
        return
    doubtful = (block.quality != 0) @ weights > uncertain_above
    if np.count_nonzero(doubtful):
        quality = block.quality[doubtful]
        answers.flag(doubtful, UNCERTAIN, _reasons(quality, block.tags, weights))
        answers.status[np.flatnonzero(doubtful)[(quality == MISSING) @ weights > bad_above]] = BAD


def _reasons(quality: np.ndarray, tags: tuple[str, ...], weights: np.ndarray) -> np.ndarray:
    # Trouble lasts for many rows, so a text is built only where it changes.
    changes = np.ones(len(quality), bool)
    changes[1:] = (quality[1:] != quality[:-1]).any(axis=1)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    texts = [_reason(row, order[row[order] != 0].tolist(), tags) for row in quality[changes]]
    return np.array(texts, object)[changes.cumsum() - 1]


def _reason(quality: np.ndarray, doubtful: list[int], tags: tuple[str, ...]) -> str:
    text = "; ".join(f"{tags[tag]} {_WORDS[quality[tag]]}" for tag in doubtful[:_TAGS_NAMED])
    others = len(doubtful) - _TAGS_NAMED
    return f"{text} (and {others} more)" if others > 0 else text
