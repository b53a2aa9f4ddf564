"""Groups of tags that are modelled together, and the signals that each gives to the charts."""

from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from plantsense.jobs.monitor.charts.drift import Drift
from plantsense.jobs.monitor.charts.modes import OperatingModes
from plantsense.jobs.monitor.charts.relations import LAGS, LaggedRows, Relations
from plantsense.jobs.monitor.normal_data import NormalData
from plantsense.numerics.compiled import in_place_unchecked

_LARGEST_GROUP = 128


class Signal(IntEnum):
    """What is charted for each tag. Model files hold these numbers."""

    INNOVATION = 0  # its error given the other tags and the two rows before
    RESIDUAL = 1  # its error given the other tags
    SLOW_RESIDUAL = 2  # the same by the relations of smoothed rows, which noise does not weaken
    DISPERSION = 3  # the square root of the size of its innovation, in which spikes count little
    LEVEL = 4  # its distance from its mean
    JUMP = 5  # its change over two rows
    FROZEN = 6  # 1 if it is frozen, though it never was in training
    ROUGHNESS = 7  # the square root of the size of its change from the row before
    MODE_RESIDUAL = 8  # its error given the other tags, by the relations of the operating mode
    BASELINE = 9  # of a tag that drifts


class JointSignal(IntEnum):
    """What is charted for a whole group."""

    DISPERSION = 0  # the mean of its tags'
    DISTANCE = 1  # the row's Mahalanobis distance, for each tag


ONE_SIDED = Signal.DISPERSION, Signal.FROZEN, Signal.ROUGHNESS
ALONE = Signal.LEVEL, Signal.JUMP, Signal.FROZEN, Signal.ROUGHNESS, Signal.BASELINE


