"""A monotone change of scale that makes a skewed quality look symmetric."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class OutputWarp:
    """The sinh-arcsinh transform: two straight lines, joined at `location` by a bend of `width`.

    Unlike a logarithm it is defined everywhere and its inverse grows only linearly.
    """

    location: float
    width: float
    skew: float
    centre: float = 0.0
    scale: float = 1.0

    def standardising(self, values: np.ndarray) -> Self:
        warped = replace(self, centre=0.0, scale=1.0).forward(values)
        return replace(self, centre=float(warped.mean()), scale=float(warped.std()) or 1.0)

    def forward(self, values: np.ndarray) -> np.ndarray:
        warped = np.sinh(np.arcsinh((values - self.location) / self.width) - self.skew)
        return (warped - self.centre) / self.scale

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        angle = np.arcsinh(warped * self.scale + self.centre) + self.skew
        return self.location + self.width * np.sinh(angle)

    def slope(self, values: np.ndarray) -> np.ndarray:
        angle = np.arcsinh((values - self.location) / self.width)
        return np.cosh(angle - self.skew) / np.cosh(angle) / (self.width * self.scale)
