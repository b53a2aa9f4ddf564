"""One model's stream, stepped alike by live cycles and by the journal's."""

import logging
import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.live.history import NEVER, Checkpoint, History, Installed, Values
from plantsense.live.plan import Plan
from plantsense.live.times import DAY, as_utc, offset_at
from plantsense.times import from_micros

log = logging.getLogger(__name__)
Output = dict[str, Any]
_FAILURES_BEFORE_A_FRESH_START = 10
_WARM_PERIODS, _MOST_WARM_PERIODS = 500, 20_000


class Worker:
    def __init__(self, plan: Plan, installed: Installed, checkpoint: Checkpoint | None) -> None:
        self.plan, self.since, self._offset = plan, installed.since, installed.clock_offset
        self.stream = plan.model.start(checkpoint.state if checkpoint else None)
        self.time, self._lab_id = checkpoint[:2] if checkpoint else (NEVER, 0)
        self.saved_at, self.unsaved_steps = self.time, 0
        self.output = self.refusal("starting")
        self.failures = 0

    @classmethod
    def new(cls, plan: Plan, now: int) -> "Worker":
        """A model that knows only local times keeps today's offset, so no hour comes twice."""
        zoned = plan.model.fitted_.preprocessor.zone is not None
        offset = None if zoned else offset_at(now, plan.site.settings.timezone)
        return cls(plan, Installed(plan.fingerprint, now, offset, plan.file), None)

    @property
    def installed(self) -> Installed:
        return Installed(self.plan.fingerprint, self.since, self._offset, self.plan.file)

    def is_due(self, time: int) -> bool:
        return time // self.plan.every > self.time // self.plan.every

    def step(self, time: int, values: Values, take_over: bool = False) -> Output:
        """A model that fails gives a bad row, and troubles no other."""
        self.time, self.unsaved_steps = time, self.unsaved_steps + 1
        try:
            if take_over:
                self.stream.state.take_over()
            row = self.stream.step(self._moment(time), values, setpoint=self.setpoint(values))
            self.output, self.failures = dict(zip(row._fields[1:], row[1:], strict=True)), 0
        except Exception as fault:
            self._note_failure(fault)
        return self.output

    def setpoint(self, values: Values) -> float | None:
        if not isinstance(source := self.plan.setpoint, str):
            return source
        return value if isinstance(value := values.get(source), float) else math.nan

    def take_lab(self, history: History, since: int = NEVER) -> None:
        """Hand the stream the journal's new results. Each waits there until it was reported."""
        analyses = self.plan.analyses
        for result in history.lab_results(self.plan.name, self._lab_id) if analyses else ():
            self._lab_id = result.id
            if result.sampled < since or result.analysis not in analyses:
                continue
            sampled, reported = self._moment(result.sampled), self._moment(result.reported)
            analysis = None if result.analysis == analyses[0] else result.analysis
            try:
                self.stream.add_lab(sampled, result.value, reported, analysis=analysis)
            except PlantsenseError as fault:
                log.warning("%s: %s", self.plan.name, fault)

    def resume(self, history: History) -> None:
        """Repeat the steps between the checkpoint and the model's last one."""
        name = self.plan.name
        take_overs, end = history.take_overs(name, self.time), history.last_step(name)
        self.take_lab(history)
        for time, values in history.cycles(self.plan.inputs, self.time, self.plan.every):
            if time > end:
                break
            self.step(time, values, time in take_overs)

    def warm(self, history: History) -> Iterator[None]:
        """Run the journal's recent past, a row per period, pausing after each.

        That fills the filters, and lets a sensor place the samples that are still at the lab.
        """
        period, last = self.plan.period, history.last_cycle()
        reach = _WARM_PERIODS * period
        if self.plan.job == "sensor":
            reach = min(max(DAY, 3 * self.plan.lab_delay), _MOST_WARM_PERIODS * period)
        self.take_lab(history, since=last - 2 * reach)
        for time, values in history.cycles(self.plan.inputs, last - reach - 1, period or 1):
            self.step(time, values)
            yield
        self.take_lab(history)

    def checkpoint(self) -> Checkpoint:
        self.saved_at, self.unsaved_steps = self.time, 0
        try:
            state = self.stream.snapshot()
        except Exception as fault:  # A state that cannot be saved is not one to go on with.
            self._note_failure(fault)
            self.stream = self.plan.model.start()
            state = self.stream.snapshot()
        return Checkpoint(self.time, self._lab_id, state)

    def refusal(self, reason: str) -> Output:
        return dict.fromkeys(self.plan.model.columns) | {"status": "bad", "reason": reason}

    def _moment(self, time: int) -> datetime:
        return as_utc(time) if self._offset is None else from_micros(time + self._offset)

    def _note_failure(self, fault: Exception) -> None:
        self.output = self.refusal(f"the model failed: {fault or type(fault).__name__}")
        self.failures += 1
        if self.failures == 1:
            log.warning("%s: %s", self.plan.name, self.output["reason"])
        if self.failures % _FAILURES_BEFORE_A_FRESH_START == 0:
            self.stream = self.plan.model.start()
