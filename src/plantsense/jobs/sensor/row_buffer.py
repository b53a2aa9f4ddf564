"""Recent rows, kept so that a late result can be matched with the moment it was sampled."""

from dataclasses import dataclass, field

import numpy as np

from plantsense.data.lab import rows_in_force
from plantsense.numerics.compiled import compiled
from plantsense.times import NEVER

ROWS_KEPT = 4096


@dataclass
class RowBuffer:
    """A ring buffer of every `stride`-th row. It grows as it fills, so a new state is small."""

    stride: int
    capacity: int
    columns: dict[str, np.ndarray]
    times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    seen: int = 0
    began: int = -NEVER

    def add(self, times: np.ndarray, **columns: np.ndarray | float) -> None:
        """A number stands for all the rows."""
        taken = slice(-self.seen % self.stride, None, self.stride)
        first = -(-self.seen // self.stride)
        self.began = self.began if self.seen else int(times[0])
        self.seen += len(times)
        end = -(-self.seen // self.stride)
        self._make_room(end)
        places = np.arange(first, end) % self.capacity
        self.times[places] = times[taken]
        for name, column in columns.items():
            self.columns[name][places] = column if isinstance(column, float) else column[taken]

    def find(
        self, sampled: int, period: int, window: int, next_row_share: float
    ) -> dict[str, np.ndarray] | None:
        """The row in force at `sampled` (see `rows_in_force`), or the nearest one kept."""
        if not len(self.times):
            return None
        middle = sampled + max(period - 1, 0) // 2
        row = _first_from(self.times, sampled) if self.stride == 1 else -1
        if row < 0:
            row = int(np.abs(self.times - middle).argmin())
        if abs(self.times[row] - middle) > window + (self.stride - 1) * period:
            return None
        if self.stride == 1 and NEVER < self.times[row - 1] < sampled < self.times[row]:
            pair = np.array([row - 1, row])
            row = pair[rows_in_force(self.times[pair], np.array(sampled), next_row_share)]
        return {name: column[row] for name, column in self.columns.items()}

    def has_dropped(self, sampled: int) -> bool:
        return self.seen > self.capacity * self.stride and self.began <= sampled < self.times.min()

    def _make_room(self, rows: int) -> None:
        if len(self.times) < min(rows, self.capacity):
            more = min(2 * rows, self.capacity) - len(self.times)
            self.times = np.pad(self.times, (0, more), constant_values=NEVER)
            for name, column in self.columns.items():
                self.columns[name] = np.concatenate([column, np.zeros((more, *column.shape[1:]))])


@compiled
def _first_from(times: np.ndarray, start: int) -> int:
    """The place of the earliest time at or after `start`, or -1 if there is none."""
    first = -1
    for place, time in enumerate(times):
        if time >= start and (first < 0 or time < times[first]):
            first = place
    return first
