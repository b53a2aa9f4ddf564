"""The pH neutralisation tank of Henson and Seborg (1994)."""

import math

import numpy as np
import polars as pl

from plantsense.plants.loop import LoopPlant, Signal, Stage

# The two reaction invariants of each stream, in mol/L: net charge and total carbonate.
CHARGE = {"acid": 3e-3, "buffer": -0.03, "base": -3.05e-3}
CARBONATE = {"acid": 0.0, "buffer": 0.03, "base": 5e-5}
K1, K2, KW = 10**-6.35, 10**-10.25, 1e-14
OUTLET_CV, OUTLET_DROP, OUTLET_POWER = 4.59, 11.5, 0.607


class PhTank(LoopPlant):
    """Acid, buffer and base flow (mL/s) into a stirred tank; the base flow sets the pH.

    It starts at rest. `area` is in cm², and `delay`, the analyser's, in seconds.

    >>> tank = PhTank(noise=0)
    >>> round(float(tank.step(15.6, acid=16.6)["pH"]), 2)
    7.03
    """

    title = "the simulated pH tank"
    controlled, manipulated = "pH", "base"
    limits, test_range = (0.0, 30.0), (10.0, 22.0)

    def __init__(
        self,
        area: float = 207.0,
        buffer: float = 0.55,
        delay: float = 10.0,
        noise: float = 0.01,
        seconds: float = 5.0,
        seed: int = 0,
    ) -> None:
        flows = {"base": 15.6, "acid": 16.6, "buffer": buffer}
        total = sum(flows.values())
        self.area = area
        self.level = (total / OUTLET_CV) ** (1 / OUTLET_POWER) - OUTLET_DROP
        self._charge = _carried(flows, CHARGE) / total
        self._carbonate = _carried(flows, CARBONATE) / total
        self._hydrogen = _hydrogen(self._charge, self._carbonate, 1e-7)
        self.trial = [
            Stage(7.0, {}),
            Stage(8.5, {}),
            Stage(8.5, {"acid": 15.6}),
            Stage(6.2, {"acid": 15.6}),
            Stage(6.2, {"acid": 17.4}),
            Stage(9.3, {"acid": 17.4}),
            Stage(7.0, {}),
            Stage(7.0, {"buffer": buffer / 2}),
            Stage(5.5, {"buffer": buffer / 2}),
            Stage(7.5, {"buffer": buffer / 2}),
        ]
        super().__init__(flows, seconds, delay, noise, seed)

    @property
    def value(self) -> Signal:
        return -np.log10(self._hydrogen)

    def titration(self, seconds: int = 90) -> pl.DataFrame:
        """Dose a batch of one minute's acid and buffer with base, and read it every second."""
        dosed = np.arange(seconds + 1.0)
        volumes = {name: (dosed if name == "base" else 60) * q for name, q in self._usual.items()}
        total = sum(volumes.values())
        charge, carbonate = _carried(volumes, CHARGE) / total, _carried(volumes, CARBONATE) / total
        noise = self._random.normal(0, self.noise, len(dosed))
        ph = noise - np.log10(_hydrogen(charge, carbonate, 1e-7))
        return pl.DataFrame({"dosed_seconds": dosed, "pH": ph})

    def _advance(self, inputs: dict[str, Signal]) -> None:
        total = sum(inputs.values())
        charge, carbonate = _carried(inputs, CHARGE) / total, _carried(inputs, CARBONATE) / total
        parts = math.ceil(self.seconds / 5)
        for _ in range(parts):
            outflow = OUTLET_CV * (self.level + OUTLET_DROP) ** OUTLET_POWER
            rise = (total - outflow) / self.area * self.seconds / parts
            # The outlet draws air before the tank is quite empty.
            before, self.level = self.level, np.maximum(self.level + rise, 0.5)
            volume = self.area * (before + self.level) / 2
            pole = np.exp(-total / volume * self.seconds / parts)
            self._charge = charge + pole * (self._charge - charge)
            self._carbonate = carbonate + pole * (self._carbonate - carbonate)
        self._hydrogen = _hydrogen(self._charge, self._carbonate, self._hydrogen)


def _carried(flows: dict[str, Signal], strength: dict[str, float]) -> Signal:
    return sum(flows[stream] * strength[stream] for stream in strength)


def _hydrogen(charge: Signal, carbonate: Signal, guess: Signal) -> Signal:
    """Solve the charge balance for [H+]. It is convex and falling, so Newton's method is safe."""
    h = guess
    for _ in range(200):
        species = h * (h + K1) + K1 * K2
        bound = K1 * (h + 2 * K2) / species
        excess = charge + KW / h - h + carbonate * bound
        slope = carbonate * (K1 - bound * (2 * h + K1)) / species - KW / h**2 - 1
        last, h = h, np.maximum(h - excess / slope, h / 10)
        if (abs(h - last) < 1e-4 * h).all():
            break
    return h
