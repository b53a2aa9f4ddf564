"""A sensor's error for each product grade."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plantsense.data.lab import find_tag
from plantsense.data.table import TIME, micros, tags_of
from plantsense.data.tags import MAX_STATES
from plantsense.errors import OptionError
from plantsense.jobs.sensor.baselines import rmse


@dataclass(frozen=True)
class GradeScore:
    """The figures are NaN for a grade that the test did not include."""

    grade: str
    count: int
    rmse: float
    bias: float  # the mean of estimate less result
    baseline_rmse: float


def grades_at(sampled: np.ndarray, name: str, table: pl.DataFrame) -> np.ndarray:
    """The grade last recorded at or before each sample time, or "" if there is none."""
    column = table[find_tag(name, tags_of(table))]
    if column.dtype != pl.String:
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if (count := column.drop_nulls().n_unique()) > MAX_STATES:
        raise OptionError("grade", f"{name!r} has {count:,} different values, too many for grades.")
    times = micros(table[TIME]) if TIME in table.columns else np.arange(table.height)
    recorded = np.searchsorted(times[column.is_not_null().to_numpy()], sampled, "right")
    return np.array(["", *column.drop_nulls()], object)[recorded]


def score_grades(
    known: np.ndarray, tested: np.ndarray, errors: np.ndarray, baseline_errors: np.ndarray
) -> list[GradeScore]:
    """`known` are the grades of all the results, and `tested` those of the errors."""
    scores = []
    for grade in sorted({*known, *tested} - {""}):
        if count := int(np.count_nonzero(rows := tested == grade)):
            figures = rmse(errors[rows]), float(errors[rows].mean()), rmse(baseline_errors[rows])
        else:
            figures = np.nan, np.nan, np.nan
        scores.append(GradeScore(grade, count, *figures))
    return scores
