"""Recent rows, kept so that a late result can be matched with the moment it was sampled."""

from dataclasses import dataclass, field

import numpy as np

from plantsense.modelfile.codec import stored_form
from plantsense.times import NEVER

ROWS = 4096


@stored_form("sensor history", version=1)
@dataclass
class History:
    """A ring of every `stride`-th row. It grows as it fills, so that a young state is small."""

    stride: int
    records: np.ndarray
    times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    seen: int = 0
    began: int = -NEVER

    def add(self, times: np.ndarray, records: np.ndarray) -> None:
        first, kept = -self.seen % self.stride, -(-self.seen // self.stride)
        self.began = self.began if self.seen else int(times[0])
        self.seen += len(times)
        times, records = times[first :: self.stride], records[first :: self.stride]
        self._make_room(kept + len(times))
        while len(times):
            at = kept % ROWS
            count = min(len(times), ROWS - at)
            self.times[at : at + count] = times[:count]
            self.records[at : at + count] = records[:count]
            times, records, kept = times[count:], records[count:], kept + count

    def find(self, sampled: int, period: int, reach: int) -> np.ndarray | None:
        """The record of the first row stamped at or after `sampled`, or the nearest one kept."""
        if not len(self.times):
            return None
        distances = np.abs(self.times - sampled - (period - 1) // 2)
        nearest = distances.argmin()
        close = distances[nearest] <= reach + (self.stride - 1) * period
        return self.records[nearest] if close else None

    def has_forgotten(self, sampled: int) -> bool:
        return self.seen > ROWS * self.stride and self.began <= sampled < self.times.min()

    def _make_room(self, rows: int) -> None:
        if len(self.times) < min(rows, ROWS):
            more = min(2 * rows, ROWS) - len(self.times)
            self.times = np.pad(self.times, (0, more), constant_values=NEVER)
            self.records = np.pad(self.records, [(0, more), (0, 0)])
