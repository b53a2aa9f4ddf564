"""Groups of tags that are modelled together, and the signals that each gives to the charts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.monitor.drift import Drift
from plantsense.jobs.monitor.history import History
from plantsense.jobs.monitor.relations import LAGS, Relations, Windows
from plantsense.modelfile.codec import stored_form

# What is charted for each tag. Model files hold these numbers.
SURPRISE = 0  # its error given the other tags and the two rows before
MISFIT = 1  # its error given the other tags
SLOW_MISFIT = 2  # the same by the relations of smoothed rows, which noise does not loosen
UNREST = 3  # the root of its surprise's size, in which a steady stir outweighs a few large moves
LEVEL = 4  # its distance from its mean; this and the next involve no other tag
JUMP = 5  # its change over two rows
TAG_SIGNALS = 6
# And for the whole group.
ALL_UNREST = 0  # the tags' mean unrest
DISTANCE = 1  # the row's Mahalanobis distance, per tag

_LARGEST_GROUP = 128
_LARGEST_UNREST = 4.0  # So that no one spike or tag passes for lasting or general unrest.
_USUAL_UNREST = 0.822  # of Gaussian noise


@stored_form("monitor group", version=1)
@dataclass(frozen=True)
class Group:
    """`tags` are positions among the monitor's. Those not `related` are watched only alone."""

    tags: np.ndarray
    related: np.ndarray
    drift: Drift
    relations: Relations
    surprise_spread: np.ndarray

    def signals(self, scaled: np.ndarray, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Signals × rows × tags, and the group's own signals as if of one tag."""
        count, tags = scaled.shape
        cells = self.relations.complete(windows)
        row, each = cells[:, :tags], np.empty((TAG_SIGNALS, count, tags))
        np.matmul(cells, self._surprise, out=each[SURPRISE])
        np.matmul(row, self._misfits, out=each[MISFIT : SLOW_MISFIT + 1])
        np.minimum(np.sqrt(np.abs(each[SURPRISE])), _LARGEST_UNREST, out=each[UNREST])
        each[UNREST] -= _USUAL_UNREST
        each[LEVEL] = scaled
        np.subtract(row, cells[:, LAGS * tags :], out=each[JUMP])
        if windows.first:
            each[SURPRISE, : windows.first] = each[UNREST, : windows.first] = 0
        if windows.absent is not None:
            each[:, windows.absent[:, :tags]] = 0
            each[JUMP, windows.absent[:, LAGS * tags :]] = 0
        joint = np.empty((2, count, 1))
        np.matmul(each[UNREST], self._shares[0], out=joint[ALL_UNREST])
        joint[DISTANCE] = np.sqrt(np.abs((row * each[MISFIT]) @ self._shares[1])) - 1
        return each, joint

    def expected(self, windows: Windows) -> np.ndarray:
        """What each scaled tag should read, going by the others."""
        relations, tags = self.relations, len(self.tags)
        row = relations.complete(windows)[:, :tags]
        errors = row @ relations.misfit / relations.misfit.diagonal()
        return row - errors + relations.mean[:tags] + windows.baselines

    @property
    def step_response(self) -> np.ndarray:
        """Signals × tags: how far a lasting step of one in a tag moves its own signals."""
        response = np.zeros((TAG_SIGNALS, len(self.tags)))
        response[MISFIT : SLOW_MISFIT + 1] = self._misfits.diagonal(axis1=1, axis2=2)
        response[LEVEL:] = 1
        return response

    @cached_property
    def _surprise(self) -> np.ndarray:
        return self.relations.surprise / self.surprise_spread

    @cached_property
    def _misfits(self) -> np.ndarray:
        return np.array([self.relations.misfit, self.relations.slow_misfit])

    @cached_property
    def _shares(self) -> np.ndarray:
        shares = self.related / max(self.related.sum(), 1)
        return np.array([shares, shares * self.relations.misfit.diagonal()])[:, :, None]


def group_tags(history: History) -> list[np.ndarray]:
    """The tags in groups that keep correlated ones together, so that cost grows as their count."""
    count = len(history.block.tags)
    if count <= _LARGEST_GROUP:
        return [np.arange(count)]
    from scipy.cluster.hierarchy import leaves_list, linkage

    every = 1 + len(history) // 4000
    rows = np.concatenate([history.scaled(piece)[0][::every] for piece in history.pieces])
    likeness = np.abs(rows.T @ rows / len(rows))
    order = leaves_list(linkage((1 - likeness[np.triu_indices(count, 1)]).clip(0), "average"))
    return [np.sort(tags) for tags in np.array_split(order, -(-count // _LARGEST_GROUP))]


def side_by_side(parts: list[np.ndarray], groups: list[Group]) -> np.ndarray:
    """The groups' arrays as one, with the monitor's tags along the last axis."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([group.tags for group in groups]))
    return np.concatenate(parts, axis=-1).take(order, axis=-1)
