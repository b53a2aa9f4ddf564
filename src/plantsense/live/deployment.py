"""One name in the site file: its running model, and all that outlasts a swap of that model."""

import logging

from plantsense.connections.values import Reading, StatusValue, Written
from plantsense.errors import PlantsenseError
from plantsense.jobs.capabilities import Alarm
from plantsense.live.engagement import Engagement
from plantsense.live.instance import ModelInstance, Output
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import OUTPUT_AT_LEAST_EVERY, Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.replacement import file_mark, replaced_by
from plantsense.times import NEVER

log = logging.getLogger(__name__)
_LONGEST_REASON = 200  # A PLC's string holds 254 bytes.


class Deployment:
    def __init__(self, config: ModelConfig, refusal: str, journal: Journal, now: int) -> None:
        """`refusal` says why `config` is not the model in the file, if it is not."""
        name = config.name
        self.name, self._journal = name, journal
        self.notices: dict[str, str] = {}  # by subject, for the page
        self.engagement = Engagement(name, journal)
        self.episodes = journal.open_episodes(name)
        self.move: float | None = None
        self._journalled: tuple[int, Output] = NEVER, {}
        self.held_results = 0  # lab results that wait for a person
        self._is_last_result_held = False
        if (old := replaced_by(config, journal)) and set(config.tags) - set(old.tags):
            config = old  # A swap follows, if the tags that only the new model needs give readings.
        self._start(config, now)
        self.notice("file", refusal)
        if not refusal:
            journal.set_mark(file_mark(name), config.settings.file.name)
        self._count_held_results()
        self.notice("test", self.config.failed_test)
        self.output = self.instance.bad_output("starting")

    @property
    def config(self) -> ModelConfig:
        return self.instance.config

    @property
    def alarm(self) -> int | None:
        """1 or 0; None for a model without an alarm, and for a bad row."""
        return None if (alarm := self._alarm()) is None else int(alarm.is_on)

    @property
    def alarm_detail(self) -> str:
        """The suspects or the fault now, which may differ from those at the episode's start."""
        return (alarm.detail or "") if (alarm := self._alarm()) and alarm.is_on else ""

    def cycle(self, time: int, values: Values, readings: dict[str, Reading]) -> None:
        instance, config, self.move, take_over = self.instance, self.config, None, False
        if config.is_closed_loop:
            self.engagement.valve.observe(time, readings.get(config.loop.manipulated), config)
            take_over = self.engagement.watch(time, values, instance)
        second_fault = ""
        if instance.is_due(time):
            instance.step(time, values, take_over)
            self.move = self.engagement.move(time, instance)
            second_fault = (
                instance.faults.new_fault(time, instance.output) if instance.faults else ""
            )
        self._show(time, self._judged(instance.output, values))
        if config.has_alarm or self.episodes:
            self._track_alarm(time, second_fault)

    def pause(self, time: int, cause: str) -> None:
        self.engagement.release(time, cause)
        self.move = None
        self._show(time + 1, self.instance.bad_output(cause))  # The last cycle keeps its output.

    def values(self) -> dict[str, Written]:
        """The outputs that have a value now."""
        found = self.output | {"output": self.move, "advice": self.output.get("output")}
        found["alarm"] = self.alarm
        del found["status"], found["reason"]
        return {what: value for what, value in found.items() if value is not None}

    def health(self, write_fault: str = "", beat: int | None = None) -> dict[str, Written]:
        """A controller's heartbeat means that its output is valid, so it beats only engaged."""
        output = self.instance.bad_output(write_fault) if write_fault else self.output
        health = {
            "status": StatusValue(output["status"]),
            "reason": output["reason"][:_LONGEST_REASON],
        }
        beats = not write_fault
        if self.config.has_loop:
            beats = self.engagement.engaged
            health["engaged"] = int(beats)
        return health | ({"heartbeat": beat} if beats and beat is not None else {})

    def install(self, instance: ModelInstance) -> None:
        self.instance, self.engagement.new_model = instance, True
        self._journal.set_installed(self.name, instance.installed)
        self._journal.add_event(
            instance.since, self.name, "installed", instance.config.fingerprint[:12]
        )
        self.notice("test", instance.config.failed_test)
        self.save()

    def take_lab(self) -> None:
        """Call after the journal has got lab entries."""
        self.instance.take_lab(self._journal)
        self._count_held_results()

    def save(self) -> None:
        self._journal.set_checkpoint(self.name, self.instance.checkpoint())

    def notice(self, subject: str, text: str = "") -> None:
        """Show a problem until the same subject comes without one."""
        if text and text != self.notices.get(subject):
            log.warning("%s: %s", self.name, text)
        self.notices[subject] = text

    def _count_held_results(self) -> None:
        held = self._journal.lab_entries_in(self.name, "held")
        held = [entry for entry in held if entry.analysis in self.config.analyses]
        self.held_results = len(held)
        self._is_last_result_held = any(
            not self._journal.samples(self.name, entry.analysis, entry.sampled, 1) for entry in held
        )

    def _start(self, config: ModelConfig, now: int) -> None:
        installed = self._journal.installed(self.name)
        if installed and installed.fingerprint == config.fingerprint:
            try:
                self.instance = ModelInstance(
                    config, installed, self._journal.checkpoint(self.name)
                )
                return self.instance.resume(self._journal)
            except PlantsenseError as fault:
                log.warning("%s starts afresh: %s", self.name, fault)
        instance = ModelInstance.new(config, now)
        for _ in instance.warm(self._journal):
            pass
        self.install(instance)

    def _judged(self, output: Output, values: Values) -> Output:
        """The model's output, with what only the runner knows against it."""
        if output["status"] == "bad":
            return output
        # A slow model repeats its answer until its period ends, which is too long to be silent.
        if has_no_input(self.config, values):
            return self.instance.bad_output("no input has a good reading")
        if self.engagement.valve.is_stuck:
            return _uncertain(output, f"{self.config.loop.manipulated} did not follow the output")
        if self._is_last_result_held:
            return _uncertain(output, "the last lab result is implausible and waits for a person")
        return output

    def _show(self, time: int, output: Output) -> None:
        """The page, the plant and the journal all get this one output."""
        self.output, (when, last) = output, self._journalled
        if output != last or time - when >= OUTPUT_AT_LEAST_EVERY:
            self._journal.add_output(self.name, time, output)
            self._journalled = time, output

    def _alarm(self) -> Alarm | None:
        is_known = self.config.has_alarm and self.output["status"] != "bad"
        return self.config.model.alarm_of(self.output) if is_known else None

    def _track_alarm(self, time: int, second_fault: str) -> None:
        """A bad row neither begins an episode nor ends one. A new diagnosis replaces the old."""
        alarm = self._alarm() if self.config.has_alarm else Alarm(False, "")
        if alarm is None:
            return
        for began, detail in [*self.episodes]:
            if not alarm.is_on or (alarm.is_diagnosis and alarm.detail != detail):
                self._journal.end_episode(self.name, began, time)
                self.episodes.remove((began, detail))
        if alarm.is_on and (second_fault or not self.episodes):
            self.episodes.append((time, second_fault or alarm.detail or ""))
            self._journal.begin_episode(self.name, *self.episodes[-1])


def _uncertain(output: Output, cause: str) -> Output:
    reason = "; ".join(filter(None, [cause, output["reason"]]))
    return output | {"status": "uncertain", "reason": reason}


def has_no_input(config: ModelConfig, values: Values) -> bool:
    return {values[tag] for tag in config.model.tags_} == {None}
