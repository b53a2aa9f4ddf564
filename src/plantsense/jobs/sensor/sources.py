"""Finding a sensor's lab results, and refusing those that cannot support a fit."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from plantsense.data.lab import LabResults, find_tag, lab_results
from plantsense.data.leaks import refuse_leaks
from plantsense.data.table import Table, tags_of
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted
from plantsense.times import format_time

_FEWEST_RESULTS = 20
_INTERVALS_USABLE = 3


def with_lab_inputs(
    training: TrainingData, lab: Table | None, names: Sequence[str], delay: timedelta
) -> TrainingData:
    """Add other analyses as inputs, each usable for a few of its intervals once reported."""
    if not names:
        return training
    if lab is None:
        raise PlantsenseError("--lab-inputs names analyses of a lab sheet; give it with --lab.")
    results = {find_tag(name, tags_of(lab)): lab_results(lab, name, delay) for name in names}
    ages = {}
    for name, found in results.items():
        if name in training.tags:
            raise PlantsenseError(f"{name!r} is both a plant tag and an analysis; --exclude it.")
        if len(sampled := np.unique(found.sampled)) < 3:
            raise PlantsenseError(f"{name!r} has too few results to be an input.")
        lateness = np.quantile(found.reported - found.sampled, 0.95)
        ages[name] = int(_INTERVALS_USABLE * np.quantile(np.diff(sampled), 0.75) + lateness)
    return training.with_analyses(results, ages)


def usable_samples(training: TrainingData, results: LabResults, target: str) -> LabSamples:
    samples = LabSamples.of(training, results)
    if len(results) and not len(samples):
        zone = training.preprocessor.zone
        lab, plant = (
            f"{format_time(times.min(), zone)} to {format_time(times.max(), zone)}"
            for times in (results.sampled, training.times)
        )
        raise PlantsenseError(
            f"The results for {target!r} ({lab}) do not overlap the plant data ({plant}); "
            "export the same period, or check how the dates are read."
        )
    if len(samples) < _FEWEST_RESULTS:
        raise PlantsenseError(
            f"Too few results: {target!r} has {len(samples)} within the plant data, and a sensor "
            f"needs at least {_FEWEST_RESULTS}."
        )
    if np.mean(samples.values == np.median(samples.values)) > 0.95:
        raise PlantsenseError(f"{target!r} hardly ever changes, so there is nothing to learn.")
    if outside := len(np.unique(results.sampled)) - len(samples):
        training.notes.append(f"Left out {counted(outside, 'lab result')} with no plant row.")
    if np.all(results.reported == results.sampled):
        training.notes.append(
            "Took each result as known once sampled. If the lab takes time, give --lab-delay, "
            "or the scores flatter the sensor."
        )
    return samples


def refuse_target_leaks(samples: LabSamples, target: str) -> None:
    training = samples.training
    if target in training.table.columns:
        inputs = {tag: training.column(tag) for tag in training.tags}
        refuse_leaks(inputs, training.table[target].to_numpy(), target)
    else:
        rows = np.searchsorted(training.times, samples.sampled)
        inputs = {tag: training.column(tag)[rows] for tag in training.tags}
        refuse_leaks(inputs, samples.values, target)
