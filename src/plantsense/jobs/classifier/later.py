"""Scoring a fitted classifier on newer rows."""

import numpy as np
import polars as pl

from plantsense.data.table import TIME, Table, micros, zone_of
from plantsense.jobs.classifier.evaluation import UNKNOWN_LABEL, ClassifierEvaluation, Outcomes
from plantsense.jobs.classifier.labels import MOST_CLASSES, codes_of, said_codes
from plantsense.runtime.preprocessing import Preprocessor


def evaluate_outputs(
    fit: ClassifierEvaluation,
    preprocessor: Preprocessor,
    table: Table,
    label: str | None,
    outputs: pl.DataFrame,
) -> ClassifierEvaluation:
    """Compare the `outputs` for a table with its `label` column, if it has one."""
    times = micros(table[TIME]) if TIME in table.columns else np.arange(table.height)
    truth = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    if label is not None and label in table.columns:
        stopped = outputs["reason"].str.starts_with("not running")
        truth = table[label].set(stopped | pl.Series(preprocessor.is_trained(times)), None)
    new = sorted(set(truth.drop_nulls().unique()) - {*fit.classes, UNKNOWN_LABEL})
    classes = (*fit.classes, *new[:MOST_CLASSES])
    outcomes = Outcomes(
        times,
        codes_of(truth, classes),
        said_codes(outputs["label"], classes),
        fit.plain.name(preprocessor.binding.matrix(preprocessor.binding.from_frame(table))[0]),
        outputs["confidence"].to_numpy(),
        outputs["margin"].to_numpy(),
        np.diff(times, prepend=-(2**62)) > preprocessor.gap_micros,
    )
    about = {name: getattr(fit, name) for name in ("label", "method", "normal", "over_time")}
    about |= {"tested_on": "the new rows", "plain": fit.plain, "zone": zone_of(table)}
    return ClassifierEvaluation.of(outcomes, classes, fit.known, **about)
