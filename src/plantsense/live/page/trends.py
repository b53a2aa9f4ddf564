"""A model's recent past, thinned for drawing."""

from typing import Any

from plantsense.live.database import for_reading
from plantsense.live.history import History
from plantsense.live.plan import Plan

_POINTS = 400


def trend(plan: Plan, end: int, length: int) -> dict[str, Any]:
    start, every = end - length, max(length // _POINTS, 1)
    with for_reading(plan.site.journal_path) as db:
        history = History(db)
        outputs = [cells | {"time": t} for t, cells in history.outputs(plan.name, start, every)]
        samples = (
            history.samples(plan.name, plan.analyses[0], start, _POINTS) if plan.analyses else []
        )
        return {
            "start": start,
            "end": end,
            "every": max(every, plan.period, plan.site.cycle),
            "outputs": outputs,
            "lab": [{"time": sampled, "value": value} for sampled, value, *_ in samples],
            "loop": _loop(history, plan, start, every) if plan.job == "controller" else [],
            # Thinning must not hide an alarm.
            "episodes": history.records(
                "SELECT began, ended FROM episodes WHERE model = ? AND coalesce(ended, ?) > ? "
                "ORDER BY began DESC LIMIT ?",
                *(plan.name, end, start, _POINTS),
            ),
        }


def _loop(history: History, plan: Plan, start: int, every: int) -> list[dict[str, Any]]:
    model, setpoint = plan.model, plan.setpoint
    return [
        {
            "time": time,
            "measured": values[model.controlled],
            "applied": values[model.manipulated],
            "setpoint": values[setpoint] if isinstance(setpoint, str) else setpoint,
        }
        for time, values in history.cycles(plan.inputs, start, every)
    ]
