"""The `Monitor` class."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple, Self, cast

import numpy as np
import polars as pl

from plantsense.data.table import Source, Table, micros
from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import Alarm
from plantsense.jobs.model import Model
from plantsense.jobs.monitor import report
from plantsense.jobs.monitor.alarms import AlarmRule
from plantsense.jobs.monitor.episodes import (
    EpisodeList,
    EpisodeLog,
    episode_table,
    longest_episodes,
    output_arrays,
)
from plantsense.jobs.monitor.evaluation import (
    AlarmRecord,
    FixedLimits,
    MonitorEvaluation,
    Sensitivity,
    Trend,
)
from plantsense.jobs.monitor.fitting import ENGINES, MonitorEngine, check_size, fit_engine
from plantsense.jobs.monitor.options import MonitorOptions
from plantsense.jobs.monitor.trends import expected_values, suspect_trends
from plantsense.jobs.provenance import Provenance
from plantsense.reports.page import Page, Section
from plantsense.reports.wording import ON_NEW_ROWS
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.training_data import TrainingData

_MOST_SUSPICIOUS = 100
_log = logging.getLogger(__name__)


class MonitorOutput(NamedTuple):
    """One row of a monitor. The limit of `score` is 1; `suspects` are joined by `;`."""

    time: Any  # as it was given
    score: float | None
    alarm: int | None
    suspects: str | None
    status: Status
    reason: str


class Monitor(MonitorOptions, Model[MonitorEngine, MonitorEvaluation, MonitorOutput]):
    """Learns from normal history alone, then says whether something is wrong, and where.

    `false_alarms` is the share of normal rows that may be in alarm. An alarm starts once the score
    has stayed above 1 for `on_delay` (by default one period, so two rows) and ends once it has
    stayed `deadband` below 1 for as long.

    >>> monitor = Monitor(false_alarms=0.01).fit(normal)
    >>> monitor.episodes(monitor.predict(later))

    It alarms on anything the history never showed, a new but harmless way of running included.
    """

    output_type = MonitorOutput

    def fit(self, data: Source) -> Self:
        """Test on the last quarter of the rows, then learn from all of them."""
        self.check_options()
        training = TrainingData.choose(as_table(data), self.selection())
        check_size(training.table.height, len(training.tags))
        limits = training.preprocessor.limits
        if not np.any(limits.high > limits.low):
            raise PlantsenseError("No tag changes in these rows, so there is nothing to learn.")
        methods = list(ENGINES) if self.method == "compare" else [self.method]
        trials = sorted((self._learn(training, m) for m in methods), key=lambda t: t[1].rank)
        engine, evaluation = trials[0]
        if len(trials) > 1:
            evaluation = replace(evaluation, rivals=[trial[1] for trial in trials[1:]])
        return self._keep_fit(training.preprocessor, engine, evaluation, Provenance.of(training))

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> MonitorEvaluation:
        """The evaluation with the alarms of newer rows in place of those of the test."""
        table = self.rows_for_driver(table)
        (outputs,) = self.predict_batches([table], lab)
        outputs = outputs.filter(~self.fitted_.preprocessor.is_trained(micros(outputs["time"])))
        alarms = AlarmRecord.of(*output_arrays(outputs), self.episode_log())
        evaluation = self.evaluation_
        trends = suspect_trends(self.fitted_.preprocessor, self.engine_, table, alarms.episodes)
        return replace(evaluation, alarms=alarms, trends=trends, is_test=False, rivals=[])

    def expected(self, data: Any) -> pl.DataFrame:
        """`time`, and what each tag should have read then, going by the other tags."""
        (table,) = self.learned_units.convert_plant([as_table(data)])
        preprocessor, table = self.fitted_.preprocessor, self.rows_for_driver(table)
        columns = expected_values(preprocessor, self.engine_, table, preprocessor.tags)
        return pl.DataFrame({"time": table["time"], **columns}, nan_to_null=True)

    def episodes(self, outputs: Any) -> pl.DataFrame:
        """The alarms in what `predict` gave: `start`, `end`, `peak`, `suspects` and `ongoing`."""
        frame, log = _as_polars(outputs), self.episode_log()
        found = log.extend(*output_arrays(frame))
        return episode_table(found, log.current, frame.schema["time"])

    def episode_log(self) -> EpisodeLog:
        """Gathers output rows into episodes as they come."""
        return _episode_log(self.fitted_.preprocessor)

    def output_summary(self) -> EpisodeList:
        """Lists the episodes in the batches of `predict_batches`."""
        return EpisodeList(self.episode_log())

    @property
    def has_alarm(self) -> bool:
        return True

    def alarm_of(self, output: Mapping[str, Any]) -> Alarm:
        return Alarm(bool(output["alarm"]), output["suspects"])

    def evidence(self, evaluation: MonitorEvaluation, preprocessor: Preprocessor) -> list[Section]:
        return [
            Section(ON_NEW_ROWS, "", [report.score(evaluation, preprocessor)]),
            report.episodes(evaluation, preprocessor),
        ]

    def _own_page(self) -> Page:
        return report.monitor_page(self.evaluation_, self.fitted_)

    def _rule(self, training: TrainingData) -> AlarmRule:
        period = cast(timedelta, training.preprocessor.period)
        delay = 1 if self.on_delay is None else -(-parse_duration(self.on_delay) // period)
        if delay > training.table.height // 10:
            raise PlantsenseError(
                f"An on-delay of {self.on_delay} is over a tenth of the history; shorten it."
            )
        return AlarmRule(delay, 1 - self.deadband)

    def _learn(
        self, training: TrainingData, method: str
    ) -> tuple[MonitorEngine, MonitorEvaluation]:
        _log.info("Fitting %s to %s rows", method, f"{training.table.height:,}")
        rule, cut = self._rule(training), training.table.height * 3 // 4
        alarms, trends = self._test(training, cut, rule, method)
        block, end = training.block, int(np.searchsorted(training.source, cut))
        fit = fit_engine(block, training.runs, self.false_alarms, rule, method)
        units = [training.preprocessor.units.get(tag, "") for tag in block.tags]
        steps, spreads = fit.engine.sensitivity(), fit.engine.scaling.spread
        return fit.engine, MonitorEvaluation(
            method,
            self.false_alarms,
            training.preprocessor.zone,
            alarms,
            Sensitivity(list(block.tags), units, steps, spreads),
            FixedLimits.tested(block[:end], block[end:], self.false_alarms),
            [block.tags[tag] for tag in fit.engine.wandering],
            longest_episodes(fit.suspicious, _MOST_SUSPICIOUS),
            fit.left_out,
            trends,
        )

    def _test(
        self, training: TrainingData, cut: int, rule: AlarmRule, method: str
    ) -> tuple[AlarmRecord, list[Trend]]:
        """What a monitor fitted on the rows before `cut` says of those after."""
        early, later = training.rows(slice(cut)), training.rows(slice(cut, None))
        engine = fit_engine(early.block, early.runs, self.false_alarms, rule, method).engine
        said, log = (
            early.replay(engine, self.columns, later).columns,
            _episode_log(early.preprocessor),
        )
        alarms = AlarmRecord.of(later.times, said["score"], said["alarm"], said["suspects"], log)
        return alarms, suspect_trends(early.preprocessor, engine, later.table, alarms.episodes)


def _episode_log(preprocessor: Preprocessor) -> EpisodeLog:
    return EpisodeLog(preprocessor.gap_micros)


def _as_polars(outputs: Any) -> pl.DataFrame:
    if isinstance(outputs, pl.DataFrame):
        return outputs
    # Through lists, because polars' own conversion from pandas needs pyarrow.
    names = [text if isinstance(text, str) else None for text in outputs["suspects"]]
    numbers = {name: outputs[name].to_numpy(float) for name in ("score", "alarm")}
    times = [time.to_pydatetime() for time in outputs["time"]]
    return pl.DataFrame({"time": times, **numbers, "suspects": pl.Series(names, dtype=pl.String)})
