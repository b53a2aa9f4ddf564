"""One Gaussian process given a book of results. Each new result adds a row to its factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from plantsense.jobs.sensor.book import Book
from plantsense.jobs.sensor.kernel import (
    CURVE_DRIFT,
    FAST,
    JITTER,
    LINE_DRIFT,
    SLOW,
    Kernel,
    cholesky_with,
)
from plantsense.jobs.sensor.warp import Warp
from plantsense.modelfile.codec import stored_form

_SHIFT_VARIANCE = 9.0
_RESULTS_TO_JUDGE_BY = 200


@stored_form("sensor member", version=1)
@dataclass(frozen=True)
class Member:
    kernel: Kernel
    warp: Warp
    usual_novelty: float  # one less the likeness of a typical sample to its nearest other


class Posterior:
    """`columns` are the member's share of the book's codes; `interval` is its unit of time."""

    def __init__(self, member: Member, columns: slice, interval: float, book: Book) -> None:
        self.member, self._columns, self._interval = member, columns, interval
        self._book = book
        self.points, self._warped, self._noise = self._read(book)
        factor = cholesky_with(self._covariance(slice(None)), self._noise)
        # Packed column by column, so that a new result only appends.
        self._factor = factor.T[np.tri(len(book), dtype=bool)]
        self._steps = factor.diagonal().copy()
        self._whitened = blas.dtpsv(len(book), self._factor, self._warped, trans=1)
        self._solve()

    def extend(self, book: Book) -> None:
        known = len(self._steps)
        self._book = book
        parts = zip((self.points, self._warped, self._noise), self._read(book[known:]), strict=True)
        self.points, self._warped, self._noise = map(np.concatenate, parts)
        row = self._covariance(slice(known, None))[0]
        column = blas.dtpsv(known, self._factor, row[:-1], trans=1)
        step = np.sqrt(max(row[-1] * JITTER - column @ column, 0) + self._noise[-1])
        used = known * (known + 1) // 2
        if len(self._factor) <= used + known:
            self._factor = np.pad(self._factor, (0, 64 * known))
        self._factor[used : used + known + 1] = np.append(column, step)
        self._steps = np.append(self._steps, step)
        surprise = (self._warped[-1] - column @ self._whitened) / step
        self._whitened = np.append(self._whitened, surprise)
        self._solve()

    def track_record(self) -> tuple[float, float]:
        """Of recent results, each foreseen from those before it: the usual variance claimed, on
        the warped scale, and the mean squared error made, in the quality's units."""
        book = self._book
        rows = np.flatnonzero(~book.rejected)[-_RESULTS_TO_JUDGE_BY:]
        rows = rows[len(rows) // 4 :]
        claims = self._steps[rows] ** 2 - self._noise[rows] + self.member.kernel.noise
        # Scaled down where the inputs were in doubt, which is no fault of the member's.
        misses = self._whitened[rows] * np.sqrt(claims) / self.member.warp.slope(book.values[rows])
        return float(np.median(claims)), float(np.mean(misses**2))

    def seen_from(self, anchor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The posterior mean as of the sample time `anchor`, in parts that then only fade.

        Returns the weights of the likenesses and of the inputs, each as a steady and a drifting
        part, and the biases: constant, fast, the fast one's slope, and slow.
        """
        kernel, book, weights = self.member.kernel, self._book, self._weights
        apart = np.abs(anchor - book.sampled) / self._interval
        fading = kernel.fading(apart)
        curve = np.array([kernel.curve * weights, fading[CURVE_DRIFT] * weights])
        line = np.array([kernel.line * weights, fading[LINE_DRIFT] * weights])
        era = book.eras[book.sampled <= anchor].max(initial=0)
        constant = weights @ (1 + _SHIFT_VARIANCE * ((book.eras == era) & (era > 0)))
        slope = fading[FAST] * weights * (kernel.smooth / kernel.lifetimes[FAST])
        fast = fading[FAST] @ weights + slope @ apart
        biases = np.array([constant, fast, slope.sum(), fading[SLOW] @ weights])
        return curve, (line @ self.points).T, biases

    def _read(self, book: Book) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each result's point, its warped value, and the variance of its noise."""
        warp = self.member.warp
        warped = warp.forward(book.values)
        odds = book.distrust / (1 + 1e-6 - book.distrust)
        blamed = odds * (warped - warp.forward(book.expected)) ** 2
        doubt = book.doubt * warp.slope(book.expected) ** 2
        points = np.ascontiguousarray(book.codes[:, self._columns])
        return points, warped, self.member.kernel.noise + blamed + doubt

    def _covariance(self, rows: slice) -> np.ndarray:
        book = self._book
        apart = np.abs(book.sampled[rows, None] - book.sampled) / self._interval
        covariance = self.member.kernel.between(self.points[rows], self.points, apart)
        if book.eras.any():
            covariance += _SHIFT_VARIANCE * ((book.eras[rows, None] == book.eras) & (book.eras > 0))
        return covariance

    def _solve(self) -> None:
        self._weights = blas.dtpsv(len(self._steps), self._factor, self._whitened)
