"""Target leakage: inputs that are computed from the target, and so are not known before it."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from plantsense.data.sums import LinearDependence, rounding_errors, trimmed_fit
from plantsense.errors import PlantsenseError
from plantsense.text import listed

_ROWS = 1000
_SIGNIFICANCE = 1e-6
_LEVELS_FOR_ORDER = 100  # with fewer, a good input can be in the target's order by chance
_FEWEST_INTERVALS = 15
_COPY_RESIDUAL = 0.2  # an honest tag keeps about 0.7, even if the lab has no error


def refuse_leaks(
    inputs: Mapping[str, np.ndarray], target: np.ndarray, name: str, copies: Sequence[str] = ()
) -> None:
    """`copies` are the inputs that `is_copy` has found."""
    if leaks := dict.fromkeys([*find_leaks(inputs, target), *copies]):
        raise PlantsenseError(
            f"{name!r} is given away by {listed([*map(repr, leaks)], 20)}, from which it follows "
            "exactly or which follow only its values; leave out what is not known beforehand "
            "with --exclude, or give --allow-leaks."
        )


def is_copy(tag: np.ndarray, rows: np.ndarray, results: np.ndarray) -> bool:
    """Whether a tag was made from lab results, and holds each one already at its sample's row.

    A measurement moves between two samples in ways that no result shows, however well it agrees
    with the lab. A copy does not: held, interpolated, smoothed or rescaled, it can be rebuilt from
    the results between the samples too. Noise on a copy averages out there.
    """
    # The middle half of each interval that has rows inside it.
    margins = np.maximum(np.diff(rows) // 4, 1)
    first, end = rows[:-1] + margins, rows[1:] - margins + 1
    known = np.isfinite(tag)
    sums, counts = np.r_[0, np.where(known, tag, 0).cumsum()], np.r_[0, known.cumsum()]
    # A result that was mistyped on the lab sheet may be right in the copy.
    distances = np.abs(results - np.median(results))
    near_typo = np.convolve(distances > 4 * np.quantile(distances, 0.9), np.ones(5), "same") > 0
    samples = np.flatnonzero((counts[end] > counts[first]) & known[rows[:-1]] & ~near_typo[:-1])
    samples = samples[:: 1 + len(samples) // _ROWS]
    # A few large steps, as of a set point, can fall near the samples by chance.
    steps = np.sort(np.diff(results)[samples] ** 2)
    if len(samples) < _FEWEST_INTERVALS or steps[-3:].sum() >= 0.8 * steps.sum():
        return False
    first, end, at_sample = first[samples], end[samples], tag[rows[samples]]
    between = (sums[end] - sums[first]) / (counts[end] - counts[first])
    others = (samples[:, None] + [-2, -1, 1, 2]).clip(0, len(results) - 1)

    def residuals(series: np.ndarray, of: np.ndarray) -> tuple[float, float]:
        """What the nearby results leave unexplained, with and without the sample's own."""
        _, with_own, _ = trimmed_fit(np.column_stack([series[samples], series[others], of]))
        _, without, _ = trimmed_fit(np.column_stack([series[others], of]))
        return with_own, without

    # Most tags do not even rise and fall with the results, and need no closer look.
    if abs(np.mean(np.sign(np.diff(at_sample)) * np.sign(np.diff(results[samples])))) < 0.25:
        return False
    for series in (results, _in_units_of(at_sample, results[samples], results)):
        left, total = residuals(series, between)
        if left < _COPY_RESIDUAL * total and total > 1e-6 * np.ptp(between) > 0:
            # A copy that changes only when the result is reported is an honest input.
            left_early, total_early = residuals(series, at_sample)
            if total_early > 1.5 * left_early + 0.05 * total:
                return True
    return False


