"""The default engine: a bank of control charts on each tag's errors, and on all of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.core.answers import Answers
from plantsense.core.block import Block
from plantsense.core.storage import stored
from plantsense.dynamics.charting import blame, chart
from plantsense.dynamics.holding import FROZEN
from plantsense.models.monitor.alarms import (
    MOST_SUSPECTS,
    AlarmRule,
    answer,
    tag_weights,
)
from plantsense.models.monitor.drift import Drift
from plantsense.models.monitor.history import Scaling
from plantsense.models.monitor.relations import LAGS, Recent, Relations, Windows

# What is charted for each tag. Model files hold these numbers.
SURPRISE = 0  # its error given the other tags and the two rows before
MISFIT = 1  # its error given the other tags
UNREST = 2  # the size of its surprise
LEVEL = 3  # its distance from its mean
JUMP = 4  # its change over two rows
# And for the whole row.
ALL_UNREST = 0  # the tags' mean unrest
DISTANCE = 1  # its Mahalanobis distance, per tag

STUCK_SCORE = 1.1
_LARGEST_UNREST = 4.0  # So that no one spike or tag passes for lasting or general unrest.
_USUAL_UNREST = np.sqrt(2 / np.pi)
_CEILING = 1.5
_CELLS_AT_ONCE = 12_000  # The charts of so many cells stay in the cache.


@stored("monitor charts")
@dataclass(frozen=True)
class Charts:
    """Moving means of signals. `centres` and `limits` are charts × tags."""

    sources: np.ndarray
    windows: np.ndarray
    centres: np.ndarray
    limits: np.ndarray

    def start(self) -> np.ndarray:
        return np.zeros(self.limits.shape)

    def advance(self, state: np.ndarray, signals: np.ndarray, top: float = _CEILING) -> np.ndarray:
        """Charts × rows × tags, in units of their limits."""
        return chart(signals, self.sources, *self._coefficients, top, state)

    @cached_property
    def _coefficients(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return 1 / self.windows, 1 / self.limits, self.centres / self.limits


@stored("monitor signals")
@dataclass(frozen=True)
class Signals:
    """Turns readings into what is charted."""

    relations: Relations
    related: np.ndarray
    surprise_spread: np.ndarray

    def __call__(self, scaled: np.ndarray, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Signals × rows × tags, and the row's own signals as if of one more tag."""
        count, tags = scaled.shape
        cells = self.relations.complete(windows)
        row, each = cells[:, :tags], np.empty((5, count, tags))
        np.matmul(cells, self._surprise, out=each[SURPRISE])
        np.matmul(row, self.relations.misfit, out=each[MISFIT])
        np.minimum(np.abs(each[SURPRISE]), _LARGEST_UNREST, out=each[UNREST])
        each[UNREST] -= _USUAL_UNREST
        each[LEVEL] = scaled
        np.subtract(row, cells[:, LAGS * tags :], out=each[JUMP])
        if windows.first:
            each[SURPRISE, : windows.first] = each[UNREST, : windows.first] = 0
        if windows.absent is not None:
            each[:, windows.absent[:, :tags]] = 0
            each[JUMP, windows.absent[:, LAGS * tags :]] = 0
        joint = np.empty((2, count, 1))
        np.matmul(each[UNREST], self._shares[0], out=joint[ALL_UNREST])
        joint[DISTANCE] = np.sqrt(np.abs((row * each[MISFIT]) @ self._shares[1])) - 1
        return each, joint

    @cached_property
    def _surprise(self) -> np.ndarray:
        return self.relations.surprise / self.surprise_spread

    @cached_property
    def _shares(self) -> np.ndarray:
        shares = self.related / max(self.related.sum(), 1)
        return np.array([shares, shares * self.relations.misfit.diagonal()])[:, :, None]


@stored("chart monitor state")
@dataclass
class ChartState:
    recent: Recent
    each: np.ndarray
    joint: np.ndarray
    errors: np.ndarray
    alarm: np.ndarray


