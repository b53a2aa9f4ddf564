"""Distances and Gaussian kernel sums between the rows of two float arrays.

A Gaussian here is `exp(-gamma · distance²)`. Sums go through the queries in blocks that fit the
cache, so memory does not grow with their number. No row's result depends on the other queries.
"""

from collections.abc import Iterator

import numpy as np

BLOCK_CELLS = 2**16
MIN_BLOCK_ROWS = 64  # with fewer, the matrix product spends its time repacking the points


class Points:
    """Rows prepared so that squared distances to them, times `factor`, are one matrix product.

    `|q - p|² = [q, |q|², 1] · [-2p, 1, |p|²]`. Centring keeps large offsets from cancelling.
    Stacks work too: points (..., n, d) and queries (..., rows, d) give (..., rows, n).
    """

    def __init__(self, points: np.ndarray, factor: float = 1.0) -> None:
        total = np.einsum("...ij->...j", points, dtype=float)
        self.origin = total[..., None, :] / max(points.shape[-2], 1)
        extended = _extended(points, self.origin)
        extended[..., -2:] = -0.5 * extended[..., :-3:-1]
        self.columns = np.multiply(extended.mT, -2 * factor, order="C")

    def distances(self, queries: np.ndarray) -> np.ndarray:
        return _extended(queries, self.origin) @ self.columns


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The squared Euclidean distances from each row of `a` to each of `b`: (len(a), len(b))."""
    distances = next(distance_blocks(a, b, rows=len(a) or 1))[1]
    return np.maximum(distances, 0, out=distances)


def distance_blocks(
    queries: np.ndarray, points: np.ndarray, factor: float = 1.0, rows: int | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """Slices of the queries, each with `factor` times its squared distances to the points.

    The caller may overwrite a block. A zero distance may come out with a rounding error of
    either sign.
    """
    if len(queries) == 0 or len(points) == 0:
        yield slice(None), np.empty((len(queries), len(points)))
    elif len(queries) == 1:
        gaps = np.subtract(points, queries, dtype=float)
        yield slice(None), factor * np.einsum("ij,ij->i", gaps, gaps)[None]
    else:
        prepared = Points(points, factor)
        rows = rows or max(MIN_BLOCK_ROWS, BLOCK_CELLS // len(points))
        for start in range(0, len(queries), rows):
            part = slice(start, start + rows)
            yield part, prepared.distances(queries[part])


def nearest(queries: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the index of the nearest centre and the squared distance to it."""
    index, distance = np.empty(len(queries), np.intp), np.empty(len(queries))
    for part, block in distance_blocks(queries, centres):
        index[part] = best = block.argmin(axis=1)
        distance[part] = block[np.arange(len(block)), best]
    return index, np.maximum(distance, 0, out=distance)


def gaussian_sums(
    queries: np.ndarray, points: np.ndarray, weights: np.ndarray, gamma: float
) -> np.ndarray:
    """`Σ weight · Gaussian` over the points, for each query."""
    sums = np.empty((len(queries), *weights.shape[1:]))
    for part, block in distance_blocks(queries, points, -gamma):
        sums[part] = np.exp(block, out=block) @ weights
    return sums


def gaussian_averages(
    queries: np.ndarray, points: np.ndarray, values: np.ndarray, gamma: float
) -> np.ndarray:
    """`Σ value · Gaussian / Σ Gaussian`. Far from all points it tends to the nearest's value."""
    averages = np.empty((len(queries), values.shape[1]))
    for part, block in distance_blocks(queries, points, -gamma):
        relative = relative_exp(block)
        averages[part] = relative @ values / relative.sum(axis=1, keepdims=True)
    return averages


def relative_exp(logs: np.ndarray) -> np.ndarray:
    """In place, `exp` of each row over that of its largest entry, which cannot all underflow."""
    logs -= logs.max(axis=-1, keepdims=True)
    return np.exp(logs, out=logs)


def _extended(rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
    extended = np.empty((*rows.shape[:-1], rows.shape[-1] + 2))
    centred = np.subtract(rows, origin, out=extended[..., :-2])
    extended[..., -2] = np.einsum("...j,...j->...", centred, centred)
    extended[..., -1] = 1
    return extended
