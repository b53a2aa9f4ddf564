"""The default engine at work."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from plantsense.jobs.monitor.alarms import OutputRule
from plantsense.jobs.monitor.charts.adaptation import TagAlarms, update_allowances
from plantsense.jobs.monitor.charts.bank import NO_LIMIT
from plantsense.jobs.monitor.charts.changes import ChangeState
from plantsense.jobs.monitor.charts.recursions import Charts, ChartsState, run_charts
from plantsense.jobs.monitor.charts.relations import LAGS, LaggedRows, RecentRows
from plantsense.jobs.monitor.charts.signals import ALONE, Signal, TagGroup, side_by_side
from plantsense.jobs.monitor.findings import Acceptance, Change, describe_changes
from plantsense.jobs.monitor.normal_data import TagScales
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, OUT_OF_RANGE
from plantsense.runtime.outputs import Outputs
from plantsense.threads import numpy_on_one_thread
from plantsense.times import NEVER

_CLEAR_OF_NOISE = 1.5  # A slow chart that only just reaches its limit may stay under it for long.
_CELLS_AT_ONCE = 20_000  # The signals of so many cells stay in the cache.
_FEWEST_ROWS_AT_ONCE = 64


@stored_form("chart monitor state", version=2)
@dataclass
class ChartMonitorState:
    recent: list[RecentRows]
    charts: ChartsState
    acceptances: list[Acceptance]  # the model's, and those given since
    in_training: bool = False  # whether the last row was one of the training period
    changed: tuple[str, str] = ("", "")  # the outputs `changed` and `changed_detail`


@stored_form("chart monitor", version=3)
@dataclass(frozen=True)
class ChartMonitor:
    """The score is the highest chart, in units of its limit."""

    scales: TagScales
    groups: list[TagGroup]
    charts: Charts
    never_frozen: np.ndarray  # in training
    first_widening: float = 1.0  # on all limits, until quiet rows show that it is not needed
    trained_until: int = NEVER
    units: tuple[str, ...] = ()  # of the tags, if known; these two are for `changed_detail`
    zone: str | None = None
    acceptances: tuple[Acceptance, ...] = ()
    output_rule: OutputRule = field(default_factory=OutputRule)
    constant_tolerance: float = 1e-6  # A constant tag has moved if it is off by this share,
    constant_move: float = 10.0  # and that counts as this many standard deviations.

    def __post_init__(self) -> None:
        tags = np.sort(np.concatenate([group.tags for group in self.groups]))
        if self.never_frozen.dtype != bool or self.never_frozen.shape != self.scales.low.shape:
            raise ValueError("the monitor does not fit its tags")
        if tags.dtype.kind != "i" or tags.tolist() != list(range(len(self.never_frozen))):
            raise ValueError("the groups do not hold each tag once")
        each, rule = self.charts.each, self.charts.adaptation
        if (
            min(rule.interval_rows, rule.decay_intervals) < 1
            or each.ranges.shape != each.limits.shape
        ):
            raise ValueError("the charts cannot adapt")

    def start(self) -> ChartMonitorState:
        state = ChartMonitorState(self._recent_rows(), self._new_charts(), [*self.acceptances])
        if self.acceptances:
            self.apply_acceptances(state)
        return state

    def restart(self, state: ChartMonitorState) -> None:
        """What was learned about the plant's drift outlasts a break."""
        state.recent = self._recent_rows()
        self.charts.alarm.restart(state.charts.alarm)
        state.charts.tags.contributions[:] = state.charts.tags.residuals[:] = 0
        for bank in (state.charts.each, state.charts.joint):
            bank.means[:], bank.smooth[:] = 0, bank.offsets

    def run(self, state: ChartMonitorState, block: Block) -> Outputs:
        suspects = np.full((len(block), self.output_rule.most_suspects), -1)
        found = np.empty(len(block)), np.empty(len(block)), suspects
        texts: dict[int, tuple[str, str]] = {}  # by the row from which each holds
        parts = self._parts(block)
        # On a busy machine, threads that wait for each other make this ten times as slow.
        with numpy_on_one_thread(len(block) > _FEWEST_ROWS_AT_ONCE):
            for rows in parts:
                part = block[rows] if len(parts) > 1 else block
                news = self._chart(state, part, (found[0][rows], found[1][rows], suspects[rows]))
                texts |= {rows.start + row: text for row, text in news.items()}
        outputs = self.output_rule.outputs(block, self._weights, *found)
        for first, end in pairwise([*texts, len(block)]):
            names, detail = texts[first]
            outputs.columns["changed"][first:end] = names
            outputs.columns["changed_detail"][first:end] = detail
        return outputs

    def signals(self, state: ChartMonitorState, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Of each tag and of each group."""
        absent = self.scales.absent(block)
        found = [
            group.signals(scaled, lagged, self._signals_charted, len(self.charts.joint.signals) > 0)
            for group, scaled, lagged in self._lagged(state, block, absent)
        ]
        signals = side_by_side([each for each, _ in found], self.groups)
        if np.count_nonzero(absent):
            signals[Signal.FROZEN, absent & (block.quality == FROZEN) & self.never_frozen] = 1
        return signals, np.concatenate([joint for _, joint in found], axis=2)

    def expect(self, state: ChartMonitorState, block: Block) -> np.ndarray:
        """What each tag should read, given those other tags that are in their usual range."""
        unusable = self.scales.absent(block) | (block.quality == OUT_OF_RANGE)
        parts = [
            group.expected(lagged) for group, _, lagged in self._lagged(state, block, unusable)
        ]
        return self.scales.unscale(side_by_side(parts, self.groups))

    def sensitivity(self) -> np.ndarray:
        """The smallest lasting step, in each tag's units, that takes a chart to its limit."""
        each, spread = self.charts.each, self.scales.spread
        response, related = self._step_response.copy(), ~np.isin(each.signals, ALONE)
        response[np.ix_(related, self.drifting_tags)] *= self._share_before_followed(related)
        response[each.signals == Signal.JUMP] *= self.charts.alarm.delay < LAGS
        response[each.signals == Signal.SLOW_RESIDUAL] /= _CLEAR_OF_NOISE
        limits = each.limits.max(axis=0)
        with np.errstate(divide="ignore"):
            steps = (np.where(limits < NO_LIMIT, limits, np.inf) / response).min(axis=0)
        return steps * np.where(spread > 0, spread, np.inf)

    @property
    def drifting_tags(self) -> np.ndarray:
        return np.sort(np.concatenate([group.tags[group.drift.tags] for group in self.groups]))

    def changes(self, state: ChartMonitorState, tags: tuple[str, ...]) -> list[Change]:
        """Those that have not been accepted, the newest first."""
        return [self._change(state, tags, tag) for tag in self._changed_tags(state)]

    def apply_acceptances(self, state: ChartMonitorState) -> None:
        """Bring the charts into line with `state.acceptances`."""
        charts, accepted = self.charts, state.acceptances
        for bank, running, peaks in (
            (charts.each, state.charts.each, [each.each for each in accepted]),
            (charts.joint, state.charts.joint, [each.joint for each in accepted]),
        ):
            highest = np.max([np.zeros(running.accepted.shape), *peaks], axis=0)
            running.allowances[highest < running.accepted] = 0
            running.accepted[:] = highest
            none_settled = np.zeros(running.means.shape[1], bool)
            update_allowances(charts.adaptation, bank, running, 1.0, none_settled)

    def note_changes(self, state: ChartMonitorState, tags: tuple[str, ...]) -> None:
        changed = self._changed_tags(state)
        changes = (self._change(state, tags, tag) for tag in changed)
        detail = describe_changes(changes, len(changed), self.zone)
        state.changed = ";".join([tags[tag] for tag in changed]), detail

    def _changed_tags(self, state: ChartMonitorState) -> list[int]:
        changes = state.charts.changes
        tags = np.flatnonzero(changes.since != NEVER)
        if state.acceptances:
            cells = changes.side[tags], changes.chart[tags], tags
            accepted = state.charts.each.accepted[cells]
            room = np.minimum(self.charts.each.limits[cells], accepted / 2)
            tags = tags[(accepted == 0) | ((changes.origin + changes.size)[tags] > accepted + room)]
        return tags[np.argsort(-changes.since[tags], kind="stable")].tolist()

    def _change(self, state: ChartMonitorState, tags: tuple[str, ...], tag: int) -> Change:
        changes = state.charts.changes
        chart, size = changes.chart[tag], (1 - 2 * changes.side[tag]) * changes.size[tag]
        response, spread = self._step_response[chart, tag], self.scales.spread[tag]
        is_frozen = int(self.charts.each.signals[chart]) == Signal.FROZEN
        return Change(
            tag=tags[tag],
            since=int(changes.since[tag]),
            kind="shifted" if response else "frozen" if is_frozen else "noisier",
            size=size * spread / response if response * spread else np.nan,
            unit=self.units[tag] if self.units else "",
        )

    def _parts(self, block: Block) -> list[slice]:
        """Small ones, each wholly inside or outside the training period."""
        size = max(_CELLS_AT_ONCE // len(block.tags), _FEWEST_ROWS_AT_ONCE)
        cuts = {*range(0, len(block), size), len(block)}
        if block.times[0] <= self.trained_until:
            cuts.add(int(np.searchsorted(block.times, self.trained_until, "right")))
        return [slice(first, end) for first, end in pairwise(sorted(cuts))]

    def _chart(
        self,
        state: ChartMonitorState,
        block: Block,
        found: tuple[np.ndarray, np.ndarray, np.ndarray],
    ) -> dict[int, tuple[str, str]]:
        """Fill the scores, alarms and suspects. Returns `state.changed` by the row it begins in."""
        self._note_training(state, int(block.times[0]) <= self.trained_until)
        signals, joint = self.signals(state, block)
        texts, row = {0: state.changed}, 0
        while row < len(block):
            row, is_news = run_charts(
                self.charts, state.charts, self._smearing, block.times, signals, joint, row, found
            )
            if is_news:
                self.note_changes(state, block.tags)
                texts[row - 1] = state.changed
        return texts

    def _note_training(self, state: ChartMonitorState, in_training: bool) -> None:
        """The fit has learned from the training rows, so they must not be learned from twice."""
        if state.in_training and not in_training:
            running, state.charts, state.changed = state.charts, self._new_charts(), ("", "")
            state.charts.alarm[:] = running.alarm
            self.apply_acceptances(state)
        state.in_training = in_training

    def _recent_rows(self) -> list[RecentRows]:
        return [RecentRows.start(group.drift) for group in self.groups]

    def _new_charts(self) -> ChartsState:
        charts, tags = self.charts, len(self.never_frozen)
        return ChartsState(
            each=charts.each.start(),
            joint=charts.joint.start(),
            alarm=charts.alarm.start(),
            tags=TagAlarms.start(tags),
            changes=ChangeState.start(tags),
            rows=np.zeros(1, np.int64),
            widening=np.full(1, self.first_widening),
        )

    def _lagged(
        self, state: ChartMonitorState, block: Block, absent: np.ndarray
    ) -> Iterator[tuple[TagGroup, np.ndarray, LaggedRows]]:
        """Each group with its scaled rows, alone and beside the rows before them."""
        scaled, constant = self.scales.scaler.transform(block.values), self._constant
        if len(constant):
            usual = self.scales.scaler.centre[constant]
            moved = np.abs(block.values[:, constant] - usual) > self.constant_tolerance * np.abs(
                usual
            )
            scaled[:, constant] = self.constant_move * moved
        for group, recent in zip(self.groups, state.recent, strict=True):
            rows, unread = scaled, absent
            if len(self.groups) > 1:
                rows, unread = scaled.take(group.tags, axis=1), absent.take(group.tags, axis=1)
            yield group, rows, recent.extend(group.drift, rows, unread)

    def _share_before_followed(self, charts: np.ndarray) -> np.ndarray:
        """For these charts, the most that each shows of a step while a baseline follows it."""
        windows, gain = self.charts.each.windows[charts], self.groups[0].drift.gain
        shown = most = np.zeros(len(windows))
        for row in range(self.charts.alarm.delay + 3 * windows.max()):
            shown = shown + ((1 - gain) ** (row + 1) - shown) / windows
            most = np.maximum(most, shown) if row >= self.charts.alarm.delay else most
        return most[:, None]

    @cached_property
    def _signals_charted(self) -> frozenset[int]:
        return frozenset(self.charts.each.signals.tolist())

    @cached_property
    def _constant(self) -> np.ndarray:
        return np.flatnonzero(self.scales.spread == 0)

    @cached_property
    def _step_response(self) -> np.ndarray:
        """Charts × tags."""
        response = side_by_side([group.step_response for group in self.groups], self.groups)
        return response[self.charts.each.signals]

    @cached_property
    def _smearing(self) -> np.ndarray:
        """How much of one tag's residual shows in another's, with its sign."""
        each, tags = self.charts.each, len(self.never_frozen)
        smearing, weight = (
            np.zeros((tags, tags)),
            each.weights[each.signals == Signal.RESIDUAL].max(),
        )
        for group in self.groups:
            residual = group.relations.residual * weight
            own = np.maximum(residual.diagonal(), 1)[:, None]
            smearing[np.ix_(group.tags, group.tags)] = residual / own
        return smearing

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.output_rule.weights(self.scales.spread)
