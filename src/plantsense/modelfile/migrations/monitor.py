"""Migrations of a monitor's stored forms.

A monitor of version 1 becomes one of a steady plant: nothing settles, and no tag is ever changed.
"""

import numpy as np

from plantsense.modelfile.migrations.steps import Fields, migrates, renamed, renames

_NEVER, _NO_LIMIT, _INTERVALS = -(2**62), 1e20, 8
_RESIDUAL, _DISPERSION, _LEVEL, _FROZEN = 1, 3, 4, 6  # signals
_OUTPUT_RULE = {
    "most_suspects": 5,
    "status": {"uncertain_above": 0.0, "bad_above": 0.9},
    "constant_weight": 1e-6,
}
# None of the rates counts while `drifts` is false.
_RATES = "centre_gain", "growth", "brief_power", "long_factor", "limit_decay"
_ADAPTATION = dict.fromkeys([*_RATES, "high_score", "high_share", "widening_gain"], 0.0) | {
    "interval_rows": 8,
    "drifts": False,
    "longest_growth": 4.0,
    "settled_height": 0.8,
    "near_limit": 0.5,
    "brief_intervals": 0,
    "fault_height": 0.0,
}

renames("monitor drift", 1, reach="largest_pull")


@migrates("monitor scaling", 1)
def _scales(old: Fields) -> Fields:
    scale = np.where(old["spread"] > 0, old["spread"], np.inf)
    scaler = {"centre": old["centre"], "scale": scale, "limit": 1e4}
    return {"scaler": scaler, "low": old["low"], "high": old["high"]}


@migrates("monitor alarm rule", 1)
def _alarm_rule(old: Fields) -> Fields:
    return old | {"gross": np.inf}


@migrates("monitor group", 1)
def _group(old: Fields) -> Fields:
    added = {"modes": None, "largest_dispersion": 4.0, "usual_dispersion": 0.822}
    return renamed(old, surprise_spread="innovation_spread") | added


@migrates("pca monitor", 1)
def _pca_monitor(old: Fields) -> Fields:
    return renamed(old, scaling="scales") | {"output_rule": _OUTPUT_RULE, "least_contribution": 0.5}


@migrates("chart monitor", 1)
def _chart_monitor(old: Fields) -> Fields:
    each, tags = old["each"], len(old["lively"])
    signals, windows = np.append(each["sources"], _FROZEN), np.append(each["windows"], 1)
    limits = np.vstack([each["limits"], np.full(tags, 1 / 1.1)])
    residual = limits[signals == _RESIDUAL].max(axis=0)
    residual = residual[np.isfinite(residual)]
    trust = min(1.0, 6 / np.median(residual)) if len(residual) else 1.0
    weights = np.select([signals == s for s in (_RESIDUAL, _LEVEL, _FROZEN)], [trust, 1.0, 4.0])
    of_each = _bank(signals, windows, np.vstack([each["centres"], np.zeros(tags)]), limits) | {
        "two_sided": ~np.isin(signals, [_DISPERSION, _FROZEN]),
        "alone": signals >= _LEVEL,
        "weights": weights * (windows == 1),
    }
    charts = {
        "each": of_each,
        "joint": _bank(
            *(old["joint"][name] for name in ("sources", "windows", "centres", "limits"))
        ),
        "level_chart": int(np.argmax((signals == _LEVEL) & (windows == 1))),
        "alarm": old["rule"],
        "suspects": {
            "residual_chart": -1,
            "gain": 0.25,
            "contender": 0.6,
            "gross": np.inf,
            "unexplained": 3.0,
        },
        "adaptation": _ADAPTATION,
    }
    return {
        "scales": old["scaling"],
        "groups": old["groups"],
        "charts": charts,
        "never_frozen": old["lively"],
        "first_widening": 1.0,
        "trained_until": _NEVER,
        "units": [],
        "zone": None,
        "acceptances": [],
        "output_rule": _OUTPUT_RULE,
        "constant_tolerance": 1e-6,
        "constant_move": 10.0,
    }


@migrates("chart monitor", 2)
def _limits_learn_from_ended_excursions_only(old: Fields) -> Fields:
    adaptation = old["charts"]["adaptation"] | {"near_factor": 1.0, "decay_intervals": 1}
    return old | {"charts": old["charts"] | {"adaptation": adaptation}}


def _bank(
    signals: np.ndarray, windows: np.ndarray, centres: np.ndarray, limits: np.ndarray
) -> Fields:
    return {
        "signals": signals,
        "windows": windows,
        "two_sided": np.zeros(len(signals), bool),
        "alone": np.zeros(len(signals), bool),
        "weights": np.zeros(len(signals)),
        "ceilings": 1 + np.minimum(0.5, 20 / windows),
        "centres": centres,
        "offsets": np.zeros(centres.shape),
        "limits": np.minimum([limits, limits], _NO_LIMIT),
        "ranges": np.full((2, *centres.shape), np.inf),
        "largest_input": 4.5,
    }


@migrates("monitor recent rows", 1)
def _recent_rows(old: Fields) -> Fields:
    means, counts = old["baselines"].T.copy()
    return old | {"baselines": {"means": means, "counts": counts}}


@migrates("chart monitor state", 1)
def _chart_monitor_state(old: Fields) -> Fields:
    tags = len(old["errors"])

    def zeros(kind: type, *names: str) -> Fields:
        return {name: np.zeros(tags, kind) for name in names}

    alarms = (
        zeros(float, "rows", "residuals")
        | zeros(np.int64, "since")
        | zeros(bool, "is_over", "is_named")
    )
    changes = zeros(np.int64, "chart", "side") | zeros(float, "origin", "edge", "size", "removed")
    charts = {
        "each": _bank_state(np.vstack([old["each"], np.zeros(tags)])),
        "joint": _bank_state(old["joint"]),
        "alarm": old["alarm"],
        "tags": alarms | {"contributions": old["errors"]},
        "changes": changes | {"since": np.full(tags, _NEVER)},
        "rows": np.zeros(1, np.int64),
        "widening": np.ones(1),
    }
    fresh = {"acceptances": [], "in_training": False, "changed": ["", ""]}
    return {"recent": old["recent"], "charts": charts} | fresh


def _bank_state(means: np.ndarray) -> Fields:
    sides = (2, *means.shape)
    return {
        "means": means,
        "smooth": np.zeros(means.shape),
        "offsets": np.zeros(means.shape),
        "factors": np.ones(sides),
        "allowances": np.zeros(sides),
        "accepted": np.zeros(sides),
        "peaks": np.zeros((_INTERVALS, *sides)),
    }


@migrates("answers", 1)
def _last_output(old: Fields) -> Fields:
    """A stream keeps its last output row, and a monitor's has two more columns."""
    if "suspects" in old["columns"]:
        texts = [None if np.isnan(alarm) else "" for alarm in old["columns"]["alarm"]]
        for name in ("changed", "changed_detail"):
            old["columns"][name] = np.array(texts, object)
    return old


@migrates("episode", 1)
def _episode(old: Fields) -> Fields:
    return old | {"count": 1}


@migrates("alarm record", 1)
def _alarm_record(old: Fields) -> Fields:
    return renamed(old, tally="losses") | {"ongoing": []}


@migrates("monitor evaluation", 1)
def _evaluation(old: Fields) -> Fields:
    new = renamed(old, plain="baseline", wandering="drifting_tags")
    return new | {"changes": [], "settling_time": 0, "other_levels": []}
