"""From training data to an engine and its evaluation: identify, tune, and try in closed loop."""

import math

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.controller.control.law import ControlLaw
from plantsense.jobs.controller.control.tuning import tune
from plantsense.jobs.controller.engine import ControllerEngine
from plantsense.jobs.controller.evaluation import (
    ControllerEvaluation,
    FreeRun,
    InputResponse,
    IntervalEstimate,
    StaticCurve,
)
from plantsense.jobs.controller.identification.screening import check_limits, screen
from plantsense.jobs.controller.identification.selection import (
    Identification,
    free_run,
    identify,
)
from plantsense.jobs.controller.identification.step_test import StepTest
from plantsense.jobs.controller.options import ControllerOptions
from plantsense.jobs.controller.process import ProcessModel
from plantsense.jobs.controller.simulation.simulator import THE_MODEL, LoopSimulator
from plantsense.runtime.training_data import TrainingData
from plantsense.text import seconds_text


def fit_controller(
    training: TrainingData, options: ControllerOptions
) -> tuple[ControllerEngine, ControllerEvaluation]:
    test, (low, high) = StepTest.of(training, options.setpoint), options.limits
    check_limits(test, low, high)
    screen(test)
    test = test.without_spikes()
    found = identify(test, options.method)
    tuning = tune(found.process, (low, high), options.calm)
    law = ControlLaw(found.process, tuning, (low, high), (options.rate_limit or math.inf) / 60)
    simulator = LoopSimulator.on_model(law, training.block.tags, options.calm, options.adapt)
    overshoot = simulator.best_valve_overshoot() / options.calm
    later = slice(test.first_held_out, None)
    held_out = training.block.times[later], test.valve[later], test.measured[later]
    mean = float(np.nanmean(test.measured[: later.start]))
    evaluation = ControllerEvaluation(
        controlled=test.controlled,
        manipulated=test.manipulated,
        unit=training.preprocessor.units.get(test.controlled, ""),
        responses=_responses(found, test),
        tested=(float(test.valve.min()), float(test.valve.max())),
        curve=_static_curve(found, test),
        free_run=FreeRun.of(*held_out, found.free_run, mean, found.linear_run),
        trial=simulator.trial(THE_MODEL, overshoot),
        remarks=_remarks(found, test),
        doubts=list(found.doubts),
    )
    setpoint = math.nan if isinstance(options.setpoint, str | None) else options.setpoint
    law = law.with_valve_overshoot(overshoot)
    return ControllerEngine(law, options.adapt, test.is_noise_free, setpoint), evaluation


def newer_free_run(
    process: ProcessModel, data: TrainingData, unseen: np.ndarray, mean: float
) -> FreeRun:
    """The free run over all of `data`, scored on the `unseen` rows."""
    test = StepTest.of(data).without_spikes()
    if not np.isfinite(test.measured[unseen]).any():
        raise PlantsenseError(f"The data has no readings of {test.controlled} that are new.")
    rows = data.block.times[unseen], test.valve[unseen], test.measured[unseen]
    return FreeRun.of(*rows, free_run(process, test, 0)[unseen], mean)


def _responses(found: Identification, test: StepTest) -> list[InputResponse]:
    covered = np.array(found.process.covered)
    best = _path_figures(found.process, covered).tolist()
    margins = found.margin(np.array([_path_figures(each, covered) for each in found.resampled]))
    # The data does not show where within a row the valve moved.
    margins = np.maximum(margins, [0, test.seconds / 2, test.seconds / 2]).tolist()
    return [
        InputResponse(tag, *map(IntervalEstimate, values, widths))
        for tag, values, widths in zip((test.manipulated, *test.loads), best, margins, strict=True)
    ]


def _path_figures(process: ProcessModel, covered: np.ndarray) -> np.ndarray:
    """A row for each path: its mean gain in the tags' units, its lag and its dead time."""
    rise = np.diff(covered).item()
    scale = rise / np.diff(process.lineariser.over(covered)).item()
    valve = rise / np.diff(process.steady_valve(covered)).item(), process.lag, process.delay
    return np.array([valve, *((p.gain * scale, p.lag, p.delay) for p in process.paths[1:])])


def _static_curve(found: Identification, test: StepTest) -> StaticCurve:
    process, measurement = found.process, np.linspace(*found.process.covered, 161)
    others = np.array([each.steady_valve(measurement) for each in found.resampled])
    rows = test.scored_rows
    response = test.response(
        process.valve, process.paths, process.hold_up, process.second_lag, rows
    )
    points = test.measured[rows], process.valve.inverse.over(process.sign * response)
    return StaticCurve(
        measurement, process.steady_valve(measurement), found.margin(others), *points
    )


def _remarks(found: Identification, test: StepTest) -> list[str]:
    process, remarks = found.process, []
    if errors := ", ".join(f"{name} {error:.3g}" for error, name in found.ranking):
        remarks.append(f"Free-run error by method: {errors}. The first is saved.")
    if change := process.hold_up.log_range:
        least, most = (seconds_text(process.lag * np.exp(sign * change)) for sign in (-1, 1))
        remarks.append(f"The lag changes with the flow, from about {least} to {most}.")
    if process.second_lag:
        remarks.append(f"There is a second lag of {seconds_text(process.second_lag)}.")
    for tag, path in zip(test.loads, process.paths[1:], strict=True):
        if not path.gain:
            remarks.append(f"{tag} has no clear effect, so it gets no feedforward.")
    return remarks
