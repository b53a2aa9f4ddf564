"""Rows that are measurements of one sample. A test must keep them on one side of its split."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from plantsense.data.table import tags_of
from plantsense.numerics.scaling import Scaler, glitch_bounds
from plantsense.runtime.training_data import MAX_TEXT_STATES

_NEIGHBOURS = 32
_FALSE_DISCOVERY_RATE = 0.3  # High, since it does little harm to hold out two close rows together.
_DISTANCES = 10**8  # about as many are computed, however long the table is
_FEWEST_IDS = 20
_MOST_ROWS_PER_ID = 8  # on average; with more, the column may be a code for the class
_ID_NAME = re.compile(
    r"(.*[\W_])?id|sample|batch|lot"
    r"|(sample|specimen|batch|lot|heat|coil|serial|run)[\W_]*(id|no|nr|number|code|name|#)\.?",
    re.IGNORECASE,
)


def find_id_column(table: pl.DataFrame, label: str) -> str | None:
    """The column of sample IDs: by its name, or because each of its many values has one class."""
    for name in tags_of(table):
        column = table[name].drop_nulls()
        if name == label or not _FEWEST_IDS <= column.n_unique() < len(column):
            continue
        is_text = column.dtype == pl.String
        if not is_text and (column != column.round()).any():
            continue
        if _ID_NAME.fullmatch(name) or _has_one_class_each(table[name, label].drop_nulls()):
            return name
    return None


def _has_one_class_each(pairs: pl.DataFrame) -> bool:
    """Of values and their classes. In a measurement, neighbouring values have one class too."""
    values, classes = pairs.sort(pairs.columns[0]).get_columns()
    repeated, changed = (values == values.shift())[1:], (classes != classes.shift())[1:]
    if repeated.sum() < _FEWEST_IDS or len(values) > _MOST_ROWS_PER_ID * values.n_unique():
        return False
    by_chance = 1 - float(((classes.unique_counts() / len(classes)) ** 2).sum())
    within, between = (changed.filter(rows).to_numpy().mean() for rows in (repeated, ~repeated))
    return bool(within < by_chance / 20 and (values.dtype == pl.String or between > by_chance / 2))


def repeats_by_chance(values: np.ndarray) -> bool:
    """Whether the tags are switches, so that different samples often have the same row."""
    few_states = all(len(np.unique(column)) <= MAX_TEXT_STATES for column in values.T)
    return few_states and len(np.unique(values, axis=0)) <= len(values) / 4


def replicate_groups(
    values: np.ndarray, codes: np.ndarray, ids: pl.Series | None = None
) -> np.ndarray:
    """A number for each row. It is shared by rows with one ID, and by copies and near copies."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(values))
    links = [np.array([rows, rows])]
    if ids is not None:
        known = rows[ids.is_not_null().to_numpy()]
        numbers = ids.drop_nulls().rank("dense").to_numpy()
        _, first, same = np.unique(numbers, return_index=True, return_inverse=True)
        links.append(known[np.array([np.arange(len(known)), first[same]])])
    if not repeats_by_chance(values):
        _, first, same = np.unique(values, return_index=True, return_inverse=True, axis=0)
        links.append(np.array([rows, first[same]]))
        clipped = values[first].clip(*glitch_bounds(values))
        points = Scaler.fit(clipped).transform(clipped)
        # Or a small class that lies apart from the others would be taken for one sample.
        most = np.bincount(codes[first])[codes[first]] // 3
        for cell in _cells(points, np.arange(len(points)), max(_DISTANCES // len(points), 500)):
            links.append(first[cell[_near_copies(points[cell], most[cell])]])
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def _cells(points: np.ndarray, rows: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The rows, halved along their widest tag until no part has more than `most`."""
    if len(rows) <= most:
        yield rows
        return
    widest = points[rows[:: 1 + len(rows) // 1000]].var(axis=0).argmax()
    for half in np.array_split(rows[np.argsort(points[rows, widest])], 2):
        yield from _cells(points, half, most)


def _near_copies(points: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Pairs (2 × pairs) of points that lie together, with an unlikely gap to all the others.

    Among unrelated points, k × log(distance to neighbour k + 1 / distance to neighbour k) has the
    same exponential distribution for every k. After a point's last replicate it is far larger.
    Each point has fewer replicates than its `most`.
    """
    from sklearn.neighbors import NearestNeighbors

    count = min(_NEIGHBOURS, len(points) // 2)
    if count < 4:
        return np.empty((2, 0), int)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
    distances, neighbours = search.kneighbors()
    gaps, ranks = np.diff(np.log(distances + 1e-6), axis=1), np.arange(1, count)
    usual = (ranks * gaps)[:, count // 2 :].mean() + 1e-9
    is_clear = _discoveries(np.exp(-ranks * gaps / usual)) & (ranks < most[:, None])
    replicates = np.where(is_clear.any(axis=1), ranks[(gaps * is_clear).argmax(axis=1)], 0)
    point, rank = np.nonzero(np.arange(count) < replicates[:, None])
    other = neighbours[point, rank]
    is_mutual = np.isin(point * len(points) + other, other * len(points) + point)
    return np.array([point, other])[:, is_mutual]


def _discoveries(p_values: np.ndarray) -> np.ndarray:
    """The Benjamini-Hochberg procedure, in each column."""
    ordered = np.sort(p_values, axis=0)
    bounds = _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1)[:, None] / len(ordered)
    return p_values <= np.where(ordered <= bounds, ordered, -1).max(axis=0)
