"""Finding, from all the rows, the columns that tell one series from another.

Such a key shows in one of three ways. Its series share their times; or they follow each other,
each from the start of the period again; or they take turns from row to row.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from plantsense.errors import AmbiguityError
from plantsense.io import vendors
from plantsense.io.body import Body
from plantsense.io.options import ReadOptions
from plantsense.options import options_of

_COLUMNS_COMPARED = 5
_ROWS_IN_ORDER = 20_000


def is_key_name(name: str) -> bool:
    patterns = (vendors.LIKE_PLACE, vendors.LIKE_DEVICE)
    return name in vendors.PLACE + vendors.TAG or any(each.fullmatch(name) for each in patterns)


def find_keys(
    times: pl.Series,
    candidates: dict[str, pl.Series],
    values: dict[str, pl.Series],
    body: Body,
    known: Sequence[pl.Series] = (),
) -> list[str]:
    """The keys among the candidates, beside the `known` ones of a long table.

    `values` are the columns of numbers, which may be candidates too.
    """
    names, ticks = body.plain_names, times.to_physical()
    # Rows in strict time order can only take turns. Their first rows show that, and a wide table
    # of numbers needs no search.
    ascends = bool((np.diff(ticks.to_numpy()) > 0).all())
    tried = [column for column in candidates if not vendors.REMARK.search(names[column])]
    if ascends and len(candidates) > 3:
        tried = [column for column in tried if column not in values or is_key_name(names[column])]
    tried = [c for c in tried if c not in values or _may_be_code(values[c], names[c])]
    if not tried:
        return []
    first = slice(_ROWS_IN_ORDER if ascends else None)
    rows = pl.DataFrame({"time": ticks, "series": _codes(known) if known else 0})[first]
    measured = {c: v[first] for c, v in values.items() if not body.is_row_id(c)}
    keys: dict[str, bool | None] = {}
    for column in sorted(tried, key=lambda each: (not is_key_name(names[each]), each in values)):
        keyed = rows.with_columns(key=_codes([candidates[column][first]]))
        # In a lab's file, only some analyses may have several components or sample points.
        parted = keyed.select(pl.col("key").n_unique().over("series") > 1).to_series()
        others = [v.filter(parted) for each, v in measured.items() if each not in (column, *keys)]
        answer = _is_key(keyed.filter(parted), others, names[column], column in values)
        if answer is None and (known or candidates[column].null_count()):
            # Among a lab's many columns of text, only a fixed round of sample points is in doubt.
            answer = None if known and _is_in_rotation(keyed.filter(parted)) else False
        if answer is not False:
            keys[column] = answer
            rows = rows.with_columns(series=_codes([keyed["series"], keyed["key"]]))
    if keys and not known and not any(is_key_name(names[column]) for column in keys):
        # Keys leave one row for each time. The labels of samples that share a date do not.
        readings = rows.with_columns([*measured.values()][-_COLUMNS_COMPARED:]).n_unique()
        keys = keys if rows.n_unique() > 0.95 * readings else {}
    for name in (body.name_of(column) for column, answer in keys.items() if answer is None):
        what, option = (
            ("sample points", "point_column") if known else ("tags or machines", "tag_column")
        )
        flag = options_of(ReadOptions)[option].flag
        raise AmbiguityError(
            f"Its rows may be of several {what}, named in {name!r}; "
            f"give {flag} {name!r}, or else {flag} none.",
            {f"{name} names {what}": {option: name}, "It does not": {option: "none"}},
        )
    return [*keys]


def _is_key(rows: pl.DataFrame, values: list[pl.Series], name: str, is_number: bool) -> bool | None:
    """Whether the column `key` parts each `series` into several; None if that stays open."""
    parts, readings = rows.select("series", "key").n_unique(), rows.n_unique()
    if not values or not parts or readings < 2 * parts:
        return False
    moments = rows.select("time", "series").n_unique()
    shares_times, is_named = readings > 1.3 * moments, is_key_name(name)
    # Remarks may differ between the rows of one time too, but each is at few of the times.
    is_complete = shares_times and readings > moments * parts / rows["series"].n_unique() / 2
    if (shares_times and is_named) or (is_complete and not is_number):
        return True
    if vendors.LABEL.search(name):
        return False
    if shares_times and not is_number:
        return _jump_ratio(rows, values) > 2 or None
    # Numbers under a name such as "Tank" or "Signal" are more often a measurement.
    names_sample = name.startswith("sampl") and (is_named or not is_number)
    if names_sample or (is_named and (not is_number or re.search("(id|no|nr|number|code)$", name))):
        if (is_named and vendors.SAMPLED.search(name)) or _restarts(rows):
            return True
        return _takes_turns(rows) and (len(values) == 1 or _jump_ratio(rows, values) > 2)
    # With one column of values, nothing but a key explains such rows. With more, they could also
    # be samples that are sorted by a label, or several runs of one machine.
    if _restarts(rows) or is_complete:
        return len(values) == 1 or is_named or (None if readings >= 4 * parts else False)
    if readings < 4 * parts or not _takes_turns(rows):
        return False
    if len(values) == 1 and not is_number:
        return True if _jump_ratio(rows, values) > 2 else None
    is_polled = _is_in_rotation(rows) or (len(values) == 1 and rows["time"].diff().n_unique() > 3)
    return None if is_polled and _jump_ratio(rows, values) > 5 else False


def _may_be_code(numbers: pl.Series, name: str) -> bool:
    """Whole numbers, which are not part of the time."""
    first = numbers.head(100).to_numpy()
    is_time = vendors.TIME.search(name) or re.search("sec|^ms$|minute|hour", name)
    return not is_time and bool((first % 1 == 0).all()) and numbers.n_unique() <= len(numbers) / 2


def _codes(columns: Sequence[pl.Series]) -> pl.Series:
    """A number for each combination of values."""
    return pl.DataFrame({str(n): column for n, column in enumerate(columns)}).hash_rows()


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
    keys = rows.sort("series", "time", maintain_order=True)["key"].to_numpy()
    count = rows["key"].n_unique()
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
