"""A rising curve with an exact inverse."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class MonotoneCurve:
    """Straight pieces through strictly rising points. The end pieces go on without limit."""

    xs: np.ndarray
    ys: np.ndarray

    def __post_init__(self) -> None:
        rising = all(
            np.isfinite(axis).all() and (np.diff(axis) > 0).all() for axis in (self.xs, self.ys)
        )
        if not (rising and self.xs.ndim == 1 and self.xs.shape == self.ys.shape != (1,)):
            raise ValueError("a curve must rise")

    @cached_property
    def inverse(self) -> Self:
        return type(self)(self.ys, self.xs)

    def at(self, x: float) -> float:
        xs, ys, slopes = self._pieces
        piece = bisect(xs, x, 1, len(slopes)) - 1
        return ys[piece] + slopes[piece] * (x - xs[piece])

    def slope(self, x: float) -> float:
        xs, _, slopes = self._pieces
        return slopes[bisect(xs, x, 1, len(slopes)) - 1]

    def over(self, x: np.ndarray) -> np.ndarray:
        piece = self.xs[1:-1].searchsorted(x)
        return self.ys[piece] + self._slopes[piece] * (x - self.xs[piece])

    def slopes_over(self, x: np.ndarray) -> np.ndarray:
        return self._slopes[self.xs[1:-1].searchsorted(x)]

    def extrapolated(self, max_slope: float) -> Self:
        """With a piece past each end, whose slope is at most `max_slope` times the mean slope."""
        width = self.xs[-1] - self.xs[0]
        ends = np.minimum(self._slopes[[0, -1]], max_slope * np.ptp(self.ys) / width) * width
        return type(self)(
            np.r_[self.xs[0] - width, self.xs, self.xs[-1] + width],
            np.r_[self.ys[0] - ends[0], self.ys, self.ys[-1] + ends[1]],
        )

    @cached_property
    def _slopes(self) -> np.ndarray:
        return np.diff(self.ys) / np.diff(self.xs)

    @cached_property
    def _pieces(self) -> tuple[list[float], list[float], list[float]]:
        # One number at a time, lists are several times as fast as arrays.
        return self.xs.tolist(), self.ys.tolist(), self._slopes.tolist()
