"""Migrations of a classifier's stored forms."""

import numpy as np

from plantsense.modelfile.codec import FORM
from plantsense.modelfile.migrations.steps import Fields, migrates, renamed, renames

# The constants of the first release.
_SMOOTHING = {"smoothing": 0.01}
_STATUS_RULE = {
    "least_margin": 0.1,
    "inputs": {"uncertain_above": 0.02, "bad_above": 0.6},
    "lookalikes": {},
    "unproven": [],
}
_HMM_SETTINGS = {
    "degrees_of_freedom": 8.0,
    "outlier_residual": 10.0,
    "outlier_evidence": 0.5,
    "most_evidence": 6.0,
    "switch_above": 0.75,
    "smoothing_rate": 0.05,
    "largest_square": 25.0,
    "static_weight": 0.6,
    "relative_error": 0.0,
    "largest_explained": 50.0,
    "few_examples": 0.0,
    "clears_below": 0.7,
    "saturates_at": 2.0,
    "settled_rows": 20,
    "kept_per_fitted": 4,
}

renames("recent class rows", 1, gaps="missing")
renames("familiar samples", 1, reach="radius")
renames("class outcomes", 1, said="predicted", plain="baseline", fresh="after_break")
renames(
    "class witnesses",
    1,
    moves="dynamic",
    levels="static",
    panel="row_classifier",
    log_shares="log_priors",
    freezes="frozen_is_symptom",
)


def copy_normal_class(model: Fields) -> None:
    """In a model of the first release, only the evaluation of samples held the normal class."""
    if model["engine"][FORM] == "sample classifier":
        model["engine"]["normal"] = model["evaluation"]["normal"]


@migrates("grader", 1, "sample classifier")
def _sample_classifier(old: Fields) -> Fields:
    added = {"seen": None, "costs": None, "status_rule": _STATUS_RULE}
    return renamed(old, panel="ensemble", familiar="detector") | added


@migrates("tracker", 1, "hmm classifier")
def _hmm_classifier(old: Fields) -> Fields:
    forward_filter = renamed(old.pop("trust"), handicaps="penalties", clearing="normal_lead")
    forward_filter |= {"initial": old.pop("first_belief"), "transitions": old.pop("switches")}
    added: Fields = {
        "filter": forward_filter,
        "settings": _HMM_SETTINGS,
        "status_rule": _STATUS_RULE,
    }
    count = len(old["classes"])
    old["witnesses"]["row_classes"] = np.arange(count, dtype=np.int64)
    old["witnesses"]["example_rows"] = np.ones(count)
    added["costs"] = None
    return renamed(old, witnesses="emissions", reliability="calibration") | added


@migrates("tracker state", 1, "hmm state")
def _hmm_state(old: Fields) -> Fields:
    credit = old.pop("credit")
    counts = {"fitted_rows": credit[:-1].copy(), "unfitted_rows": int(credit[-1])}
    names = {"recent": "previous", "belief": "prior", "misfit": "mean_squares", "named": "code"}
    return renamed(old, **names) | counts


@migrates("class features", 1)
def _features(old: Fields) -> Fields:
    scaler = {"centre": old["centre"], "scale": old["scale"], "limit": 1e3}
    return {"scaler": scaler, "precision": old["precision"], "coefficients": old["relations"]}


@migrates("class trees", 1)
def _trees(old: Fields) -> Fields:
    splits = old.pop("splits")
    return old | {"features": splits[:, 0].copy(), "children": splits[:, 1:].copy()}


migrates("class forest", 1, "extra trees")(lambda old: old | _SMOOTHING)
migrates("class boosted trees", 1, "boosted trees")(lambda old: old | _SMOOTHING)
migrates("class logistic", 1, "logistic classifier")(lambda old: old | _SMOOTHING)
migrates("class estimator", 1, "published classifier")(lambda old: old | _SMOOTHING)
migrates("class kernel machine", 1, "lssvm classifier")(lambda old: old | {"linear_range": 3.0})


@migrates("classifier evaluation", 1)
def _evaluation(old: Fields) -> Fields:
    rows, confidence, accuracy = old["calibration"].T.copy()
    old["calibration"] = {"rows": rows.astype(int), "confidence": confidence, "accuracy": accuracy}
    old["predicted_changes"], old["true_changes"] = old.pop("changes")
    old["right_margins"], old["wrong_margins"] = old.pop("margins")
    old |= {"samples": int(old["confusion"].sum()), "seen_once": [], "false_alarms": 0}
    old |= {"costs": None, "wanted": {}, "lookalikes": {}, "trade_offs": []}
    old |= {"states": None, "tested": None}
    if old["normal"] is not None:
        normal = old["classes"].index(old["normal"])
        old["false_alarms"] = int(np.delete(old["confusion"][normal], normal).sum())
    return renamed(
        old,
        spells="episodes",
        tally="losses",
        plain="baseline",
        plain_right="baseline_right",
        plain_tally="baseline_losses",
    )
