"""Alarmed rows gathered into episodes, from a whole table or row by row."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from plantsense.data.table import micros

_MOST_SUSPECTS = 5
_FEWEST_VOTES = 0.2  # of the leading suspect's
_SPREADING_ROWS = 30  # A tag that joins a younger episode is part of the same fault.
_FEW_SUSPECTS = 3  # Among more, so is any tag but the first: a wide upset names many by turns.
_CONFIRMING_ROWS = 8  # Any other starts an episode, once it has stayed for so long.
_FADING_SCORE = 1.5  # Below this, a lone new suspect may be the fading trace of the first fault.
_FORGOTTEN_ROWS = 300  # A tag leaves its episode when it has not been a suspect for so long.


@dataclass(frozen=True)
class Episode:
    """`start` and `end` are the times of its first and last alarmed rows, in microseconds."""

    start: int
    end: int
    peak: float
    suspects: tuple[str, ...]
    count: int = 1  # of the episodes that `condense` has joined in it


@dataclass
class _OpenEpisode:
    start: int
    first_row: int
    end: int = 0
    peak: float = 0.0
    votes: dict[str, float] = field(default_factory=dict)
    last_rows: dict[str, int] = field(default_factory=dict)  # in which each of its tags was named

    def add(self, names: Sequence[str], rows: range, end: int, peak: float) -> None:
        self.end, self.peak = end, max(self.peak, peak)
        for place, name in enumerate(names):
            self.votes[name] = self.votes.get(name, 0) + len(rows) / 2**place
            self.last_rows[name] = rows.stop

    def so_far(self) -> Episode:
        return Episode(self.start, self.end, self.peak, rank_suspects(self.votes))


class EpisodeLog:
    """An episode ends at a row without alarm, or after `longest_gap` µs without any answer.

    A new suspect under a standing alarm starts an episode of its own, so episodes may overlap.
    """

    def __init__(self, tags: Collection[str], longest_gap: int) -> None:
        self.tags, self.longest_gap = frozenset(tags), longest_gap
        self._open: list[_OpenEpisode] = []
        self._candidates: dict[str, _OpenEpisode] = {}
        self._rows = self._last_time = 0
        self._peak_before = 0.0  # of the scores over the limit while the on-delay ran

    @property
    def ongoing(self) -> list[Episode]:
        return [each.so_far() for each in self._open]

    def extend(
        self, times: np.ndarray, scores: np.ndarray, alarms: np.ndarray, suspects: np.ndarray
    ) -> list[Episode]:
        """Take output rows, with NaN for the alarm of a bad one; return the episodes they end."""
        ended: list[Episode] = []
        last, answered = times[-1:], np.flatnonzero(np.isfinite(alarms))
        times, scores, alarms, suspects = (a[answered] for a in (times, scores, alarms, suspects))
        is_new = (np.diff(alarms) != 0) | (np.diff(times) > self.longest_gap)
        is_new |= suspects[1:] != suspects[:-1]
        edges = [0, *(np.flatnonzero(is_new) + 1).tolist(), len(times)] if len(times) else []
        for first, end in pairwise(edges):
            if not alarms[first] or times[first] - self._last_time > self.longest_gap:
                ended += self._end_all()
            if alarms[first]:
                names = split_tags(suspects[first] or "", self.tags)
                ended += self._add(names, times[first:end], scores[first:end])
            else:
                under = np.flatnonzero(scores[first:end] <= 1)
                over = scores[first + (under[-1] + 1 if len(under) else 0) : end]
                self._peak_before = over.max(initial=0 if len(under) else self._peak_before)
            self._last_time = int(times[end - 1])
        if len(last) and last[0] - self._last_time > self.longest_gap:
            ended += self._end_all()
        return ended

    def _add(self, names: list[str], times: np.ndarray, scores: np.ndarray) -> list[Episode]:
        """Alarmed rows that have the same suspects."""
        rows, start = range(self._rows, self._rows + len(times)), int(times[0])
        self._rows, end, peak = rows.stop, int(times[-1]), float(scores.max())
        if not self._open:
            self._open = [_OpenEpisode(start, rows.start, peak=self._peak_before)]
        self._peak_before, newest = 0.0, self._open[-1]
        others = [name for name in names if not any(name in e.last_rows for e in self._open)]
        is_young = rows.start - newest.first_row < _SPREADING_ROWS
        joining = [n for n in others if is_young or (len(names) > _FEW_SUSPECTS and n != names[0])]
        newest.last_rows |= dict.fromkeys(joining, rows.stop)
        others = [name for name in others if name not in joining]
        own = [[name for name in names if name in each.last_rows] for each in self._open]
        for each, its_names in zip(self._open, own, strict=True):
            if its_names or (each is newest and not any(own)):
                each.add(its_names, rows, end, peak)
        self._candidates = {
            name: self._candidates.get(name) or _OpenEpisode(start, rows.start) for name in others
        }
        for name, candidate in [*self._candidates.items()]:
            candidate.add([name], rows, end, peak)
            is_clear = len(names) > 1 or candidate.peak > _FADING_SCORE
            if is_clear and rows.stop - candidate.first_row >= _CONFIRMING_ROWS:
                self._confirm(self._candidates.pop(name), name)
        return self._end_forgotten(rows.stop)

    def _confirm(self, candidate: _OpenEpisode, name: str) -> None:
        newest = self._open[-1]
        if abs(candidate.first_row - newest.first_row) < _SPREADING_ROWS:
            newest.votes[name], newest.last_rows[name] = candidate.votes[name], self._rows
        else:
            self._open.append(candidate)

    def _end_forgotten(self, now: int) -> list[Episode]:
        for each in self._open:
            each.last_rows = {n: r for n, r in each.last_rows.items() if now - r < _FORGOTTEN_ROWS}
        kept = [each for each in self._open if each.last_rows] or self._open[-1:]
        ended = [each.so_far() for each in self._open if each not in kept]
        self._open = kept
        return ended

    def _end_all(self) -> list[Episode]:
        ended, self._open, self._candidates = self.ongoing, [], {}
        return ended


def split_tags(text: str, known: Collection[str]) -> list[str]:
    """The tags that are joined by `;`, though a tag's own name may hold that sign too."""
    parts, names = text.split(";") if text else [], []
    while parts:
        sizes = range(len(parts), 0, -1)
        size = next((size for size in sizes if ";".join(parts[:size]) in known), 1)
        names.append(";".join(parts[:size]))
        parts = parts[size:]
    return names


