"""Lasting changes that a monitor has found, and those that people have accepted as normal."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from plantsense.text import listed, signed
from plantsense.times import format_time

_CHANGES_DESCRIBED = 3


@dataclass(frozen=True)
class Change:
    """`kind` is "shifted", "noisier" or "frozen". `size` is of a shift, and NaN if not known."""

    tag: str
    since: int
    kind: str
    size: float
    unit: str

    @property
    def amount(self) -> str:
        return signed(self.size, self.unit) if np.isfinite(self.size) else self.kind

    def describe(self, zone: str | None) -> str:
        return f"{self.tag} {self.amount} since {format_time(self.since, zone)}"


def describe_changes(changes: Iterable[Change], count: int, zone: str | None) -> str:
    """The first few of `count` changes."""
    described = [change.describe(zone) for change in islice(changes, _CHANGES_DESCRIBED)]
    return listed(described + [""] * (count - len(described)), _CHANGES_DESCRIBED)


@dataclass(frozen=True)
class Acceptance:
    """How some `tags` (none for all) behaved from `start` to `end`, which now counts as normal."""

    tags: tuple[str, ...]
    start: int
    end: int
    note: str
    each: np.ndarray  # the highest value of each chart of each tag, by side
    joint: np.ndarray  # and of each group

    def describe(self, zone: str | None) -> str:
        period = f"{format_time(self.start, zone)} to {format_time(self.end, zone)}"
        note = f" ({self.note})" if self.note else ""
        return f"{listed([*self.tags]) or 'All tags'}, as from {period}{note}"
