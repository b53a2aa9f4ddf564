"""Finding, from all the rows, the columns that tell one series from another.

Such a key shows in one of three ways. Its series share their times; or they follow each other,
each from the start of the period again; or they take turns from row to row.
"""

import re

import numpy as np
import polars as pl

from plantsense.data.names import ROW_ID
from plantsense.errors import PlantsenseError
from plantsense.io import vendors
from plantsense.io.body import Body

_COLUMNS_COMPARED = 5


def is_key_name(name: str) -> bool:
    patterns = (vendors.LIKE_PLACE, vendors.LIKE_DEVICE)
    return name in vendors.PLACE + vendors.TAG or any(each.fullmatch(name) for each in patterns)


def find_keys(
    times: pl.Series,
    candidates: dict[str, pl.Series],
    values: dict[str, pl.Series],
    body: Body,
    known: list[pl.Series] | None = None,
) -> list[str]:
    """The keys among the candidates, beside the `known` ones of a long table."""
    names, is_one_series = body.plain_names, times.is_sorted() and times.n_unique() == len(times)
    # Trying every column of numbers would be slow, and in a wide table in time order needless.
    tries_numbers = not is_one_series or len(candidates) <= 3
    usable = [
        column
        for column, cells in candidates.items()
        if not vendors.REMARK.search(names[column])
        and (
            column not in values
            or (
                (tries_numbers or is_key_name(names[column])) and _may_be_code(cells, names[column])
            )
        )
    ]
    if not usable:
        return []
    usable.sort(key=lambda column: (not is_key_name(names[column]), column in values))
    rows = pl.DataFrame({"time": times.to_physical(), "series": _codes(known or [], len(times))})
    keys: list[str] = []
    for column in usable:
        measured = [
            cells
            for each, cells in values.items()
            if each not in (column, *keys) and not ROW_ID.fullmatch(names[each] or "-")
        ]
        keyed = rows.with_columns(key=_codes([candidates[column]], len(times)))
        is_key = _is_key(keyed, measured, names[column], column in values, is_long=bool(known))
        if is_key is None:
            raise PlantsenseError(
                f"Its rows may be of several tags or machines, named in {body.name_of(column)!r}; "
                f"give --tag-column {body.name_of(column)!r}, or else --tag-column none."
            )
        if is_key:
            keys.append(column)
            rows = rows.with_columns(series=_codes([keyed["series"], keyed["key"]], len(times)))
    if keys and not known and not any(is_key_name(names[column]) for column in keys):
        # Keys leave one row for each time. Labels of samples that share a date do not.
        readings = rows.with_columns([*values.values()][-_COLUMNS_COMPARED:]).n_unique()
        return keys if rows.n_unique() > 0.95 * readings else []
    return keys


def _is_key(
    rows: pl.DataFrame, measured: list[pl.Series], name: str, is_number: bool, is_long: bool
) -> bool | None:
    """Whether the column `key` parts each `series` into several; None if the rows do not say."""
    parts, readings = rows.select("series", "key").n_unique(), rows.n_unique()
    if not measured or parts == rows["series"].n_unique() or readings < 2 * parts:
        return False
    moments = rows.select("time", "series").n_unique()
    shares_times, is_alone = readings > 1.3 * moments, len(measured) == 1
    if is_key_name(name) and (shares_times or vendors.SAMPLED.search(name)):
        return True
    if shares_times and not is_number:
        return True
    if vendors.LABEL.search(name) and not is_key_name(name):
        return False
    if _restarts(rows) or (shares_times and readings > moments * rows["key"].n_unique() / 2):
        return True if is_alone or is_key_name(name) else None
    if not _takes_turns(rows):
        return False
    jumps = _jump_ratio(rows, measured)
    if is_key_name(name) or (is_alone and not is_number):
        return (
            jumps > 2
            or (is_alone and is_key_name(name))
            or (False if is_long or not is_alone else None)
        )
    is_even = rows["time"].diff().n_unique() <= 2
    return None if jumps > 5 and (_is_in_rotation(rows) or (is_alone and not is_even)) else False


def _may_be_code(numbers: pl.Series, name: str) -> bool:
    """Whole numbers, which are not part of the time."""
    first = numbers.head(100).to_numpy()
    is_time = vendors.TIME.search(name) or re.search("sec|^ms$|minute|hour", name)
    return not is_time and bool((first % 1 == 0).all()) and numbers.n_unique() <= len(numbers) / 2


def _codes(columns: list[pl.Series], rows: int) -> pl.Series:
    """A number for each combination of values."""
    frame = pl.DataFrame({str(n): column for n, column in enumerate(columns)})
    return frame.hash_rows() if columns else pl.zeros(rows, pl.UInt64, eager=True)


def _restarts(rows: pl.DataFrame) -> bool:
    """Whether time goes far back where the key changes, and hardly anywhere else."""
    steps, changes = np.diff(rows["time"].to_numpy()), np.diff(rows["key"].to_numpy()) != 0
    steps = steps if np.sum(steps > 0) >= np.sum(steps < 0) else -steps
    is_far_back = steps < -0.3 * np.ptp(rows["time"].to_numpy())
    return is_far_back[changes].mean() > 0.5 and np.sum(steps[~changes] < 0) < 0.05 * len(steps)


def _takes_turns(rows: pl.DataFrame) -> bool:
    """Whether the usual key gives way to another after one row. A state would last."""
    changes = (pl.col("key") != pl.col("key").shift()).over("series").alias("changes")
    shares = rows.sort("time", maintain_order=True).select("key", changes).group_by("key").mean()
    return bool(np.nanmedian(shares["changes"].to_numpy()) > 0.4)


def _is_in_rotation(rows: pl.DataFrame) -> bool:
    """Whether the keys come in a fixed order, as when one logger polls several devices."""
    keys, count = rows.sort("time", maintain_order=True)["key"].to_numpy(), rows["key"].n_unique()
    return bool(np.mean(keys[count:] == keys[:-count]) > 0.9)


def _jump_ratio(rows: pl.DataFrame, measured: list[pl.Series]) -> float:
    """How much further values move from row to row than from one row of a key to its next."""
    ratios = []
    for values in measured[:_COLUMNS_COMPARED]:
        ordered = rows.with_columns(value=values.fill_nan(None)).drop_nulls().sort("time")
        step = pl.col("value").diff().abs()
        steps = ordered.select(
            "series", pooled=step.over("series"), apart=step.over("series", "key")
        )
        means = steps.group_by("series").mean()
        ratios += (means["pooled"] / means["apart"]).drop_nulls().drop_nans().to_list()
    return float(np.quantile(ratios or [0], 0.5, method="higher"))
