"""The mill, the furnace and the pH tank on one clock, with their lab and their operator."""

from plantsense.live.timestamps import SECOND
from plantsense.plants.furnace import simulate_furnace
from plantsense.plants.mill import simulate_mill
from plantsense.plants.ph_tank import PhTank

TICK = 5 * SECOND
TICKS_A_MINUTE = 12
_DAY = 1440  # minutes, as is all below
_MILL_AGE, _LENGTH = 14 * _DAY, 7 * _DAY  # The signals start over after that length.
_LAB_EVERY, _LAB_DELAY = 30, 20
_LEAK_EVERY, _LEAK_FROM, _LEAK_UNTIL = 250, 215, 245
_SETPOINTS, _SETPOINT_EVERY = (7.0, 7.8, 6.4, 8.6, 7.0, 6.0), 40


class DemoPlant:
    def __init__(self, began: int) -> None:
        self.time, self._began = began, began
        mill = simulate_mill(_MILL_AGE + _LENGTH, seed=3)
        self._mill = {tag: values[_MILL_AGE:] for tag, values in mill.items()}
        self._fineness = self._mill.pop("fineness")
        self._furnace = simulate_furnace(_LENGTH, seed=5)
        self._leaking = simulate_furnace(_LENGTH, seed=5, fault=(0, "air-leak"))
        self._tank = PhTank(seed=2)

    def advance(self, valve: float, engaged: bool) -> dict[str, float]:
        """Move on by one tick, and return the readings."""
        self.time += TICK
        tick = (self.time - self._began) // TICK
        minute = tick // TICKS_A_MINUTE
        leaks = _LEAK_FROM <= minute % _LEAK_EVERY < _LEAK_UNTIL
        tags = self._mill | (self._leaking if leaks else self._furnace)
        readings = {
            **{tag: values[minute % _LENGTH] for tag, values in tags.items() if tag != "state"},
            **self._lab(minute),
            "pH": self._tank.step(valve)["pH"],
            "tank.setpoint": _SETPOINTS[minute // _SETPOINT_EVERY % len(_SETPOINTS)],
            # While the controller is not engaged, the operator drops the permissive and raises it.
            "tank.permissive": engaged or tick % 2,
        }
        return {tag: float(value) for tag, value in readings.items()}

    def _lab(self, minute: int) -> dict[str, float]:
        sampled = (minute - _LAB_DELAY) // _LAB_EVERY * _LAB_EVERY
        return {
            "lab.fineness": round(self._fineness[sampled % _LENGTH], 1),
            "lab.sampled": self._began / SECOND + 60 * sampled,
        }
