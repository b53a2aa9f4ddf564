"""Running a plant's trial in closed loop."""

import copy
from collections.abc import Callable, Mapping

import numpy as np

from plantsense.jobs.controller.evaluation import LoopRun
from plantsense.plants.loop import LoopPlant, Signal

# From the set point and the readings by tag to the valve position.
Control = Callable[[float, Mapping[str, Signal]], Signal]


def run_trial(plant: LoopPlant, control: Control, rows: int) -> LoopRun:
    """Hold each stage of the plant's trial for `rows` steps. The plant given is left as it was."""
    values, valves = close_loop(plant, control, rows)
    travel = np.abs(np.diff(valves, prepend=plant.readings[plant.manipulated])).sum()
    error = np.abs(values - setpoints_of(plant, rows)).mean()
    return LoopRun(values, valves, float(error), float(travel))


def setpoints_of(plant: LoopPlant, rows: int) -> np.ndarray:
    return np.repeat([float(stage.setpoint) for stage in plant.trial], rows)


def replayed(plant: LoopPlant, valves: np.ndarray, rows: int) -> LoopRun:
    """The trial with these valve positions."""
    moves = iter(valves.tolist())
    return run_trial(plant, lambda setpoint, readings: next(moves), rows)


def close_loop(plant: LoopPlant, control: Control, rows: int) -> tuple[np.ndarray, np.ndarray]:
    plant, values, valves = copy.deepcopy(plant), [], []
    for setpoint, loads in plant.trial:
        for _ in range(rows):
            valves.append(control(setpoint, plant.readings))
            plant.step(valves[-1], **loads)
            values.append(plant.value)
    # Until the first move has come through, all copies of the plant share one value.
    shape = np.shape(valves[0])
    values = [v if np.shape(v) == shape else np.full(shape, v) for v in values]
    return np.array(values, float), np.array(valves, float)
