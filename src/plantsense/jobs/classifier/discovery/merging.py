"""From many small clusters to states, by merging those that the plant only wanders between.

Two clusters are separate states if few points lie between them, and if the plant crosses from one
to the other much faster than it moves within them. A load swing or a drift fails one test or both.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from plantsense.jobs.classifier.discovery.load import FEW_VISITS

_POINTS = 2000  # of each cluster, in a comparison
_RIDGE = 0.05  # of the variance of an ordinary move
_VALLEY = 0.5  # the highest density between two states, over that of the smaller one's peak
_JUMP = 2.5  # the least usual move across a border, over the root mean square move within
_GRID = 30
_FLICKER = 10  # points
_DRIFT = 0.6  # the most between two visits to a state, over the jumps from and to it
_MOST_TURNS = 3  # from one cluster to the other; with more, they are not one state that drifts


class _Border(NamedTuple):
    direction: np.ndarray
    cut: float  # The first cluster lies below it, along the direction.
    valley: float  # the density at the cut, over the lower peak, with a margin for chance


@dataclass
class _Cluster:
    rows: np.ndarray
    sample: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, rows: np.ndarray) -> "_Cluster":
        sample = points[rows[:: 1 + len(rows) // _POINTS]]
        centred = sample - (mean := sample.mean(axis=0))
        return cls(rows, sample, mean, centred.T @ centred / len(sample))

    @property
    def visits(self) -> int:
        """Not counting a flicker at its border."""
        stays = np.split(self.rows, 1 + np.flatnonzero(np.diff(self.rows) > _FLICKER))
        return sum(len(stay) > _FLICKER for stay in stays)


class Merger:
    """`points` are in time order, scaled so that an ordinary move has unit covariance.

    A move goes from one of the points `before` to the point `lag` places later.
    """

    def __init__(self, points: np.ndarray, codes: np.ndarray, before: np.ndarray, lag: int) -> None:
        self.codes = codes.copy()
        self._points, self._before, self._lag = points, before, lag
        self._clusters: dict[int, _Cluster] = {}
        self._distances: dict[tuple[int, int], float] = {}
        self._tested: set[tuple[int, int]] = set()
        self._update(*np.unique(codes).tolist())

    @property
    def count(self) -> int:
        return len(self._clusters)

    def merge(self, fewest: int = 1) -> None:
        """Nearest pairs first, until all that remain are separate states, or `fewest` remain."""
        moved: set[tuple[int, int]] = set()
        while self.count > fewest and (pairs := self._distances.keys() - self._tested):
            pair = min(pairs, key=lambda each: (self._distances[each], each))
            border = self._border(*pair)
            if border.valley > _VALLEY or self._is_crossed_slowly(*pair, border.direction):
                self._join(*pair)
                continue
            if pair not in moved:
                moved.add(pair)
                self._move_border(*pair, border)
            self._tested.add(pair)

    def merge_drifted(self, fewest: int = 1) -> None:
        """A state may have drifted while the plant was in another, and so has left a valley.

        Its two clusters follow each other in time, and are nearer than the plant's jumps are long.
        """
        firsts = np.flatnonzero(np.diff(self.codes, prepend=-1))
        lengths = np.diff(firsts, append=len(self.codes))
        means = (np.add.reduceat(self._points, firsts) / lengths[:, None])[lengths > self._lag]
        firsts = firsts[lengths > self._lag]
        jumps = np.linalg.norm(np.diff(means, axis=0), axis=1)

        def drift_over_jump(pair: tuple[int, int]) -> float:
            codes = self.codes[firsts]
            visits = np.flatnonzero(np.isin(codes, pair))
            turns = np.flatnonzero(np.diff(codes[visits]))
            earlier, later = visits[turns], visits[turns + 1]
            if not 0 < len(turns) <= _MOST_TURNS or (later - earlier == 1).any():
                return np.inf
            drifts = np.linalg.norm(means[later] - means[earlier], axis=1)
            return float(np.median(drifts / np.minimum(jumps[earlier], jumps[later - 1])))

        while self.count > fewest:
            pair = min(self._distances, key=drift_over_jump)
            if drift_over_jump(pair) > _DRIFT:
                return
            self._join(*pair)

    def merge_nearest(self, count: int) -> None:
        while self.count > count:
            self._join(*min(self._distances, key=self._distances.__getitem__))

    def _join(self, first: int, second: int) -> None:
        self.codes[self._clusters[second].rows] = first
        self._update(first, second)

    def _move_border(self, first: int, second: int, border: _Border) -> None:
        """k-means may have cut through a state. Its points go to their own side of the valley."""
        rows = np.r_[self._clusters[first].rows, self._clusters[second].rows]
        codes = np.where(self._points[rows] @ border.direction < border.cut, first, second)
        if (codes != self.codes[rows]).any():
            self.codes[rows] = codes
            self._update(first, second)

    def _update(self, *changed: int) -> None:
        for code in changed:
            self._clusters.pop(code, None)
            if len(rows := np.flatnonzero(self.codes == code)):
                self._clusters[code] = _Cluster.of(self._points, rows)
        self._tested = {pair for pair in self._tested if not set(pair) & set(changed)}
        self._distances = {
            pair: self._distance(*pair) if set(pair) & set(changed) else self._distances[pair]
            for pair in combinations(sorted(self._clusters), 2)
        }

    def _direction(self, first: int, second: int) -> np.ndarray:
        """Fisher's linear discriminant."""
        one, other = self._clusters[first], self._clusters[second]
        within = (one.covariance + other.covariance) / 2 + _RIDGE * np.eye(len(one.mean))
        return np.linalg.solve(within, other.mean - one.mean)

    def _distance(self, first: int, second: int) -> float:
        apart = self._clusters[second].mean - self._clusters[first].mean
        return float(apart @ self._direction(first, second))

    def _border(self, first: int, second: int) -> _Border:
        """The lowest density on the line between two clusters, by counts in a sliding window."""
        direction = self._direction(first, second)
        clusters = self._clusters[first], self._clusters[second]
        lines = [np.sort(each.sample @ direction) for each in clusters]
        low, high = map(np.median, lines)
        grid, reach = np.linspace(low, high, _GRID), abs(high - low) / 6
        counts = np.zeros(_GRID)
        for line, cluster in zip(lines, clusters, strict=True):
            inside = np.searchsorted(line, grid + reach) - np.searchsorted(line, grid - reach)
            counts += inside * len(cluster.rows) / len(line)
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        depths = (counts + 2 * np.sqrt(counts + 1)) / np.maximum(peaks, 1)
        lowest = np.flatnonzero(depths == depths.min())
        return _Border(direction, grid[lowest[len(lowest) // 2]], depths.min())

    def _is_crossed_slowly(self, first: int, second: int, direction: np.ndarray) -> bool:
        source, target = self.codes[self._before], self.codes[self._before + self._lag]
        inside = ((source == first) | (source == second)) & ((target == first) | (target == second))

        def moves(rows: np.ndarray) -> np.ndarray:
            rows = rows[:: 1 + len(rows) // _POINTS]
            signs = np.where(self.codes[rows] == first, 1, -1)[:, None]
            return signs * (self._points[rows + self._lag] - self._points[rows])

        across = moves(self._before[inside & (source != target)])
        within = moves(self._before[inside & (source == target)])
        if not len(across) or not len(within):
            return False
        is_slow = np.median(across @ direction) < _JUMP * np.sqrt(
            np.mean((within @ direction) ** 2)
        )
        if (
            is_slow
            or min(self._clusters[first].visits, self._clusters[second].visits) >= FEW_VISITS
        ):
            return bool(is_slow)
        # The direction was fitted to few visits, so ordinary moves can look large along it.
        by_chance = np.quantile(np.square(within).sum(axis=1), 0.99) * self._lag / len(across)
        return bool(np.square(across.mean(axis=0)).sum() < by_chance + _JUMP**2)
