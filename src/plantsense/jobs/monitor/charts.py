"""The default engine: a bank of control charts on each tag's errors, and on all of them at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.monitor.alarms import MOST_SUSPECTS, AlarmRule, answer, tag_weights
from plantsense.jobs.monitor.groups import (
    JUMP,
    LEVEL,
    MISFIT,
    SLOW_MISFIT,
    UNREST,
    Group,
    side_by_side,
)
from plantsense.jobs.monitor.history import Scaling
from plantsense.jobs.monitor.recursions import UNBOUNDED, blame, chart
from plantsense.jobs.monitor.relations import LAGS, Recent, Windows
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN
from plantsense.runtime.outputs import Outputs

_STUCK_SCORE = 1.1
_CONSTANT_MOVED = 10.0  # A constant tag has no scale, so any move counts as this many deviations.
_STUCK_ERROR = 4.0  # standard deviations, for ranking the suspects
_CLEAR_OF_NOISE = 1.5  # A slow chart that only just reaches its limit may stay under it for long.
_TRUSTED_LIMIT = 6.0  # standard deviations
_REACH = 4.5  # limits
_CELLS_AT_ONCE = 12_000  # The charts of so many cells stay in the cache.


@stored_form("monitor charts", version=1)
@dataclass(frozen=True)
class Charts:
    """Moving means of signals. `centres` and `limits` are charts × tags."""

    sources: np.ndarray
    windows: np.ndarray
    centres: np.ndarray
    limits: np.ndarray

    def start(self) -> np.ndarray:
        return np.zeros(self.limits.shape)

    def points(self, state: np.ndarray, signals: np.ndarray) -> np.ndarray:
        """Charts × rows × tags, signed and with unbounded memory: what limits are set from."""
        count = len(self.sources)
        apart = np.ones(count), np.arange(count), np.full(count, UNBOUNDED)
        return chart(signals, self.sources, *self._coefficients, *apart, UNBOUNDED, state)

    def heights(
        self, state: np.ndarray, signals: np.ndarray, signs: np.ndarray, slots: np.ndarray
    ) -> np.ndarray:
        """Slots × rows × tags: the highest chart of each slot, in units of its limit."""
        bounds = self._ceilings, _REACH
        return chart(signals, self.sources, *self._coefficients, signs, slots, *bounds, state)

    @cached_property
    def _ceilings(self) -> np.ndarray:
        # The slower a chart, the longer it takes to come down.
        return 1 + np.minimum(0.5, 20 / self.windows)

    @cached_property
    def _coefficients(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return 1 / self.windows, 1 / self.limits, self.centres / self.limits


@stored_form("chart monitor state", version=1)
@dataclass
class ChartState:
    recent: list[Recent]
    each: np.ndarray
    joint: np.ndarray
    errors: np.ndarray
    alarm: np.ndarray


@stored_form("chart monitor", version=1)
@dataclass(frozen=True)
class ChartMonitor:
    """The score is the highest chart: of `each` tag, or `joint` to a group of tags."""

    scaling: Scaling
    groups: list[Group]
    each: Charts
    joint: Charts
    lively: np.ndarray  # the tags that never froze in training
    rule: AlarmRule

    def __post_init__(self) -> None:
        tags = np.sort(np.concatenate([group.tags for group in self.groups]))
        if self.lively.dtype != bool or self.lively.shape != self.scaling.centre.shape:
            raise ValueError("The monitor does not fit its tags.")
        if tags.dtype.kind != "i" or tags.tolist() != list(range(len(self.lively))):
            raise ValueError("The groups do not hold each tag once.")

    def start(self) -> ChartState:
        recent = [Recent.start(group.drift) for group in self.groups]
        errors = np.zeros(len(self.scaling.centre))
        return ChartState(recent, self.each.start(), self.joint.start(), errors, self.rule.start())

    def restart(self, state: ChartState) -> None:
        self.rule.restart(state.alarm)
        vars(state).update(vars(self.start()), alarm=state.alarm)

    def run(self, state: ChartState, block: Block) -> Outputs:
        size = max(_CELLS_AT_ONCE // len(block.tags), 64)
        if len(block) <= size:
            return answer(block, self._weights, *self._judge(state, block))
        parts = [self._judge(state, block[at : at + size]) for at in range(0, len(block), size)]
        return answer(block, self._weights, *map(np.concatenate, zip(*parts, strict=True)))

    def expect(self, state: ChartState, block: Block) -> np.ndarray:
        """What each tag should read, going by the other tags."""
        found = self._windows(state, block, self.scaling.absent(block))
        parts = [group.expected(windows) for group, _, windows in found]
        return self.scaling.undo(side_by_side(parts, self.groups))

    def sensitivity(self) -> np.ndarray:
        """The smallest lasting step, in each tag's units, that takes a chart to its limit."""
        sources, spread = self.each.sources, self.scaling.spread
        response = side_by_side([group.step_response for group in self.groups], self.groups)
        response = response[sources]
        response[np.ix_(sources < LEVEL, self.wandering)] *= self._share_before_absorbed()
        response[sources == JUMP] *= self.rule.delay < LAGS
        response[sources == SLOW_MISFIT] /= _CLEAR_OF_NOISE
        with np.errstate(divide="ignore"):
            steps = (self.each.limits / response).min(axis=0)
        return steps * np.where(spread > 0, spread, np.inf)

    @property
    def wandering(self) -> np.ndarray:
        return np.sort(np.concatenate([group.tags[group.drift.tags] for group in self.groups]))

    def _windows(
        self, state: ChartState, block: Block, absent: np.ndarray
    ) -> Iterator[tuple[Group, np.ndarray, Windows]]:
        """Each group with its scaled rows and their windows."""
        scaled = self.scaling(block.values)
        if len(self._constant):
            moved = self.scaling.moved(block.values, self._constant)
            scaled[:, self._constant] = _CONSTANT_MOVED * moved
        for group, recent in zip(self.groups, state.recent, strict=True):
            rows, holes = scaled, absent
            if len(self.groups) > 1:
                rows, holes = scaled.take(group.tags, axis=1), absent.take(group.tags, axis=1)
            yield group, rows, recent.extend(group.drift, rows, holes)

    def _judge(self, state: ChartState, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        absent = self.scaling.absent(block)
        given = self._windows(state, block, absent)
        found = [group.signals(scaled, windows) for group, scaled, windows in given]
        signals = side_by_side([each for each, _ in found], self.groups)
        joint = np.concatenate([joint for _, joint in found], axis=2)
        highest, alone = self.each.heights(state.each, signals, *self._each_kinds)
        if np.count_nonzero(absent):
            stuck = absent & (block.quality == FROZEN) & self.lively
            alone[stuck], signals[LEVEL, stuck] = _STUCK_SCORE, _STUCK_ERROR
        np.maximum(highest, alone, out=highest)
        together = self.joint.heights(state.joint, joint, *self._joint_kinds)[0].max(axis=1)
        scores = np.maximum(highest.max(axis=1), together)
        alarms = self.rule.apply(scores, state.alarm)
        errors = signals[MISFIT] * self._trust, signals[LEVEL]
        suspects = blame(alarms, highest, alone, *errors, self._smear, MOST_SUSPECTS, state.errors)
        return scores, alarms, suspects

    def _share_before_absorbed(self) -> np.ndarray:
        """For each chart that involves other tags, the most it shows of a step being followed."""
        windows, gain = self.each.windows[self.each.sources < LEVEL], self.groups[0].drift.gain
        shown = most = np.zeros(len(windows))
        for row in range(self.rule.delay + 3 * windows.max()):
            shown = shown + ((1 - gain) ** (row + 1) - shown) / windows
            most = np.maximum(most, shown) if row >= self.rule.delay else most
        return most[:, None]

    @cached_property
    def _each_kinds(self) -> tuple[np.ndarray, np.ndarray]:
        # Less unrest than usual is no fault.
        sources = self.each.sources
        return np.where(sources == UNREST, 1.0, -1.0), (sources >= LEVEL).astype(np.int64)

    @cached_property
    def _joint_kinds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(self.joint.sources)), np.zeros(len(self.joint.sources), np.int64)

    @cached_property
    def _constant(self) -> np.ndarray:
        return np.flatnonzero(self.scaling.spread == 0)

    @cached_property
    def _trust(self) -> float:
        """How much misfits count in the blame: little where they needed wide limits."""
        limits = self.each.limits[self.each.sources == MISFIT].max(axis=0)
        limits = limits[np.isfinite(limits)]
        return min(1.0, _TRUSTED_LIMIT / float(np.median(limits))) if len(limits) else 1.0

    @cached_property
    def _smear(self) -> np.ndarray:
        smear = np.zeros((len(self.lively), len(self.lively)))
        for group in self.groups:
            misfit = group.relations.misfit * self._trust
            own = np.maximum(misfit.diagonal(), 1)[:, None]
            smear[np.ix_(group.tags, group.tags)] = np.abs(misfit / own)
        return smear

    @cached_property
    def _weights(self) -> np.ndarray:
        return tag_weights(self.scaling.spread > 0)
