"""A product cooler: an illustration with plausible numbers, not a published plant."""

import math

import numpy as np

from plantsense.plants.loop import LoopPlant, Signal, Stage

WATER_TEMPERATURE = 20.0
RANGEABILITY = 20.0
VALVE_SECONDS, THERMOWELL_SECONDS = 4.0, 12.0


class Cooler(LoopPlant):
    """Water through an equal-percentage `valve` (%) cools a product from `inlet` to `outlet` (°C).

    Unlike in a pH tank, the gain is negative, the curve comes before the lag, and there are
    three lags in a row. `feed` is the product flow in t/h; `lag` and `delay` are in seconds.
    """

    title = "the simulated cooler"
    controlled, manipulated = "outlet", "valve"
    limits, test_range = (0.0, 100.0), (15.0, 85.0)
    trial = (
        Stage(55.0, {}),
        Stage(62.0, {}),
        Stage(62.0, {"inlet": 86.0}),
        Stage(48.0, {"inlet": 86.0}),
        Stage(48.0, {"inlet": 76.0}),
        Stage(58.0, {"inlet": 76.0}),
        Stage(58.0, {"feed": 8.0}),
        Stage(46.0, {"feed": 8.0}),
        Stage(55.0, {}),
    )

    def __init__(
        self,
        lag: float = 80.0,
        delay: float = 20.0,
        noise: float = 0.05,
        seconds: float = 5.0,
        seed: int = 0,
    ) -> None:
        inputs = {"valve": 50.0, "inlet": 80.0, "feed": 10.0}
        self.lag = lag
        self._stem: Signal = inputs["valve"]
        self._product = self._thermowell = self._settled(inputs)
        super().__init__(inputs, seconds, delay, noise, seed)

    @property
    def value(self) -> Signal:
        return self._thermowell

    def _advance(self, inputs: dict[str, Signal]) -> None:
        self._stem = self._lagged(self._stem, inputs["valve"], VALVE_SECONDS)
        self._product = self._lagged(self._product, self._settled(inputs), self.lag)
        self._thermowell = self._lagged(self._thermowell, self._product, THERMOWELL_SECONDS)

    def _settled(self, inputs: dict[str, Signal]) -> Signal:
        water = RANGEABILITY ** (self._stem / 100 - 1)
        transfer_units = 18 * water**0.8 / inputs["feed"]
        return WATER_TEMPERATURE + (inputs["inlet"] - WATER_TEMPERATURE) * np.exp(-transfer_units)

    def _lagged(self, now: Signal, target: Signal, lag: float) -> Signal:
        return target + (now - target) * math.exp(-self.seconds / lag)
