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

    `starts` are the rows that follow a break in time, or None for independent samples.
    """

    block: Block
    codes: np.ndarray
    used: np.ndarray
    classes: tuple[str, ...]
    normal: int | None
    starts: np.ndarray | None
    in_order: bool  # whether neighbouring rows are correlated, so that folds must be consecutive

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

    def sample(self, most: int = _SAMPLE_ROWS) -> tuple[np.ndarray, np.ndarray]:
        """The values and codes of about `most` random rows, rare classes among them."""
        rows = np.flatnonzero(self.used)
        rows = rows[stratified_rows(self.codes[rows], most)]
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
        tested = [number for number in range(count) if (part == number).any()]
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

    def _lead_in(self, first: int) -> int:
        assert self.starts is not None
        episode = np.searchsorted(self.episode_starts, first)
        if first in self.starts or first not in self.episode_starts[episode : episode + 1]:
            return first
        return max(first - _LEAD_IN_ROWS, int(self.episode_starts[episode - 1]))

    def _parts(self, count: int) -> np.ndarray:
        part = np.full(len(self.codes), -1)
        rng = np.random.default_rng(0)
        for code in range(len(self.classes)):
            rows = self.of_class(code)
            if not self.in_order:
                rows = rng.permutation(rows)
            cuts = np.arange(1, count) * len(rows) // count
            if self.over_time:
                cuts = self._between_episodes(rows, cuts)
            # A lone row always trains: held out, it could only be missed.
            if len(rows) > 1:
                part[rows] = np.searchsorted(cuts, np.arange(len(rows)), "right")
        return part if self.over_time else self._with_duplicates_together(part)

    def _between_episodes(self, rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Move each cut to a nearby start of an episode, so that whole episodes are held out."""
        firsts = np.flatnonzero(np.isin(rows, self.episode_starts))
        if not len(firsts):
            return cuts
        nearest = firsts[np.abs(firsts - cuts[:, None]).argmin(axis=1)]
        return np.where(np.abs(nearest - cuts) < cuts[0] / 2, nearest, cuts)

    def _with_duplicates_together(self, part: np.ndarray) -> np.ndarray:
        """A row and its copy must not end up on both sides of a test."""
        for code in range(len(self.classes)):
            rows = self.of_class(code)
            _, first, original = np.unique(
                self.block.values[rows], return_index=True, return_inverse=True, axis=0
            )
            # Where most rows are copies, the tags are switches, and repeats are what will come.
            if len(first) > max(len(rows) / 4, 1):
                part[rows] = part[rows[first]][original]
                if np.ptp(part[rows]) == 0:
                    part[rows] = -1
        return part