def output_arrays(outputs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A monitor's output rows as the arguments of `EpisodeLog.extend`."""
    scores, alarms = (outputs[name].cast(float).to_numpy() for name in ("score", "alarm"))
    return micros(outputs["time"]), scores, alarms, outputs["suspects"].to_numpy()


def condense(episodes: Sequence[Episode], most: int) -> list[Episode]:
    """At most so many, in order of time. None is dropped: the closest neighbours are joined.

    Those with the same first suspect are joined before any others.
    """
    ordered = sorted(episodes, key=lambda episode: episode.start)
    gaps = [(a.suspects[:1] != b.suspects[:1], b.start - a.end) for a, b in pairwise(ordered)]
    cuts = sorted(range(1, len(ordered)), key=lambda k: gaps[k - 1], reverse=True)[: most - 1]
    edges = [0, *sorted(cuts), len(ordered)] if ordered else []
    return [_joined(ordered[first:end]) for first, end in pairwise(edges)]


def _joined(episodes: Sequence[Episode]) -> Episode:
    if len(episodes) == 1:
        return episodes[0]
    votes = Counter[str]()
    for each in episodes:
        for place, name in enumerate(each.suspects):
            votes[name] += (each.end - each.start + 1) // 2**place
    end, peak = max(e.end for e in episodes), max(e.peak for e in episodes)
    return Episode(
        episodes[0].start, end, peak, rank_suspects(votes), sum(e.count for e in episodes)
    )


def rank_suspects(votes: Mapping[str, float]) -> tuple[str, ...]:
    ranked = sorted(votes, key=lambda name: (-votes[name], name))[:_MOST_SUSPECTS]
    return tuple(name for name in ranked if votes[name] >= _FEWEST_VOTES * votes[ranked[0]])


def episode_table(
    ended: Sequence[Episode], ongoing: Sequence[Episode], time_type: pl.DataType
) -> pl.DataFrame:
    rows = [
        (e.start, e.end, e.peak, ";".join(e.suspects), e in ongoing) for e in [*ended, *ongoing]
    ]
    schema = {"start": int, "end": int, "peak": float, "suspects": str, "ongoing": bool}
    table = pl.DataFrame(rows, schema, orient="row").sort("start", maintain_order=True)
    return table.cast({"start": time_type, "end": time_type})
