"""From the plant data, the lab sheet and the options to all that a fit and its test need."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import numpy as np

from plantsense.data.lab import LabResults, find_tag, lab_results
from plantsense.data.table import TIME, Table, tags_of, zone_of
from plantsense.durations import MICROSECOND
from plantsense.errors import OptionError, PlantsenseError, unknown_name
from plantsense.jobs.sensor.constraints import Constraints
from plantsense.jobs.sensor.lab_samples import (
    LabSamples,
    refuse_target_leaks,
    usable_samples,
    with_lab_inputs,
)
from plantsense.jobs.sensor.options import SensorOptions
from plantsense.jobs.sensor.sample_tables import with_replicates_together
from plantsense.jobs.sensor.scale import QualityScale
from plantsense.runtime.driver import require_same_clock
from plantsense.runtime.frames import require_times
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted

_USUAL_LAB_DELAY = timedelta(hours=4)


def column_in(table: Table | None, name: str) -> str | None:
    try:
        return None if table is None else find_tag(name, tags_of(table))
    except PlantsenseError:
        return None


@dataclass(frozen=True)
class TargetColumn:
    """Where the results are: on the lab sheet, unless only the plant data has them."""

    table: Table
    name: str
    in_plant_file: bool

    @classmethod
    def find(cls, target: str, plant: Table, sheet: Table | None) -> Self:
        if sheet is not None and (column_in(sheet, target) or not column_in(plant, target)):
            return cls(sheet, find_tag(target, tags_of(sheet)), False)
        if not (name := column_in(plant, target)):
            advice = "if it is on a lab sheet, give that with --lab"
            raise unknown_name("tag", target, tags_of(plant), advice)
        return cls(plant, name, True)

    def results(self, delay: timedelta) -> LabResults:
        return lab_results(self.table, self.name, delay, in_plant_file=self.in_plant_file)


@dataclass(frozen=True)
class SensorTraining:
    """The baselines get the same `results` as the sensor, so none that the fit left out."""

    target: str
    unit: str
    samples: LabSamples
    results: LabResults
    beyond_limits: int
    # If the lab delay is not known: the one in `results`, and the results without it.
    assumed_delay: int
    undelayed: LabResults

    @classmethod
    def prepare(cls, options: SensorOptions, plant: Table, sheet: Table | None) -> Self:
        training = _choose_rows(options, plant, sheet)
        if not training.period_micros:
            training = with_replicates_together(training)
            plant = Table.of(training.table, plant.about)
        column = TargetColumn.find(options.target, plant, sheet)
        stated = column.results(options.known_delay)
        is_unknown = options.lab_delay is None and training.period_micros > 0
        delay = _cautious_delay(stated) if is_unknown else options.known_delay
        is_assumed = is_unknown and np.sum(stated.reported == stated.sampled) > len(stated) / 2
        training = with_lab_inputs(training, sheet, options.lab_inputs, delay)
        results = _valid_results(column, delay, options.quality_range, training.notes)
        samples = usable_samples(training, results, options.target)
        samples = replace(samples, constraints=Constraints.of(options, training, samples.values))
        # A mean of an interval takes the samples in it.
        if options.every:
            samples = replace(samples, next_row_share=1.0)
        if not options.allow_leaks:
            refuse_target_leaks(samples, column_in(plant, options.target) or options.target)
        return cls(
            options.target,
            column.table.about.units.get(column.name, ""),
            samples,
            results[np.isin(results.sampled, samples.sampled)],
            column.table.about.beyond_limits.get(column.name, 0),
            delay // MICROSECOND if is_assumed else 0,
            stated[np.isin(stated.sampled, samples.sampled)],
        )


def _choose_rows(options: SensorOptions, plant: Table, sheet: Table | None) -> TrainingData:
    is_timed = TIME in plant.columns
    if not is_timed and (
        sheet is not None or options.lab_delay is not None or options.method == "equation"
    ):
        require_times(plant)
    if sheet is not None:
        require_same_clock(zone_of(plant) is not None, zone_of(sheet) is not None)
    own = column_in(plant, options.target)
    selection = options.selection(tags=options.tags and (*options.tags, *options.keep))
    training = TrainingData.choose(
        plant, selection, roles=[own] if own else [], ordered=is_timed, drop_wild=True
    )
    if own and own in training.binding.sources:
        raise PlantsenseError(f"--derive and --when cannot use the target, {own!r}.")
    return training


def _valid_results(
    column: TargetColumn, delay: timedelta, limits: tuple[float, float] | None, notes: list[str]
) -> LabResults:
    results = column.results(delay)
    if not column.in_plant_file and (unread := column.table[column.name].count() - len(results)):
        notes.append(f"Left out {counted(unread, 'lab result')} with no valid number.")
    allowed = QualityScale(*limits or ()).allows(results.values)
    if (outside := int(np.sum(~allowed))) > len(results) / 5:
        raise OptionError(
            "quality_range", f"{outside:,} of {len(results):,} results lie outside it."
        )
    if outside:
        notes.append(f"Left out {counted(outside, 'lab result')} outside --quality-range.")
    return results[allowed]


def _cautious_delay(results: LabResults) -> timedelta:
    """For a lab whose delay is not known: some hours, and not before the next sample is taken."""
    sampled = np.unique(results.sampled)
    if len(sampled) < 2:
        return timedelta(0)
    delay = max(_USUAL_LAB_DELAY, 1.5 * float(np.median(np.diff(sampled))) * MICROSECOND)
    return min(delay, int(np.ptp(sampled)) // 10 * MICROSECOND)  # A short record needs a test too.
