"""A model together with its part of the site file, once they are known to suit each other."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from plantsense.durations import format_duration, parse_duration
from plantsense.errors import PlantsenseError
from plantsense.jobs.loading import loads
from plantsense.live.settings import ModelSettings, OpcUaSettings
from plantsense.live.site import Site
from plantsense.live.times import span
from plantsense.modelfile.archive import read_bytes

_JOB_OF_SETTING = {
    "lab": "sensor",
    **dict.fromkeys(("mode", "permissive", "setpoint", "limits", "rate_limit"), "controller"),
}


@dataclass(frozen=True)
class Plan:
    site: Site
    name: str
    model: Any
    file: bytes

    @classmethod
    def load(cls, site: Site, name: str, file: bytes | None = None) -> "Plan":
        path = site.settings.models[name].file
        file = file or read_bytes(path)
        plan = cls(site, name, loads(file, str(path)), file)
        try:
            plan._check()
        except PlantsenseError as fault:
            raise PlantsenseError(f"models.{name}: {fault}") from None
        return plan

    @cached_property
    def settings(self) -> ModelSettings:
        return self.site.settings.models[self.name]

    @property
    def job(self) -> str:
        return self.model.job

    @property
    def fingerprint(self) -> str:
        return self.model.fitted_.fingerprint

    @property
    def failed_test(self) -> str:
        """The verdict of the fit, if that was bad."""
        if self.model.verdict_.level != "bad":
            return ""
        return f"{self.settings.file.name} failed its own test. {self.model.verdict_}"

    @property
    def period(self) -> int:
        """Zero for a model of independent samples."""
        return self.model.fitted_.preprocessor.period_micros

    @cached_property
    def every(self) -> int:
        """A controller steps at its own period. The others take every cycle, and average."""
        return self.period if self.job == "controller" else 1

    @cached_property
    def setpoint(self) -> float | str | None:
        chosen = self.settings.setpoint
        return getattr(self.model, "setpoint", None) if chosen is None else chosen

    @cached_property
    def inputs(self) -> list[str]:
        """The tags that a step needs."""
        return [*self.model.tags_, *([self.setpoint] if isinstance(self.setpoint, str) else [])]

    @cached_property
    def tags(self) -> list[str]:
        """All that must be read for this model."""
        lab = self.settings.lab
        others = [self.settings.permissive if self.closes else None]
        others += [lab.tag, lab.sampled_tag] if lab else []
        return [*self.inputs, *filter(None, others)]

    @property
    def analyses(self) -> list[str]:
        """What the lab may report: the target first."""
        if self.job != "sensor":
            return []
        return [self.model.target, *self.model.fitted_.preprocessor.binding.analyses]

    @property
    def lab_delay(self) -> int:
        lab = self.settings.lab
        delay = lab.delay if lab and lab.delay is not None else self.model.lab_delay
        return span(parse_duration(delay or "0"))

    @property
    def has_alarm(self) -> bool:
        return self.job == "monitor" or self.normal is not None

    @property
    def normal(self) -> str | None:
        """A classifier's label for fault-free operation, if it has one."""
        return self.model.evaluation_.normal if self.job == "classifier" else None

    @property
    def closes(self) -> bool:
        """Whether it may move a valve."""
        return self.settings.mode == "closed" and not self.site.settings.read_only

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.settings.limits or self.model.limits
        return low, high

    @property
    def largest_move(self) -> float:
        rates = self.settings.rate_limit, self.model.rate_limit
        return min(rate or math.inf for rate in rates) * self.period / 60e6

    @property
    def purpose(self) -> tuple[Any, ...]:
        """What a model must share with the one it replaces."""
        roles = ("target", "controlled", "manipulated")
        return self.job, *(getattr(self.model, role, None) for role in roles)

    def is_plausible(self, tag: str, value: float) -> bool:
        """Whether the model takes this for a reading at all, which it does not for -9999."""
        preprocessor = self.model.fitted_.preprocessor
        limits, position = preprocessor.limits, preprocessor.tags.index(tag)
        return bool(limits.lowest[position] <= value <= limits.highest[position])

    def _check(self) -> None:
        for setting in self.settings.model_fields_set & _JOB_OF_SETTING.keys():
            if (job := _JOB_OF_SETTING[setting]) != self.job:
                raise PlantsenseError(f"{setting} is for a {job}, and this model is a {self.job}.")
        for tag in self.tags:
            self.site.link_of(tag)
        if self.settings.lab and self.settings.lab.topic and not self.site.is_replay:
            self.site.lab_link(self.name)
        self._check_writes()
        if not self.site.is_replay:
            self._check_cycle()
        if self.job == "controller":
            self._check_controller()

    def _check_writes(self) -> None:
        known = dict.fromkeys([*self.model.columns, "status", "reason", "heartbeat"])
        known |= dict.fromkeys(["alarm"] * self.has_alarm)
        known |= dict.fromkeys(["advice", "engaged"] * (self.job == "controller"))
        listed = self.settings.write.keys()
        for what in sorted(listed - known.keys()):
            raise PlantsenseError(f"there is no {what!r} to write; it has {', '.join(known)}.")
        if listed - {"reason", "heartbeat", "engaged", "output"} and "status" not in listed:
            raise PlantsenseError(
                "write must list status too, or the plant could not tell a stale value from a "
                "good one."
            )

    def _check_cycle(self) -> None:
        cycle, period = self.site.cycle, self.period
        if 0 < period < cycle or (self.job == "controller" and period % cycle):
            every = format_duration(self.model.fitted_.preprocessor.period)
            raise PlantsenseError(
                f"the model takes a row every {every}; set cycle to that, or to a whole part of it."
            )

    def _check_controller(self) -> None:
        if self.setpoint is None:
            raise PlantsenseError("a controller needs setpoint, as a number or a tag.")
        (low, high), (lowest, highest) = self.limits, self.model.limits
        if not lowest <= low < high <= highest:
            raise PlantsenseError(
                f"limits must be a low and a high number within {lowest:g} to {highest:g}."
            )
        if self.site.is_replay:
            return
        if self.site.writes_to(valve := self.model.manipulated) not in (None, "output"):
            raise PlantsenseError(f"only output may be written to {valve}, which is the valve.")
        if self.settings.mode == "closed":
            self._check_closed_loop()

    def _check_closed_loop(self) -> None:
        settings, site = self.settings, self.site
        if not (settings.permissive and {"output", "heartbeat"} <= settings.write.keys()):
            raise PlantsenseError(
                "a closed loop needs a permissive tag, and write must list output and heartbeat."
            )
        if self.largest_move == math.inf:
            raise PlantsenseError("a closed loop needs rate_limit, the largest move in a minute.")
        vital = settings.permissive, self.model.controlled, self.model.manipulated
        for link in {site.write_link(self.name), *map(site.link_of, vital)}:
            if not isinstance(site.settings.links[link], OpcUaSettings):
                raise PlantsenseError(
                    "a closed loop needs OPC UA for its permissive, measurement and valve, since "
                    "a broker cannot tell whether they are current."
                )
        if site.writes_to(settings.permissive):
            raise PlantsenseError("the permissive is the operator's, so nothing may write to it.")
        if self.failed_test:
            raise PlantsenseError(f"the loop cannot be closed, as {self.failed_test}")