@stored("chart monitor")
@dataclass(frozen=True)
class ChartMonitor:
    """The score is the highest chart. The last charts of `each` involve no other tag."""

    scaling: Scaling
    drift: Drift
    signals: Signals
    each: Charts
    joint: Charts
    lively: np.ndarray  # the tags that never froze in training
    rule: AlarmRule

    def start(self) -> ChartState:
        errors = np.zeros(len(self.scaling.centre))
        charts = self.each.start(), self.joint.start()
        return ChartState(Recent.start(self.drift), *charts, errors, self.rule.start())

    def restart(self, state: ChartState) -> None:
        vars(state).update(vars(self.start()))

    def run(self, state: ChartState, block: Block) -> Answers:
        size = max(_CELLS_AT_ONCE // len(block.tags), 64)
        if len(block) <= size:
            return answer(block, self._weights, *self._judge(state, block))
        parts = [self._judge(state, block[at : at + size]) for at in range(0, len(block), size)]
        return answer(block, self._weights, *map(np.concatenate, zip(*parts, strict=True)))

    def expect(self, state: ChartState, block: Block) -> np.ndarray:
        """What each tag should read, going by the other tags."""
        scaled, absent = self.scaling(block.values), self.scaling.absent(block)
        windows = state.recent.extend(self.drift, scaled, absent)
        relations, tags = self.signals.relations, len(block.tags)
        row = relations.complete(windows)[:, :tags]
        errors = row @ relations.misfit / relations.misfit.diagonal()
        return self.scaling.undo(row - errors + relations.mean[:tags] + windows.baselines)

    def sensitivity(self) -> np.ndarray:
        """The smallest lasting step, in each tag's units, that takes a chart to its limit."""
        steps, sources = np.full(self.each.limits.shape, np.inf), self.each.sources
        response = np.tile(self.signals.relations.misfit.diagonal(), (len(sources), 1))
        response[:, self.drift.tags] *= self._share_before_absorbed()
        steps[sources == MISFIT] = (self.each.limits / response)[sources == MISFIT]
        plain = (sources == LEVEL) | ((sources == JUMP) & (self.rule.delay < LAGS))
        steps[plain] = self.each.limits[plain]
        spread = self.scaling.spread
        return steps.min(axis=0) * np.where(spread > 0, spread, np.inf)

    @property
    def wandering(self) -> np.ndarray:
        return self.drift.tags

    def _judge(self, state: ChartState, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scaled, absent = self.scaling(block.values), self.scaling.absent(block)
        signals, joint = self.signals(scaled, state.recent.extend(self.drift, scaled, absent))
        points = self.each.advance(state.each, signals)
        heights = fold_down(points, self.each.sources)
        alone = heights[self._first_alone :].max(axis=0)
        if np.count_nonzero(absent):
            alone[absent & (block.quality == FROZEN) & self.lively] = STUCK_SCORE
        highest = np.maximum(heights[: self._first_alone].max(axis=0), alone)
        together = self.joint.advance(state.joint, joint).max(axis=0)[:, 0]
        scores = np.maximum(highest.max(axis=1), together)
        alarms = self.rule.apply(scores, state.alarm)
        errors = np.maximum(np.abs(signals[MISFIT]), np.abs(signals[LEVEL]))
        suspects = np.full((len(block), MOST_SUSPECTS), -1)
        blame(alarms, highest, alone, errors, self._smear, state.errors, suspects)
        return scores, alarms, suspects

    def _share_before_absorbed(self) -> np.ndarray:
        """For each chart, the most it shows of a step that a baseline is following."""
        shown = most = np.zeros(len(self.each.windows))
        for row in range(self.rule.delay + 3 * self.each.windows.max()):
            shown = shown + ((1 - self.drift.gain) ** (row + 1) - shown) / self.each.windows
            most = np.maximum(most, shown) if row >= self.rule.delay else most
        return most.clip(1e-9)[:, None]

    @cached_property
    def _first_alone(self) -> int:
        return int(np.argmax(self.each.sources >= LEVEL))

    @cached_property
    def _smear(self) -> np.ndarray:
        misfit = self.signals.relations.misfit
        return np.abs(misfit / misfit.diagonal()[:, None])

    @cached_property
    def _weights(self) -> np.ndarray:
        return tag_weights(self.scaling.spread > 0)


def fold_down(points: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Distances from the centre, in place. Less unrest than usual is no fault."""
    for points_of_chart, source in zip(points, sources, strict=True):
        if source != UNREST:
            np.abs(points_of_chart, out=points_of_chart)
    return points
