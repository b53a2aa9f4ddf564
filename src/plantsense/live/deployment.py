"""One name in the site file: its running model, and all that outlasts a swap of that model."""

import logging

from plantsense.connections.values import StatusValue, Written
from plantsense.errors import PlantsenseError
from plantsense.jobs.capabilities import Alarm
from plantsense.live.engagement import Engagement
from plantsense.live.instance import ModelInstance, Output
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import OUTPUT_AT_LEAST_EVERY, Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.site import Site
from plantsense.times import NEVER

log = logging.getLogger(__name__)
_LONGEST_REASON = 200  # A PLC's string holds 254 bytes.


class Deployment:
    def __init__(self, site: Site, name: str, journal: Journal, now: int) -> None:
        self.name, self._journal = name, journal
        self.notices: dict[str, str] = {}  # by subject, for the page
        self.engagement = Engagement(name, journal)
        self.episode = journal.open_episode(name)
        self.move: float | None = None
        self._journalled: tuple[int, Output] = NEVER, {}
        self._start(self._config_or_last_good(site), now)
        self.notice("test", self.config.failed_test)
        self.output = self.instance.bad_output("starting")

    @property
    def config(self) -> ModelConfig:
        return self.instance.config

    @property
    def alarm(self) -> int | None:
        """1 or 0; None for a model without an alarm, and for a bad row."""
        return None if (alarm := self._alarm()) is None else int(alarm.is_on)

    def cycle(self, time: int, values: Values) -> None:
        instance, config, self.move = self.instance, self.config, None
        take_over = config.is_closed_loop and self.engagement.watch(time, values, instance)
        if instance.is_due(time):
            self._record(time, instance.step(time, values, take_over))
            self.move = self.engagement.move(time, instance)
        self.output = instance.output
        # A slow model repeats its answer until its period ends, which is too long to be silent.
        if self.output["status"] != "bad" and _has_no_input(config, values):
            self.output = instance.bad_output("no input has a good reading")
        if config.has_alarm or self.episode:
            self._track_alarm(time)

    def pause(self, time: int, cause: str) -> None:
        self.engagement.release(time, cause)
        self.output, self.move = self.instance.bad_output(cause), None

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

    def save(self) -> None:
        self._journal.set_checkpoint(self.name, self.instance.checkpoint())

    def notice(self, subject: str, text: str = "") -> None:
        """Show a problem until the same subject comes without one."""
        if text and text != self.notices.get(subject):
            log.warning("%s: %s", self.name, text)
        self.notices[subject] = text

    def _config_or_last_good(self, site: Site) -> ModelConfig:
        try:
            return ModelConfig.load(site, self.name)
        except PlantsenseError as fault:
            if not (installed := self._journal.installed(self.name)):
                raise
            config = ModelConfig.load(site, self.name, installed.file)
            self.notice("file", f"{fault} The earlier model goes on.")
            return config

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

    def _record(self, time: int, output: Output) -> None:
        when, last = self._journalled
        if output != last or time - when >= OUTPUT_AT_LEAST_EVERY:
            self._journal.add_output(self.name, time, output)
            self._journalled = time, output

    def _alarm(self) -> Alarm | None:
        is_known = self.config.has_alarm and self.output["status"] != "bad"
        return self.config.model.alarm_of(self.output) if is_known else None

    def _track_alarm(self, time: int) -> None:
        """A bad row neither begins an episode nor ends one. A new diagnosis begins a new one."""
        alarm = self._alarm() if self.config.has_alarm else Alarm(False, "")
        if alarm is None:
            return
        if self.episode:
            began, detail = self.episode
            if not alarm.is_on or (alarm.is_diagnosis and alarm.detail != detail):
                self._journal.end_episode(self.name, began, time)
                self.episode = None
        if alarm.is_on and not self.episode:
            self.episode = time, alarm.detail or ""
            self._journal.begin_episode(self.name, *self.episode)


def _has_no_input(config: ModelConfig, values: Values) -> bool:
    return {values[tag] for tag in config.model.tags_} == {None}
