"""Finding a plant's operating states in rows without labels."""

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.classifier.discovery.load import FEW_VISITS, find_load, visits_of
from plantsense.jobs.classifier.discovery.merging import Merger
from plantsense.jobs.classifier.options import MOST_STATES
from plantsense.numerics.scaling import Scaler, glitch_bounds

_CLUSTERS = 30
_FEWEST_POINTS, _MOST_POINTS = 200, 140_000
_SAMPLE = 10_000
# Rows in a point, and points between the two ends of a move.
_SCALES = [(1, 4), (1, 1), *((4**power, 4) for power in range(1, 10))]
_ORDINARY = 0.75  # the share of the moves that are taken to lie within a state
_LEAST_MOVE = 1e-3  # a variance, over the tag's own; for tags that are mostly constant
_MOST_DIRECTIONS, _CLUSTERED_DIRECTIONS = 30, 8
_MOST_LOAD_DIRECTIONS = 3
_SHORTEST_STAY = 4  # points, beside those of a move
_LEAST_SHARE, _FEWEST_ROWS = 0.005, 30


def find_states(values: np.ndarray, runs: list[slice], count: int | None) -> np.ndarray:
    """Each row's state, the commonest first, or -1 where it is in none.

    A state may last minutes or weeks. So rows are averaged into points over ever longer times,
    and the time scale that shows the most recurring states is taken.
    """
    if len(values) < _FEWEST_POINTS:
        raise PlantsenseError(
            f"Finding states takes at least {_FEWEST_POINTS} rows, and there are {len(values)}."
        )
    sample = values[:: 1 + len(values) // _SAMPLE]
    bounds = glitch_bounds(sample)
    scaler, found = Scaler.fit(sample.clip(*bounds)), []
    for size, lag in _SCALES:
        if _FEWEST_POINTS <= len(values) / size <= _MOST_POINTS:
            firsts = np.concatenate([np.arange(run.start, run.stop, size) for run in runs])
            sizes = np.diff(firsts, append=len(values))
            means = np.add.reduceat(values, firsts) / sizes[:, None]
            run_numbers = np.searchsorted([run.start for run in runs], firsts, "right")
            codes = _cluster_states(scaler.transform(means.clip(*bounds)), run_numbers, lag, count)
            found.append(np.repeat(_lasting(codes, run_numbers, sizes, lag), sizes))
    return max(found, key=lambda codes: _merit(codes, count))


def _merit(codes: np.ndarray, count: int | None) -> tuple[int, ...]:
    """States that come back count for a time scale, and leftovers beside them against it."""
    visits = visits_of(codes[codes >= 0])
    recurring = int(np.sum(visits >= FEW_VISITS))
    is_answer = len(visits) > 1 if count is None else len(visits) == count
    return is_answer, recurring, -len(visits) if recurring > 1 else len(visits)


def _cluster_states(
    points: np.ndarray, runs: np.ndarray, lag: int, count: int | None
) -> np.ndarray:
    before = np.flatnonzero(runs[lag:] == runs[:-lag])
    if len(before) < _FEWEST_POINTS / 2:
        return np.zeros(len(points), int)
    some = before[:: 1 + len(before) // _SAMPLE]

    def merged(points: np.ndarray) -> Merger:
        merger = Merger(points, _clusters(points, points[some + lag] - points[some]), before, lag)
        merger.merge(count or 1)
        merger.merge_drifted(count or 1)
        return merger

    moves = points[some + lag] - points[some]
    whitening = _whitening(moves)
    points = points @ (whitening @ _jump_directions(moves @ whitening, _MOST_DIRECTIONS))
    merger = merged(points)
    for _ in range(_MOST_LOAD_DIRECTIONS):
        if merger.count == count or (load := find_load(points, merger.codes)) is None:
            break
        points = points - np.outer(points @ load.direction, load.direction)
        if (without := merged(points)).count == 1 and not load.explains_all:
            break  # The states would be lost with it.
        merger = without
    merger.merge_nearest(count or MOST_STATES)
    return merger.codes


def _whitening(moves: np.ndarray) -> np.ndarray:
    """To unit covariance of the ordinary moves. This shrinks the directions that the load moves."""
    ordinary = moves
    for _ in range(4):
        variances, axes = np.linalg.eigh(ordinary.T @ ordinary / len(ordinary))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + _LEAST_MOVE)
        lengths = np.square(moves @ whitening).sum(axis=1)
        ordinary = moves[lengths <= np.quantile(lengths, _ORDINARY)]
    return whitening


def _jump_directions(moves: np.ndarray, count: int) -> np.ndarray:
    """The principal axes of the moves, with the large moves given more weight."""
    lengths = np.square(moves).sum(axis=1)
    return np.linalg.eigh((moves * lengths[:, None]).T @ moves)[1][:, -count:]


def _clusters(points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """By k-means in the directions of the largest moves, where drift takes up few clusters."""
    from sklearn.cluster import KMeans

    projected = points @ _jump_directions(moves, _CLUSTERED_DIRECTIONS)
    sample = np.unique(projected[:: 1 + len(points) // _SAMPLE].round(6), axis=0)
    clusters = min(_CLUSTERS, len(points) // 20, len(sample))
    return KMeans(clusters, n_init=1, max_iter=20, random_state=0).fit(sample).predict(projected)


def _lasting(codes: np.ndarray, runs: np.ndarray, sizes: np.ndarray, lag: int) -> np.ndarray:
    """The codes of the clusters that hold for a while, by size. The others become -1."""
    # A single point in another cluster is noise.
    lone = np.r_[False, (codes[:-2] == codes[2:]) & (runs[:-2] == runs[2:]), False]
    codes = np.where(lone, np.roll(codes, 1), codes)
    firsts = np.flatnonzero(np.diff(codes, prepend=-1) | np.diff(runs, prepend=-1))
    stays = np.diff(firsts, append=len(codes))
    rows = np.bincount(codes, sizes)
    in_long_stays = np.bincount(codes, sizes * np.repeat(stays >= lag + _SHORTEST_STAY, stays))
    is_state = (2 * in_long_stays > rows) & (rows >= max(_LEAST_SHARE * rows.sum(), _FEWEST_ROWS))
    # On its way to one state, the plant may pass through another. Those points go to the next stay.
    is_stay = np.repeat(stays > lag, stays) | ~is_state[codes] | (np.diff(runs, append=-1) != 0)
    kept = np.flatnonzero(is_stay)
    codes = codes[kept[np.searchsorted(kept, np.arange(len(codes)))]]
    ranks = np.argsort(np.argsort(-np.bincount(codes, sizes, len(rows)) * is_state, kind="stable"))
    return np.where(is_state, ranks, -1)[codes]
