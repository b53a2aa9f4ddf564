"""The rows that a monitor learns from, cut into segments of time that can be held out in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from plantsense.numerics.compiled import compiled
from plantsense.numerics.scaling import Scaler, varies
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OK, OUT_OF_RANGE

FOLDS = 8
SEGMENTS = 4 * FOLDS
_CELLS_AT_ONCE = 25_000
_ROWS_LEARNED = 60_000
_FARTHEST = 1e4  # standard deviations; a farther reading only threatens the arithmetic


class Piece(NamedTuple):
    """Consecutive rows that cross no break in time and lie in one segment."""

    rows: slice
    segment: int
    after_break: bool

    @property
    def fold(self) -> int:
        return self.segment * FOLDS // SEGMENTS


@dataclass(frozen=True)
class TagScales:
    """Each tag's scale and range in training. A constant tag has an infinite scale."""

    scaler: Scaler
    low: np.ndarray
    high: np.ndarray

    def __post_init__(self) -> None:
        if not self.scaler.centre.shape == self.low.shape == self.high.shape:
            raise ValueError("the scales are of different lengths")

    @cached_property
    def spread(self) -> np.ndarray:
        """The standard deviation, which is zero for a constant tag."""
        return np.where(np.isfinite(self.scaler.scale), self.scaler.scale, 0)

    @property
    def width(self) -> np.ndarray:
        """Of the range, in standard deviations."""
        return (self.high - self.low) / self.scaler.scale

    def absent(self, block: Block) -> np.ndarray:
        """The readings that say nothing about the plant: missing, or frozen in mid-range.

        One that is out of range says a lot, and one that rests at an end may be a shut valve.
        """
        if not np.count_nonzero(block.quality):
            return np.zeros(block.quality.shape, bool)
        absent, frozen = block.quality == MISSING, block.quality == FROZEN
        if np.count_nonzero(frozen):
            absent |= frozen & (self.low < block.values) & (block.values < self.high)
        return absent

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        return self.scaler.centre + scaled * self.spread


class TagStatistics(NamedTuple):
    scales: TagScales
    changes: np.ndarray  # how often each tag's good readings changed
    turning_points: np.ndarray  # how often they changed direction
    good: np.ndarray  # the share of the rows in which it had one


