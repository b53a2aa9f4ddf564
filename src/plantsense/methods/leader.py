"""Nearest-neighbour clustering: a row joins the nearest centre within a radius, or starts one."""

import numpy as np

from plantsense.numerics.compiled import cached_njit

SHRINK = 0.8


def cluster(
    rows: np.ndarray, radius: float, limit: int, moving: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """The centres, each row's centre, and the radius, widened if `limit` centres were too few.

    A `moving` centre is the running mean of its rows; any other stays on its first row.
    """
    while True:
        columns, counts = np.zeros((rows.shape[1], limit)), np.zeros(limit)
        labels = _assign(rows, columns, counts, float(radius), moving, True)
        if len(labels) == len(rows):
            return columns.T[counts > 0], labels, radius
        radius /= SHRINK


def extend(
    centres: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    radius: float,
    limit: int,
    moving: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The centres after further rows, and each row's centre. At `limit`, all join the nearest."""
    room = min(max(limit - len(centres), 0), len(rows))
    columns = np.ascontiguousarray(np.pad(centres, ((0, room), (0, 0))).T)
    counts = np.pad(counts.astype(float), (0, room))
    labels = _assign(rows, columns, counts, float(radius), moving, False)
    return columns.T[counts > 0], labels


@cached_njit(nogil=True, fastmath={"contract"})
def _assign(
    rows: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    radius: float,
    moving: bool,
    stop_when_full: bool,
) -> np.ndarray:
    """Update centres and counts in place. Centres are columns, so that distances vectorise."""
    labels = np.empty(len(rows), np.intp)
    distances = np.empty(len(counts))
    size = int(np.count_nonzero(counts))
    for i in range(len(rows)):
        for k in range(size):
            distances[k] = 0.0
        for j in range(rows.shape[1]):
            value = rows[i, j]
            for k in range(size):
                distances[k] += (columns[j, k] - value) ** 2
        best, least = 0, np.inf
        for k in range(size):
            if distances[k] < least:
                best, least = k, distances[k]
        if least > radius * radius:
            if size < len(counts):
                best, size = size, size + 1
            elif stop_when_full:
                return labels[:i]
        labels[i] = best
        counts[best] += 1
        if moving or counts[best] == 1:
            share = 1 / counts[best]
            for j in range(rows.shape[1]):
                columns[j, best] += share * (rows[i, j] - columns[j, best])
    return labels
