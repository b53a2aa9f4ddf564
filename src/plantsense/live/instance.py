"""One model's stream, stepped alike by live cycles and by the journal's."""

import logging
import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.jobs.capabilities import ChangeList
from plantsense.live.decay import LabAccuracy
from plantsense.live.journal_reader import Checkpoint, InstalledModel, JournalReader, Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.timestamps import offset_at
from plantsense.times import ALWAYS, NEVER, from_micros

log = logging.getLogger(__name__)
Output = dict[str, Any]
_FAILURES_BEFORE_A_FRESH_START = 10


class ModelInstance:
    def __init__(
        self, config: ModelConfig, installed: InstalledModel, checkpoint: Checkpoint | None
    ) -> None:
        self.config, self.since, self._offset = config, installed.since, installed.clock_offset
        self.stream = config.model.start(checkpoint.state if checkpoint else None)
        self.time, self.lab_id = checkpoint[:2] if checkpoint else (NEVER, 0)
        self.saved_at, self.unsaved_steps = self.time, 0
        self.output = self.bad_output("starting")
        self.failures = 0
        self.faults = config.model.fault_counter()
        self.accuracy = LabAccuracy(config, self.since)

    @classmethod
    def new(cls, config: ModelConfig, now: int) -> "ModelInstance":
        """A model that knows only local times keeps today's offset, so no hour comes twice."""
        zoned = config.model.fitted_.preprocessor.zone is not None
        offset = None if zoned else offset_at(now, config.site.settings.timezone)
        return cls(config, InstalledModel(config.fingerprint, now, offset, config.file), None)

    @property
    def installed(self) -> InstalledModel:
        return InstalledModel(self.config.fingerprint, self.since, self._offset, self.config.file)

    @property
    def change_list(self) -> ChangeList | None:
        return self.config.model.change_list(self.stream)

    def is_due(self, time: int) -> bool:
        return time // self.config.every > self.time // self.config.every

    def step(self, time: int, values: Values, take_over: bool = False) -> Output:
        """A model that fails gives a bad row, and does not affect the others."""
        self.time, self.unsaved_steps = time, self.unsaved_steps + 1
        try:
            if take_over:
                self.stream.state.take_over()
            row = self.stream.step(self._moment(time), values, setpoint=self._setpoint(values))
            self.output, self.failures = dict(zip(row._fields[1:], row[1:], strict=True)), 0
        except Exception as fault:
            self._note_failure(fault)
        return self.output

    def take_lab(self, reader: JournalReader, since: int = NEVER) -> None:
        """Hand the stream the journal's new results. Each waits there until it was reported."""
        analyses = self.config.analyses
        for result in reader.lab_results(self.config.name, self.lab_id) if analyses else ():
            self.lab_id = result.id
            if result.sampled < since or result.analysis not in analyses:
                continue
            if self._is_training_in_other_offset(result.sampled):
                continue
            sampled, reported = self._moment(result.sampled), self._moment(result.reported)
            analysis = None if result.analysis == analyses[0] else result.analysis
            try:
                if result.counts:
                    self.stream.add_lab(sampled, result.value, reported, analysis=analysis)
                else:  # A held correction, too, means that the earlier value was wrong.
                    self.stream.withdraw_lab(sampled, reported, analysis=analysis)
            except PlantsenseError as fault:
                log.warning("%s: %s", self.config.name, fault)

    def resume(self, reader: JournalReader) -> None:
        """Repeat the steps between the checkpoint and the model's last one."""
        for _ in self.follow(reader, until=reader.last_step(self.config.name)):
            pass

    def follow(
        self, reader: JournalReader, after: int = NEVER, until: int = ALWAYS
    ) -> Iterator[None]:
        """Take the journal's later cycles as they were taken live, pausing after each."""
        after = max(after, self.time)
        take_overs = reader.take_overs(self.config.name, after)
        self.take_lab(reader)
        for time, values in reader.cycles(self.config.inputs, after, self.config.every):
            if time > until:
                break
            self.step(time, values, time in take_overs)
            yield

    def warm(self, reader: JournalReader) -> Iterator[None]:
        """Run the journal's recent past, a row per period, pausing after each.

        That fills the filters, and lets a sensor place the samples that are still at the lab.
        """
        period, reach, last = self.config.period, self.config.reach, reader.last_cycle()
        self.take_lab(reader, since=last - 2 * reach)
        for time, values in reader.cycles(self.config.inputs, last - reach - 1, period or 1):
            self.step(time, values)
            yield
        self.take_lab(reader)

    def checkpoint(self) -> Checkpoint:
        self.saved_at, self.unsaved_steps = self.time, 0
        try:
            state = self.stream.snapshot()
        except Exception as fault:  # A state that cannot be saved is not one to go on with.
            self._note_failure(fault)
            self.stream = self.config.model.start()
            state = self.stream.snapshot()
        return Checkpoint(self.time, self.lab_id, state)

    def bad_output(self, reason: str) -> Output:
        return dict.fromkeys(self.config.model.columns) | {"status": "bad", "reason": reason}

    def _setpoint(self, values: Values) -> float | None:
        if not self.config.has_loop:
            return None
        value = self.config.setpoint_in(values)
        return value if isinstance(value, int | float) else math.nan

    def _is_training_in_other_offset(self, sampled: int) -> bool:
        """The fit knew such a sample by another hour, so it would count twice or replace one."""
        trained = self.config.model.fitted_.preprocessor.trained
        if self._offset is None or not trained:
            return False
        offset = offset_at(sampled, self.config.site.settings.timezone)
        return offset != self._offset and sampled + min(offset, self._offset) <= trained[1]

    def _moment(self, time: int) -> datetime:
        return from_micros(time + (self._offset or 0), "UTC" if self._offset is None else None)

    def _note_failure(self, fault: Exception) -> None:
        self.output = self.bad_output(f"the model failed: {fault or type(fault).__name__}")
        self.failures += 1
        if self.failures == 1:
            log.warning("%s: %s", self.config.name, self.output["reason"])
        if self.failures % _FAILURES_BEFORE_A_FRESH_START == 0:
            self.stream = self.config.model.start()