@dataclass(frozen=True)
class NormalData:
    """The `runs` of a block, between breaks in time."""

    block: Block
    runs: Sequence[slice]
    chosen: np.ndarray | None = None  # the positions of its tags, if not all

    def __len__(self) -> int:
        return sum(run.stop - run.start for run in self.runs)

    @property
    def width(self) -> int:
        return len(self.block.tags if self.chosen is None else self.chosen)

    @property
    def rows(self) -> np.ndarray:
        """Its positions in the block."""
        return np.concatenate([np.arange(run.start, run.stop) for run in self.runs])

    def of_tags(self, tags: np.ndarray) -> Self:
        return self if len(tags) == self.width else replace(self, chosen=tags)

    def without(self, periods: Sequence[slice]) -> Self:
        """Less these rows of the block."""
        runs = self.runs
        for period in periods:
            before = [slice(run.start, min(run.stop, period.start)) for run in runs]
            after = [slice(max(run.start, period.stop), run.stop) for run in runs]
            runs = [run for run in before + after if run.start < run.stop]
        return replace(self, runs=sorted(runs, key=lambda run: run.start))

    def part(self, first: int, end: int) -> Self:
        """Its own rows from `first` up to `end`."""
        rows = self.rows[first:end]
        return self.without([slice(0, rows[0]), slice(rows[-1] + 1, len(self.block))])

    @cached_property
    def pieces(self) -> list[Piece]:
        """Every row once, in order."""
        ends = np.arange(1, SEGMENTS + 1) * len(self) // SEGMENTS
        size = max(_CELLS_AT_ONCE // self.width, 200)
        pieces, done = [], 0
        for run in self.runs:
            length = run.stop - run.start
            inside = ends[(done < ends) & (ends < done + length)] - done
            for first, end in pairwise(sorted({*range(0, length, size), *inside.tolist(), length})):
                segment = int(np.searchsorted(ends, done + first, side="right"))
                pieces.append(Piece(slice(run.start + first, run.start + end), segment, not first))
            done += length
        return pieces

    @cached_property
    def sample(self) -> list[Piece]:
        """Enough pieces, evenly spread, to learn relations from: all those of a short history."""
        return self.pieces[:: 1 + len(self) // _ROWS_LEARNED]

    @cached_property
    def statistics(self) -> TagStatistics:
        tags = self.width
        low, high = np.full(tags, np.inf), np.full(tags, -np.inf)
        count, total, squares, changes = np.zeros((4, tags))
        turns, directions = np.zeros((2, tags))
        for values, good in self._readings():
            readings = np.where(good, values, np.nan)
            low = np.fmin(low, np.fmin.reduce(readings))
            high = np.fmax(high, np.fmax.reduce(readings))
            count += good.sum(axis=0)
            total += np.einsum("ij,ij->j", values, good)
            changes += ((values[1:] != values[:-1]) & good[1:]).sum(axis=0)
        centre = total / count.clip(1)
        for values, good in self._readings():
            errors = (values - centre) * good
            squares += np.einsum("ij,ij->j", errors, errors)
            turns += _turning_points(np.diff(values, axis=0) * good[1:], directions)
        scale = np.where(varies(high - low, centre), np.sqrt(squares / count.clip(1)), np.inf)
        scaler = Scaler(centre, scale, _FARTHEST)
        scales = TagScales(scaler, np.minimum(low, centre), np.maximum(high, centre))
        return TagStatistics(scales, changes, turns, count / len(self))

    def scaled(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """A piece's scaled readings, glitches cut off, and a mask of the doubtful ones."""
        scales, block = self.statistics.scales, self._block(piece)
        values, wild = block.values, block.quality == OUT_OF_RANGE
        if np.count_nonzero(wild):
            values = values.clip(scales.low, scales.high)
        return scales.scaler.transform(values), scales.absent(block) | wild

    def _readings(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for piece in self.pieces:
            block = self._block(piece)
            yield block.values, block.quality == OK

    def _block(self, piece: Piece) -> Block:
        block = self.block[piece.rows]
        if self.chosen is None:
            return block
        cells = (each.take(self.chosen, axis=1) for each in (block.values, block.quality))
        return Block(tuple(block.tags[tag] for tag in self.chosen), block.times, *cells)


@compiled
def _turning_points(steps: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How often each column's steps change sign. `directions` keeps the last sign of each."""
    turns = np.zeros(len(directions))
    for row in range(len(steps)):
        for tag in range(len(directions)):
            if steps[row, tag]:
                turns[tag] += steps[row, tag] * directions[tag] < 0
                directions[tag] = np.sign(steps[row, tag])
    return turns


class FoldMoments:
    """Sums of rows and of their products, fold by fold."""

    def __init__(self, width: int) -> None:
        self.counts = np.zeros(FOLDS)
        self.sums = np.zeros((FOLDS, width))
        self.products = np.zeros((FOLDS, width, width))

    def add(self, fold: int, rows: np.ndarray) -> None:
        self.counts[fold] += len(rows)
        self.sums[fold] += rows.sum(axis=0)
        self.products[fold] += rows.T @ rows

    def gaussian(self, without: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of all the folds, or of all but one."""
        used = (np.arange(FOLDS) != without).astype(float)
        count = max(used @ self.counts, 1)
        mean = used @ self.sums / count
        return mean, np.tensordot(used, self.products, 1) / count - np.outer(mean, mean)

    def squares(self, fold: int, mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The sum over a fold of `((row - mean) @ weights) ** 2`."""
        shift = mean @ weights
        squares = (weights * (self.products[fold] @ weights)).sum(axis=0)
        return squares - 2 * shift * (self.sums[fold] @ weights) + self.counts[fold] * shift**2
