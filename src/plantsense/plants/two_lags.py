"""A linear plant, on which a PID is at its best."""

import math

from plantsense.plants.loop import LoopPlant, Signal, Stage


class TwoLags(LoopPlant):
    """`valve` (%) plus `load` passes through two lags to `output`. Times are in seconds."""

    title = "the simulated linear plant"
    controlled, manipulated = "output", "valve"
    limits, test_range = (0.0, 100.0), (25.0, 75.0)
    trial = (
        Stage(50.0, {}),
        Stage(60.0, {}),
        Stage(60.0, {"load": 8.0}),
        Stage(45.0, {"load": 8.0}),
        Stage(45.0, {}),
        Stage(50.0, {}),
    )

    def __init__(
        self,
        lag: float = 80.0,
        second_lag: float = 20.0,
        delay: float = 20.0,
        noise: float = 0.05,
        seconds: float = 5.0,
        seed: int = 0,
    ) -> None:
        self._poles = [math.exp(-seconds / each) if each else 0.0 for each in (lag, second_lag)]
        self._stages: list[Signal] = [50.0, 50.0]
        super().__init__({"valve": 50.0, "load": 0.0}, seconds, delay, noise, seed)

    @property
    def value(self) -> Signal:
        return self._stages[-1]

    def _advance(self, inputs: dict[str, Signal]) -> None:
        signal = inputs["valve"] + inputs["load"]
        for number, pole in enumerate(self._poles):
            signal = self._stages[number] = signal + pole * (self._stages[number] - signal)
