"""Newer data cut into months, or into weeks or days if there is too little for that."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from plantsense.times import ALWAYS, from_micros, to_micros

_DAY = 86_400_000_000
_WEEK_OF = "the week of "


@dataclass(frozen=True)
class Calendar:
    """Period k is from `edges[k]` up to `edges[k + 1]`, in microseconds."""

    unit: str
    labels: list[str]
    edges: np.ndarray

    @classmethod
    def whole(cls) -> Self:
        return cls("period", ["the new data"], np.array([-ALWAYS, ALWAYS]))

    @classmethod
    def over(cls, start: int, end: int, zone: str | None) -> Self:
        """By the plant's own clock. Weeks begin on Monday."""
        first, last = (np.datetime64(from_micros(time, zone).date()) for time in (start, end))
        if end - start >= 56 * _DAY:
            unit, form = "month", "%b %Y"
            dates = np.arange(first.astype("M8[M]"), last.astype("M8[M]") + 1)
        elif end - start >= 14 * _DAY:
            unit, form = "week", f"{_WEEK_OF}%d %b %Y"
            dates = np.arange(np.busday_offset(first, 0, "backward", "Mon"), last + 1, 7)
        elif end - start >= 2 * _DAY:
            unit, form, dates = "day", "%d %b %Y", np.arange(first, last + 1)
        else:
            return cls.whole()
        starts: list[datetime] = dates.astype("M8[us]").tolist()
        clock = ZoneInfo(zone) if zone else None
        inner = [to_micros(each.replace(tzinfo=clock)) for each in starts[1:]]
        labels = [f"{each:{form}}" for each in starts]
        return cls(unit, labels, np.array([-ALWAYS, *inner, ALWAYS]))

    def latest(self, counts: np.ndarray, fewest: int) -> int:
        """The first of the last periods that hold `fewest` items, and half of a usual period's."""
        needed = max(fewest, np.median(counts[counts > 0]) / 2)
        return int(np.flatnonzero(counts[::-1].cumsum()[::-1] >= needed).max(initial=0))

    def since(self, first: int, last: int) -> str:
        """The name of the periods from `first` to `last`."""
        return self.labels[first] + (f" to {self.labels[last]}" if last > first else "")


def short_label(label: str) -> str:
    """A period's label for a table or an axis, whose heading gives the unit."""
    return label.removeprefix(_WEEK_OF)
