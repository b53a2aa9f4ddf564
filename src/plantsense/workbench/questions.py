"""Questions to fitted models: a sensor's gains and what-if, and attempts side by side."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.jobs.loading import load
from plantsense.jobs.model import AnyModel
from plantsense.jobs.sensor.explanation.gains import collinearity_warning, gain_cells
from plantsense.jobs.side_by_side import side_by_side
from plantsense.workbench.commands import command_line, repeated
from plantsense.workbench.fields import number_of
from plantsense.workbench.runs import MODEL, Runs, run_file


def model_of(runs: Runs, number: int) -> Any:
    path = runs.file(number, MODEL)
    return _loaded(path, path.stat().st_mtime_ns)


@lru_cache(8)
def _loaded(path: Path, _modified: int) -> AnyModel:
    return load(path)


def sensor_of(runs: Runs, number: int) -> Any:
    if not runs[number].result.get("has_gains"):
        raise PlantsenseError("Only a soft sensor can answer this.")
    return model_of(runs, number)


def gains(runs: Runs, number: int) -> dict[str, Any]:
    sensor = sensor_of(runs, number)
    influences, preprocessor = sensor.evaluation_.influences, sensor.fitted_.preprocessor
    medians = dict(zip(preprocessor.tags, preprocessor.limits.median.tolist(), strict=True))
    shares = {each.tag: each.share for each in influences}
    settable = [*sensor.tags_, *preprocessor.binding.analyses]
    return {
        "unit": sensor.evaluation_.unit,
        "gains": [{"cells": gain_cells(each), "share": each.share} for each in influences],
        "inputs": [
            {"tag": tag, "unit": preprocessor.units.get(tag, ""), "median": medians.get(tag)}
            for tag in sorted(settable, key=lambda tag: -shares.get(tag, 0))
        ],
        "warning": collinearity_warning(influences),
        "command": command_line(["gains", run_file(number, MODEL)]),
    }


def what_if(
    runs: Runs, number: int, changes: Mapping[str, str], at: Mapping[str, str]
) -> dict[str, Any]:
    changes, at = ({t: number_of(t, v) for t, v in each.items() if v} for each in (changes, at))
    headline, *cautions = str(sensor_of(runs, number).what_if(changes, at)).splitlines()
    words = *repeated("--set", changes), *repeated("--at", at)
    command = command_line(["what-if", run_file(number, MODEL), *words])
    return {"headline": headline, "cautions": cautions, "command": command}


def comparison(runs: Runs, numbers: Sequence[int]) -> dict[str, Any]:
    if not all(runs[number].result.get("is_model") for number in numbers):
        raise PlantsenseError("Tunings have no test rows; each report compares its own settings.")
    scores = side_by_side([model_of(runs, number) for number in numbers])
    return {
        "metric": scores.metric.name,
        "basis": scores.basis(),
        "texts": [*map(scores.metric.text, scores.figures)],
        "figures": scores.figures,
        "remarks": scores.remarks,
    }
