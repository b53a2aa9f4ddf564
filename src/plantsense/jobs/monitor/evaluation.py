"""How often a monitor alarms on later rows, and how small a fault it would catch."""

from dataclasses import dataclass, field
from datetime import timedelta
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from plantsense.durations import format_duration
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.monitor.episodes import Episode, EpisodeLog, list_episodes, longest_episodes
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.runtime.block import Block
from plantsense.runtime.limits import MISSING, OK
from plantsense.text import listed, number, percent, text_table
from plantsense.verdict import Level, Verdict

BLIND_STEP = 10.0  # standard deviations
_WEEK = 7 * 86_400_000_000
_MOST_EPISODES = 500
_TAGS_LISTED = 12
_FEWEST_ROWS_COUNTED = 100
_FEWEST_TEST_ROWS = 250  # Monitors of shorter histories often pass the test and then miss the rate.
_SHORTEST_WEEKLY_TEST = _WEEK // 28
_SHARPER = 0.9
# As shares of the rows:
_SPELL_GAP = 0.1
_LONGEST_SPELL = 0.5
_QUIET_AFTER_SPELL = 0.05


class Spell(NamedTuple):
    """Alarms close together: how long they lasted, and the rows before and after them."""

    lasted: timedelta
    others: LossSeries


@stored_form("alarm record", version=1)
@dataclass(frozen=True)
class AlarmRecord:
    """What a monitor said of some rows. The trace is thinned, and the longest episodes kept."""

    times: np.ndarray
    scores: np.ndarray
    rows: int  # that were answered
    share: float
    watched: int  # microseconds, breaks left out
    count: int
    episodes: list[Episode]
    tally: LossSeries

    @classmethod
    def of(
        cls,
        times: np.ndarray,
        scores: np.ndarray,
        alarms: np.ndarray,
        suspects: np.ndarray,
        log: EpisodeLog,
    ) -> Self:
        episodes = log.extend(times, scores, alarms, suspects)
        episodes += [log.current] if log.current else []
        answered, kept = np.isfinite(alarms), thin(scores)
        steps = np.diff(times[answered])
        return cls(
            times[kept],
            scores[kept],
            int(answered.sum()),
            float(alarms[answered].mean()) if answered.any() else np.nan,
            int(steps[steps <= log.longest_gap].sum()),
            len(episodes),
            longest_episodes(episodes, _MOST_EPISODES),
            LossSeries.of(times, alarms),
        )

    @property
    def episodes_per_week(self) -> float:
        return self.count * _WEEK / self.watched if self.watched else np.nan

    @property
    def worst_spell(self) -> Spell | None:
        """The spell with the most alarms, if it was short and had passed before the end."""
        tally = self.tally
        alarmed, done = np.flatnonzero(tally.losses), np.r_[0, tally.rows.cumsum()] / tally.count
        spells = np.split(alarmed, 1 + np.flatnonzero(np.diff(done[alarmed]) > _SPELL_GAP))
        worst = max(spells, key=lambda bins: tally.losses[bins].sum())
        if not len(worst):
            return None
        first, end = worst[0], worst[-1] + 1
        share = done[end] - done[first]
        if share > _LONGEST_SPELL or 1 - done[end] < _QUIET_AFTER_SPELL:
            return None
        others = tally[np.r_[:first, end : len(tally.rows)]]
        return Spell(timedelta(microseconds=share * self.watched), others)


@stored_form("trend", version=1)
@dataclass(frozen=True)
class Trend:
    """A suspect's readings around an episode, beside what they should have been. Thinned."""

    episode: Episode
    tag: str
    unit: str
    times: np.ndarray
    readings: np.ndarray
    expected: np.ndarray


@stored_form("sensitivity", version=1)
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

    def table(self) -> str:
        """Of many tags, the sharpest and the dullest."""
        order = np.argsort(self.in_spreads, kind="stable")[: np.count_nonzero(self.spreads)]
        rows = [
            (self.tags[k], number(self.steps[k], self.units[k]), number(self.in_spreads[k], "", 2))
            for k in order
        ]
        if len(rows) > _TAGS_LISTED + 1:
            half = _TAGS_LISTED // 2
            rows[half:-half] = [(f"({len(rows) - 2 * half} more)", "", "")]
        return text_table(("tag", "step", "standard deviations"), rows)


