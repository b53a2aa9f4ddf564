"""Recent rows, kept so that a late result can be matched with the moment it was sampled."""

from dataclasses import dataclass, field

import numpy as np

from plantsense.data.lab import rows_in_force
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

    def add(self, times: np.ndarray, **columns: np.ndarray) -> None:
        taken = slice(-self.seen % self.stride, None, self.stride)
        first = -(-self.seen // self.stride)
        self.began = self.began if self.seen else int(times[0])
        self.seen += len(times)
        end = -(-self.seen // self.stride)
        self._make_room(end)
        places = np.arange(first, end) % self.capacity
        self.times[places] = times[taken]
        for name, column in columns.items():
            self.columns[name][places] = column[taken]

    def find(
        self, sampled: int, period: int, window: int, next_row_share: float
    ) -> dict[str, np.ndarray] | None:
        """The row in force at `sampled` (see `rows_in_force`), or the nearest one kept."""
        if not len(self.times):
            return None
        distances = np.abs(self.times - sampled - max(period - 1, 0) // 2)
        nearest = distances.argmin()
        if self.stride == 1 and len(later := np.flatnonzero(self.times >= sampled)):
            nearest = later[self.times[later].argmin()]
        close = distances[nearest] <= window + (self.stride - 1) * period
        pair = (nearest + np.array([-1, 0])) % len(self.times)
        if self.stride == 1 and NEVER < self.times[pair[0]] < sampled < self.times[nearest]:
            nearest = pair[rows_in_force(self.times[pair], np.array(sampled), next_row_share)]
        return {name: column[nearest] for name, column in self.columns.items()} if close else None

    def has_dropped(self, sampled: int) -> bool:
        return self.seen > self.capacity * self.stride and self.began <= sampled < self.times.min()

    def _make_room(self, rows: int) -> None:
        if len(self.times) < min(rows, self.capacity):
            more = min(2 * rows, self.capacity) - len(self.times)
            self.times = np.pad(self.times, (0, more), constant_values=NEVER)
            for name, column in self.columns.items():
                self.columns[name] = np.concatenate([column, np.zeros((more, *column.shape[1:]))])
