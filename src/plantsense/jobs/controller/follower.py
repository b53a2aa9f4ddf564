"""How the valve follows its command, learned while the loop runs."""

import math
from dataclasses import dataclass

from plantsense.modelfile.codec import stored_form

MOST_TRIM = 0.05  # of the valve's range


@stored_form("valve follower", version=1)
@dataclass
class Follower:
    """A step test logs where the valve was, and so cannot show any of this."""

    output: float = math.nan  # the last command
    applied: float = math.nan
    trim: float = 0.0  # by how much the valve rests short of its command
    late_rows: float = 0.0
    shortfalls: float = 0.0  # these two are fading sums of squares
    moves: float = 0.0

    def follow(self, applied: float, span: float, memory_rows: float) -> None:
        short, move = self.output - applied, applied - self.applied
        self.applied = applied
        if math.isnan(short + move):
            return
        # A larger gap means that the valve is on its way, or is not listening.
        self.trim += ((short if abs(short) <= MOST_TRIM * span else 0) - self.trim) / memory_rows
        self.shortfalls += ((short - self.trim) ** 2 - self.shortfalls) / memory_rows
        self.moves += (move**2 - self.moves) / memory_rows
        late = math.sqrt(self.shortfalls / (self.moves + (1e-6 * span) ** 2))
        self.late_rows += (min(late, 2 * self.late_rows + 1, memory_rows) - self.late_rows) / 2
