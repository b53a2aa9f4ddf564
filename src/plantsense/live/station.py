"""One name in the site file: its running model, and all that outlasts a swap of that model."""

import logging

from plantsense.errors import PlantsenseError
from plantsense.live.engagement import Engagement
from plantsense.live.history import NEVER, OUTPUT_AT_LEAST_EVERY, Values
from plantsense.live.journal import Journal
from plantsense.live.links.base import Status, Written
from plantsense.live.plan import Plan
from plantsense.live.site import Site
from plantsense.live.worker import Output, Worker

log = logging.getLogger(__name__)
_LONGEST_REASON = 200  # A PLC's string holds 254 bytes.


class Station:
    def __init__(self, site: Site, name: str, journal: Journal, now: int) -> None:
        self.name, self._journal = name, journal
        self.notices: dict[str, str] = {}  # by subject, for the page
        self.engagement = Engagement(name, journal)
        self.episode = journal.open_episode(name)
        self.move: float | None = None
        self._journalled: tuple[int, Output] = NEVER, {}
        self._start(self._plan_or_last_good(site), now)
        self.notice("test", self.plan.failed_test)
        self.output = self.worker.refusal("starting")

    @property
    def plan(self) -> Plan:
        return self.worker.plan

    @property
    def alarm(self) -> int | None:
        """A classifier alarms on any label but the normal one."""
        if self.plan.job == "monitor" or self.output["status"] == "bad":
            return self.output.get("alarm")
        return int(self.output["label"] != self.plan.normal)

    def cycle(self, time: int, values: Values) -> None:
        worker, plan, self.move = self.worker, self.plan, None
        take_over = plan.closes and self.engagement.watch(time, values, worker)
        if worker.is_due(time):
            self._record(time, worker.step(time, values, take_over))
            self.move = self.engagement.move(time, worker)
        self.output = worker.output
        # A slow model repeats its answer until its period ends, which is too long to be silent.
        if self.output["status"] != "bad" and _is_blind(plan, values):
            self.output = worker.refusal("no input has a good reading")
        if plan.has_alarm or self.episode:
            self._track_alarm(time)

    def pause(self, time: int, cause: str) -> None:
        self.engagement.release(time, cause)
        self.output, self.move = self.worker.refusal(cause), None

    def values(self) -> dict[str, Written]:
        """The outputs that have a value now."""
        found = self.output | {"output": self.move, "advice": self.output.get("output")}
        if self.plan.has_alarm:
            found["alarm"] = self.alarm
        del found["status"], found["reason"]
        return {what: value for what, value in found.items() if value is not None}

    def health(self, write_fault: str = "", beat: int | None = None) -> dict[str, Written]:
        """A controller's heartbeat means that its output is valid, so it beats only engaged."""
        output = self.worker.refusal(write_fault) if write_fault else self.output
        health = {"status": Status(output["status"]), "reason": output["reason"][:_LONGEST_REASON]}
        beats = not write_fault
        if self.plan.job == "controller":
            beats = self.engagement.engaged
            health["engaged"] = int(beats)
        return health | ({"heartbeat": beat} if beats and beat is not None else {})

    def install(self, worker: Worker) -> None:
        self.worker, self.engagement.new_model = worker, True
        self._journal.set_installed(self.name, worker.installed)
        self._journal.add_event(worker.since, self.name, "installed", worker.plan.fingerprint[:12])
        self.notice("test", worker.plan.failed_test)
        self.save()

    def save(self) -> None:
        self._journal.set_checkpoint(self.name, self.worker.checkpoint())

    def notice(self, subject: str, text: str = "") -> None:
        """Show a problem until the same subject comes without one."""
        if text and text != self.notices.get(subject):
            log.warning("%s: %s", self.name, text)
        self.notices[subject] = text

    def _plan_or_last_good(self, site: Site) -> Plan:
        try:
            return Plan.load(site, self.name)
        except PlantsenseError as fault:
            if not (installed := self._journal.installed(self.name)):
                raise
            plan = Plan.load(site, self.name, installed.file)
            self.notice("file", f"{fault} The earlier model goes on.")
            return plan

    def _start(self, plan: Plan, now: int) -> None:
        installed = self._journal.installed(self.name)
        if installed and installed.fingerprint == plan.fingerprint:
            try:
                self.worker = Worker(plan, installed, self._journal.checkpoint(self.name))
                return self.worker.resume(self._journal)
            except PlantsenseError as fault:
                log.warning("%s starts afresh: %s", self.name, fault)
        worker = Worker.new(plan, now)
        for _ in worker.warm(self._journal):
            pass
        self.install(worker)

    def _record(self, time: int, output: Output) -> None:
        when, last = self._journalled
        if output != last or time - when >= OUTPUT_AT_LEAST_EVERY:
            self._journal.add_output(self.name, time, output)
            self._journalled = time, output

    def _track_alarm(self, time: int) -> None:
        """A bad row neither begins an episode nor ends one. A new label begins a new one."""
        alarm, label = self.alarm if self.plan.has_alarm else 0, self.output.get("label")
        if self.episode and (alarm == 0 or label not in (None, self.episode[1])):
            self._journal.end_episode(self.name, self.episode[0], time)
            self.episode = None
        if alarm and not self.episode:
            self.episode = time, label or self.output.get("suspects") or ""
            self._journal.begin_episode(self.name, *self.episode)


def _is_blind(plan: Plan, values: Values) -> bool:
    return {values[tag] for tag in plan.model.tags_} == {None}
