"""The `Monitor` class."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from plantsense.data.table import TIME, PandasFrame, Source, Table, micros, stamps, zone_of
from plantsense.data.tags import match_tags
from plantsense.errors import PlantsenseError
from plantsense.io.reading import as_table
from plantsense.jobs.capabilities import Abilities, Alarm
from plantsense.jobs.model import Model
from plantsense.jobs.monitor import report, verdict
from plantsense.jobs.monitor.accepting import (
    PeakFinder,
    acceptance,
    accepted_rows,
    named_tags,
    without,
)
from plantsense.jobs.monitor.charts.engine import ChartMonitor
from plantsense.jobs.monitor.episodes import (
    EpisodeLog,
    condense,
    episode_table,
    output_arrays,
)
from plantsense.jobs.monitor.evaluation import (
    AlarmRecord,
    FixedLimits,
    MonitorEvaluation,
    Sensitivity,
    Trend,
)
from plantsense.jobs.monitor.findings import Acceptance, Change
from plantsense.jobs.monitor.fitting import MonitorEngine, MonitorFit, check_training, fit_monitor
from plantsense.jobs.monitor.options import METHODS, MonitorOptions
from plantsense.jobs.monitor.running import RunningChanges, SecondFaults
from plantsense.jobs.monitor.summary import AlarmSummary
from plantsense.jobs.monitor.trends import expected_values, suspect_trends
from plantsense.jobs.provenance import Provenance
from plantsense.options.kinds import Several, Tag
from plantsense.reports.page import Page, Section
from plantsense.runtime.driver import Driver
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Status
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.runtime.stream import Stream
from plantsense.runtime.training_data import TrainingData
from plantsense.threads import one_thread
from plantsense.times import ALWAYS, parse_time

_MOST_SUSPICIOUS = 100
log = logging.getLogger(__name__)


class MonitorOutput(NamedTuple):
    """One row of a monitor. The limit of `score` is 1. Tags are joined by `;`."""

    time: object  # as it was given
    score: float | None
    alarm: int | None
    suspects: str | None
    changed: str | None  # tags with a lasting change that no longer alarms, the newest first
    changed_detail: str | None  # by how much, and since when
    status: Status
    reason: str


class _Replay(NamedTuple):
    alarms: AlarmRecord
    changes: list[Change]
    trends: list[Trend]


class Monitor(MonitorOptions, Model[MonitorEngine, MonitorEvaluation, MonitorOutput]):
    """Learns from normal history alone, then says whether something is wrong, and where.

    It cannot tell a fault from a harmless way of running that the history never showed: both
    alarm. On a plant that drifts, both move to `changed` once they are steady.

    Example:
        >>> monitor = Monitor(false_alarms=0.01).fit("normal.csv")
        >>> monitor.episodes(monitor.predict("today.csv"))
    """

    output_type = MonitorOutput
    # A running monitor sees only its own tags. A shutdown that they do not show must be among the
    # rows it learns from, or its centres follow the next one and it alarms long after the start-up.
    own_shutdowns_only = True

    def fit(self, data: Source) -> Self:
        """Test on the last quarter of the rows, then learn from all of them."""
        self.check_options()
        training = TrainingData.choose(
            as_table(data), self.selection(), own_shutdowns_only=self.own_shutdowns_only
        )
        check_training(training, self)
        methods = METHODS if self.method == "compare" else [self.method]
        with one_thread():
            trials = [self._test_and_fit(training, method) for method in methods]
        (fit, evaluation), *others = sorted(trials, key=lambda trial: verdict.rank(trial[1]))
        evaluation = replace(evaluation, rivals=[other for _, other in others])
        return self._keep_fit(fit.preprocessor, fit.engine, evaluation, Provenance.of(training))

    def expected(self, data: Source) -> pl.DataFrame:
        """`time`, and what each tag should have read then, given the other tags."""
        preprocessor, table = self.fitted_.preprocessor, self._rows_of(data)
        columns = expected_values(preprocessor, self.engine_, table, preprocessor.tags)
        return pl.DataFrame({TIME: table[TIME], **columns}, nan_to_null=True)

    def episodes(self, outputs: pl.DataFrame | PandasFrame) -> pl.DataFrame:
        """The alarms in what `predict` gave: `start`, `end`, `peak`, `suspects` and `ongoing`."""
        frame, episodes = _as_polars(outputs), _episode_log(self.fitted_.preprocessor)
        ended = episodes.extend(*output_arrays(frame))
        return episode_table(ended, episodes.ongoing, frame.schema[TIME])

    def changes(self, data: Source) -> pl.DataFrame:
        """What has changed by the end of `data`: `tag`, `since`, `kind`, `size`, `unit`."""
        table = self._rows_of(data)
        rows = [
            vars(each)
            for each in self._replay(self.fitted_.preprocessor, self.engine_, table).changes
        ]
        schema = {"tag": str, "since": int, "kind": str, "size": float, "unit": str}
        frame = pl.DataFrame(rows, schema).fill_nan(None)
        return frame.with_columns(since=stamps(frame["since"].to_numpy(), zone_of(table)))

    @property
    def acceptances_(self) -> tuple[Acceptance, ...]:
        """What has been accepted as normal since the fit, the oldest first."""
        return self.engine_.acceptances if isinstance(self.engine_, ChartMonitor) else ()

    @property
    def abilities(self) -> Abilities:
        can_accept = isinstance(self.engine_, ChartMonitor)
        return Abilities(can_accept=can_accept, accepted=self.acceptances_text())

    def accept(
        self,
        data: Source,
        *,
        tags: Sequence[str] = (),
        start: str | date | None = None,
        end: str | date | None = None,
        note: str = "",
    ) -> Self:
        """Count as normal, too, how `tags` (or all) behaved in `data` from `start` to `end`.

        Without `start`, it is how they behave in the last rows. `undo_accept` takes this back.
        """
        engine, preprocessor = self._chart_engine(), self.fitted_.preprocessor
        chosen = match_tags(Several(Tag()).check(tags), [*preprocessor.tags])
        if not chosen and start is None:
            raise PlantsenseError("Name the tags to accept (--tags), or the period (--from).")
        table = self._rows_of(data)
        last = ALWAYS if end is None else parse_time(end, zone_of(table), end=True)
        table = Table.of(table.filter(micros(table[TIME]) <= last), table.about)
        outputs = replay(Driver(preprocessor, engine, self.columns), table).columns
        answered = np.flatnonzero(np.isfinite(outputs["alarm"]))
        times = micros(table[TIME])[answered]
        if start is None:
            times = times[-accepted_rows(engine.charts.adaptation) :]
        else:
            times = times[times >= parse_time(start, zone_of(table))]
        if not len(times):
            raise PlantsenseError("The monitor can score no row of the data in that period.")
        finder = PeakFinder(engine, int(times[0]))
        replay(Driver(preprocessor, finder, {"score": float}), table)
        last_row = {name: column[answered[-1]] for name, column in outputs.items()}
        named = named_tags(last_row, preprocessor.tags)
        period, peaks = (int(times[0]), int(times[-1])), [bank.peaks for bank in finder.banks]
        new = acceptance(engine.acceptances, preprocessor.tags, chosen, named, period, peaks, note)
        return self._with_acceptances([*engine.acceptances, new])

    def undo_accept(self, number: int) -> Self:
        """Take back one of `acceptances_`, counted from 1."""
        return self._with_acceptances(without(self.acceptances_, number))

    def summary(self) -> str:
        return "\n\n".join(filter(None, [super().summary(), self.acceptances_text()]))

    def acceptances_text(self) -> str:
        zone = self.fitted_.preprocessor.zone
        lines = [f"  {k}. {each.describe(zone)}" for k, each in enumerate(self.acceptances_, 1)]
        return "\n".join(["Accepted as normal since the fit:", *lines]) if lines else ""

    def output_summary(self) -> AlarmSummary:
        return AlarmSummary(_episode_log(self.fitted_.preprocessor))

    @property
    def has_alarm(self) -> bool:
        return True

    def alarm_of(self, output: Mapping[str, Any]) -> Alarm:
        return Alarm(bool(output["alarm"]), output["suspects"])

    def fault_counter(self) -> SecondFaults:
        preprocessor = self.fitted_.preprocessor
        return SecondFaults(_episode_log(preprocessor), preprocessor.period_micros or 1)

    def change_list(self, stream: Stream[Any]) -> RunningChanges | None:
        if not isinstance(self.engine_, ChartMonitor):
            return None
        return RunningChanges(self.engine_, self.fitted_.preprocessor, stream)

    def evidence(self, evaluation: MonitorEvaluation, preprocessor: Preprocessor) -> list[Section]:
        return report.evidence(evaluation, preprocessor)

    def _own_page(self) -> Page:
        return report.monitor_page(self.evaluation_, self.fitted_.preprocessor, self.acceptances_)

    def _evaluate(
        self, table: Table, lab: Source | None, events: Source | None
    ) -> MonitorEvaluation:
        """The evaluation with the alarms of newer rows in place of those of the test."""
        table = self.rows_for_driver(table)
        found = self._replay(self.fitted_.preprocessor, self.engine_, table)._asdict()
        return replace(self.evaluation_, **found, zone=zone_of(table), is_test=False, rivals=[])

    def _test_and_fit(
        self, training: TrainingData, method: str
    ) -> tuple[MonitorFit, MonitorEvaluation]:
        log.info("Fitting %s to %s rows", method, f"{training.table.height:,}")
        cut = training.table.height * 3 // 4
        early = fit_monitor(training.rows(slice(cut)), self, method)
        test = self._replay(early.preprocessor, early.engine, training.table[cut:])
        fit, block = fit_monitor(training, self, method), training.block
        engine, end = fit.engine, int(np.searchsorted(training.source, cut))
        units = [training.preprocessor.units.get(tag, "") for tag in block.tags]
        settling_rows, drifting = 0, []
        if isinstance(engine, ChartMonitor):
            rule, drifting = engine.charts.adaptation, engine.drifting_tags.tolist()
            settling_rows = rule.drifts * rule.settling_rows
        return fit, MonitorEvaluation(
            method=method,
            false_alarms=self.false_alarms,
            zone=training.preprocessor.zone,
            **test._asdict(),
            sensitivity=Sensitivity(
                [*block.tags], units, engine.sensitivity(), engine.scales.spread
            ),
            baseline=FixedLimits.tested(block[:end], block[end:], self.false_alarms),
            settling_time=settling_rows * training.period_micros,
            drifting_tags=[block.tags[tag] for tag in drifting],
            suspicious=condense(fit.suspicious, _MOST_SUSPICIOUS),
            suspicious_left_out=fit.left_out,
            other_levels=fit.other_levels,
        )

    def _replay(
        self, preprocessor: Preprocessor, engine: MonitorEngine, table: pl.DataFrame
    ) -> _Replay:
        """What the engine says of the rows outside its training period."""
        driver = Driver(preprocessor, engine, self.columns)
        outputs, times = replay(driver, table), micros(table[TIME])
        unseen = ~preprocessor.is_trained(times)
        scores, alarm, suspects = (
            outputs.columns[n][unseen] for n in ("score", "alarm", "suspects")
        )
        alarms = AlarmRecord.of(times[unseen], scores, alarm, suspects, _episode_log(preprocessor))
        changes = []
        if isinstance(engine, ChartMonitor) and unseen.any():
            changes = engine.changes(driver.state.engine, preprocessor.tags)
        return _Replay(alarms, changes, suspect_trends(preprocessor, engine, table, alarms))

    def _rows_of(self, data: Source) -> Table:
        (table,), _ = self._in_learned_units([as_table(data)], None)
        return self.rows_for_driver(table)

    def _chart_engine(self) -> ChartMonitor:
        if not isinstance(self.engine_, ChartMonitor):
            raise PlantsenseError("A PCA monitor cannot accept a change; refit it on newer data.")
        return self.engine_

    def _with_acceptances(self, acceptances: Sequence[Acceptance]) -> Self:
        fitted, engine = self.fitted_, replace(self._chart_engine(), acceptances=tuple(acceptances))
        return self._keep_fit(fitted.preprocessor, engine, self.evaluation_, fitted.provenance)


def _episode_log(preprocessor: Preprocessor) -> EpisodeLog:
    return EpisodeLog(preprocessor.tags, preprocessor.gap_micros)


def _as_polars(outputs: Any) -> pl.DataFrame:
    if isinstance(outputs, pl.DataFrame):
        return outputs
    # Through lists, because polars' own conversion from pandas needs pyarrow.
    names = [text if isinstance(text, str) else None for text in outputs["suspects"]]
    numbers = {name: outputs[name].to_numpy(float) for name in ("score", "alarm")}
    times = [time.to_pydatetime() for time in outputs[TIME]]
    return pl.DataFrame({TIME: times, **numbers, "suspects": pl.Series(names, dtype=pl.String)})
