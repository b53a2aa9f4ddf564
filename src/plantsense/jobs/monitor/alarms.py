"""From scores to alarms and output rows, for both engines."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantsense.numerics.compiled import in_place
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import Outputs, row_texts
from plantsense.runtime.status import StatusRule

IS_ON, ROWS_AGAINST = 0, 1  # the two numbers of an alarm's state
_EPISODE_ROWS = 48  # False alarms come in runs, so this many rows make about one observation.


class AlarmRule(NamedTuple):
    """A score must stay above 1, or later below `release`, for `delay` more rows to count.

    An excursion of `gross` times the limit alarms at once.
    """

    delay: int = 1
    release: float = 0.85
    gross: float = 2.0

    def start(self) -> np.ndarray:
        return np.zeros(2, np.int64)

    def restart(self, state: np.ndarray) -> None:
        """A break clears the alarm, but counts as the delay for a score above 1 on both sides."""
        state[ROWS_AGAINST] = self.delay * state.any()
        state[IS_ON] = 0

    def alarms(self, scores: np.ndarray) -> np.ndarray:
        """From a new state, and with no excursion taken as gross."""
        alarms = np.empty(len(scores))
        latch(self, scores, np.zeros(len(scores)), self.start(), alarms)
        return alarms


@in_place
def latch(
    rule: AlarmRule,
    scores: np.ndarray,
    excursions: np.ndarray,
    state: np.ndarray,
    alarms: np.ndarray,
) -> None:
    """Fill `alarms`. A row with no reading has the excursion NaN, and changes nothing."""
    for row in range(len(scores)):
        if not np.isnan(excursions[row]):
            is_on = state[IS_ON]
            against = scores[row] < rule.release if is_on else scores[row] > 1
            state[ROWS_AGAINST] = state[ROWS_AGAINST] + 1 if against else 0
            is_gross = against and not is_on and excursions[row] >= rule.gross
            if state[ROWS_AGAINST] > rule.delay or is_gross:
                state[IS_ON], state[ROWS_AGAINST] = 1 - is_on, 0
        alarms[row] = state[IS_ON]


class HeldOutRows(NamedTuple):
    """Rows of the training block, each scored by a model that had not seen its fold."""

    rows: np.ndarray
    scores: np.ndarray
    tags: np.ndarray  # the first suspect of each


def allowed_share(rows: int, false_alarms: float) -> float:
    """The share of so many rows that may alarm, if later ones are to keep to the rate."""
    return false_alarms / (1 + np.sqrt(_EPISODE_ROWS / (false_alarms * rows)))


def calibrate(statistics: np.ndarray, rule: AlarmRule, allowed: float, low: float) -> np.ndarray:
    """The lowest limits on `statistics` (rows × kinds) that alarm on an `allowed` share of rows.

    Each kind passes its limit on equally many rows, but no limit is below `low`.
    """
    ranked = np.sort(statistics, axis=0)[::-1].clip(low)

    def alarmed(rank: int) -> float:
        return rule.alarms((statistics / ranked[rank]).max(axis=1)).mean()

    ranks = range(1 + int(allowed * len(statistics)))
    return ranked[max(bisect_right(ranks, allowed, key=alarmed) - 1, 0)]


@dataclass(frozen=True)
class OutputRule:
    """A tag that cannot be read is not watched, so even one makes "no alarm" uncertain."""

    most_suspects: int = 5
    status: StatusRule = field(default_factory=lambda: StatusRule(uncertain_above=0))
    constant_weight: float = 1e-6  # just enough for a constant tag to be named when it moves

    def weights(self, spread: np.ndarray) -> np.ndarray:
        weights = np.where(spread > 0, 1, self.constant_weight)
        return weights / weights.sum()

    def outputs(
        self,
        block: Block,
        weights: np.ndarray,
        scores: np.ndarray,
        alarms: np.ndarray,
        suspects: np.ndarray,
    ) -> Outputs:
        """With nothing changed. `suspects` has tag positions for each row, padded with -1."""
        names, changed, detail = texts = np.empty((3, len(block)), object)
        texts.fill("")
        if np.count_nonzero(alarms):
            names[alarms > 0] = _names(suspects[alarms > 0], block.tags)
        outputs = Outputs.of(
            score=scores, alarm=alarms, suspects=names, changed=changed, changed_detail=detail
        )
        self.status.apply(outputs, block, weights)
        return outputs


def _names(suspects: np.ndarray, tags: tuple[str, ...]) -> np.ndarray:
    return row_texts(suspects, lambda row: ";".join([tags[k] for k in row.tolist() if k >= 0]))
