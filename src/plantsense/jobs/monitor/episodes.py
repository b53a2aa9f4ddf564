"""Alarmed rows gathered into episodes, from a whole table or row by row."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from plantsense.data.table import micros, zone_of
from plantsense.durations import format_duration
from plantsense.modelfile.codec import stored_form
from plantsense.text import counted, number, text_table
from plantsense.times import format_time

_MOST_SUSPECTS = 5
_FEWEST_VOTES = 0.2  # of the leading suspect's


@stored_form("episode", version=1)
@dataclass(frozen=True)
class Episode:
    """`start` and `end` are the times of its first and last alarmed rows, in microseconds."""

    start: int
    end: int
    peak: float
    suspects: tuple[str, ...]


@stored_form("episode log", version=1)
@dataclass
class EpisodeLog:
    """An episode ends at a row without alarm, or after `longest_gap` µs without any answer."""

    longest_gap: int
    current: Episode | None = None
    votes: dict[str, float] = field(default_factory=dict)

    def add(
        self, time: int, score: float | None, alarm: int | None, suspects: str | None
    ) -> Episode | None:
        """Take one output row; return the episode that it ends, if any."""
        if self.current is None and not alarm:
            return None
        numbers = np.array([[score], [alarm]], float)
        ended = self.extend(np.array([time]), numbers[0], numbers[1], np.array([suspects], object))
        return ended[0] if ended else None

    def extend(
        self, times: np.ndarray, scores: np.ndarray, alarms: np.ndarray, suspects: np.ndarray
    ) -> list[Episode]:
        """Take output rows, with NaN for the alarm of a bad one; return the episodes they end."""
        ended: list[Episode] = []
        alarmed, quiet_so_far, seen = np.flatnonzero(alarms == 1), np.cumsum(alarms == 0), 0
        apart = (np.diff(quiet_so_far[alarmed]) > 0) | (np.diff(times[alarmed]) > self.longest_gap)
        for rows in np.split(alarmed, 1 + np.flatnonzero(apart)) if len(alarmed) else []:
            ended += self._end_if(quiet_so_far[rows[0]] > seen, times[rows[0]])
            self._grow(times[rows], scores[rows], suspects[rows])
            seen = quiet_so_far[rows[-1]]
        return ended + self._end_if(quiet_so_far[-1] > seen, times[-1]) if len(times) else []

    def _end_if(self, cleared: bool, now: int) -> list[Episode]:
        if self.current is None or not (cleared or now - self.current.end > self.longest_gap):
            return []
        ended, self.current, self.votes = self.current, None, {}
        return [ended]

    def _grow(self, times: np.ndarray, scores: np.ndarray, suspects: np.ndarray) -> None:
        for names, rows in Counter(suspects.tolist()).items():
            for place, name in enumerate(names.split(";") if names else []):
                self.votes[name] = self.votes.get(name, 0) + rows / 2**place
        so_far = self.current or Episode(int(times[0]), 0, 0.0, ())
        peak = max(so_far.peak, float(scores.max()))
        self.current = Episode(so_far.start, int(times[-1]), peak, rank_suspects(self.votes))


@dataclass
class EpisodeList:
    """What `predict` says of its alarms, gathered batch by batch in bounded memory."""

    log: EpisodeLog
    most: int = 50
    zone: str | None = None
    longest: list[Episode] = field(default_factory=list)
    count: int = 0
    rows: int = 0
    alarmed: int = 0
    unanswered: int = 0
    over_limit: int = 0

    def add(self, outputs: pl.DataFrame) -> None:
        ended = self.log.extend(*output_arrays(outputs))
        self.longest = longest_episodes(self.longest + ended, self.most)
        self.count += len(ended)
        self.zone = zone_of(outputs)
        self.rows += outputs.height
        self.alarmed += int(outputs["alarm"].cast(int).sum())
        self.unanswered += outputs["alarm"].null_count()
        self.over_limit += int((outputs["score"].cast(float) > 1).sum())

    def text(self) -> str:
        if self.unanswered == self.rows:
            return "No row could be scored, so nothing is known of alarms; see the reason column."
        ongoing = [self.log.current] if self.log.current else []
        count, rows = self.count + len(ongoing), counted(self.rows - self.unanswered, "row")
        lines = [f"No alarms in {rows}."]
        if count:
            lines = [
                f"{counted(count, 'alarm episode')}, covering {self.alarmed:,} of {rows}:",
                list_episodes(self.longest + ongoing, self.zone, self.most + len(ongoing), count),
            ]
        elif self.over_limit:
            lines.append(
                f"{counted(self.over_limit, 'row')} passed the limit too briefly to alarm."
            )
        if ongoing:
            lines.append("The last alarm is still on at the end of the data.")
        if self.unanswered:
            lines.append(f"{counted(self.unanswered, 'more row')} could not be scored.")
        return "\n".join(lines)


def output_arrays(outputs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A monitor's output rows as the arguments of `EpisodeLog.extend`."""
    scores, alarms = (outputs[name].cast(float).to_numpy() for name in ("score", "alarm"))
    return micros(outputs["time"]), scores, alarms, outputs["suspects"].to_numpy()


def longest_episodes(episodes: Sequence[Episode], most: int) -> list[Episode]:
    """The `most` longest, in order of time."""
    longest = sorted(episodes, key=lambda episode: episode.start - episode.end)[:most]
    return sorted(longest, key=lambda episode: episode.start)


def rank_suspects(votes: Mapping[str, float]) -> tuple[str, ...]:
    ranked = sorted(votes, key=lambda name: (-votes[name], name))[:_MOST_SUSPECTS]
    return tuple(name for name in ranked if votes[name] >= _FEWEST_VOTES * votes[ranked[0]])


def episode_table(
    ended: Sequence[Episode], current: Episode | None, time_type: pl.DataType
) -> pl.DataFrame:
    episodes = [*ended, *([current] if current else [])]
    rows = [(e.start, e.end, e.peak, ";".join(e.suspects), e is current) for e in episodes]
    schema = {"start": int, "end": int, "peak": float, "suspects": str, "ongoing": bool}
    table = pl.DataFrame(rows, schema, orient="row")
    return table.cast({"start": time_type, "end": time_type})


def list_episodes(
    episodes: Sequence[Episode], zone: str | None, most: int = 10, count: int = 0
) -> str:
    """The longest few as a table. `count` is how many there were, if not all are given."""
    shown = longest_episodes(episodes, most)
    header, *lines = text_table(
        ("start", "end", "lasted", "peak"), [_cells(episode, zone) for episode in shown]
    ).splitlines()
    lines = [f"{line}  {', '.join(e.suspects)}" for line, e in zip(lines, shown, strict=True)]
    others = max(count, len(episodes)) - len(shown)
    more = [f"  and {others:,} shorter"] if others else []
    return "\n".join([f"{header}  suspects", *lines, *more])


def _cells(episode: Episode, zone: str | None) -> tuple[str, ...]:
    lasted = format_duration(timedelta(microseconds=episode.end - episode.start))
    times = (format_time(time, zone) for time in (episode.start, episode.end))
    return (*times, lasted, number(episode.peak))