def _in_units_of(x: np.ndarray, y: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values of y as values of x, if x is a monotone function of y (quantile matching)."""
    rises = np.argsort(np.argsort(y)) @ (np.argsort(np.argsort(x)) - (len(x) - 1) / 2) > 0
    return np.interp(values, np.sort(y), np.sort(x) if rises else np.sort(x)[::-1])


def find_leaks(inputs: Mapping[str, np.ndarray], target: np.ndarray) -> list[str]:
    """The inputs that yield the target exactly, or change only when it does.

    Exactly means by a look-up, a sum, a ratio or a monotone function. Arrays hold numbers or text,
    with NaN or None where there is none, and rows are in time order.
    """
    y = _as_numbers(target)
    rows = np.flatnonzero(np.isfinite(y))
    if not inputs or len(rows) < 8 or np.ptp(y[rows]) == 0:
        return []
    texts = {name for name, column in inputs.items() if _is_text(column)}
    columns = {name: _as_numbers(column) for name, column in inputs.items()}
    sample = _distinct_sample(columns, y, rows)
    is_label = _is_text(target)
    found = set(_synchronous(columns, y, rows))
    for name, x in columns.items():
        kinds = (name in texts, is_label)
        if all(_is_lookup(x[each], y[each], *kinds, len(columns)) for each in (sample, rows)):
            found.add(name)
    if is_label:
        found.update(_indicators(columns, y, sample))
        found.update(_one_hot_columns(columns, y, rows))
    else:
        found.update(n for n, x in columns.items() if _is_monotone(x[sample], y[sample]))
        others = texts | found
        found |= _summed({n: x[sample] for n, x in columns.items() if n not in others}, y[sample])
    return [name for name in inputs if name in found]


def _is_text(column: np.ndarray) -> bool:
    return np.asarray(column).dtype.kind in "OUST"


def _as_numbers(column: np.ndarray) -> np.ndarray:
    if not _is_text(column):
        return np.asarray(column, float)
    cells = [
        None if cell is None or cell != cell else str(cell) for cell in np.asarray(column).tolist()
    ]
    return pl.Series(cells, dtype=pl.String).rank("dense").cast(pl.Float64).to_numpy()


def _distinct_sample(columns: dict[str, np.ndarray], y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some of the rows, none a copy of another: copies agree with each other whatever they hold."""
    rng = np.random.default_rng(0)
    if len(rows) > _ROWS:
        _, first, counts = np.unique(y[rows], return_index=True, return_counts=True)
        rare = rows[first] if len(counts) < 200 else rows[:0]
        rows = np.union1d(rng.choice(rows, _ROWS, replace=False), rare)
    hashes = sum(
        np.sin(np.nan_to_num(x[rows], posinf=0, neginf=0) + rng.random())
        for x in (y, *columns.values())
    )
    return rows[np.sort(np.unique(hashes, return_index=True)[1])]


def _is_lookup(x: np.ndarray, y: np.ndarray, is_text: bool, is_label: bool, tries: int) -> bool:
    """Whether each value of x, seen again and again, always comes with the same y."""
    if not (is_label and (is_text or len(np.unique(x[~np.isnan(x)])) <= len(np.unique(y)))):
        # A value held through rows of one result has been seen once.
        fresh = np.r_[True, (np.diff(x) != 0) | (np.diff(y) != 0)]
        x, y = x[fresh], y[fresh]
    order = np.argsort(x)[: np.sum(~np.isnan(x))]
    same_x = np.diff(x[order]) == 0
    if len(order) < len(x) / 2 or same_x.sum() < len(order) / 2 or same_x.all():
        return False
    same_y = np.diff(y[order]) == 0
    counts = np.unique(y[order], return_counts=True)[1]
    # Nearly always agreeing means little if y nearly always has one value.
    by_chance = np.sum((counts / len(order)) ** 2)
    if np.mean(~same_y[same_x]) > 0.002 * (1 - by_chance) or _has_lookup_errors(x[order], y[order]):
        return False
    # A measurement on which classes lie well apart is a good input, and no code for them.
    is_code = is_text or np.sum(~same_x) < 3 * len(counts) or np.sum(~same_y) > 3 * len(counts)
    return bool(is_code and tries * by_chance ** same_x.sum() < _SIGNIFICANCE)


def _has_lookup_errors(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether more than a few rows, or any whole value of y, would be looked up wrongly."""
    pairs = pl.DataFrame({"x": x, "y": y}).group_by("x", "y").len()
    majority = pairs.sort("len").group_by("x").last()
    wrong = len(x) - majority["len"].sum()
    return wrong > 0.002 * len(x) or majority["y"].n_unique() < pairs["y"].n_unique()


def _is_monotone(x: np.ndarray, y: np.ndarray) -> bool:
    x, y = x[np.isfinite(x)], y[np.isfinite(x)]
    if min(len(np.unique(x)), len(np.unique(y))) < _LEVELS_FOR_ORDER:
        return False
    return any((np.diff(each[np.lexsort((each, x))]) >= 0).all() for each in (y, -y))


def _indicators(columns: dict[str, np.ndarray], y: np.ndarray, rows: np.ndarray) -> list[str]:
    """Flags that are each fixed by the class, and between them tell every class apart."""
    _, first, classes = np.unique(y[rows], return_index=True, return_inverse=True)
    if len(rows) < 10 * len(first) + 20:
        return []
    codes = {name: x[rows][first] for name, x in columns.items()}
    fixed = [
        n
        for n, code in codes.items()
        if (code[classes] == columns[n][rows]).all() and len(set(code)) == 2
    ]
    told_apart = len(set(zip(*(codes[name].tolist() for name in fixed), strict=True)))
    return fixed if told_apart == len(first) else []


def _one_hot_columns(columns: dict[str, np.ndarray], y: np.ndarray, rows: np.ndarray) -> list[str]:
    """With a 0/1 column for each class and one of them as the label, the others determine it."""
    _, classes, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    if len(counts) != 2 or counts.min() < 20:
        return []
    flags = {n: x[rows] == 1 for n, x in columns.items() if np.isin(x[rows], (0, 1)).all()}
    for inside in (classes == 0, classes == 1):
        own = [n for n, raised in flags.items() if raised.any() and not raised[~inside].any()]
        if own and (sum(flags[name].astype(int) for name in own) == inside).all():
            return own
    return []


def _synchronous(columns: dict[str, np.ndarray], y: np.ndarray, rows: np.ndarray) -> list[str]:
    """Held values that are renewed along with a held target, as when computed from it."""
    moves = _changes(y[rows[:-1]], y[rows[1:]])
    if moves.mean() > 0.3 or moves.sum() < 5:
        return []
    still, moved = np.flatnonzero(~moves), np.flatnonzero(moves)

    def share(x: np.ndarray, steps: np.ndarray) -> float:
        return float(_changes(x[rows[steps]], x[rows[steps + 1]]).mean())

    def is_synchronous(x: np.ndarray) -> bool:
        if share(x, still[:: len(still) // _ROWS + 1]) > 0.02 or share(x, moved) < 0.8:
            return False
        # Its own changes may include a few at which the target's new result equals the last.
        alone, together = share(x, still) * len(still), share(x, moved) * len(moved)
        return alone <= 0.1 * together and len(columns) * moves.mean() ** together < _SIGNIFICANCE

    return [name for name, x in columns.items() if is_synchronous(x)]


def _changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.abs(after - before) > 1e-9 * np.abs(before)


def _summed(columns: dict[str, np.ndarray], y: np.ndarray) -> set[str]:
    """Terms of sums, and of products, which are sums of logarithms."""
    varying = {n: x for n, x in columns.items() if np.fmin.reduce(x) < np.fmax.reduce(x)}
    names, values = np.array([*varying, ""], object), np.column_stack([*varying.values(), y])
    errors = rounding_errors(values)
    found = _terms(names, values, errors)
    positive = np.nanmin(values, axis=0) > 0
    if positive[-1] and not found:
        values = values[:, positive]
        found = _terms(
            names[positive],
            np.log(values),
            errors[positive] * np.sqrt(np.nanmean(values**-2.0, axis=0)),
        )
    return found


def _terms(names: np.ndarray, values: np.ndarray, errors: np.ndarray) -> set[str]:
    left = np.ones(len(names), bool)
    for _ in range(5):
        terms = LinearDependence(values[:, left], errors[left]).find() if left.sum() > 1 else []
        if not terms:
            break
        left[np.flatnonzero(left)[terms]] = False
    return set(names[~left])
