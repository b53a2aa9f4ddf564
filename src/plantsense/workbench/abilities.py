"""What the page can offer for a result, beyond its report."""

from typing import Any

from plantsense.jobs.monitor.evaluation import MonitorEvaluation
from plantsense.jobs.review import Review


def abilities_of(fitted: Any) -> dict[str, Any]:
    """Of a model, or of a PID tuner."""
    found = getattr(getattr(fitted, "evaluation_", None), "states", None)
    return {
        "is_model": hasattr(fitted, "review"),
        "has_gains": hasattr(fitted, "gains"),
        "has_loop": getattr(fitted, "control_loop", None) is not None,
        "can_export": getattr(fitted, "can_export", False),
        "can_accept": getattr(fitted, "can_accept", False),
        "accepted": fitted.acceptances_text() if hasattr(fitted, "accept") else "",
        "states": [*fitted.classes_] if found is not None else [],
    }


def changes_in(review: Review[Any]) -> dict[str, Any]:
    """What could be accepted as normal: the tags that are in alarm at the end, or changed."""
    if not isinstance(found := review.evaluation, MonitorEvaluation):
        return {}
    changes = [[change.tag, change.describe(review.zone)] for change in found.changes]
    return {"suspects": found.alarms.ongoing_suspects, "changes": changes}
