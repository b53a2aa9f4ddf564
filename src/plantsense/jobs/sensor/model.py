"""The soft sensor as users meet it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.lab import LabResults, lab_results, rows_described
from plantsense.data.table import TIME, Source, Table, micros, tags_of, zone_of
from plantsense.durations import MICROSECOND
from plantsense.errors import OptionError, PlantsenseError, unknown_name
from plantsense.files import PathLike
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import Abilities, LabUse
from plantsense.jobs.model import Model
from plantsense.jobs.provenance import Provenance
from plantsense.jobs.sensor import report
from plantsense.jobs.sensor.analyser_fitting import needs_analyser_fit
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.jobs.sensor.evaluation import ReplayedRows, SensorEvaluation, evaluate_sensor
from plantsense.jobs.sensor.explanation.contributions import EstimateChange, explain_change
from plantsense.jobs.sensor.explanation.gains import curves_table, gains_table
from plantsense.jobs.sensor.explanation.what_if import Readings, WhatIf, what_if
from plantsense.jobs.sensor.export.block import CalculationBlock
from plantsense.jobs.sensor.grades import GradeScore, grades_at, score_grades
from plantsense.jobs.sensor.holdout import SensorHoldout
from plantsense.jobs.sensor.options import SensorOptions
from plantsense.jobs.sensor.preparation import SensorTraining, TargetColumn, column_in
from plantsense.jobs.sensor.sample_tables import row_hashes
from plantsense.jobs.sensor.summary import equation
from plantsense.jobs.sensor.validation import OnlineValidation
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.driver import Driver
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import listed
from plantsense.threads import one_thread
from plantsense.times import Moment

log = logging.getLogger(__name__)

_NOT_PASSED = {"doubtful": "the sensor is unproven", "bad": "the sensor failed its test"}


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
        prepared = SensorTraining.prepare(self, table, sheet)
        training = prepared.samples.training
        sizes = len(training.times), len(training.tags), len(prepared.samples)
        log.info("Read %d rows, %d tags and %d lab results", *sizes)
        with one_thread():
            holdout = SensorHoldout(prepared, self.columns)
            evaluation = holdout.evaluate(self.method)
            rows = table if evaluation.is_timed else training.table
            grades = self._grades(evaluation, prepared.samples.sampled, rows, sheet)
            fit = holdout.final_fit(evaluation.method)
            influences = fit.find_influences()
        if unused := [tag for tag in training.tags if tag not in fit.training.tags]:
            training.notes.append(
                f"Did not use, as they add little (see --keep): {listed(unused)}."
            )
        evaluation = replace(
            evaluation.with_rejected(
                fit.rejected.sampled, fit.engine.scale.to_lab(fit.rejected.values)
            ),
            grades=grades,
            influences=influences,
            beyond_limits=prepared.beyond_limits,
        )
        engine = fit.engine
        if reason := _NOT_PASSED.get(evaluation.verdict.level):
            engine = replace(engine, validation=OnlineValidation(reason))
        provenance = Provenance.of(training, sheet.about.sources if sheet is not None else ())
        return self._keep_fit(fit.training.preprocessor, engine, evaluation, provenance)

    @classmethod
    def fit_each(
        cls, targets: Sequence[str], data: Source, lab: Source | None = None, **options: Any
    ) -> Iterator[Self]:
        """A sensor for each of several qualities, none of which is an input of another.

        >>> ash, water = SoftSensor.fit_each(["ash", "water"], plant, lab)  # doctest: +SKIP
        """
        if len(targets) > 1:
            for name in ("sign", "quality_range"):
                if options.get(name):
                    raise OptionError(
                        name, "it holds for one quality; fit each in a call of its own."
                    )
        table, sheet = as_table(data), None if lab is None else as_table(lab)
        sensors = [cls(target, **options) for target in targets]
        for target in targets:  # A wrong name fails before the first fit.
            TargetColumn.find(target, table, sheet)
        for sensor in sensors:
            others = [column_in(table, name) for name in targets if name != sensor.target]
            sensor.set_params(exclude=[*sensor.exclude, *filter(None, others)])
            yield sensor.fit(table, sheet)

    def summary(self) -> str:
        """The verdict of the test with its evidence, and a linear sensor's equation."""
        return "\n\n".join(filter(None, [super().summary(), self._equation()]))

    def gains(self) -> pl.DataFrame:
        """Each tag's settled gain with its 90% interval, its dead time and its lag."""
        test = self.evaluation_
        return gains_table(test.influences, test.unit, self.fitted_.preprocessor.units)

    def response_curves(self) -> pl.DataFrame:
        """The mean settled estimate at values of each tag from all over its range."""
        return curves_table(self.evaluation_.influences)

    def what_if(self, changes: Readings, at: Readings | None = None) -> WhatIf:
        """Where the estimate settles if tags take new values, from the operating point `at`."""
        test, preprocessor = self.evaluation_, self.fitted_.preprocessor
        answer = what_if(preprocessor, self.engine_, test.influences, changes, at or {})
        doubts = () if test.verdict.level == "good" else (str(test.verdict),)
        return replace(answer, cautions=(*doubts, *answer.cautions))

    def explain(
        self, data: Source, lab: Source | None = None, *, start: Moment, end: Moment
    ) -> EstimateChange:
        """Why the estimate moved between two times of the data."""
        return explain_change(
            *self._ready_to_replay(data, lab), start, end, self.evaluation_.influences
        )

    def export(self, path: PathLike, data: Source | None = None, lab: Source | None = None) -> None:
        """Write an equation as Structured Text (.st), a workbook (.xlsx) or tables (.csv).

        The bias is that at the end of the training, or else at the end of the newer `data`.
        """
        from plantsense.jobs.sensor.export.writing import (
            write_block,
        )  # XlsxWriter is slow to import.

        engine, preprocessor, as_of = self.engine_, self.fitted_.preprocessor, self._trained_until
        if not isinstance(engine, EquationEngine):
            raise PlantsenseError("Only an equation can be exported; fit with --method equation.")
        if data is not None:
            driver, table = self._ready_to_replay(data, lab)
            replay(driver, table)
            engine = engine.as_it_is_in(driver.state.engine)
            as_of = max(as_of, driver.state.last_row)
        elif lab is not None:
            raise PlantsenseError("To update the bias from lab results, give the plant data too.")
        verdict, target = str(self.verdict_), self.evaluation_.target
        write_block(path, target, verdict, preprocessor, engine, self.columns, as_of)

    @property
    def abilities(self) -> Abilities:
        return Abilities(has_gains=True, can_export=isinstance(self.engine_, EquationEngine))

    @property
    def _trained_until(self) -> int:
        return (self.fitted_.preprocessor.trained or (0, 0))[1]

    def _ready_to_replay(self, data: Source, lab: Source | None) -> tuple[Driver, Table]:
        driver = self._driver()
        (table,) = self._with_lab(driver, *self._in_learned_units([as_table(data)], lab))
        return driver, self.rows_for_driver(table)

    @property
    def lab_use(self) -> LabUse | None:
        if not self.engine_.period:
            return None
        preprocessor, test = self.fitted_.preprocessor, self.evaluation_
        seen = np.setdiff1d(np.r_[test.earlier_values, test.values], test.rejected_values)
        ranges = {self.target: (float(seen[0]), float(seen[-1]))}
        for name, low, high in zip(
            preprocessor.tags, preprocessor.limits.low, preprocessor.limits.high, strict=True
        ):
            if name in preprocessor.binding.analyses:
                ranges[name] = float(low), float(high)
        analyses = self.target, *preprocessor.binding.analyses
        return LabUse(analyses, self.known_delay, ranges)

    def is_trained(self, table: Table) -> np.ndarray:
        if self.engine_.period:
            return super().is_trained(table)
        return np.isin(row_hashes(self.fitted_.preprocessor.binding, table), self.engine_.learned)

    def evidence(self, evaluation: SensorEvaluation, preprocessor: Preprocessor) -> list[Section]:
        charts = report.estimates(evaluation, preprocessor), report.drift(evaluation, preprocessor)
        return [
            Section(ON_NEW_ROWS, "", [*charts, *report.grades(evaluation)]),
            report.rejected(evaluation, preprocessor),
        ]

    def _own_page(self) -> Page:
        return report.sensor_page(self.evaluation_, self.fitted_, self._equation())

    def _equation(self) -> str:
        target, preprocessor = self.evaluation_.target, self.fitted_.preprocessor
        if isinstance(engine := self.engine_, EquationEngine):
            return CalculationBlock.of(target, preprocessor, engine, self._trained_until).text()
        return equation(target, preprocessor.tags, engine)

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> SensorEvaluation:
        """Score the sensor on data later than its training, as it would have run."""
        fitted = self.fitted_
        sheet = None if lab is None else as_table(lab)
        before = self.evaluation_
        delay = before.assumed_delay * MICROSECOND or self.known_delay
        if not before.is_timed:
            table = Table.of(
                table.filter(~self.is_trained(table)).drop(TIME, strict=False), table.about
            )
        results = TargetColumn.find(self.target, table, sheet).results(delay)
        results = results[self.engine_.scale.allows(results.values)]
        driver = Driver(fitted.preprocessor, fitted.engine, self.columns)
        (table,) = map(self.rows_for_driver, self._with_lab(driver, [table], sheet, delay))
        outputs = replay(driver, table)
        times = micros(table[TIME]) if before.is_timed else np.arange(table.height)
        later = times > (fitted.preprocessor.trained or (0, -1))[1]
        replays = {
            before.method: ReplayedRows(times[later], outputs[later], self.engine_.next_row_share)
        }
        period = fitted.preprocessor.period_micros
        if fitted.preprocessor.binding.when:
            results = self._sampled_while_running(results, table, times)
        scored = evaluate_sensor(self.target, before.unit, replays, before.method, results, period)
        stored = driver.state.engine.lab
        rejected = stored[stored.rejected & np.isin(stored.sampled, scored.sampled)]
        return replace(
            scored.with_rejected(rejected.sampled, self.engine_.scale.to_lab(rejected.values)),
            grades=self._grades(scored, scored.sampled, table, sheet),
            influences=before.influences,
            assumed_delay=before.assumed_delay,
        )

    def _sampled_while_running(
        self, results: LabResults, table: Table, times: np.ndarray
    ) -> LabResults:
        """As at the fit, a sample that `when` excludes is not scored, and no baseline uses it."""
        engine, running = self.engine_, ~self.fitted_.preprocessor.binding.excludes(table)
        rows = rows_described(times, results.sampled, engine.period, engine.next_row_share)
        is_running = np.isin(rows, np.flatnonzero(running))
        return results[is_running | np.isin(results.sampled, engine.learned)]

    def _grades(
        self,
        evaluation: SensorEvaluation,
        sampled: np.ndarray,
        table: pl.DataFrame,
        sheet: Table | None,
    ) -> list[GradeScore]:
        if not self.grade:
            return []
        source = sheet if sheet is not None and column_in(sheet, self.grade) else table
        known, tested = (
            grades_at(each, self.grade, source) for each in (sampled, evaluation.sampled)
        )
        baseline = evaluation.predictions[evaluation.baseline.name]
        return score_grades(known, tested, evaluation.errors, baseline - evaluation.values)

    def _with_lab(
        self,
        driver: Driver,
        tables: Iterable[Table],
        lab: Source | None,
        delay: timedelta | None = None,
    ) -> Iterator[Table]:
        if not self.engine_.period:
            if lab is not None:
                raise PlantsenseError("A sensor for samples without times takes no lab results.")
            yield from tables
            return
        sheet, delay = None if lab is None else as_table(lab), delay or self.known_delay
        if sheet is not None:
            driver.agree_on_zone(zone_of(sheet) is not None)
            for name in driver.preprocessor.binding.analyses:
                driver.expect(lab_results(sheet, name, delay), name)
        on_sheet = column_in(sheet, self.target)
        if sheet is not None and on_sheet:
            self._expect(driver, self._without_dropped(lab_results(sheet, self.target, delay)))
        column, known = pl.DataFrame(), 0
        for table in tables:
            if not on_sheet and (own := column_in(table, self.target)):
                # Whether a held value is new depends on the rows before it, in earlier tables too.
                column = pl.concat(
                    [column, table.select("time", pl.col(own).cast(pl.Float64, strict=False))],
                    how="diagonal",
                )
                results = self._without_dropped(lab_results(column, own, delay, in_plant_file=True))
                self._expect(driver, results, known)
                known = len(results)
            elif sheet is not None and not on_sheet and not self.lab_inputs:
                raise unknown_name("analysis", self.target, tags_of(sheet))
            yield table

    def _expect(self, driver: Driver, results: LabResults, known: int = 0) -> None:
        """Queue the results, of which the driver has had the first `known`."""
        engine = self.engine_
        if needs_analyser_fit(engine, results) and not needs_analyser_fit(engine, results[:known]):
            log.warning(
                "These results come as often as an analyser's, and this sensor learns from each, "
                "which is slow. Fit it again on them, and it will follow them much faster."
            )
        driver.expect(results[known:])

    def _without_dropped(self, results: LabResults) -> LabResults:
        """The engine ignores training results that it no longer stores, but each cuts a block."""
        dropped = np.setdiff1d(self.engine_.learned, self.engine_.lab.sampled, assume_unique=True)
        return results[~np.isin(results.sampled, dropped)]
