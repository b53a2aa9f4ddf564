"""Telling the levels of a load from states.

A load that is set in steps leaves valleys, and is crossed quickly, as states are. But its clusters
stand in line. So do those that a drift leaves between the visits to a state.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

FEW_VISITS = 3
_POINTS = 10_000  # of each cluster
_SIDEWAYS = 0.2  # of the distance between two clusters in a line,
_MOST_SIDEWAYS = 2.5  # and in ordinary moves
_FEWEST_IN_LINE = 3  # clusters, not counting the first of each line
_MOST_LEVELS = 5
_WIDE = 2.0  # the standard deviation of a cluster, in ordinary moves
_REACH = 5.0  # of a wide cluster, in its standard deviations


class Load(NamedTuple):
    direction: np.ndarray  # a unit vector
    explains_all: bool  # whether no clusters differ in another way


def visits_of(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes[np.diff(codes, prepend=-1) != 0])


def find_load(points: np.ndarray, codes: np.ndarray) -> Load | None:
    """A direction in which clusters differ without being states, if there is one."""
    found = np.unique(codes)
    if len(found) < 2:
        return None
    clusters = [
        own[:: 1 + len(own) // _POINTS] for code in found for own in [points[codes == code]]
    ]
    means = np.array([each.mean(axis=0) for each in clusters])
    apart = means - means[:, None]
    direction = _long_line(apart, visits_of(codes)[found])
    if direction is None and (direction := _line_along_a_cluster(apart, clusters)) is None:
        return None
    aside = np.square(apart).sum(axis=2) - (apart @ direction) ** 2
    return Load(direction, bool(aside.max() < _MOST_SIDEWAYS**2))


def _long_line(apart: np.ndarray, visits: np.ndarray) -> np.ndarray | None:
    """Of many levels, or of several levels that do not come back."""
    best, most = None, _FEWEST_IN_LINE - 1
    for pair in combinations(range(len(apart)), 2):
        in_line = _in_line(apart, apart[pair] / (np.linalg.norm(apart[pair]) + 1e-9))
        others, count = in_line.sum(axis=1), int(np.tril(in_line).any(axis=1).sum())
        if count > most and (
            others.max() >= _MOST_LEVELS or np.median(visits[others > 0]) <= FEW_VISITS
        ):
            best, most = np.linalg.svd(apart[in_line], full_matrices=False).Vh[0], count
    return best


def _line_along_a_cluster(apart: np.ndarray, clusters: list[np.ndarray]) -> np.ndarray | None:
    """Within one cluster the plant already moves about as far, in the same direction."""
    for cluster in sorted(clusters, key=len, reverse=True):
        centred = cluster - cluster.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(cluster))
        spread, axis = np.sqrt(np.abs(variances[-1])), axes[:, -1]
        is_near = np.abs(apart @ axis) < _REACH * spread
        if spread > _WIDE and (_in_line(apart, axis) & is_near).any():
            return axis
    return None


def _in_line(apart: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Clusters × clusters: whether they differ only in this direction."""
    squares = np.square(apart).sum(axis=2)
    aside = squares - (apart @ direction) ** 2
    return aside < np.minimum(_SIDEWAYS**2 * squares, _MOST_SIDEWAYS**2)
