"""The soft sensor as users meet it."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.lab import LabResults, find_tag, lab_results
from plantsense.data.table import Source, Table, micros, tags_of, zone_of
from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import LabUse
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.jobs.sensor import report
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.evaluation import ReplayedRows, SensorEvaluation, evaluate_sensor
from plantsense.jobs.sensor.holdout import SensorHoldout
from plantsense.jobs.sensor.lab_samples import refuse_target_leaks, usable_samples, with_lab_inputs
from plantsense.jobs.sensor.options import METHODS, SensorOptions
from plantsense.jobs.sensor.summary import equation
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.driver import Driver, require_same_clock
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.training_data import TrainingData
from plantsense.threads import one_thread

log = logging.getLogger(__name__)


class SensorOutput(NamedTuple):
    """One row of a soft sensor. `lower` and `upper` bound a 90% interval."""

    time: object  # as it was given
    estimate: float | None
    lower: float | None
    upper: float | None
    status: Status
    reason: str


class SoftSensor(SensorOptions, Model[SensorEngine, SensorEvaluation, SensorOutput]):
    """Estimates a lab quality at every row of plant data, and keeps learning from the lab.

    >>> sensor = SoftSensor("fineness", lab_delay="2h").fit(plant, lab)  # doctest: +SKIP
    >>> sensor.predict(plant, lab)  # doctest: +SKIP

    `fit` refuses fewer than 20 results, and inputs that are copies of the target. The sensor
    cannot see what no tag measures: it follows such a change only as lab results show it.
    """

    output_type = SensorOutput

    def fit(self, data: Source, lab: Source | None = None) -> Self:
        """Test on the later part of the data, then learn from all of it."""
        self.check_options()
        table, sheet = as_table(data), None if lab is None else as_table(lab)
        training, results = self._training(table, sheet)
        samples = usable_samples(training, results, self.target)
        sizes = len(training.times), len(training.tags), len(samples)
        log.info("Read %d rows, %d tags and %d lab results", *sizes)
        if not self.allow_leaks:
            refuse_target_leaks(samples, self._column_in(table) or self.target)
        with one_thread():
            holdout = SensorHoldout(samples, results, self.columns)
            names = METHODS if self.method == "compare" else dict.fromkeys([self.method, "pls"])
            replays = {name: holdout.replay(name) for name in names}
            unit = self._unit(sheet if sheet is not None else table)
            chosen = None if self.method == "compare" else self.method
            evaluation = evaluate_sensor(
                self.target, unit, replays, chosen, results, samples.period
            )
            fit = holdout.final_fit(evaluation.method)
        preprocessor = fit.training.preprocessor
        evaluation = replace(
            evaluation,
            influences=fit.influences,
            rejected_times=fit.rejected.sampled,
            rejected_values=fit.rejected.values,
        )
        provenance = Provenance.of(training, sheet.about.sources if sheet is not None else ())
        return self._keep_fit(preprocessor, fit.engine, evaluation, provenance)

    def summary(self) -> str:
        """The verdict of the test with its evidence, and a linear sensor's equation."""
        return "\n\n".join(filter(None, [super().summary(), self._equation()]))

    @property
    def lab_use(self) -> LabUse:
        preprocessor, test = self.fitted_.preprocessor, self.evaluation_
        seen = np.setdiff1d(np.r_[test.earlier_values, test.values], test.rejected_values)
        ranges = {self.target: (float(seen[0]), float(seen[-1]))}
        for name, low, high in zip(
            preprocessor.tags, preprocessor.limits.low, preprocessor.limits.high, strict=True
        ):
            if name in preprocessor.binding.analyses:
                ranges[name] = float(low), float(high)
        analyses = self.target, *preprocessor.binding.analyses
        return LabUse(analyses, parse_duration(self.lab_delay), ranges)

    def evidence(self, evaluation: SensorEvaluation, preprocessor: Preprocessor) -> list[Section]:
        charts = report.estimates(evaluation, preprocessor), report.drift(evaluation, preprocessor)
        return [Section(ON_NEW_ROWS, "", [*charts]), report.rejected(evaluation, preprocessor)]

    def _own_page(self) -> Page:
        return report.sensor_page(self.evaluation_, self.fitted_, self._equation())

    def _equation(self) -> str:
        return equation(self.evaluation_.target, self.fitted_.preprocessor.tags, self.engine_)

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> SensorEvaluation:
        """Score the sensor on data later than its training, as it would have run."""
        fitted = self.fitted_
        sheet = None if lab is None else as_table(lab)
        before = self.evaluation_
        results = self._results(table, sheet)
        driver = Driver(fitted.preprocessor, fitted.engine, self.columns)
        (table,) = map(self.rows_for_driver, self._with_lab(driver, [table], sheet))
        outputs, times = replay(driver, table), micros(table["time"])
        later = times > (fitted.preprocessor.trained or (0, 0))[1]
        replays = {before.method: ReplayedRows(times[later], outputs[later])}
        period = fitted.preprocessor.period_micros
        scored = evaluate_sensor(self.target, before.unit, replays, before.method, results, period)
        stored = driver.state.engine.lab
        rejected = stored[stored.rejected & np.isin(stored.sampled, scored.sampled)]
        return replace(
            scored,
            influences=before.influences,
            rejected_times=rejected.sampled,
            rejected_values=rejected.values,
        )

    def _training(self, table: Table, sheet: Table | None) -> tuple[TrainingData, LabResults]:
        if sheet is not None:
            require_same_clock(zone_of(table) is not None, zone_of(sheet) is not None)
        own = self._column_in(table)
        training = TrainingData.choose(
            table, self.selection(), roles=[own] if own else [], drop_wild=True
        )
        if sheet is None and not own:
            advice = "if it is on a lab sheet, give that with --lab"
            raise unknown_name("tag", self.target, tags_of(table), advice)
        if own and own in training.binding.sources:
            raise PlantsenseError(f"--derive and --when cannot use the target, {own!r}.")
        training = with_lab_inputs(training, sheet, self.lab_inputs, parse_duration(self.lab_delay))
        return training, self._results(table, sheet)

    def _results(self, table: Table, sheet: Table | None) -> LabResults:
        """From the lab sheet, unless only the plant data has the target."""
        own = self._column_in(table) and not (sheet is not None and self._column_in(sheet))
        source = table if own or sheet is None else sheet
        delay = parse_duration(self.lab_delay)
        return lab_results(source, self.target, delay, in_plant_file=source is table)

    def _with_lab(
        self, driver: Driver, tables: Iterable[Table], lab: Source | None
    ) -> Iterator[Table]:
        sheet, delay = None if lab is None else as_table(lab), parse_duration(self.lab_delay)
        if sheet is not None:
            driver.agree_on_zone(zone_of(sheet) is not None)
            for name in driver.preprocessor.binding.analyses:
                driver.expect(lab_results(sheet, name, delay), name)
        on_sheet = sheet is not None and self._column_in(sheet)
        if sheet is not None and on_sheet:
            driver.expect(self._without_dropped(lab_results(sheet, self.target, delay)))
        column, known = pl.DataFrame(), 0
        for table in tables:
            if not on_sheet and (own := self._column_in(table)):
                # Whether a held value is new depends on the rows before it, in earlier tables too.
                column = pl.concat(
                    [column, table.select("time", pl.col(own).cast(pl.Float64, strict=False))],
                    how="diagonal",
                )
                results = self._without_dropped(lab_results(column, own, delay, in_plant_file=True))
                driver.expect(results[known:])
                known = len(results)
            elif sheet is not None and not on_sheet and not self.lab_inputs:
                raise unknown_name("analysis", self.target, tags_of(sheet))
            yield table

    def _without_dropped(self, results: LabResults) -> LabResults:
        """The engine ignores training results that it no longer stores, but each cuts a block."""
        dropped = np.setdiff1d(self.engine_.learned, self.engine_.lab.sampled, assume_unique=True)
        return results[~np.isin(results.sampled, dropped)]

    def _column_in(self, table: Table) -> str | None:
        try:
            return find_tag(self.target, tags_of(table))
        except PlantsenseError:
            return None

    def _unit(self, table: Table) -> str:
        return table.about.units.get(self._column_in(table) or "", "")
