"""A model together with its part of the site file, once they are known to suit each other."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from plantsense.connections.values import StatusValue
from plantsense.durations import MICROSECOND, format_duration
from plantsense.errors import PlantsenseError
from plantsense.evaluation.performance import Performance
from plantsense.jobs.capabilities import ControlLoop
from plantsense.jobs.learned_units import LearnedUnits
from plantsense.jobs.loading import loads
from plantsense.jobs.model import AnyModel
from plantsense.live.journal_reader import Values
from plantsense.live.settings import LoopSettings, ModelSettings
from plantsense.live.site import Site
from plantsense.live.timestamps import DAY, SECOND, span
from plantsense.modelfile.archive import read_bytes
from plantsense.verdict import Verdict

# A controller makes up for an offset of a little more, so a stuck valve soon deviates by this.
_VALVE_TOLERANCE = 0.04  # of the valve's range
_VALVE_TIMEOUT, _VALVE_TIMEOUT_PERIODS = 60 * SECOND, 3

_WARM_PERIODS, _MOST_WARM_PERIODS = 500, 20_000


@dataclass(frozen=True)
class ModelConfig:
    site: Site
    name: str
    model: AnyModel
    file: bytes

    @classmethod
    def load(cls, site: Site, name: str, file: bytes | None = None) -> Self:
        path = site.settings.models[name].file
        file = file or read_bytes(path)
        config = cls(site, name, loads(file, str(path)), file)
        try:
            config._check()
        except PlantsenseError as fault:
            raise PlantsenseError(f"models.{name}: {fault}") from None
        return config

    @cached_property
    def settings(self) -> ModelSettings:
        return self.site.settings.models[self.name]

    @cached_property
    def verdict(self) -> Verdict:
        return self.model.verdict_

    @cached_property
    def performance(self) -> Performance:
        """How the model did in the test at its fit."""
        return self.model.evaluation_.performance

    @cached_property
    def has_loop(self) -> bool:
        return self.model.control_loop is not None

    @cached_property
    def loop(self) -> ControlLoop:
        """The model's loop, with what the site file changes in it. Only if it `has_loop`."""
        own, settings = self.model.control_loop, self.settings
        assert own is not None
        low, high = settings.limits or own.limits
        return own._replace(
            limits=(low, high),
            rate_limit=min(filter(None, [settings.rate_limit, own.rate_limit]), default=None),
            setpoint=own.setpoint if settings.setpoint is None else settings.setpoint,
        )

    @property
    def fingerprint(self) -> str:
        return self.model.fitted_.fingerprint

    @property
    def failed_test(self) -> str:
        """The verdict of the fit, if that was bad."""
        if self.verdict.level != "bad":
            return ""
        return f"{self.settings.file.name} failed its own test. {self.verdict}"

    @property
    def period(self) -> int:
        """Zero for a model of independent samples."""
        return self.model.fitted_.preprocessor.period_micros

    @property
    def reach(self) -> int:
        """How much of the past fills its filters, and covers the samples still at the lab."""
        if not self.analyses:
            return _WARM_PERIODS * self.period
        return min(max(DAY, 3 * self.lab_delay), _MOST_WARM_PERIODS * self.period)

    @cached_property
    def every(self) -> int:
        """A controller steps at its own period. The others take every cycle, and average."""
        return self.period if self.has_loop else 1

    @cached_property
    def setpoint(self) -> float | str | None:
        return self.loop.setpoint if self.has_loop else None

    @cached_property
    def inputs(self) -> list[str]:
        """The tags that a step needs."""
        return [*self.model.tags_, *([self.setpoint] if isinstance(self.setpoint, str) else [])]

    @cached_property
    def tags(self) -> list[str]:
        """All that must be read for this model."""
        lab = self.settings.lab
        others = [self.settings.permissive if self.is_closed_loop else None]
        others += [lab.tag, lab.sampled_tag] if lab else []
        return [*self.inputs, *filter(None, others)]

    @cached_property
    def tag_units(self) -> LearnedUnits:
        """Of the `tags`, among which the site file may name a set point and a lab result."""
        learned = self.model.learned_units
        units = dict(learned.tags)
        if isinstance(self.setpoint, str):
            units[self.setpoint] = units.get(self.loop.controlled, "")
        if (lab := self.settings.lab) and lab.tag:
            units[lab.tag] = self.unit
        return LearnedUnits({tag: units.get(tag, "") for tag in self.tags}, learned.sentinels)

    @cached_property
    def units_by_place(self) -> dict[tuple[str, ...], tuple[str, str]]:
        """The name and unit of each tag and analysis that has one, by where it is read from."""
        found: dict[tuple[str, ...], tuple[str, str]] = {
            self.site.place_of(tag): (tag, unit)
            for tag, unit in self.tag_units.tags.items()
            if unit
        }
        if (lab := self.settings.lab) and lab.topic and not self.site.is_replay:
            learned, link = self.model.learned_units, self.site.lab_link(self.name)
            found |= {
                (link, lab.topic, name.casefold()): (name, unit)
                for name, unit in {**learned.lab_inputs, **learned.target}.items()
                if unit
            }
        return found

    @cached_property
    def analyses(self) -> tuple[str, ...]:
        """What the lab may report: the target first."""
        return use.analyses if (use := self.model.lab_use) else ()

    @cached_property
    def lab_ranges(self) -> dict[str, tuple[float, float]]:
        return use.ranges if (use := self.model.lab_use) else {}

    @property
    def unit(self) -> str:
        return self.performance.metric.unit or ""

    @cached_property
    def lab_delay(self) -> int:
        if (lab := self.settings.lab) and lab.delay is not None:
            return span(lab.delay)
        return span(use.delay) if (use := self.model.lab_use) else 0

    @cached_property
    def has_alarm(self) -> bool:
        return self.model.has_alarm

    @property
    def is_closed_loop(self) -> bool:
        """Whether it may move a valve."""
        return self.settings.mode == "closed" and not self.site.settings.read_only

    @property
    def largest_move(self) -> float:
        return (self.loop.rate_limit or math.inf) * self.period / 60e6

    @property
    def coarsest_step(self) -> float:
        """Of an output node. Larger steps would break the rate limit, or make the loop cycle."""
        low, high = self.loop.limits
        return min(self.largest_move, (high - low) / 100)

    @cached_property
    def valve_tolerance(self) -> float:
        """How far the valve's reading may stay from the output."""
        low, high = (self.model.control_loop or self.loop).limits
        return self.settings.valve_tolerance or _VALVE_TOLERANCE * (high - low)

    @cached_property
    def valve_timeout(self) -> int:
        """How long the valve's reading may take to react."""
        given = self.settings.valve_timeout
        return span(given) if given else max(_VALVE_TIMEOUT, _VALVE_TIMEOUT_PERIODS * self.period)

    @property
    def subject(self) -> str:
        """The quality that the model estimates, or the measurement that it controls."""
        return self.loop.controlled if self.has_loop else next(iter(self.analyses), "")

    @property
    def purpose(self) -> tuple[Any, ...]:
        """What a model must share with the one it replaces."""
        return self.model.job, self.subject, self.has_loop and self.loop.manipulated

    @property
    def writable(self) -> dict[str, type]:
        """The keys that `write` may have, each with the type of its values."""
        kinds = {**self.model.columns, "status": StatusValue, "reason": str, "heartbeat": int}
        kinds |= {"alarm": int} if self.has_alarm else {}
        return kinds | ({"advice": float, "engaged": int} if self.has_loop else {})

    def setpoint_in(self, values: Values) -> float | str | None:
        """The set point in a cycle with these readings."""
        return values.get(self.setpoint) if isinstance(self.setpoint, str) else self.setpoint

    def is_plausible(self, tag: str, value: float) -> bool:
        """Whether the model takes this for a reading at all, which it does not for -9999."""
        preprocessor = self.model.fitted_.preprocessor
        limits, position = preprocessor.limits, preprocessor.tags.index(tag)
        return bool(limits.lowest[position] <= value <= limits.highest[position])

    def _check(self) -> None:
        job, given = self.model.job, self.settings.model_fields_set
        if self.settings.lab and not self.analyses:
            raise PlantsenseError(f"lab is for a sensor, and this model is a {job}.")
        if not self.has_loop and (wrong := given & LoopSettings.model_fields.keys()):
            raise PlantsenseError(f"{min(wrong)} is for a controller, and this model is a {job}.")
        for tag in self.tags:
            self.site.link_of(tag)
        if self.settings.lab and self.settings.lab.topic and not self.site.is_replay:
            self.site.lab_link(self.name)
        self._check_writes()
        if not self.site.is_replay:
            self._check_cycle()
        if loop := self.model.control_loop:
            self._check_loop(*loop.limits)

    def _check_writes(self) -> None:
        known, listed = self.writable, self.settings.write.keys()
        for what in sorted(listed - known.keys()):
            raise PlantsenseError(f"there is no {what!r} to write; it has {', '.join(known)}.")
        if listed - {"reason", "heartbeat", "engaged", "output"} and "status" not in listed:
            raise PlantsenseError(
                "write must list status too, or the plant could not tell a stale value from a "
                "good one."
            )

    def _check_cycle(self) -> None:
        cycle, period = self.site.cycle, self.period
        if 0 < period < cycle or (self.has_loop and period % cycle):
            every = format_duration(period * MICROSECOND)
            raise PlantsenseError(
                f"the model takes a row every {every}; set cycle to that, or to a whole part of it."
            )

    def _check_loop(self, lowest: float, highest: float) -> None:
        if self.setpoint is None:
            raise PlantsenseError("a controller needs setpoint, as a number or a tag.")
        low, high = self.loop.limits
        if not lowest <= low < high <= highest:
            raise PlantsenseError(
                f"limits must be a low and a high number within {lowest:g} to {highest:g}."
            )
        if self.site.is_replay:
            return
        if self.site.writes_to(valve := self.loop.manipulated) not in (None, "output"):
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
        needed = settings.permissive, self.loop.controlled, self.loop.manipulated
        for link in {site.write_link(self.name), *map(site.link_of, needed)}:
            if not site.settings.links[link].can_close_loop:
                raise PlantsenseError(
                    "a closed loop needs OPC UA for its permissive, measurement and valve, since "
                    "a broker cannot tell whether they are current."
                )
        if site.writes_to(settings.permissive):
            raise PlantsenseError("the permissive is the operator's, so nothing may write to it.")
        if self.failed_test:
            raise PlantsenseError(f"the loop cannot be closed, as {self.failed_test}")
