"""A valve that does not follow small moves of its command."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.numerics.compiled import compiled


@dataclass(frozen=True)
class ValveFriction:
    """The valve stands still while the command is within `band` of its position.

    With stiction it then jumps to the command. With backlash it follows, `band` behind.
    """

    band: float
    is_stiction: bool
    first_offset: float = 0.0  # the command less the position at the start, as a share of `band`

    @classmethod
    def candidates(cls, bands: np.ndarray) -> list[Self]:
        kinds = [(True, 0.0), (False, -1.0), (False, 0.0), (False, 1.0)]
        return [cls(band, *kind) for band in bands.tolist() for kind in kinds]

    @property
    def dead_band(self) -> float:
        """The largest move of the command that the valve can miss."""
        return self.band if self.is_stiction else 2 * self.band

    def position(self, command: np.ndarray) -> np.ndarray:
        behind = 0.0 if self.is_stiction else self.band
        return _follow(command, command[0] - self.first_offset * self.band, self.band, behind)


@compiled
def _follow(command: np.ndarray, position: float, band: float, behind: float) -> np.ndarray:
    positions = np.empty_like(command)
    for row in range(len(command)):
        if command[row] > position + band:
            position = command[row] - behind
        elif command[row] < position - band:
            position = command[row] + behind
        positions[row] = position
    return positions
