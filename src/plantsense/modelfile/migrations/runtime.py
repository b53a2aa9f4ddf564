"""Migrations of the forms that all jobs share."""

import numpy as np

from plantsense.modelfile.migrations.classifier import copy_normal_class
from plantsense.modelfile.migrations.controller import copy_calm
from plantsense.modelfile.migrations.steps import Fields, migrates, renamed, renames

renames("driver state", 1, intake="preprocessor", last_answer="last_output")


@migrates("fitted", 1, "model")
def _model(old: Fields) -> Fields:
    copy_normal_class(old)
    copy_calm(old)
    return renamed(old, intake="preprocessor") | {"caution": ""}


@migrates("guard", 1)
def _limits_by_name(old: Fields) -> Fields:
    names = "lowest", "highest", "low", "high", "low_rest", "high_rest", "frozen_after"
    columns = dict(zip(names, old["limits"].T.copy(), strict=True))
    tags = len(old["usual"])
    no_ramps = {
        "ramp_tolerance": np.zeros(tags),
        "ramp_after": np.full(tags, np.inf),
        "ramp_rise": 5.0,
    }
    return {"median": old["usual"], **columns, **no_ramps, "rest_tolerance": 0.01}


@migrates("intake", 1, "preprocessor")
def _preprocessor(old: Fields) -> Fields:
    return renamed(old, guard="limits") | {"gap_periods": 10, "shutdown": None, "uneven": None}


@migrates("intake state", 1)
def _preprocessor_state(old: Fields) -> Fields:
    (last_row, last_step), (means, weights) = old["clock"].tolist(), old["sums"]
    values, repeats = old["held"].T.copy()
    clock = {"last_row": last_row, "last_step": last_step, "mean_interval": 0.0}
    lines = {
        name: np.zeros(len(values)) for name in ("start_values", "lowest_slopes", "highest_slopes")
    }
    lines |= {name: np.full(len(values), -1, np.int64) for name in ("start_times", "lengths")}
    return {
        "lines": lines,
        "grid": clock | {"means": means, "weights": weights},
        "held": {"values": values, "repeats": repeats},
        "shutdown": {"began": -(2**62), "last": -(2**62)},
    }
