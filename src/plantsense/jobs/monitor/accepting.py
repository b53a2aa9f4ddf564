"""Accepting how tags behaved as normal, without a refit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.monitor.charts.adaptation import AdaptationRule
from plantsense.jobs.monitor.charts.bank import INTERVALS, BankState, ChartBank, smoothed
from plantsense.jobs.monitor.charts.engine import ChartMonitor, ChartMonitorState
from plantsense.jobs.monitor.episodes import split_tags
from plantsense.jobs.monitor.findings import Acceptance
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import Outputs

MOST_ACCEPTANCES = 100
_STEADY_ROWS = 64
_NEIGHBOUR_MARGIN = 1.25  # How much of a change shows in a neighbour varies with the plant's state.


def acceptance(
    earlier: Sequence[Acceptance],
    all_tags: Sequence[str],
    tags: Sequence[str],
    named: Collection[str],
    period: tuple[int, int],
    peaks: Sequence[np.ndarray],
    note: str,
) -> Acceptance:
    """From the `peaks` of the tags' charts and of the groups' in the period.

    A tag's change shows in its neighbours' charts too, so those are accepted with it, unless a
    neighbour is `named` as a suspect or as changed itself.
    """
    if len(earlier) >= MOST_ACCEPTANCES:
        raise PlantsenseError(f"This monitor has {MOST_ACCEPTANCES} acceptances; refit it instead.")
    factors = [
        1 if not tags or tag in tags else _NEIGHBOUR_MARGIN * (tag not in named) for tag in all_tags
    ]
    each, joint = (np.maximum(peak, 0) for peak in peaks)
    return Acceptance(tuple(tags), *period, note, each * factors, joint)


def accepted_rows(rule: AdaptationRule) -> int:
    """How many of the last rows show how a tag behaves now."""
    return rule.settling_rows if rule.drifts else _STEADY_ROWS


def recent_peaks(rule: AdaptationRule, bank: ChartBank, state: BankState, rows: int) -> np.ndarray:
    """Of running charts, after so many `rows`. A slow chart counts as where it is heading."""
    newest, done = divmod(rows - 1, rule.interval_rows)
    count = min(1 + accepted_rows(rule) // rule.interval_rows, INTERVALS)
    peaks = state.peaks[(newest - np.arange(count)) % INTERVALS]
    share = 1 - (1 - 1 / bank.windows[:, None]) ** (rule.interval_rows + done + 1)
    heading = peaks[2] + (np.array([state.smooth, -state.smooth]) - peaks[2]) / share
    return np.maximum(peaks.max(axis=0), heading)


def without(acceptances: Sequence[Acceptance], number: int) -> list[Acceptance]:
    """They are counted from 1."""
    kept = [each for k, each in enumerate(acceptances, 1) if k != number]
    if len(kept) == len(acceptances):
        raise PlantsenseError(f"There is no acceptance {number}; this monitor has {len(kept)}.")
    return kept


def named_tags(output: Mapping[str, Any], tags: Collection[str]) -> list[str]:
    """Those that an output row gives as suspects or as changed."""
    return [tag for name in ("suspects", "changed") for tag in split_tags(output[name] or "", tags)]


@dataclass
class _Peaks:
    """The highest value of each chart of a bank, by side, and the mean of its signal."""

    bank: ChartBank

    def __post_init__(self) -> None:
        shape = self.bank.centres.shape
        self.means, self.sums, self.counts = self.bank.centres.copy(), *np.zeros((2, *shape))
        self.highest = np.zeros((2, *shape))

    def add(self, signals: np.ndarray, counted: np.ndarray) -> None:
        centres = self.bank.centres[:, None]
        points = smoothed(signals, self.bank.signals, self.bank.windows, self.means) - centres
        values = signals[self.bank.signals][:, counted] - centres
        self.sums += np.nansum(values, axis=1)
        self.counts += np.isfinite(values).sum(axis=1)
        sides = np.array([points[:, counted], -points[:, counted]])
        self.highest = np.fmax(self.highest, np.fmax.reduce(sides, axis=2, initial=0))

    @property
    def peaks(self) -> np.ndarray:
        """A slow chart may not have caught up yet with the mean."""
        mean = self.sums / self.counts.clip(1)
        return np.maximum(self.highest, [mean, -mean])


@dataclass
class PeakFinder:
    """An engine that gives no outputs, and finds the charts' peaks from `start_time` on."""

    engine: ChartMonitor
    start_time: int
    banks: list[_Peaks] = field(init=False)

    def __post_init__(self) -> None:
        self.banks = [_Peaks(self.engine.charts.each), _Peaks(self.engine.charts.joint)]

    def start(self) -> ChartMonitorState:
        return self.engine.start()

    def restart(self, state: ChartMonitorState) -> None:
        self.engine.restart(state)
        for bank in self.banks:
            bank.means = bank.bank.centres.copy()

    def run(self, state: ChartMonitorState, block: Block) -> Outputs:
        for bank, signals in zip(self.banks, self.engine.signals(state, block), strict=True):
            bank.add(signals, block.times >= self.start_time)
        return Outputs.of(score=np.zeros(len(block)))
