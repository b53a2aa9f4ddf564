"""A monitor's test, and its outputs, as text for the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from plantsense.data.table import zone_of
from plantsense.jobs.monitor.episodes import (
    Episode,
    EpisodeLog,
    condense,
    output_arrays,
    split_tags,
)
from plantsense.text import counted, lasting, listed, number, percent, text_table
from plantsense.times import format_time

if TYPE_CHECKING:
    from plantsense.jobs.monitor.evaluation import MonitorEvaluation, Sensitivity

EPISODE_HEADER = ("start", "end", "lasted", "alarms", "peak", "suspects")
_TAGS_LISTED = 12
_SHORTEST_WEEKLY_TEST = 1 / 28  # weeks


def summarise(result: MonitorEvaluation) -> str:
    parts = _alarms, _comparison, _sensitivity, _suspicious
    return "\n\n".join(filter(None, [result.verdict.in_full(), *(part(result) for part in parts)]))


def episode_cells(episode: Episode, zone: str | None) -> tuple[str, ...]:
    return (
        format_time(episode.start, zone),
        format_time(episode.end, zone),
        lasting(episode.end - episode.start) if episode.end > episode.start else "1 row",
        f"{episode.count:,}",
        number(episode.peak),
        ", ".join(episode.suspects),
    )


def _episode_lines(episodes: Sequence[Episode], zone: str | None, most: int) -> str:
    rows = [EPISODE_HEADER, *(episode_cells(each, zone) for each in condense(episodes, most))]
    lines = text_table(rows[0][:-1], [row[:-1] for row in rows[1:]]).splitlines()
    return "\n".join(f"{line}  {row[-1]}" for line, row in zip(lines, rows, strict=True))


def _alarms(result: MonitorEvaluation) -> str:
    alarms = result.alarms
    rows = f"{alarms.rows:,} rows, {lasting(alarms.watched)}"
    lines = [f"Episodes in the new rows ({rows}): {alarms.count}."]
    if result.is_test:
        weekly = number(alarms.episodes_per_week, digits=2)
        if alarms.weeks < _SHORTEST_WEEKLY_TEST:
            weekly = "too short a test to tell"
        elif not alarms.count:
            weekly = f"fewer than {number(1 / alarms.weeks, digits=2)}"
        lines = [
            f"Tested on the last quarter ({rows}) by a monitor fitted on the rest.",
            f"Expected episodes per week: {weekly} ({alarms.count} in the test).",
            f"Fixed limits on each tag alarm on {percent(result.baseline.share)} of those rows and "
            f"catch {number(result.baseline.step, digits=2)} standard deviations.",
        ]
    if alarms.count:
        lines.append(_episode_lines(alarms.episodes, result.zone, 5))
    return "\n".join(lines)


def _comparison(result: MonitorEvaluation) -> str:
    if not result.rivals:
        return ""
    rows = [
        (each.method, percent(each.alarms.share), number(each.sensitivity.typical, digits=2))
        for each in (result, *result.rivals)
    ]
    table = text_table(("method", "alarms on later rows", "typical step"), rows)
    return f"Methods, best first; {result.method} is kept.\n{table}"


def _sensitivity(result: MonitorEvaluation) -> str:
    found = result.sensitivity
    constant = [tag for tag, spread in zip(found.tags, found.spreads, strict=True) if not spread]
    lines = ["Sensitivity: the smallest lasting step it would catch.", _step_table(found)]
    if result.drifting_tags:
        lines.append(
            f"Drifted in training, so slow change is followed: {listed(result.drifting_tags)}."
        )
    if constant:
        lines.append(f"Constant in training, so any move is flagged: {listed(constant)}.")
    return "\n".join(lines)


def _step_table(found: Sensitivity) -> str:
    """Of many tags, the most and the least sensitive."""
    order = np.argsort(found.in_spreads, kind="stable")[: np.count_nonzero(found.spreads)]
    rows = [
        (found.tags[k], number(found.steps[k], found.units[k]), number(found.in_spreads[k], "", 2))
        for k in order
    ]
    if len(rows) > _TAGS_LISTED + 1:
        half = _TAGS_LISTED // 2
        rows[half:-half] = [(f"({len(rows) - 2 * half} more)", "", "")]
    return text_table(("tag", "step", "standard deviations"), rows)


def _suspicious(result: MonitorEvaluation) -> str:
    if not result.suspicious:
        return "No suspicious periods in the training data."
    fate = "left out" if result.suspicious_left_out else "leave out real faults with --skip"
    periods = _episode_lines(result.suspicious, result.zone, 5)
    return f"Suspicious periods in the training data ({fate}):\n{periods}"


@dataclass
class AlarmSummary:
    """What `predict` says of its alarms, gathered batch by batch in bounded memory."""

    log: EpisodeLog
    most: int = 50
    zone: str | None = None
    episodes: list[Episode] = field(default_factory=list)
    changed: tuple[str, str] = ("", "")  # the two outputs, at the last answered row
    rows: int = 0
    alarmed: int = 0
    unanswered: int = 0
    over_limit: int = 0

    def add(self, outputs: pl.DataFrame) -> None:
        ended = self.log.extend(*output_arrays(outputs))
        self.episodes = condense(self.episodes + ended, 10 * self.most)
        self.zone = zone_of(outputs)
        self.rows += outputs.height
        self.alarmed += int(outputs["alarm"].cast(int).sum())
        self.unanswered += outputs["alarm"].null_count()
        self.over_limit += int((outputs["score"].cast(float) > 1).sum())
        if (answered := outputs.select("changed", "changed_detail").drop_nulls()).height:
            self.changed = answered.row(-1)

    def text(self) -> str:
        if self.unanswered == self.rows:
            return "No row could be scored, so nothing is known of alarms; see the reason column."
        episodes, ongoing = self.episodes + self.log.ongoing, self.log.ongoing
        count, rows = sum(e.count for e in episodes), counted(self.rows - self.unanswered, "row")
        lines = [
            f"An alarm is on at the end of the data, since {format_time(each.start, self.zone)}, "
            f"on {listed([*each.suspects])}."
            for each in ongoing
        ]
        if count:
            lines.append(f"{counted(count, 'alarm episode')}, covering {self.alarmed:,} of {rows}:")
            lines.append(_episode_lines(episodes, self.zone, self.most))
        else:
            lines.append(f"No alarms in {rows}.")
        if self.over_limit and not count:
            lines.append(
                f"{counted(self.over_limit, 'row')} passed the limit too briefly to alarm."
            )
        if changed := split_tags(self.changed[0], self.log.tags):
            lines.append(f"{counted(len(changed), 'tag')} changed: {self.changed[1]}.")
        if self.unanswered:
            lines.append(f"{counted(self.unanswered, 'more row')} could not be scored.")
        return "\n".join(lines)
