"""An identified process in the user's own units, for the evaluation."""

import numpy as np

from plantsense.jobs.controller.evaluation import Estimate, Response, StaticCurve
from plantsense.jobs.controller.identification import Identified, margin
from plantsense.jobs.controller.log import Log
from plantsense.jobs.controller.process import Process, respond
from plantsense.jobs.controller.search import scored_rows
from plantsense.text import seconds_text


def responses(found: Identified, log: Log) -> list[Response]:
    covered = np.array(found.process.covered)
    best = _figures(found.process, covered)
    margins = margin(np.array([_figures(process, covered) for process in found.resampled]))
    # Where within a row the valve moved is not in the data.
    margins[:, 1:] = np.maximum(margins[:, 1:], log.seconds / 2)
    return [
        Response(tag, *map(Estimate, values, doubts))
        for tag, values, doubts in zip(log.tags[1:], best.tolist(), margins.tolist(), strict=True)
    ]


def static_curve(found: Identified, log: Log) -> StaticCurve:
    process, measurement = found.process, np.linspace(*found.process.covered, 161)
    others = np.array([each.steady_valve(measurement) for each in found.resampled])
    rows = scored_rows(log)
    dynamics = process.valve, process.paths, process.hold_up
    level = respond(log.inputs, log.starts, log.seconds, *dynamics, rows)
    points = log.measured[rows], process.valve.inverse.over(process.sign * level)
    return StaticCurve(measurement, process.steady_valve(measurement), margin(others), *points)


def comparison(found: Identified) -> list[str]:
    errors = ", ".join(f"{name} {error:.3g}" for error, name in found.ranking)
    return [f"Free-run error by method: {errors}. The first is saved."] if errors else []


def remarks(process: Process, log: Log) -> list[str]:
    found = []
    if slowing := abs(process.hold_up.by_level + process.hold_up.by_filling):
        least, most = (seconds_text(process.lag * np.exp(way * slowing)) for way in (-1, 1))
        found.append(f"The lag changes with the flow, from about {least} to {most}.")
    for tag, path in zip(log.tags[2:], process.paths[1:], strict=True):
        if not path.gain:
            found.append(f"{tag} has no clear effect, so it gets no feedforward.")
    return found


def _figures(process: Process, covered: np.ndarray) -> np.ndarray:
    """Each path's mean gain, lag and dead time."""
    rise = np.diff(covered)[0]
    per_level = rise / np.diff(process.level.over(covered))[0]
    figures = np.array([[path.gain * per_level, path.lag, path.delay] for path in process.paths])
    figures[0, 0] = rise / np.diff(process.steady_valve(covered))[0]
    return figures