@stored_form("fixed limits", version=1)
@dataclass(frozen=True)
class FixedLimits:
    """The plain alternative: a high and a low limit on each tag, for the same false alarms."""

    share: float
    step: float  # the median, in standard deviations

    @classmethod
    def tested(cls, early: Block, later: Block, false_alarms: float) -> Self:
        early, later = (block[:: 1 + block.values.size // 2_000_000] for block in (early, later))
        good = np.ma.array(early.values, mask=early.quality != OK)
        centre, spread = good.mean(axis=0).filled(0), good.std(axis=0).filled(0)
        if not (moves := spread > 1e-12 * np.abs(centre)).any():
            return cls(0.0, np.inf)
        tail = false_alarms / moves.sum()
        seen = np.quantile(np.abs(good.filled(centre) - centre), 1 - tail, axis=0)
        reach = np.maximum(seen, -NormalDist().inv_cdf(tail / 2) * spread)
        outside = (np.abs(later.values - centre) > reach) & (later.quality != MISSING) & moves
        return cls(
            float(outside.any(axis=1).mean()), float(np.median(reach[moves] / spread[moves]))
        )


@stored_form("monitor evaluation", version=1)
@dataclass(frozen=True)
class MonitorEvaluation(Evaluation):
    """`alarms` are those of a monitor fitted before the last quarter, unless of newer files."""

    method: str
    false_alarms: float
    zone: str | None
    alarms: AlarmRecord
    sensitivity: Sensitivity
    plain: FixedLimits
    wandering: list[str]
    suspicious: list[Episode]
    suspicious_left_out: bool
    trends: list[Trend]
    is_test: bool = True
    rivals: list["MonitorEvaluation"] = field(default_factory=list)

    @property
    def is_blind(self) -> bool:
        return not self.sensitivity.typical <= BLIND_STEP

    @property
    def floods(self) -> bool:
        return self.is_flood(self.alarms.share, self.alarms.rows)

    def is_flood(self, share: float, rows: int) -> bool:
        """Well over the rate, and by more than one short episode explains."""
        return share > 2 * self.false_alarms + 20 / max(rows, _FEWEST_ROWS_COUNTED)

    @property
    def _level(self) -> Level:
        if self.is_blind or (self.floods and not self._upset):
            return "bad"
        return "doubtful" if self.floods or self._is_barely_tested or self._is_no_better else "good"

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Lower is better: the most sensitive of those that keep to the rate."""
        return self.is_blind, self.floods, self.sensitivity.typical

    @property
    def performance(self) -> Performance:
        cause = "If the plant was running normally, refit; if not, a refit would learn the fault."
        metric = Metric("time in alarm", None, 2, aim=self.false_alarms, other_cause=cause)
        quiet = "Few alarms do not show that the monitor would still catch a fault."
        return Performance(
            metric,
            self.alarms.tally,
            minor_tags=frozenset(self.wandering),
            remarks=[] if self.floods else [quiet],
        )

    @property
    def verdict(self) -> Verdict:
        passed = not (self.floods or self._is_barely_tested)
        return Verdict(self._level, self._verdict(), passed=passed)

    def why_not_refit(self, losses: LossSeries) -> str:
        """A lasting fault and a new normal look alike, and a refit goes quiet on either."""
        if not self.is_flood(losses.mean, losses.count):
            return ""
        return (
            f"The current monitor alarms on {losses.mean:.1%} of the new rows, which a refit "
            "would learn as normal. If they are, use --replace; if not, list them in skip."
        )

    def is_beaten_by(self, candidate: Self, old: LossSeries, new: LossSeries) -> tuple[bool, str]:
        """Fewer alarms alone are no merit, as a blind monitor has none."""
        if candidate.is_blind:
            return False, "is blind"
        if candidate.is_flood(new.mean, new.count):
            return False, "gives too many alarms"
        if self.is_flood(old.mean, old.count):
            return True, "ends a flood of alarms"
        then, now = self.sensitivity.typical, candidate.sensitivity.typical
        steps = f"a step of {number(now, '', 2)} standard deviations against {number(then, '', 2)}"
        sharper = now < _SHARPER * then
        return sharper, f"is {'sharper' if sharper else 'no sharper'} ({steps})"

    def summary(self) -> str:
        parts = [self._verdict(), self._alarms(), self._comparison(), self._sensitivity()]
        return "\n\n".join(filter(None, [*parts, self._suspicious()]))

    def _verdict(self) -> str:
        step = f"{number(self.sensitivity.typical, digits=2)} standard deviations"
        rate = f"{percent(self.alarms.share)} of {'later' if self.is_test else 'the new'} rows"
        asked = f"{percent(self.false_alarms)} asked for"
        if self.is_blind:
            return (
                f"Blind: on most tags this monitor would miss a step of {BLIND_STEP:.0f} standard "
                "deviations; give it a longer history, or leave out abnormal periods with --skip."
            )
        if not self.alarms.rows:
            return f"Not tested: no later row could be scored. It would catch a step of {step}."
        if upset := self._upset:
            return (
                f"One upset in the test: alarms on {rate} ({asked}), but on "
                f"{percent(upset.others.mean)} outside one spell of "
                f"{format_duration(upset.lasted)}. That is too little to tell the rate; leave the "
                "spell out with --skip if it was a fault."
            )
        if self.floods and self.is_test:
            return (
                f"Too many alarms: on {rate} ({asked}), before it had learned them. Either those "
                "rows are not normal, or the history is too short to show all that is."
            )
        if self._is_barely_tested:
            return f"Barely tested, on {self.alarms.rows} rows: alarms on {rate} ({asked})."
        if self._is_no_better:
            return f"No better than fixed limits: it catches a step of {step} and alarms on {rate}."
        if self.is_test and self.alarms.share > 2 * self.false_alarms:
            asked += ", which so short a test does not rule out"
        return f"Alarms on {rate} ({asked}); catches a step of {step} on a typical tag."

    @property
    def _upset(self) -> Spell | None:
        """The one spell that made the test a flood. One event says little about a rate."""
        spell = self.alarms.worst_spell if self.floods and self.is_test else None
        return spell if spell and not self.is_flood(spell.others.mean, spell.others.count) else None

    @property
    def _is_barely_tested(self) -> bool:
        return self.alarms.rows < (_FEWEST_TEST_ROWS if self.is_test else _FEWEST_ROWS_COUNTED)

    @property
    def _is_no_better(self) -> bool:
        sharper = self.sensitivity.typical < _SHARPER * self.plain.step
        return self.is_test and not (sharper or self._plain_floods)

    @property
    def _plain_floods(self) -> bool:
        return self.plain.share > max(2 * self.false_alarms, self.alarms.share)

    def _alarms(self) -> str:
        alarms = self.alarms
        span = format_duration(timedelta(microseconds=alarms.watched))
        rows = f"{alarms.rows:,} rows, {span}"
        lines = [f"Episodes in the new rows ({rows}): {alarms.count}."]
        if self.is_test:
            weekly = number(alarms.episodes_per_week, digits=2)
            if alarms.watched < _SHORTEST_WEEKLY_TEST:
                weekly = "too short a test to tell"
            elif not alarms.count:
                weekly = f"fewer than {number(_WEEK / alarms.watched, digits=2)}"
            lines = [
                f"Tested on the last quarter ({rows}) by a monitor fitted on the rest.",
                f"Expected episodes per week: {weekly} ({alarms.count} in the test).",
                f"Fixed limits on each tag alarm on {percent(self.plain.share)} of those rows and "
                f"catch {number(self.plain.step, digits=2)} standard deviations.",
            ]
        if alarms.count:
            lines.append(list_episodes(alarms.episodes, self.zone, 5, alarms.count))
        return "\n".join(lines)

    def _comparison(self) -> str:
        if not self.rivals:
            return ""
        rows = [
            (e.method, percent(e.alarms.share), number(e.sensitivity.typical, digits=2))
            for e in (self, *self.rivals)
        ]
        table = text_table(("method", "alarms on later rows", "typical step"), rows)
        return f"Methods, best first; {self.method} is kept.\n{table}"

    def _sensitivity(self) -> str:
        tags, spreads = self.sensitivity.tags, self.sensitivity.spreads
        constant = [tag for tag, spread in zip(tags, spreads, strict=True) if not spread]
        lines = ["Sensitivity: the smallest lasting step it would catch.", self.sensitivity.table()]
        if self.wandering:
            lines.append(
                f"Drifted in training, so slow change is followed: {listed(self.wandering)}."
            )
        if constant:
            lines.append(f"Constant in training, so any move is flagged: {listed(constant)}.")
        return "\n".join(lines)

    def _suspicious(self) -> str:
        if not self.suspicious:
            return "No suspicious periods in the training data."
        fate = "left out" if self.suspicious_left_out else "leave out real faults with --skip"
        periods = list_episodes(self.suspicious, self.zone, 5)
        return f"Suspicious periods in the training data ({fate}):\n{periods}"
