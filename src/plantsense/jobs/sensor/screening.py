"""Quick linear searches: which of many tags to keep, and at which exact lags."""

import numpy as np

from plantsense.jobs.sensor.lessons import Lessons
from plantsense.jobs.sensor.taps import MAX_LAG, Lags, tap_delays

MAX_TAGS = 32
_RESULTS_PER_TAG = 4
_RESULTS_SEARCHED = 3000
_MOST_LAGS = 24


def promising_tags(lessons: Lessons) -> np.ndarray:
    """Every tag that varies, or the most telling of them if they are too many for the results."""
    training = lessons.training
    varying = np.flatnonzero([_varies(training.column(tag)) for tag in training.tags])
    most = int(np.clip(len(lessons) // _RESULTS_PER_TAG, 6, MAX_TAGS))
    if len(varying) <= most:
        return varying
    lessons = _spread_sample(lessons)
    rows = np.searchsorted(training.times, lessons.sampled)
    edges = np.unique(tap_delays(lessons.horizon)[::2].round().astype(int))
    windows = np.stack(
        [_window_means(training.column(training.tags[tag]), rows, edges) for tag in varying], axis=1
    )
    candidates = np.concatenate([windows, windows**2], axis=2).reshape(len(rows), -1)
    owners = np.repeat(varying, candidates.shape[1] // len(varying))
    target = _tamed(lessons.values)
    # Changes from one result to the next are free of the slow drift that fakes correlations.
    views = [(np.diff(candidates, axis=0), np.diff(target)), (candidates, target)]
    picks = [pick for x, y in views for pick in _forward_selection(x, y, most, at_least=2)]
    chosen = owners[picks].tolist()
    chosen += varying[
        _acting_together(windows, _unexplained(candidates[:, picks], target))
    ].tolist()
    # Tags that only echo the chosen ones still average out noise, and stand in when those fail.
    chosen += owners[_significant(*views[0])].tolist()
    return np.sort(list(dict.fromkeys(chosen))[:most])


def best_lags(lessons: Lessons) -> Lags:
    """The few (tag, lag) terms that explain the results best."""
    lessons = _spread_sample(lessons)
    block, runs = lessons.training.block, lessons.training.runs
    longest = min(lessons.horizon, MAX_LAG)
    lags = np.unique(np.r_[0, np.geomspace(1, longest, 60).astype(int)])
    starts = np.array([run.start for run in runs])
    first = starts[np.searchsorted(starts, lessons.rows, side="right") - 1]
    candidates = block.values[np.maximum(lessons.rows[:, None] - lags, first[:, None])]
    most = int(np.clip(len(lessons) // 8, 2, _MOST_LAGS))
    picks = _forward_selection(
        candidates.reshape(len(lessons), -1), _tamed(lessons.values), most, at_least=2
    )
    lag, tag = np.divmod(picks or [0], len(block.tags))
    order = np.lexsort((lag, tag))
    return Lags(tag[order], lags[lag[order]])


def _spread_sample(lessons: Lessons) -> Lessons:
    return lessons[np.arange(0, len(lessons), 1 + len(lessons) // _RESULTS_SEARCHED)]


def _varies(column: np.ndarray) -> bool:
    return bool(np.fmax.reduce(column) > np.fmin.reduce(column))


def _tamed(values: np.ndarray) -> np.ndarray:
    """Clipped, so that a wrong result cannot choose a tag."""
    low, high = np.quantile(values, [0.1, 0.9])
    margin = 0.5 * (high - low) or np.inf
    return values.clip(low - margin, high + margin)


def _window_means(column: np.ndarray, rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """A tag's standardised means over windows that reach back from `rows` to each edge."""
    good = np.isfinite(column)
    sample = column[good][:: 1 + len(column) // 10_000]
    low, high = np.quantile(sample, [0.002, 0.998])
    centred = np.where(good, column.clip(low, high) - sample.clip(low, high).mean(), 0)
    sums = np.r_[0, centred.cumsum()][(rows[:, None] + 1 - edges).clip(min=0)]
    return -np.diff(sums, axis=1) / np.diff(edges) / (high - low or 1)


def _threshold(candidates: np.ndarray) -> float:
    """A squared t statistic that the best of so many useless columns seldom reaches."""
    return 2 * np.log(candidates.shape[1] + 1)


def _unit_columns(candidates: np.ndarray) -> np.ndarray:
    centred = candidates - candidates.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-9 * np.abs(candidates).max(axis=0), lengths, np.inf)


def _forward_selection(
    candidates: np.ndarray, target: np.ndarray, most: int, at_least: int
) -> list[int]:
    """Add the column that most lowers the squared error, while it does so beyond chance."""
    columns, left = _unit_columns(candidates), target - target.mean()
    room = np.ones(columns.shape[1])  # the part of each column not yet explained by the picks
    basis = np.empty((len(target), 0))
    picks: list[int] = []
    for _ in range(most):
        gains = np.where(room > 1e-6, (left @ columns) ** 2 / room.clip(min=1e-6), 0)
        best = int(gains.argmax())
        by_chance = _threshold(columns) * (left @ left - gains[best]) / (len(left) - len(picks))
        if gains[best] <= (by_chance if len(picks) >= at_least else 0):
            break
        new = (columns[:, best] - basis @ (basis.T @ columns[:, best])) / np.sqrt(room[best])
        basis, left = np.column_stack([basis, new]), left - new * (new @ left)
        room -= (new @ columns) ** 2
        picks.append(best)
    return picks


def _unexplained(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    terms = np.column_stack([np.ones(len(target)), columns])
    return target - terms @ np.linalg.lstsq(terms, target)[0]


def _acting_together(windows: np.ndarray, target: np.ndarray) -> list[int]:
    """The pair of tags whose product explains the target best, if it does so beyond chance.

    Neither need have an effect of its own. `windows` is results × tags × windows.
    """
    best, pair = 2 * np.log(windows.shape[1] ** 2 * windows.shape[2]), []
    for window in windows.transpose(2, 0, 1):
        tags = _unit_columns(window)
        weighted = tags * target[:, None]
        # Each sum over its own standard error, which heavy-tailed products make unequal.
        squares = (weighted.T @ tags) ** 2 / ((weighted**2).T @ tags**2 + 1e-300)
        if squares.max() > best:
            best, pair = squares.max(), list(divmod(int(squares.argmax()), len(squares)))
    return pair


def _significant(candidates: np.ndarray, target: np.ndarray) -> list[int]:
    """The columns that correlate with the target beyond chance, strongest first."""
    squares = (_unit_columns(target[:, None]).T @ _unit_columns(candidates)).ravel() ** 2
    count = np.count_nonzero(squares * len(target) > 1.5 * _threshold(candidates) * (1 - squares))
    return np.argsort(-squares, kind="stable")[:count].tolist()
