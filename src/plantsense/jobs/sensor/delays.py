"""Ways to look back in time: every tag at many delays, or chosen tags at exact lags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantsense.modelfile.codec import stored_form
from plantsense.numerics.compiled import compiled
from plantsense.numerics.delays import delay_chain, delay_line, filter_gains, first_order_filter

_TAP_RATIO = 1.45
_STAGES_PER_TAP = 3
_FINEST_SHARE = 1e-3
_USUAL_DELAY = 1800e6  # microseconds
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
        return cls(np.array(gains, float), np.array(stages))

    @property
    def longest(self) -> float:
        return float(np.sum(1 / self.gains))

    @cached_property
    def mean_delays(self) -> np.ndarray:
        """Of each tap, in rows."""
        return np.r_[0, np.cumsum(1 / self.gains)][self.stages]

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


@stored_form("sensor bounded delay chain", version=2)
@dataclass(frozen=True)
class BoundedDelayChain:
    """A delay chain in which each tag's dead time lies within bounds.

    A tag enters the chain after its `shortest` dead time. Its taps after `last_taps` are
    first-order lags of that tap: they can make a response slower, but not later.
    """

    chain: DelayChain
    shortest: np.ndarray
    last_taps: np.ndarray

    def __post_init__(self) -> None:
        if self.shortest.max() > MAX_LAG:
            raise ValueError("dead time too long")

    @classmethod
    def of(cls, chain: DelayChain, shortest: np.ndarray, longest: np.ndarray) -> Self:
        last_taps = np.searchsorted(chain.mean_delays, longest - shortest + 1e-6) - 1
        return cls(chain, shortest, last_taps)

    @property
    def longest(self) -> float:
        return self.chain.longest + float(self.shortest.max())

    def column_tags(self, tags: int) -> np.ndarray:
        return self.chain.column_tags(tags)

    def start(self, tags: int) -> np.ndarray:
        """The states of the chain, the lags and the dead times, one above the other."""
        rows = len(self.chain.stages) + self.shortest.max() + 1
        return np.vstack([self.chain.start(tags), np.zeros((rows, tags))])

    def run(self, values: np.ndarray, state: np.ndarray, seen: int) -> np.ndarray:
        stages, taps, tags = len(self.chain.gains) + 1, len(self.chain.stages), values.shape[1]
        chain, lags, ring = np.split(state, [stages, stages + taps])
        late = delay_line(values, np.arange(tags), self.shortest, ring, seen)
        delayed = self.chain.run(late, chain, seen).reshape(len(values), taps, tags)
        _lag_later_taps(delayed, self.chain.mean_delays, self.last_taps, lags, seen)
        return delayed.reshape(len(values), -1)

    def step_response(self, rows: np.ndarray, tags: int) -> np.ndarray:
        size = 1e-4  # too small for the chain to compress
        step = np.r_[0.0, np.full(rows.max() + 1, size)][:, None].repeat(tags, axis=1)
        return self.run(step, self.start(tags), 0)[rows + 1] / size


@compiled
def _lag_later_taps(
    delayed: np.ndarray,
    mean_delays: np.ndarray,
    last_taps: np.ndarray,
    state: np.ndarray,
    seen: int,
) -> None:
    """In place, in rows × taps × tags. Each tap keeps its mean delay."""
    for row in range(len(delayed)):
        for tag, last in enumerate(last_taps):
            for tap in range(last + 1, len(mean_delays)):
                gain = 1 / (1 + mean_delays[tap] - mean_delays[last]) if seen + row else 1.0
                state[tap, tag] += gain * (delayed[row, last, tag] - state[tap, tag])
                delayed[row, tap, tag] = state[tap, tag]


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


@stored_form("sensor filtered tags", version=2)
@dataclass(frozen=True)
class FilteredTags(LaggedTags):
    """Each column is a clamped tag, through a dead time and then a first-order filter."""

    filter_times: np.ndarray  # in rows
    low: np.ndarray
    high: np.ndarray

    @property
    def longest(self) -> float:
        return float(np.max(self.lags + 3 * self.filter_times))

    @cached_property
    def _gains(self) -> np.ndarray:
        return filter_gains(self.filter_times)

    def __post_init__(self) -> None:
        if self.lags.max() > MAX_LAG:
            raise ValueError("dead time too long")

    def start(self, tags: int) -> np.ndarray:
        """The state of the filters, above that of the dead times."""
        return np.zeros((self.lags.max() + 2, len(self.tags)))

    def run(self, values: np.ndarray, state: np.ndarray, seen: int) -> np.ndarray:
        clamped = np.minimum(np.maximum(values[:, self.tags], self.low), self.high)
        late = delay_line(clamped, np.arange(len(self.tags)), self.lags, state[1:], seen)
        return first_order_filter(late, self._gains, state[0], seen)

    def step_response(self, rows: np.ndarray, tags: int) -> np.ndarray:
        return 1 - (1 - self._gains) ** (rows[:, None] + 1 - self.lags).clip(min=0)


Delays = DelayChain | BoundedDelayChain | LaggedTags | FilteredTags


def tap_delays(horizon: float) -> np.ndarray:
    """Mean delays in rows: even at first, then growing until they pass `horizon`."""
    if not horizon:
        return np.zeros(1)
    delays = [max(1.0, _FINEST_SHARE * horizon) * step for step in range(4)]
    while delays[-1] < horizon:
        delays.append(delays[-1] * _TAP_RATIO)
    return np.array(delays)


def recency(delays: np.ndarray, period: int) -> np.ndarray:
    """A prior weight for each delay, in rows. The longer it is, the more evidence it needs."""
    return 1 / (1 + delays * min(period / _USUAL_DELAY, 1))
