"""How often a monitor alarms on later rows, and how small a fault it would catch."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Performance
from plantsense.jobs.monitor import summary, verdict
from plantsense.jobs.monitor.episodes import Episode, EpisodeLog, condense
from plantsense.jobs.monitor.findings import Change
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.scaling import varies
from plantsense.numerics.thinning import thin
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING, OK
from plantsense.verdict import Verdict

_WEEK = 7 * 86_400_000_000
_MOST_EPISODES = 500
# As shares of the rows:
_UPSET_GAP = 0.1
_LONGEST_UPSET = 0.5
_QUIET_AFTER_UPSET = 0.05


class Upset(NamedTuple):
    """Alarms close together: how long they lasted, in microseconds, and the other rows."""

    lasted: float
    others: LossSeries


@dataclass(frozen=True)
class AlarmRecord:
    """What a monitor said of some rows. The scores are thinned, and the episodes condensed."""

    times: np.ndarray
    scores: np.ndarray
    rows: int  # that were answered
    share: float
    watched: int  # microseconds, breaks left out
    count: int
    episodes: list[Episode]
    ongoing: list[Episode]  # at the last row
    losses: LossSeries

    @property
    def ongoing_suspects(self) -> list[str]:
        return [*dict.fromkeys(tag for episode in self.ongoing for tag in episode.suspects)]

    @classmethod
    def of(
        cls,
        times: np.ndarray,
        scores: np.ndarray,
        alarms: np.ndarray,
        suspects: np.ndarray,
        log: EpisodeLog,
    ) -> Self:
        episodes = log.extend(times, scores, alarms, suspects) + log.ongoing
        answered, kept = np.isfinite(alarms), thin(scores)
        steps = np.diff(times[answered])
        return cls(
            times=times[kept],
            scores=scores[kept],
            rows=int(answered.sum()),
            share=float(alarms[answered].mean()) if answered.any() else np.nan,
            watched=int(steps[steps <= log.longest_gap].sum()),
            count=len(episodes),
            episodes=condense(episodes, _MOST_EPISODES),
            ongoing=log.ongoing,
            losses=LossSeries.of(times, alarms),
        )

    @property
    def weeks(self) -> float:
        return self.watched / _WEEK

    @property
    def episodes_per_week(self) -> float:
        return self.count / self.weeks if self.watched else np.nan

    @property
    def worst_upset(self) -> Upset | None:
        """The upset with the most alarms, if it was short and had passed before the end."""
        series = self.losses
        alarmed, done = np.flatnonzero(series.losses), np.r_[0, series.rows.cumsum()] / series.count
        upsets = np.split(alarmed, 1 + np.flatnonzero(np.diff(done[alarmed]) > _UPSET_GAP))
        worst = max(upsets, key=lambda bins: series.losses[bins].sum())
        if not len(worst):
            return None
        first, end = worst[0], worst[-1] + 1
        share = done[end] - done[first]
        if share > _LONGEST_UPSET or 1 - done[end] < _QUIET_AFTER_UPSET:
            return None
        return Upset(share * self.watched, series[np.r_[:first, end : len(series.rows)]])


@dataclass(frozen=True)
class Trend:
    """A suspect's readings around an episode, beside what they should have been. Thinned."""

    episode: Episode
    tag: str
    unit: str
    times: np.ndarray
    readings: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True)
class Sensitivity:
    """The smallest lasting step caught on each tag, and the tag's standard deviation."""

    tags: list[str]
    units: list[str]
    steps: np.ndarray
    spreads: np.ndarray

    @property
    def in_spreads(self) -> np.ndarray:
        """Infinite for a tag that was constant."""
        return self.steps / np.where(self.spreads > 0, self.spreads, 1)

    @property
    def typical(self) -> float:
        """The median over the tags that moved, in standard deviations."""
        moving = self.in_spreads[self.spreads > 0]
        return float(np.median(moving)) if len(moving) else np.inf


@dataclass(frozen=True)
class FixedLimits:
    """The baseline: a high and a low limit on each tag, for the same false alarms."""

    share: float
    step: float  # the median, in standard deviations

    @classmethod
    def tested(cls, early: Block, later: Block, false_alarms: float) -> Self:
        early, later = (block[:: 1 + block.values.size // 2_000_000] for block in (early, later))
        good = np.ma.array(early.values, mask=early.quality != OK)
        centre, spread = good.mean(axis=0).filled(0), good.std(axis=0).filled(0)
        if not (moves := varies(np.ptp(good, axis=0).filled(0), centre)).any():
            return cls(0.0, np.inf)
        tail = false_alarms / moves.sum()
        seen = np.quantile(np.abs(good.filled(centre) - centre), 1 - tail, axis=0)
        limit = np.maximum(seen, -NormalDist().inv_cdf(tail / 2) * spread)
        outside = (np.abs(later.values - centre) > limit) & (later.quality != MISSING) & moves
        share, step = outside.any(axis=1).mean(), np.median(limit[moves] / spread[moves])
        return cls(float(share), float(step))


@stored_form("monitor evaluation", version=2)
@dataclass(frozen=True)
class MonitorEvaluation(Evaluation):
    """`alarms` are those of a monitor fitted before the last quarter, unless of newer files."""

    method: str
    false_alarms: float
    zone: str | None
    alarms: AlarmRecord
    changes: list[Change]  # at the last of those rows
    trends: list[Trend]
    sensitivity: Sensitivity
    baseline: FixedLimits
    settling_time: int  # in microseconds, where the plant drifts; else zero
    drifting_tags: list[str]  # of a plant that is otherwise steady
    suspicious: list[Episode]
    suspicious_left_out: bool
    other_levels: list[Episode]  # in which a tag was at quite another level, and was left out
    is_test: bool = True
    rivals: list["MonitorEvaluation"] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return verdict.judge(self)

    @property
    def performance(self) -> Performance:
        return verdict.performance(self)

    def summary(self) -> str:
        return summary.summarise(self)

    def why_not_refit(self, losses: LossSeries) -> str:
        return verdict.why_not_refit(self, losses)

    def is_beaten_by(self, candidate: Self, own: LossSeries, other: LossSeries) -> tuple[bool, str]:
        return verdict.compare(self, candidate, own, other)
