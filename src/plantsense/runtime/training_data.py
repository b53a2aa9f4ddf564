"""The rows a model learns from, passed through the same preprocessor that later rows will meet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.expressions import Expression, parse_derived
from plantsense.data.lab import LabResults
from plantsense.data.options import Selection
from plantsense.data.periods import Period
from plantsense.data.selection import Selected, select
from plantsense.data.table import About, Table, micros, zone_of
from plantsense.durations import MICROSECOND
from plantsense.errors import PlantsenseError
from plantsense.runtime.binding import Binding
from plantsense.runtime.block import Block, Engine
from plantsense.runtime.driver import Driver
from plantsense.runtime.frames import replay, require_times, slices
from plantsense.runtime.limits import TagLimits
from plantsense.runtime.outputs import Columns, Outputs
from plantsense.runtime.preprocessing import Preprocessor

MAX_TEXT_STATES = 12


@dataclass(frozen=True)
class TrainingData:
    """The chosen rows: as a `table` that still has the role columns, and as a `block`."""

    table: pl.DataFrame
    selected: Selected
    binding: Binding
    about: About
    drop_wild: bool
    analyses: Mapping[str, LabResults] = field(default_factory=dict)

    @classmethod
    def choose(
        cls,
        table: Table,
        selection: Selection,
        *,
        roles: Sequence[str] = (),
        tags: Sequence[str] | None = None,
        ordered: bool = True,
        drop_wild: bool = False,
        exact_steps: bool = False,
        own_shutdowns_only: bool = False,
    ) -> Self:
        """Apply the user's choices.

        `roles` are columns with a job, which are not inputs unless `tags` lists the inputs itself.
        Rows that are not `ordered` are independent samples. For `drop_wild`, see `TagLimits.learn`.
        With `exact_steps`, an uneven row is as many steps as its interval holds, and not one.
        For `own_shutdowns_only`, see `select`.
        """
        if ordered:
            require_times(table)
        selected = select(
            table,
            selection,
            roles=roles,
            ordered=ordered,
            exact_steps=exact_steps,
            own_shutdowns_only=own_shutdowns_only,
        )
        binding = _bind(selected, selection, selected.tags if tags is None else tags)
        return cls(selected.table, selected, binding, table.about, drop_wild)

    def with_analyses(
        self, results: Mapping[str, LabResults], ages: dict[str, int], sheet: About
    ) -> Self:
        """Add lab analyses as inputs, each usable up to its age in microseconds."""
        binding = replace(self.binding, tags=(*self.binding.tags, *results), analyses=ages)
        units = self.about.units | {name: sheet.units.get(name, "") for name in results}
        return replace(
            self, binding=binding, analyses=results, about=replace(self.about, units=units)
        )

    def keep(self, tags: Sequence[int] | np.ndarray) -> Self:
        """The same rows with only the tags at these positions."""
        binding = self.binding.keep([self.tags[tag] for tag in tags])
        return replace(self, binding=binding)

    def rows(self, rows: slice | np.ndarray) -> Self:
        """Some rows of the table, by slice or mask, with limits learned from those alone."""
        table = self.table[rows] if isinstance(rows, slice) else self.table.filter(rows)
        return replace(self, table=table)

    @property
    def tags(self) -> tuple[str, ...]:
        return self.binding.tags

    @property
    def period_micros(self) -> int:
        """As the preprocessor's, without the cost of learning every tag's limits."""
        return self.selected.period // MICROSECOND if self.selected.period else 0

    @property
    def notes(self) -> list[str]:
        return self.selected.notes

    @property
    def left_out(self) -> list[Period]:
        return self.selected.left_out

    @cached_property
    def times(self) -> np.ndarray:
        """Of the table's rows; row numbers for independent samples."""
        ordered = self.selected.period is not None
        return micros(self.table["time"]).copy() if ordered else np.arange(self.table.height)

    @cached_property
    def preprocessor(self) -> Preprocessor:
        period, times = self.selected.period, self.times
        columns = (self.column(tag) for tag in self.tags)
        limits = TagLimits.learn(columns, times if period else None, drop_wild=self.drop_wild)
        trained = (int(times[0]), int(times[-1])) if period else None
        about = self.about.units, self.about.descriptions
        zone, uneven = zone_of(self.table), self.selected.uneven
        return Preprocessor(self.binding, limits, period, zone, trained, *about, uneven=uneven)

    def column(self, tag: str) -> np.ndarray:
        """One input at the table's rows, NaN where it has no good reading."""
        binding = replace(self.binding.keep([tag]), when=None)
        return self._matrix(binding, slice(None))[:, 0]

    @property
    def block(self) -> Block:
        """All the rows on the grid. A short gap is bridged, so it can be longer than the table."""
        return self._processed[0]

    @property
    def runs(self) -> list[slice]:
        """The stretches of the block between breaks in time."""
        return [slice(*run) for run in pairwise([*self._processed[1], len(self.block)])]

    @cached_property
    def source(self) -> np.ndarray:
        """For each row of the block, the row of the table that it came from."""
        return np.searchsorted(self.times, self.block.times)

    def pieces(self) -> Iterator[tuple[Block, list[int]]]:
        """The block a piece at a time, each with its rows that follow a break."""
        state = self.preprocessor.start()
        for rows in slices(self.table.height, len(self.tags)):
            values = self._matrix(self.binding, rows)
            yield self.preprocessor.process(state, self.times[rows], values)[:2]

    def driver(self, engine: Engine, columns: Columns) -> Driver:
        """A driver for testing an engine that was fitted on these rows."""
        driver = Driver(replace(self.preprocessor, trained=None), engine, columns)
        driver.state.analyses = {name: self.analyses[name] for name in self.binding.analyses}
        return driver

    def replay(self, engine: Engine, columns: Columns, later: Self) -> Outputs:
        """What an engine that was fitted on these rows outputs on each row of `later`."""
        return replay(self.driver(engine, columns), later.table)

    def _matrix(self, binding: Binding, rows: slice) -> np.ndarray:
        arrays = binding.from_frame(self.table[rows])
        for name, max_age in binding.analyses.items():
            arrays[name] = self.analyses[name].latest(self.times[rows], max_age)
        return binding.matrix(arrays)[0]

    @cached_property
    def _processed(self) -> tuple[Block, list[int]]:
        # Counted first, so that a year of rows is never held twice.
        size = self.preprocessor.count_steps(self.times)
        shape = (size, len(self.tags))
        whole = Block(
            self.tags, np.empty(size, np.int64), np.empty(shape), np.empty(shape, np.int8)
        )
        starts, filled = [], 0
        for piece, breaks in self.pieces():
            rows = slice(filled, filled + len(piece))
            whole.times[rows], whole.values[rows] = piece.times, piece.values
            whole.quality[rows] = piece.quality
            starts += [filled + start for start in breaks]
            filled = rows.stop
        return whole, starts or [0]


def _bind(selected: Selected, selection: Selection, chosen: Sequence[str]) -> Binding:
    table, tags = selected.table, []
    states: dict[str, tuple[str, str]] = {}
    texts = [name for name, kind in table.schema.items() if kind == pl.String]
    for name in chosen:
        found = sorted(table[name].drop_nulls().unique()) if name in texts else None
        if found is None:
            tags.append(name)
        elif 1 < len(found) <= MAX_TEXT_STATES:
            states |= {f"{name}={state}": (name, state) for state in found}
            # Of two states, the second says nothing that the first does not.
            tags += [f"{name}={state}" for state in found[: 1 if len(found) == 2 else None]]
        else:
            selected.notes.append(f"Left out {name}: text with {len(found)} different values.")
    if not tags:
        narrowed = selection.tags or selection.exclude
        hint = "check --tags and --exclude" if narrowed else "give the plant's export as FILE"
        raise PlantsenseError(f"The data has no usable input tags; {hint}.")
    formulas: dict[str, Expression] = dict(map(parse_derived, selection.derive))
    derived = {name: formula.text for name, formula in formulas.items()}
    return Binding(
        tuple(tags), derived, states, tuple(texts), selected.sentinels, when=selection.when
    )
