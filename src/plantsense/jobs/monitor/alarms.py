"""From scores to alarms, and limits that keep the alarms to the rate that was asked for."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.recursions import latch
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import Outputs
from plantsense.runtime.status import StatusRule

MOST_SUSPECTS = 5
_EPISODE_ROWS = 48  # False alarms come in runs, so so many rows make about one observation.


@stored_form("monitor alarm rule", version=1)
@dataclass(frozen=True)
class AlarmRule:
    """A score must stay above 1, or later below `release`, for `delay` more rows to count."""

    delay: int = 1
    release: float = 0.85

    def start(self) -> np.ndarray:
        return np.zeros(2, np.int64)

    def restart(self, state: np.ndarray) -> None:
        """A break clears the alarm, but counts as the delay for a score above 1 on both sides."""
        state[:] = 0, self.delay * state.any()

    def apply(self, scores: np.ndarray, state: np.ndarray | None = None) -> np.ndarray:
        return latch(scores, self.delay, self.release, self.start() if state is None else state)


class HeldOut(NamedTuple):
    """Rows of the training block, each scored by a model that had not seen its stretch of time."""

    rows: np.ndarray
    scores: np.ndarray
    tags: np.ndarray  # the likeliest suspect of each


def evidence(rows: int, false_alarms: float) -> float:
    """From 0 to 1, how well this many rows can show whether the rate is kept."""
    return 1 / (1 + np.sqrt(_EPISODE_ROWS / (false_alarms * rows)))


def calibrate(
    heights: np.ndarray, rule: AlarmRule, allowed: float, low: float = 1e-9, high: float = np.inf
) -> np.ndarray:
    """The lowest limits for held-out `heights` (rows × charts) that alarm on an `allowed` share.

    Each chart passes its limit on equally many rows, as far as `low` and `high` let it.
    """
    ranked = np.sort(heights, axis=0)[::-1].clip(low, high)

    def alarmed(rank: int) -> float:
        return rule.apply((heights / ranked[rank]).max(axis=1)).mean()

    ranks = range(1 + int(allowed * len(heights)))
    return ranked[max(bisect_right(ranks, allowed, key=alarmed) - 1, 0)]


def answer(
    block: Block, weights: np.ndarray, scores: np.ndarray, alarms: np.ndarray, suspects: np.ndarray
) -> Outputs:
    """`suspects` holds a row of tag positions for each row, padded with -1."""
    names = np.empty(len(block), object)
    names.fill("")
    if np.count_nonzero(alarms):
        names[alarms > 0] = _names(suspects[alarms > 0], block.tags)
    answers = Outputs.of(score=scores, alarm=alarms, suspects=names)
    # A tag that cannot be read is not watched, so even one makes "no alarm" uncertain.
    StatusRule(uncertain_above=0).apply(answers, block, weights)
    return answers


def tag_weights(watched: np.ndarray) -> np.ndarray:
    """A constant tag counts just enough to be named when it moves."""
    weights = np.where(watched, 1, 1e-6)
    return weights / weights.sum()


def _names(suspects: np.ndarray, tags: tuple[str, ...]) -> np.ndarray:
    changes = np.ones(len(suspects), bool)
    changes[1:] = (suspects[1:] != suspects[:-1]).any(axis=1)
    texts = [";".join([tags[tag] for tag in row if tag >= 0]) for row in suspects[changes].tolist()]
    return np.array(texts, object)[changes.cumsum() - 1]
