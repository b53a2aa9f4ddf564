"""The `Monitor` class."""

import logging
from dataclasses import replace
from datetime import timedelta
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from plantsense.core.answers import Columns
from plantsense.core.intake import GAP_PERIODS, Intake
from plantsense.core.provenance import Provenance
from plantsense.core.training import Training
from plantsense.data.durations import parse_duration
from plantsense.data.reading import as_table
from plantsense.data.table import micros
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.episodes import (
    EpisodeList,
    EpisodeLog,
    episode_table,
    longest_episodes,
    output_arrays,
)
from plantsense.evaluation.monitor import (
    AlarmRecord,
    FixedLimits,
    MonitorEvaluation,
    Sensitivity,
    Trend,
)
from plantsense.models.base import Fitted, Model
from plantsense.models.monitor.alarms import AlarmRule
from plantsense.models.monitor.fitting import ENGINES, MonitorEngine, check_size, fit_engine
from plantsense.models.monitor.trends import expected_values, suspect_trends

METHODS = (*ENGINES, "compare")
_MOST_SUSPICIOUS = 100
_log = logging.getLogger(__name__)


class Monitor(Model):
    """Learns from normal history alone, then says whether something is wrong, and where.

    `false_alarms` is the share of normal rows that may be in alarm. An alarm starts once the score
    has stayed above 1 for `on_delay` (by default one period, so two rows) and ends once it has
    stayed `deadband` below 1 for as long.

    >>> monitor = Monitor(false_alarms=0.01).fit(normal)
    >>> monitor.episodes(monitor.predict(later))

    It alarms on anything the history never showed, a new but harmless way of running included.
    """

    job = "monitor"
    columns: ClassVar[Columns] = {"score": float, "alarm": int, "suspects": str}

    def __init__(
        self,
        false_alarms: float = 0.01,
        method: str = "auto",
        on_delay: str | timedelta | None = None,
        deadband: float = 0.15,
        **choices: Any,
    ) -> None:
        super().__init__(**choices)
        self.false_alarms = false_alarms
        self.method = method
        self.on_delay = on_delay
        self.deadband = deadband

    def fit(self, data: Any) -> Self:
        """Test on the last quarter of the rows, then learn from all of them."""
        self._check_settings()
        training = Training.choose(as_table(data), self.selection)
        check_size(training.table.height, len(training.tags))
        if not np.ptp(training.intake.guard.limits[:, 2:4], axis=1).any():
            raise PlantsenseError("No tag changes in these rows, so there is nothing to learn.")
        methods = list(ENGINES) if self.method == "compare" else [self.method]
        trials = sorted((self._learn(training, m) for m in methods), key=lambda t: t[1].rank)
        engine, evaluation = trials[0]
        if len(trials) > 1:
            evaluation = replace(evaluation, rivals=[trial[1] for trial in trials[1:]])
        self.fitted_ = Fitted(training.intake, engine, evaluation, Provenance.of(training))
        return self

    def evaluate(self, data: Any, lab: Any = None) -> MonitorEvaluation:
        """The evaluation with the alarms of newer rows in place of those of the test."""
        table = self.rows_for_driver(as_table(data))
        (outputs,) = self.predict_batches([table], lab)
        outputs = outputs.filter(~self.fitted_.intake.is_trained(micros(outputs["time"])))
        alarms = AlarmRecord.of(*output_arrays(outputs), self.episode_log())
        evaluation = cast(MonitorEvaluation, self.fitted_.evaluation)
        trends = suspect_trends(self.fitted_.intake, self._engine, table, alarms.episodes)
        return replace(evaluation, alarms=alarms, trends=trends, is_test=False, rivals=[])

    def expected(self, data: Any) -> pl.DataFrame:
        """`time`, and what each tag should have read then, going by the other tags."""
        intake, table = self.fitted_.intake, self.rows_for_driver(as_table(data))
        columns = expected_values(intake, self._engine, table, intake.tags)
        return pl.DataFrame({"time": table["time"], **columns}, nan_to_null=True)

    def episodes(self, outputs: Any) -> pl.DataFrame:
        """The alarms in what `predict` gave: `start`, `end`, `peak`, `suspects` and `ongoing`."""
        frame, log = _as_polars(outputs), self.episode_log()
        found = log.extend(*output_arrays(frame))
        return episode_table(found, log.current, frame.schema["time"])

    def episode_log(self) -> EpisodeLog:
        """Gathers output rows into episodes as they come."""
        return _episode_log(self.fitted_.intake)

    def remarks(self) -> EpisodeList:
        """Lists the episodes in the batches of `predict_batches`."""
        return EpisodeList(self.episode_log())

    @property
    def _engine(self) -> MonitorEngine:
        return cast(MonitorEngine, self.fitted_.engine)

    def _check_settings(self) -> None:
        if self.method not in METHODS:
            raise unknown_name("monitor method", self.method, METHODS)
        if not _between(1e-6, self.false_alarms, 0.2):
            raise PlantsenseError(
                f"False alarms are a share of the rows from 0.000001 to 0.2, not "
                f"{self.false_alarms}; write 1% as 0.01."
            )
        if not _between(0, self.deadband, 0.5):
            raise PlantsenseError(f"The deadband must be from 0 to 0.5, not {self.deadband}.")

    def _rule(self, training: Training) -> AlarmRule:
        period = cast(timedelta, training.intake.period)
        delay = 1 if self.on_delay is None else -(-parse_duration(self.on_delay) // period)
        if delay > training.table.height // 10:
            raise PlantsenseError(
                f"An on-delay of {self.on_delay} is over a tenth of the history; shorten it."
            )
        return AlarmRule(delay, 1 - self.deadband)

    def _learn(self, training: Training, method: str) -> tuple[MonitorEngine, MonitorEvaluation]:
        _log.info("Fitting %s to %s rows", method, f"{training.table.height:,}")
        rule, cut = self._rule(training), training.table.height * 3 // 4
        alarms, trends = self._test(training, cut, rule, method)
        block, end = training.block, int(np.searchsorted(training.source, cut))
        fit = fit_engine(block, training.runs, self.false_alarms, rule, method)
        units = [training.intake.units.get(tag, "") for tag in block.tags]
        steps, spreads = fit.engine.sensitivity(), fit.engine.scaling.spread
        return fit.engine, MonitorEvaluation(
            method,
            self.false_alarms,
            training.intake.zone,
            alarms,
            Sensitivity(list(block.tags), units, steps, spreads),
            FixedLimits.tested(block[:end], block[end:], self.false_alarms),
            [block.tags[tag] for tag in fit.engine.wandering],
            longest_episodes(fit.suspicious, _MOST_SUSPICIOUS),
            fit.left_out,
            trends,
        )

    def _test(
        self, training: Training, cut: int, rule: AlarmRule, method: str
    ) -> tuple[AlarmRecord, list[Trend]]:
        """What a monitor fitted on the rows before `cut` says of those after."""
        early, later = training.rows(slice(cut)), training.rows(slice(cut, None))
        engine = fit_engine(early.block, early.runs, self.false_alarms, rule, method).engine
        said, log = early.replay(engine, self.columns, later).columns, _episode_log(early.intake)
        alarms = AlarmRecord.of(later.times, said["score"], said["alarm"], said["suspects"], log)
        return alarms, suspect_trends(early.intake, engine, later.table, alarms.episodes)


def _between(low: float, value: object, high: float) -> bool:
    return isinstance(value, float | int | np.floating) and low <= float(value) <= high


def _episode_log(intake: Intake) -> EpisodeLog:
    return EpisodeLog(intake.period_micros * GAP_PERIODS)


def _as_polars(outputs: Any) -> pl.DataFrame:
    if isinstance(outputs, pl.DataFrame):
        return outputs
    # Through lists, because polars' own conversion from pandas needs pyarrow.
    names = [text if isinstance(text, str) else None for text in outputs["suspects"]]
    numbers = {name: outputs[name].to_numpy(float) for name in ("score", "alarm")}
    times = [time.to_pydatetime() for time in outputs["time"]]
    return pl.DataFrame({"time": times, **numbers, "suspects": pl.Series(names, dtype=pl.String)})
