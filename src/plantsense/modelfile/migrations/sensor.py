"""Migrations of a sensor's stored forms."""

from statistics import NormalDist

import numpy as np

from plantsense.modelfile.migrations.steps import Fields, migrates, renamed, renames
from plantsense.times import NEVER

renames("sensor lags", 1, "sensor lagged tags")
renames("sensor line", 1, "sensor linear predictor")
renames("sensor bias update", 1)
renames("sensor warp", 1, knee="location")


@migrates("sensor influence", 1)
def _influence(old: Fields) -> Fields:
    return renamed(old, one_way="is_monotonic") | {
        "gain": float(old["response"][-1]),  # It was the peak of the response.
        "levels": np.empty(0),
        "curve": np.empty(0),
        "gain_margin": np.nan,
        "moves_with": [],
    }


@migrates("sensor state", 1)
def _state(old: Fields) -> Fields:
    validation = {"results": [], "is_passed": False}
    return renamed(old, history="recent_rows", book="lab") | {
        "validation": validation,
        "analyser": None,
    }


@migrates("sensor kernel", 1)
def _kernel(old: Fields) -> Fields:
    new = renamed(old, curve="nonlinear", line="linear", smooth="smoothness")
    return renamed(new, drifts="drift_variances", lifetimes="time_constants")


@migrates("sensor committee", 1, "sensor gp ensemble")
def _ensemble(old: Fields) -> Fields:
    constants = {"shift_variance": 9.0, "prior_weight": 1.0, "heavy_tail_share": 0.0}
    return renamed(old, members="gps") | {
        "gps": [member | constants for member in old["members"]],
        "scored_results": 200,
        "unscored_share": 0.25,
        "max_drift_share": 0.8,
        "max_novelty": 30.0,
    }


@migrates("sensor chain", 1, "sensor delay chain")
def _delay_chain(old: Fields) -> Fields:
    return old | {"soft_limit": 4.0}


@migrates("sensor features", 1)
def _features(old: Fields) -> Fields:
    # The regression of one tag on all others is a row of the precision matrix, scaled.
    precision = (np.eye(*old["weights"].shape) - old["weights"]) / old["noise"][:, None]
    return {
        "scaler": {"centre": old["centre"], "scale": old["scale"], "limit": np.inf},
        "imputer": {"precision": precision, "decay": old["fading"], "sweeps": 4, "limit": 6.0},
        "imputed_up_to": old["lost_up_to"],
        "delays": old["taps"],
    }


@migrates("sensor features state", 1)
def _features_state(old: Fields) -> Fields:
    names = "last_row", "last_variance", "decayed_variance"
    imputer = dict(zip(names, old["stand_ins"].copy(), strict=True))
    return {"imputer": imputer, "delays": old["taps"], "seen": old["seen"]}


@migrates("sensor book", 1)
def _lab_buffer(old: Fields) -> Fields:
    new = renamed(old, codes="encoded", doubt="input_variance", eras="segments")
    return renamed(new, distrust="outlier_weight") | {"rejected": old["distrust"] >= 0.5}


@migrates("sensor history", 1)
def _row_buffer(old: Fields) -> Fields:
    records = old.pop("records")
    columns = dict(zip(("estimate", "std", "input_variance"), records[:, :3].T.copy(), strict=True))
    return old | {"capacity": 4096, "columns": columns | {"encoded": records[:, 3:].copy()}}


@migrates("sensor engine", 1)
def _engine(old: Fields) -> Fields:
    half_normal = np.array([NormalDist().inv_cdf(0.5 + (k + 0.5) / 40) for k in range(20)])
    return renamed(old, book="lab", stride="row_stride") | {
        "matching_window": 2 * old["period"],
        "next_row_share": 1.0,
        "row_capacity": 4096,
        "lab_capacity": 1200,
        "lab_thinned_to": 1080,
        "lab_newest_kept": 360,
        "estimate_margin": 1.0,
        "interval_rule": {
            "coverage": 0.9,
            "memory": 100,
            "window": 400,
            "prior_errors": 1.25 * half_normal,
            "prior_error_weight": 0.25,
            "prior_results": 20,
            "quantile_range": [0.86, 0.97],
        },
        "outlier_rule": {
            "threshold": 4.0,
            "rejected_from": 0.5,
            "max_error_in_stds": 1.2,
            "max_error_share": 0.5,
            "results_for_new_level": 3,
            "results_for_known_level": 2,
            "known_level_margin": 0.2,
            "least_shift_ratio": 0.3,
            "results_for_nonnegative": 50,
        },
        "fallback_rule": {
            "memory": 25,
            "window": 100,
            "fewest_results": 5.0,
            "margin": 0.5,
            "limit": 2.0,
            "uncertain_above": 0.25,
        },
        "status_rule": {"uncertain_above": 0.02, "bad_above": 0.9},
        "validation": None,
        "analyser": None,
        "scale": {"low": -np.inf, "high": np.inf, "is_log": False, "log_floor": 0.0},
    }


@migrates("sensor evaluation", 1)
def _evaluation(old: Fields) -> Fields:
    del old["equation"]  # It is now written from the engine.
    return renamed(old, said="predictions") | {
        "gross_errors": np.empty(0),
        "beyond_limits": 0,
        "assumed_delay": 0,
        "without_delay": None,
        "constraints": [],
        "unconstrained_rmse": np.nan,
        "grades": [],
    }


@migrates("sensor evaluation", 2)
def _gross_times(old: Fields) -> Fields:
    return old | {"gross_times": np.full(len(old["gross_errors"]), NEVER)}  # They were not kept.


@migrates("sensor state", 2)
@migrates("sensor equation state", 2)
def _validation_as_columns(old: Fields) -> Fields:
    results = old["validation"]["results"]
    columns = {
        "sampled": np.array([each["sampled"] for each in results], np.int64),
        "values": np.array([each["value"] for each in results], float),
        "estimates": np.array([each["estimate"] for each in results], float),
        "last_results": np.array([each["baselines"]["last lab result"] for each in results], float),
        "averages": np.array([each["baselines"]["average so far"] for each in results], float),
    }
    return old | {"validation": old["validation"] | {"results": columns}}


@migrates("sensor gp ensemble", 2)
def _by_mean(old: Fields) -> Fields:
    return old | {"by_median": False}


@migrates("sensor evaluation", 3)
def _no_signs(old: Fields) -> Fields:
    return old | {"influences": [each | {"sign": 0} for each in old["influences"]]}


@migrates("sensor signed ensemble", 2)
def _no_warp(old: Fields) -> Fields:
    return old | {"warp": {"location": 0.0, "width": 1.0, "skew": 0.0, "centre": 0.0, "scale": 1.0}}


@migrates("sensor equation engine", 2)
def _assessed_at_each_result(old: Fields) -> Fields:
    return old | {"assessment_period": 1}
