"""Quick linear searches: which of many tags to keep, and at which exact lags."""

import numpy as np

from plantsense.data.lab import rows_in_force
from plantsense.jobs.sensor.constraints import MAX_TAGS
from plantsense.jobs.sensor.delays import MAX_LAG, LaggedTags, tap_delays
from plantsense.jobs.sensor.lab_samples import LabSamples

_RESULTS_PER_TAG = 4
_RESULTS_SEARCHED = 3000
_MOST_LAGS = 24


def promising_tags(samples: LabSamples, at_least: int = 0) -> np.ndarray:
    """Every tag that varies, or the most informative ones if they are too many for the results.

    To reach `at_least`, those that correlate best with the results are added.
    """
    training = samples.training
    varying = np.flatnonzero([_varies(training.column(tag)) for tag in training.tags])
    most = int(np.clip(len(samples) // _RESULTS_PER_TAG, 6, MAX_TAGS))
    if len(varying) <= max(most, at_least):
        return varying
    samples = _subsample(samples)
    rows = rows_in_force(training.times, samples.sampled, samples.next_row_share)
    edges = np.unique(tap_delays(samples.horizon)[::2].round().astype(int))
    edges = edges if samples.period else np.arange(2)
    shortest, _ = samples.constraints.dead_times_of(training.tags)
    windows = np.stack(
        [
            _window_means(training.column(training.tags[tag]), rows - shortest[tag], edges)
            for tag in varying
        ],
        axis=1,
    )
    candidates = np.concatenate([windows, windows**2], axis=2).reshape(len(rows), -1)
    column_tags = np.repeat(varying, candidates.shape[1] // len(varying))
    target = _winsorised(samples.values)
    # Differences between results are free of the slow drift that causes spurious correlation.
    regressions = [(np.diff(candidates, axis=0), np.diff(target)), (candidates, target)]
    picks = [pick for x, y in regressions for pick in _forward_selection(x, y, most, at_least=2)]
    chosen = column_tags[picks].tolist()
    pair = _interacting_pair(windows, _residuals(candidates[:, picks], target))
    chosen += varying[pair].tolist()
    # Tags that only repeat the chosen ones still average out noise, and help to impute them.
    chosen += column_tags[_significant(*regressions[0])].tolist()
    required = [tag for tag in varying if training.tags[tag] in samples.constraints.required]
    chosen = list(dict.fromkeys(chosen))[:most]
    others = column_tags[np.argsort(-_squared_correlations(*regressions[0]), kind="stable")]
    chosen = list(dict.fromkeys([*chosen, *others]))[: max(len(chosen), at_least)]
    return np.union1d(chosen, required).astype(int)


def best_lags(samples: LabSamples) -> LaggedTags:
    """The few (tag, lag) terms that explain the results best."""
    samples = _subsample(samples)
    block, runs = samples.training.block, samples.training.runs
    shortest, longest = samples.constraints.dead_times_of(block.tags)
    steps = np.unique(np.geomspace(1, samples.horizon + 1, 60).astype(int) - 1)
    lags = np.minimum(shortest + steps[:, None], longest.clip(max=MAX_LAG))  # steps × tags
    starts = np.array([run.start for run in runs])
    first = starts[np.searchsorted(starts, samples.rows, side="right") - 1]
    rows = np.maximum(samples.rows[:, None, None] - lags, first[:, None, None])
    candidates = block.values[rows, np.arange(len(block.tags))].reshape(len(samples), -1)
    column_tags, target = (
        np.resize(np.arange(len(block.tags)), lags.size),
        _winsorised(samples.values),
    )
    most = int(np.clip(len(samples) // 8, 2, _MOST_LAGS))
    picks = _forward_selection(candidates, target, most, at_least=2) or [0]
    for tag, name in enumerate(block.tags):
        if name in samples.constraints.required and tag not in column_tags[picks]:
            own, left = np.flatnonzero(column_tags == tag), _residuals(candidates[:, picks], target)
            picks.append(own[np.abs(left @ _unit_columns(candidates[:, own])).argmax()])
    tags, chosen = column_tags[picks], lags.ravel()[picks]
    order = np.lexsort((chosen, tags))
    return LaggedTags(tags[order], chosen[order])


def change_correlations(signals: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each column, the size of the correlation of its changes with those of the values."""
    return np.sqrt(_squared_correlations(np.diff(signals, axis=0), np.diff(_winsorised(values))))


def _subsample(samples: LabSamples) -> LabSamples:
    return samples[np.arange(0, len(samples), 1 + len(samples) // _RESULTS_SEARCHED)]


def _varies(column: np.ndarray) -> bool:
    return bool(np.fmax.reduce(column) > np.fmin.reduce(column))


def _winsorised(values: np.ndarray) -> np.ndarray:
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
    columns, residuals = _unit_columns(candidates), target - target.mean()
    unexplained = np.ones(columns.shape[1])  # the share of each column that the picks leave
    basis = np.empty((len(target), 0))
    picks: list[int] = []
    for _ in range(most):
        gains = np.where(
            unexplained > 1e-6, (residuals @ columns) ** 2 / unexplained.clip(min=1e-6), 0
        )
        best = int(gains.argmax())
        remaining = residuals @ residuals - gains[best]
        by_chance = _threshold(columns) * remaining / (len(target) - len(picks))
        if gains[best] <= (by_chance if len(picks) >= at_least else 0):
            break
        new = (columns[:, best] - basis @ (basis.T @ columns[:, best])) / np.sqrt(unexplained[best])
        basis, residuals = np.column_stack([basis, new]), residuals - new * (new @ residuals)
        unexplained -= (new @ columns) ** 2
        picks.append(best)
    return picks


def _residuals(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    terms = np.column_stack([np.ones(len(target)), columns])
    return target - terms @ np.linalg.lstsq(terms, target)[0]


def _interacting_pair(windows: np.ndarray, target: np.ndarray) -> list[int]:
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


def _squared_correlations(candidates: np.ndarray, target: np.ndarray) -> np.ndarray:
    return (_unit_columns(target[:, None]).T @ _unit_columns(candidates)).ravel() ** 2


def _significant(candidates: np.ndarray, target: np.ndarray) -> list[int]:
    """The columns that correlate with the target beyond chance, strongest first."""
    squares = _squared_correlations(candidates, target)
    count = np.count_nonzero(squares * len(target) > 1.5 * _threshold(candidates) * (1 - squares))
    return np.argsort(-squares, kind="stable")[:count].tolist()
