"""A monotone change of scale that makes a skewed quality look symmetric."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantsense.modelfile.codec import stored_form


@stored_form("sensor warp", version=1)
@dataclass(frozen=True)
class Warp:
    """`sinh(asinh(u) - skew)`: two straight lines, joined by a bend at `knee` of that `width`.

    Unlike a logarithm it is defined everywhere and cannot explode on the way back.
    """

    knee: float
    width: float
    skew: float
    centre: float = 0.0
    scale: float = 1.0

    def standardising(self, values: np.ndarray) -> Self:
        warped = replace(self, centre=0.0, scale=1.0).forward(values)
        return replace(self, centre=float(warped.mean()), scale=float(warped.std()) or 1.0)

    def forward(self, values: np.ndarray) -> np.ndarray:
        bent = np.sinh(np.arcsinh((values - self.knee) / self.width) - self.skew)
        return (bent - self.centre) / self.scale

    def slope(self, values: np.ndarray) -> np.ndarray:
        angle = np.arcsinh((values - self.knee) / self.width)
        return np.cosh(angle - self.skew) / np.cosh(angle) / (self.width * self.scale)
