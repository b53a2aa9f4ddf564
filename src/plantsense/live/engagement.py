"""When a controller may move its valve, and how far."""

from plantsense.live.instance import ModelInstance
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import Values
from plantsense.live.model_config import ModelConfig
from plantsense.live.timestamps import span
from plantsense.live.valve import ValveMonitor
from plantsense.times import NEVER

_RENEW = "drop the permissive and raise it again"


class Engagement:
    """It engages only on seeing the permissive go from 0 to 1, and never by itself."""

    def __init__(self, name: str, journal: Journal) -> None:
        self._name, self._journal = name, journal
        self.engaged = False
        self.note = _RENEW
        self.new_model = False
        self.valve = ValveMonitor()
        self._armed = False
        self._position = 0.0
        self._last_cycle = NEVER

    def watch(self, time: int, values: Values, instance: ModelInstance) -> bool:
        """Call every cycle, before the step. Returns whether the step is to take over."""
        site, permit = instance.config.site, values[instance.config.settings.permissive or ""]
        if time - self._last_cycle > 2 * (site.cycle + span(site.deadline)) and self.is_live:
            self.release(time, "cycles were missed")
        self._last_cycle = time
        if permit == 0:
            self.release(time, "the permissive is off")
            self._armed, self.note = True, "the permissive is off"
        elif permit != 1:
            self.release(time, "the permissive cannot be read as 0 or 1")
        elif self.is_live and (cause := self._why_unsafe(time, values, instance)):
            self.release(time, cause)
        elif self._armed or (self.engaged and self.new_model):
            return self._engage(time, values, instance)
        return False

    @property
    def is_live(self) -> bool:
        return self.engaged or self._armed

    @property
    def is_armed(self) -> bool:
        """Whether it would engage if the permissive came on."""
        return self._armed

    def move(self, time: int, instance: ModelInstance) -> float | None:
        """Call after a step. Returns the position to write, if any."""
        if self.engaged and instance.output["output"] is None:
            self.release(time, instance.output["reason"])
        if not self.engaged:
            return None
        (low, high), step = instance.config.loop.limits, instance.config.largest_move
        # The rate comes last: a new model may have limits that the valve is not yet within.
        wanted = min(max(instance.output["output"], low), high)
        self._position = min(max(wanted, self._position - step), self._position + step)
        return self._position

    def release(self, time: int, cause: str) -> None:
        if self.engaged:
            self._journal.add_event(time, self._name, "disengaged", cause)
        if self.is_live:
            self.note = f"{cause}; {_RENEW}"
        self.engaged = self._armed = False

    def _engage(self, time: int, values: Values, instance: ModelInstance) -> bool:
        # After a short interval the model would only repeat its last, shadow, output.
        if not instance.is_due(time) or 4 * (time - instance.time) < 3 * instance.config.period:
            return False
        valve = float(values[instance.config.loop.manipulated] or 0)
        if not self.engaged:
            if cause := self._why_not_bumpless(time, valve, instance.config):
                self._journal.add_event(time, self._name, "not engaged", cause)
                self.release(time, cause)
                return False
            self._position = valve
            self.valve.reset(valve)
        self._journal.add_event(time, self._name, "engaged", f"at {valve:.4g}")
        self.engaged, self._armed, self.new_model, self.note = True, False, False, ""
        return True

    def _why_not_bumpless(self, time: int, valve: float, config: ModelConfig) -> str:
        low, high = config.loop.limits
        if not low <= valve <= high:
            return f"the valve is outside the limits, at {valve:g}"
        if not self.valve.is_current(time, valve, config):
            return f"{config.loop.manipulated} may be an old reading; move the valve a little"
        return ""

    def _why_unsafe(self, time: int, values: Values, instance: ModelInstance) -> str:
        config = instance.config
        for tag in (config.loop.controlled, config.loop.manipulated, config.setpoint):
            if isinstance(tag, str) and not isinstance(values.get(tag), float):
                return f"{tag} has no good reading"
        # Unlike a wild measurement, the model would work around this with its own last output.
        valve = config.loop.manipulated
        if not config.is_plausible(valve, position := float(values[valve] or 0)):
            return f"{valve} has no good reading"
        if self.engaged:
            self.valve.check(time, position, self._position, config)
            if self.valve.is_stuck:
                return f"{valve} stays at {position:.4g} and does not follow the output"
        return instance.output["reason"] if instance.output["status"] == "bad" else ""
