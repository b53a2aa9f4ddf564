"""How much steeper the plant's curve has become, estimated while the loop runs."""

import math
from dataclasses import dataclass, field

from plantsense.modelfile.codec import stored_form

FLATTEST, STEEPEST = 0.5, 4.0
# In lags at a squared level of one: the trust in the fitted curve, and the most evidence kept.
PRIOR, MEMORY = 0.01, 0.5
FASTEST, SLOWEST = 0.3, 2.0  # the band that is compared, in response times of the loop
LEAST_CHANGE, NOISE_MULTIPLE = 0.03, 10.0  # smaller changes teach nothing


@stored_form("band", version=1)
@dataclass
class Band:
    """The recent change in whatever drives a level: its lag undone, then band-passed."""

    last: float = 0.0
    mean: float = 0.0
    change: float = 0.0

    def follow(self, level: float, share: float, rows: float) -> float:
        drive = self.last + (level - self.last) / share
        self.change -= math.expm1(-1 / (FASTEST * rows)) * (drive - self.mean - self.change)
        self.mean -= math.expm1(-1 / (SLOWEST * rows)) * (drive - self.mean)
        self.last = level
        return self.change


@stored_form("steepness", version=1)
@dataclass
class Steepness:
    """Recursive least squares of the measured change on the modelled one."""

    value: float = 1.0
    evidence: float = 0.0
    probing: float = 0.0  # rows left in which the valve moves for the set point's sake
    measured: Band = field(default_factory=Band)
    modelled: Band = field(default_factory=Band)

    def rest_at(self, measured: float, modelled: float) -> None:
        self.measured, self.modelled = Band(measured, measured), Band(modelled, modelled)

    def changes(
        self, measured: float, modelled: float, share: float, rows: float
    ) -> tuple[float, float]:
        self.probing = max(self.probing - 1, 0.0)
        seen = self.measured.follow(measured, share, rows)
        return seen, self.modelled.follow(modelled, share, rows)

    def learn(self, seen: float, meant: float, lag_rows: float, noise: float) -> None:
        if abs(meant) < max(LEAST_CHANGE, NOISE_MULTIPLE * noise):
            return
        rows = lag_rows + 1
        self.evidence = self.evidence * math.exp(-(meant**2) / (MEMORY * rows)) + meant**2
        step = meant * (seen - self.value * meant) / (self.evidence + PRIOR * rows)
        # A valve that fights a load seems to have no effect. Believing that would raise the loop's
        # gain until it rang, so only moves made for the set point may show a flatter curve.
        floor = FLATTEST if self.probing else min(self.value, 1.0)
        self.value = min(max(self.value + step, floor), STEEPEST)