@dataclass(frozen=True)
class TagGroup:
    """`tags` are positions among the monitor's. Those not `related` are watched only alone."""

    tags: np.ndarray
    related: np.ndarray
    drift: Drift
    relations: Relations
    modes: OperatingModes | None
    innovation_spread: np.ndarray
    largest_dispersion: float = 4.0  # so that one spike or one tag cannot pass for general noise
    usual_dispersion: float = 0.822  # of Gaussian noise

    def signals(
        self, scaled: np.ndarray, lagged: LaggedRows, wanted: Container[int], joins: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Signals × rows × tags, NaN where absent, and the joint signals as if of one tag.

        FROZEN is zero here. Signals that are not `wanted` may be left unset, and so may the
        joint ones unless it `joins`.
        """
        count, tags = scaled.shape
        cells = self.relations.complete(lagged)
        row, each = cells[:, :tags], np.empty((len(Signal), count, tags))
        innovation, dispersion = each[Signal.INNOVATION], each[Signal.DISPERSION]
        np.matmul(cells, self._innovation, out=innovation)
        np.matmul(row, self.relations.residual, out=each[Signal.RESIDUAL])
        _dispersion(innovation, self.largest_dispersion, self.usual_dispersion, dispersion)
        each[Signal.LEVEL], each[Signal.FROZEN] = scaled, 0
        np.subtract(row, cells[:, LAGS * tags :], out=each[Signal.JUMP])
        if Signal.SLOW_RESIDUAL in wanted:
            np.matmul(row, self.relations.slow_residual, out=each[Signal.SLOW_RESIDUAL])
        if Signal.ROUGHNESS in wanted:
            _roughness(cells, each[Signal.ROUGHNESS])
        if Signal.MODE_RESIDUAL in wanted:
            is_whole = lagged.absent is None or ~lagged.absent[:, :tags].any(axis=1, keepdims=True)
            rows = (row + self.relations.mean[:tags]) * self.related
            in_mode = self.modes.residuals(rows) if self.modes else 0
            each[Signal.MODE_RESIDUAL] = np.where(is_whole, in_mode, np.nan)
        if Signal.BASELINE in wanted:
            each[Signal.BASELINE] = lagged.baselines
        self._mark_absent(each, lagged)
        joint = np.empty((len(JointSignal), count, 1))
        if joins:
            self._join(each, row, lagged, joint)
        return each, joint

    def expected(self, lagged: LaggedRows) -> np.ndarray:
        """What each scaled tag should read, given the others."""
        relations, tags = self.relations, len(self.tags)
        row = relations.complete(lagged)[:, :tags]
        errors = row @ relations.residual / relations.residual.diagonal()
        return row - errors + relations.mean[:tags] + lagged.baselines

    @property
    def step_response(self) -> np.ndarray:
        """Signals × tags: how far a lasting step of one in a tag moves its own signals."""
        response = np.zeros((len(Signal), len(self.tags)))
        response[Signal.RESIDUAL] = self.relations.residual.diagonal()
        response[Signal.SLOW_RESIDUAL] = self.relations.slow_residual.diagonal()
        response[Signal.MODE_RESIDUAL] = self.modes.response if self.modes else 0
        response[[Signal.LEVEL, Signal.JUMP, Signal.BASELINE]] = 1
        return response

    def _mark_absent(self, each: np.ndarray, lagged: LaggedRows) -> None:
        tags = len(self.tags)
        if lagged.first:
            each[[Signal.INNOVATION, Signal.DISPERSION, Signal.ROUGHNESS], : lagged.first] = np.nan
        if lagged.absent is not None:
            each[:, lagged.absent[:, :tags]] = np.nan
            each[Signal.ROUGHNESS, lagged.absent[:, tags : 2 * tags]] = np.nan
            each[Signal.JUMP, lagged.absent[:, LAGS * tags :]] = np.nan

    def _join(
        self, each: np.ndarray, row: np.ndarray, lagged: LaggedRows, joint: np.ndarray
    ) -> None:
        dispersion, residual = each[Signal.DISPERSION], each[Signal.RESIDUAL]
        if lagged.first or lagged.absent is not None:
            dispersion, residual = np.nan_to_num(dispersion), np.nan_to_num(residual)
        np.matmul(dispersion, self._shares[0], out=joint[JointSignal.DISPERSION])
        joint[JointSignal.DISTANCE] = np.sqrt(np.abs((row * residual) @ self._shares[1])) - 1

    @cached_property
    def _innovation(self) -> np.ndarray:
        return self.relations.innovation / self.innovation_spread

    @cached_property
    def _shares(self) -> np.ndarray:
        shares = self.related / max(self.related.sum(), 1)
        return np.array([shares, shares * self.relations.residual.diagonal()])[:, :, None]


@in_place_unchecked
def _dispersion(innovation: np.ndarray, largest: float, usual: float, found: np.ndarray) -> None:
    for row in range(len(found)):
        for tag in range(found.shape[1]):
            found[row, tag] = min(np.sqrt(abs(innovation[row, tag])), largest) - usual


@in_place_unchecked
def _roughness(cells: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(found)):
        now, before = cells[row], cells[row, found.shape[1] :]
        for tag in range(found.shape[1]):
            found[row, tag] = np.sqrt(abs(now[tag] - before[tag]))


def group_tags(data: NormalData) -> list[np.ndarray]:
    """The tags in groups that keep correlated ones together, so that cost grows as their count."""
    count = len(data.block.tags)
    if count <= _LARGEST_GROUP:
        return [np.arange(count)]
    from scipy.cluster.hierarchy import leaves_list, linkage

    every = 1 + len(data) // 4000
    rows = np.concatenate([data.scaled(piece)[0][::every] for piece in data.pieces])
    correlation = np.abs(rows.T @ rows / len(rows))
    order = leaves_list(linkage((1 - correlation[np.triu_indices(count, 1)]).clip(0), "average"))
    return [np.sort(tags) for tags in np.array_split(order, -(-count // _LARGEST_GROUP))]


def side_by_side(parts: list[np.ndarray], groups: list[TagGroup]) -> np.ndarray:
    """The groups' arrays as one, with the monitor's tags along the last axis."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([group.tags for group in groups]))
    return np.concatenate(parts, axis=-1).take(order, axis=-1)
