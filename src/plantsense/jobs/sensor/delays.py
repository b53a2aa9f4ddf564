"""Two ways to look back in time: every tag at many delays, or chosen tags at exact lags."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.modelfile.codec import stored_form
from plantsense.numerics.delays import delay_chain, delay_line

_TAP_RATIO = 1.45
_STAGES_PER_TAP = 3
_FINEST_SHARE = 1e-3
MAX_LAG = 20_000


@stored_form("sensor delay chain", version=2)
@dataclass(frozen=True)
class DelayChain:
    """Each tag at mean delays that grow by a ratio, and are smoothed more as they grow.

    A weighted sum of them makes any smooth response, from a state of a few dozen numbers a tag.
    """

    gains: np.ndarray
    stages: np.ndarray  # the stage at which each tap is taken
    soft_limit: float = 4.0  # standard deviations, beyond which inputs are compressed

    @classmethod
    def reaching(cls, horizon: float) -> Self:
        gains, stages = [], [0]
        for step in np.diff(tap_delays(horizon)):
            count = int(np.clip(step, 1, _STAGES_PER_TAP))
            gains += [count / step] * count
            stages.append(len(gains))
        return cls(np.array(gains), np.array(stages))

    @property
    def longest(self) -> float:
        return float(np.sum(1 / self.gains))

    def column_tags(self, tags: int) -> np.ndarray:
        """The tag behind each output column."""
        return np.tile(np.arange(tags), len(self.stages))

    def start(self, tags: int) -> np.ndarray:
        return np.full((len(self.gains) + 1, tags), np.nan)

    def run(self, values: np.ndarray, state: np.ndarray, seen: int) -> np.ndarray:
        # So that one extreme reading cannot move a linear term without bound.
        limited = self.soft_limit * np.arcsinh(values / self.soft_limit)
        return delay_chain(limited, self.gains, self.stages, state).reshape(len(values), -1)

    def step_response(self, rows: np.ndarray, tags: int) -> np.ndarray:
        """Each output column, so many rows after its tag steps from zero to one."""
        step = np.r_[0.0, np.ones(rows.max() + 1)][:, None]
        response = delay_chain(step, self.gains, self.stages, self.start(1))
        return response[rows + 1, :, 0].repeat(tags, axis=1)


@stored_form("sensor lagged tags", version=2)
@dataclass(frozen=True)
class LaggedTags:
    """Column `k` is tag `tags[k]` as it was `lags[k]` rows ago."""

    tags: np.ndarray
    lags: np.ndarray

    def __post_init__(self) -> None:
        if self.longest > MAX_LAG:
            raise ValueError("lag too long")

    @property
    def longest(self) -> float:
        return float(self.lags.max())

    def column_tags(self, tags: int) -> np.ndarray:
        return self.tags

    def start(self, tags: int) -> np.ndarray:
        return np.zeros((int(self.longest) + 1, tags))

    def run(self, values: np.ndarray, state: np.ndarray, seen: int) -> np.ndarray:
        return delay_line(values, self.tags, self.lags, state, seen)

    def step_response(self, rows: np.ndarray, tags: int) -> np.ndarray:
        return (rows[:, None] >= self.lags).astype(float)


def tap_delays(horizon: float) -> np.ndarray:
    """Mean delays in rows: even at first, then growing until they pass `horizon`."""
    delays = [max(1.0, _FINEST_SHARE * horizon) * step for step in range(4)]
    while delays[-1] < horizon:
        delays.append(delays[-1] * _TAP_RATIO)
    return np.array(delays)
