"""The soft sensor as users meet it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import polars as pl

from plantsense.core.arrivals import Arrivals
from plantsense.core.driver import Driver, require_same_clock
from plantsense.core.frames import replay
from plantsense.core.provenance import Provenance
from plantsense.core.training import Training
from plantsense.data.durations import parse_duration
from plantsense.data.lab import LabResults, find_tag, lab_results
from plantsense.data.reading import as_table
from plantsense.data.table import Table, micros, tags_of, zone_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.sensor import Replay, SensorEvaluation, evaluate_sensor
from plantsense.models.base import Fitted, Model
from plantsense.models.sensor.engine import SensorEngine
from plantsense.models.sensor.equation import equation
from plantsense.models.sensor.methods import METHODS
from plantsense.models.sensor.sources import refuse_given_away, usable_lessons, with_lab_inputs
from plantsense.models.sensor.trial import COLUMNS, Trial
from plantsense.threads import one_thread

log = logging.getLogger(__name__)


class SoftSensor(Model):
    """Estimates a lab quality at every row of plant data, and keeps learning from the lab.

    `target` is an analysis of the lab sheet, or a sparse or held column of the plant data. A
    result with no reported time is known `lab_delay` after it was sampled. `lab_inputs` are other
    analyses to use as inputs. `method` is one of `METHODS`, or "compare" for the best of them.

    >>> sensor = SoftSensor("fineness", lab_delay="2h").fit(plant, lab)  # doctest: +SKIP
    >>> sensor.predict(plant, lab)  # doctest: +SKIP

    It cannot see what no tag measures: such a change is followed only as lab results reveal it.
    """

    job = "sensor"
    columns = COLUMNS

    def __init__(
        self,
        target: str,
        *,
        lab_delay: str | timedelta = "0s",
        lab_inputs: Sequence[str] = (),
        method: str = "auto",
        **choices: Any,
    ) -> None:
        super().__init__(**choices)
        if not isinstance(target, str | Integral):
            raise PlantsenseError("Give SoftSensor the name of the target; the data goes to fit.")
        self.target, self.lab_delay, self.method = str(target), lab_delay, method
        names = [lab_inputs] if isinstance(lab_inputs, str) else lab_inputs
        self.lab_inputs = tuple(map(str, names))

    def fit(self, data: Any, lab: Any = None) -> Self:
        """Test on the later part of the data, then learn from all of it."""
        if self.method not in (*METHODS, "compare"):
            raise unknown_name("method", self.method, [*METHODS, "compare"])
        table, sheet = as_table(data), None if lab is None else as_table(lab)
        training, results = self._training(table, sheet)
        lessons = usable_lessons(training, results, self.target)
        sizes = len(training.times), len(training.tags), len(lessons)
        log.info("Read %d rows, %d tags and %d lab results", *sizes)
        if not self.selection.allow_leaks:
            refuse_given_away(lessons, self._column_in(table) or self.target)
        with one_thread():
            trial = Trial(lessons, results)
            names = METHODS if self.method == "compare" else dict.fromkeys([self.method, "pls"])
            replays = {name: trial.replay(name) for name in names}
            unit = self._unit(sheet if sheet is not None else table)
            chosen = None if self.method == "compare" else self.method
            evaluation = evaluate_sensor(
                self.target, unit, replays, chosen, results, lessons.period
            )
            fit = trial.final_fit(evaluation.method)
        intake = fit.training.intake
        evaluation = replace(
            evaluation,
            influences=fit.influences,
            equation=equation(self.target, intake, fit.engine),
            rejected_times=fit.rejected.sampled,
            rejected_values=fit.rejected.values,
        )
        provenance = Provenance.of(training, sheet.about.sources if sheet is not None else ())
        self.fitted_ = Fitted(intake, fit.engine, evaluation, provenance)
        return self

    def evaluate(self, data: Any, lab: Any = None) -> SensorEvaluation:
        """Score the sensor on data later than its training, as it would have run."""
        fitted, table = self.fitted_, as_table(data)
        sheet = None if lab is None else as_table(lab)
        before = cast(SensorEvaluation, fitted.evaluation)
        results = self._results(table, sheet)
        driver = Driver(fitted.intake, fitted.engine, self.columns)
        (table,) = map(self.rows_for_driver, self._with_lab(driver, [table], sheet))
        answers, times = replay(driver, table), micros(table["time"])
        later = times > (fitted.intake.trained or (0, 0))[1]
        replays = {before.method: Replay(times[later], answers[later])}
        period = fitted.intake.period_micros
        scored = evaluate_sensor(self.target, before.unit, replays, before.method, results, period)
        book = driver.state.engine.book
        book = book[book.rejected & np.isin(book.sampled, scored.sampled)]
        return replace(
            scored,
            influences=before.influences,
            rejected_times=book.sampled,
            rejected_values=book.values,
        )

    def _training(self, table: Table, sheet: Table | None) -> tuple[Training, Arrivals]:
        if sheet is not None:
            require_same_clock(zone_of(table) is not None, zone_of(sheet) is not None)
        own = self._column_in(table)
        training = Training.choose(
            table, self.selection, roles=[own] if own else [], drop_wild=True
        )
        if sheet is None and not own:
            advice = "if it is on a lab sheet, give that with --lab"
            raise unknown_name("tag", self.target, tags_of(table), advice)
        if self.target.casefold() in (name.casefold() for name in self.lab_inputs):
            raise PlantsenseError(f"{self.target!r} is the target, and cannot be an input too.")
        if own and own in training.binding.sources:
            raise PlantsenseError(f"--derive and --when cannot use the target, {own!r}.")
        training = with_lab_inputs(training, sheet, self.lab_inputs, parse_duration(self.lab_delay))
        return training, self._results(table, sheet)

    def _results(self, table: Table, sheet: Table | None) -> Arrivals:
        """From the lab sheet, unless only the plant data has the target."""
        own = self._column_in(table) and not (sheet is not None and self._column_in(sheet))
        source = table if own or sheet is None else sheet
        delay = parse_duration(self.lab_delay)
        return Arrivals.of(lab_results(source, self.target, delay, in_plant_file=source is table))

    def _with_lab(self, driver: Driver, tables: Iterable[Table], lab: Any) -> Iterator[Table]:
        sheet, delay = None if lab is None else as_table(lab), parse_duration(self.lab_delay)
        if sheet is not None:
            driver.agree_on_zone(zone_of(sheet) is not None)
            for name in driver.intake.binding.analyses:
                driver.expect(Arrivals.of(lab_results(sheet, name, delay)), name)
        on_sheet = sheet is not None and self._column_in(sheet)
        if sheet is not None and on_sheet:
            driver.expect(self._worth_giving(lab_results(sheet, self.target, delay)))
        column, known = pl.DataFrame(), 0
        for table in tables:
            if not on_sheet and (own := self._column_in(table)):
                # Whether a held value is new depends on the rows before it, in earlier tables too.
                column = pl.concat(
                    [column, table.select("time", pl.col(own).cast(pl.Float64, strict=False))],
                    how="diagonal",
                )
                results = self._worth_giving(lab_results(column, own, delay, in_plant_file=True))
                driver.expect(results[known:])
                known = len(results)
            elif sheet is not None and not on_sheet and not self.lab_inputs:
                raise unknown_name("analysis", self.target, tags_of(sheet))
            yield table

    def _worth_giving(self, results: LabResults) -> Arrivals:
        """Each result cuts a block of rows, which is slow where an analyser gave thousands."""
        forgotten = cast(SensorEngine, self.fitted_.engine).forgotten
        return Arrivals.of(results)[~np.isin(results.sampled, forgotten)]

    def _column_in(self, table: Table) -> str | None:
        try:
            return find_tag(self.target, tags_of(table))
        except PlantsenseError:
            return None

    def _unit(self, table: Table) -> str:
        return table.about.units.get(self._column_in(table) or "", "")
