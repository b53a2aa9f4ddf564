"""Choosing the tags and rows that a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from plantsense.data.durations import parse_duration
from plantsense.data.grid import is_regular, on_grid, period_of
from plantsense.data.table import Table, tags_of


@dataclass(frozen=True)
class Selection:
    tags: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    start: str | None = None
    end: str | None = None
    skip: tuple[str, ...] = ()
    when: str | None = None
    derive: tuple[str, ...] = ()
    every: str | None = None
    keep_shutdowns: bool = False
    allow_leaks: bool = False


@dataclass(frozen=True)
class Period:
    start: int
    end: int
    reason: str


@dataclass
class Selected:
    table: Table
    tags: list[str]
    period: timedelta | None
    sentinels: dict[str, tuple[float, ...]] = field(default_factory=dict)
    left_out: list[Period] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def select(table: Table, selection: Selection, *, roles: Sequence[str] = ()) -> Selected:
    if selection.every or not is_regular(table):
        table = on_grid(table, parse_duration(selection.every) if selection.every else None)
    tags = [t for t in selection.tags or tags_of(table) if t not in (*roles, *selection.exclude)]
    return Selected(table, tags, period_of(table) if "time" in table.columns else None)
