"""Labelled rows, and the ways of holding some of them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from plantsense.runtime.block import Block

TEST_PARTS = 4  # The last of these is held out for the verdict.
FOLDS = 3
_SMALLEST_PART = 0.1  # of a class; rather than leave less on one side, an episode is cut
_LEAD_IN_ROWS = 30
_CHUNK_ROWS = 500
_SAMPLE_ROWS = 20_000


def stratified_rows(codes: np.ndarray, most: int) -> np.ndarray:
    """About `most` random positions in ascending order, with some of even the rarest class."""
    if len(codes) <= most:
        return np.arange(len(codes))
    rng, share = np.random.default_rng(0), most / len(codes)
    members = (rng.permutation(np.flatnonzero(codes == code)) for code in range(codes.max() + 1))
    return np.sort(np.concatenate([m[: max(int(share * len(m)), 20)] for m in members]))


@dataclass(frozen=True)
class Examples:
    """A block whose rows have class `codes`. Only the rows marked `used` are learned from.

    `starts` are the rows that follow a break in time, or None for independent samples. Those
    have `groups` instead: a number that the replicates of one sample share.
    """

    block: Block
    codes: np.ndarray
    used: np.ndarray
    classes: tuple[str, ...]
    normal: int | None
    starts: np.ndarray | None
    in_order: bool  # whether neighbouring rows are correlated, so that folds must be consecutive
    groups: np.ndarray | None = None

    @property
    def over_time(self) -> bool:
        return self.starts is not None

    @property
    def normal_name(self) -> str | None:
        return None if self.normal is None else self.classes[self.normal]

    def only(self, mask: np.ndarray) -> Self:
        return replace(self, used=self.used & mask)

    def of_class(self, code: int) -> np.ndarray:
        return np.flatnonzero(self.used & (self.codes == code))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.used], minlength=len(self.classes))

    @property
    def independent_count(self) -> int:
        """The used rows, with the replicates of a sample counted once."""
        if self.groups is None:
            return int(self.counts.sum())
        return len(np.unique(self.groups[self.used]))

    @cached_property
    def occasions(self) -> np.ndarray:
        """How often each class was seen: its episodes, or its samples if the rows have no order."""
        classes = range(len(self.classes))
        if self.groups is not None and not self.in_order:
            return np.array([len(np.unique(self.groups[self.of_class(k)])) for k in classes])
        return np.bincount(self.codes[self._separate_starts], minlength=len(classes))

    def sample_rows(self) -> np.ndarray:
        """A limited number of random rows, rare classes among them."""
        rows = np.flatnonzero(self.used)
        return rows[stratified_rows(self.codes[rows], _SAMPLE_ROWS)]

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and codes of `sample_rows`."""
        rows = self.sample_rows()
        return self.block.values[rows], self.codes[rows]

    def thinned(self, most: int) -> Self:
        """About `most` rows of each class at most, as chunks spread over its history."""
        kept = np.zeros(len(self.codes), bool)
        for code in range(len(self.classes)):
            rows = self.of_class(code)
            chunks = np.arange(len(rows)) // _CHUNK_ROWS
            wanted = np.linspace(0, chunks.max(initial=0), most // _CHUNK_ROWS).round()
            kept[rows[np.isin(chunks, wanted)]] = True
        return self.only(kept)

    def splits(self, count: int = FOLDS) -> list[tuple[Self, Self]]:
        """The rows to learn from and to test on, for each of `count` parts of every class."""
        part = self._parts(count)
        for code in range(len(self.classes)):
            # A class in only one part always trains: held out, it could only be missed.
            if len(alone := np.unique(part[rows := self.of_class(code)])) == 1 and alone[0] >= 0:
                part[rows if self.groups is None else np.isin(self.groups, self.groups[rows])] = -1
        tested = [number for number in range(count) if (part[self.used] == number).any()]
        return [(self.only(part != number), self.only(part == number)) for number in tested]

    def runs(self) -> Iterator[slice | np.ndarray]:
        """Each unbroken run of used rows, or all of them if they are independent.

        Where the class changes as it begins, it takes in the rows before, so that the change has
        to be noticed as it would be on the plant.
        """
        if self.starts is None:
            yield np.flatnonzero(self.used)
            return
        edges = np.union1d(np.flatnonzero(np.diff(self.used)) + 1, self.starts)
        for first, end in pairwise([*edges.tolist(), len(self.codes)]):
            if self.used[first]:
                yield slice(self._lead_in(first), end)

    @cached_property
    def episode_starts(self) -> np.ndarray:
        """An episode is a run of rows of one class, without a break in time."""
        changes = np.flatnonzero(np.diff(self.codes)) + 1
        return np.union1d(changes, [0] if self.starts is None else self.starts)

    @cached_property
    def _separate_starts(self) -> np.ndarray:
        """The first rows of the episodes. A gap shorter than the rows beside it divides none."""
        rows = np.flatnonzero(self.used)
        begins = np.isin(rows, self.episode_starts) | (np.diff(rows, prepend=-2) > 1)
        firsts, lasts = rows[begins], rows[np.roll(begins, -1)]
        times = self.block.times
        lengths, gaps = times[lasts] - times[firsts], times[firsts[1:]] - times[lasts[:-1]]
        goes_on = (np.diff(self.codes[firsts]) == 0) & (gaps < lengths[1:] + lengths[:-1])
        return firsts[np.r_[True, ~goes_on]]

    def _lead_in(self, first: int) -> int:
        assert self.starts is not None
        episode = np.searchsorted(self.episode_starts, first)
        if first in self.starts or first not in self.episode_starts[episode : episode + 1]:
            return first
        return max(first - _LEAD_IN_ROWS, int(self.episode_starts[episode - 1]))

    def _parts(self, count: int) -> np.ndarray:
        part = np.full(len(self.codes), -1)
        rng, leaders = np.random.default_rng(0), self._group_leaders()
        for code in range(len(self.classes)):
            rows = self.of_class(code)
            rows = rows[leaders[rows] == rows]
            if not self.in_order:
                rows = rng.permutation(rows)
            cuts = np.arange(1, count) * len(rows) // count
            if self.over_time:
                cuts = self._between_episodes(rows, cuts)
            part[rows] = np.searchsorted(cuts, np.arange(len(rows)), "right")
        return part[leaders]

    def _group_leaders(self) -> np.ndarray:
        """For each row, the row that it is held out with: the first of its group's rarest class."""
        leaders = np.arange(len(self.codes))
        if self.groups is not None:
            rows = np.flatnonzero(self.used)
            rows = rows[np.argsort(self.counts[self.codes[rows]], kind="stable")]
            _, first, same = np.unique(self.groups[rows], return_index=True, return_inverse=True)
            leaders[rows] = rows[first[same]]
        return leaders

    def _between_episodes(self, rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Move each cut to the nearest start of an episode, so that whole episodes are held out."""
        firsts = np.flatnonzero(np.isin(rows, self._separate_starts))
        firsts = firsts[np.minimum(firsts, len(rows) - firsts) >= _SMALLEST_PART * len(rows)]
        return firsts[np.abs(firsts - cuts[:, None]).argmin(axis=1)] if len(firsts) else cuts
