"""What the page can offer for a result, beyond its report."""

from typing import Any

from plantsense.jobs.capabilities import Abilities
from plantsense.jobs.model import Model
from plantsense.jobs.monitor.evaluation import MonitorEvaluation
from plantsense.jobs.review import Review


def abilities_of(fitted: Any) -> dict[str, Any]:
    """Of a model, or of a PID tuner."""
    is_model = isinstance(fitted, Model)
    return {"is_model": is_model} | (fitted.abilities if is_model else Abilities())._asdict()


def changes_in(review: Review[Any]) -> dict[str, Any]:
    """What could be accepted as normal: the tags that are in alarm at the end, or changed."""
    if not isinstance(found := review.evaluation, MonitorEvaluation):
        return {}
    changes = [[change.tag, change.describe(review.zone)] for change in found.changes]
    return {"suspects": found.alarms.ongoing_suspects, "changes": changes}
