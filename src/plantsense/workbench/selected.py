"""One model's data as its choices shape it: its tags, derived tags and condition."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from plantsense.data.expressions import Expression, parse_derived
from plantsense.data.options import Selection
from plantsense.data.selection import Selected, select, wanted_tags
from plantsense.data.table import TIME, Table, micros, tags_of, zone_of
from plantsense.data.tags import why_unusable
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.jobs.options import LAB
from plantsense.times import ALWAYS, from_micros, to_micros
from plantsense.workbench.goals import Choices
from plantsense.workbench.tables import LoadedTable, Tables

_FEWEST_ROWS = 4  # in view


@dataclass(frozen=True)
class ChosenData:
    """The page's times are milliseconds on the plant's clock, or row numbers if there are none."""

    tables: Tables
    choices: Choices

    @cached_property
    def plant(self) -> LoadedTable:
        return self.tables.of(self.choices)

    @cached_property
    def lab(self) -> Table | None:
        sheet = self.extra_table(LAB.name)
        return sheet if sheet is not None and TIME in sheet.columns and self.has_times else None

    @property
    def has_times(self) -> bool:
        return TIME in self.plant.table.columns

    @cached_property
    def zone(self) -> str | None:
        return zone_of(self.plant.table)

    @cached_property
    def formulas(self) -> dict[str, str]:
        return {parse_derived(text)[0]: text for text in self.choices.get("derive", ())}

    @property
    def known(self) -> list[str]:
        return [*dict.fromkeys([*tags_of(self.plant.table), *self.formulas])]

    def overview(self) -> dict[str, Any]:
        table, used, problem, effect = self.plant.table, set(self.known), "", ""
        try:
            used, effect = set(self.used()), self._condition_effect()
            if self.formulas:
                self.by_formulas()
        except PlantsenseError as fault:
            problem = str(fault)
        analyses = tags_of(self.lab) if self.lab is not None else []
        tags = [_tag(name, self.lab) | {"is_lab": True} for name in analyses]
        tags += [
            _tag(name, table) | {"is_used": name in used, "formula": self.formulas.get(name)}
            for name in sorted(self.known, key=lambda name: name not in self.formulas)
        ]
        return {
            "tags": tags,
            "span": self.span(),
            "shortest": self._shortest_view(),
            "has_times": self.has_times,
            "problem": problem,
            "effect": effect,
        }

    def used(self) -> list[str]:
        ticks = Selection(
            tags=self.choices.get("tags", ()), exclude=self.choices.get("exclude", ())
        )
        return wanted_tags(ticks, self.known, [*self.formulas])

    def tick(self, tags: list[str], is_used: bool) -> Choices:
        """The choices `tags` and `exclude` after the change, in the shorter way to say it."""
        known, chosen = self.known, set(self.known)
        for name in {*tags} - chosen:
            raise unknown_name("tag", name, known)
        with suppress(PlantsenseError):  # They may name tags that other files had.
            chosen = set(self.used())
        chosen = chosen | {*tags} if is_used else chosen - {*tags}
        left_out = [name for name in known if name not in chosen]
        if not chosen:
            return {"tags": [], "exclude": ["*"]}
        if len(left_out) <= len(chosen) or chosen <= self.formulas.keys():
            return {"tags": [], "exclude": left_out}
        # A row counter that is named would be used, which it is not by default.
        measured = [name for name in tags_of(self.plant.table) if name in chosen]
        usable = [name for name in measured if not why_unusable(self.plant.table[name])]
        return {"tags": usable or measured, "exclude": [n for n in left_out if n in self.formulas]}

    def by_formulas(self) -> Selected:
        """The rows with their derived tags, as a fit would have them."""
        return self._selected(None)

    def by_condition(self) -> Selected:
        return self._selected(self.choices.get("when"))

    def unmet_condition(self) -> np.ndarray:
        """The first and the last position of each period in which the condition does not hold."""
        if "when" not in self.choices:
            return np.empty((0, 2), int)

        def edges() -> np.ndarray:
            periods = [(period.start, period.end) for period in self.by_condition().left_out]
            return np.array(periods, int).reshape(-1, 2)

        key = "periods", repr(self._selection(self.choices["when"]))
        return self.plant.worked_out.get(key, edges)

    def on_clock(self, time: int) -> float:
        return to_micros(from_micros(time, self.zone).replace(tzinfo=None)) / 1000

    def _condition_effect(self) -> str:
        if "when" not in self.choices:
            return ""
        said = (note for note in self.by_condition().notes if self.choices["when"] in note)
        return next(said, "It always holds.")

    def _selection(self, when: str | None) -> Selection:
        formulas, every = [*self.formulas.values()], self.choices.get("every")
        return Selection(derive=formulas, when=when, every=every, keep_shutdowns=True)

    def _selected(self, when: str | None) -> Selected:
        """Only of the tags that the expressions name, so that the answer comes at once."""
        selection, table = self._selection(when), self.plant.table
        expressions = [parse_derived(text)[1] for text in selection.derive]
        expressions += [Expression(when)] if when else []
        named = {tag for expression in expressions for tag in expression.tags}
        for name in named - {*self.known}:
            raise unknown_name("tag", name, self.known)
        columns = [column for column in table if column.name in {TIME, *named, *self.formulas}]
        needed = Table.of(pl.DataFrame(columns), table.about)
        return self.plant.worked_out.get(repr(selection), lambda: select(needed, selection))

    def span(self) -> list[float]:
        table = self.plant.table
        if not (self.has_times and table.height):
            return [1, table.height]
        return [self.on_clock(time) for time in micros(table[TIME])[[0, -1]]]

    def _shortest_view(self) -> float:
        """A few rows, where they are closest."""
        if not self.has_times:
            return _FEWEST_ROWS
        steps = np.diff(micros(self.plant.table[TIME]))
        return _FEWEST_ROWS * max(float(steps[steps > 0].min(initial=ALWAYS)) / 1000, 1)

    def extra_table(self, role: str) -> Any:
        """None also if it cannot be read, which its own preview says."""
        with suppress(PlantsenseError):
            return self.tables.of(self.choices, role).table if role in self.choices else None
        return None


def _tag(name: str, table: Any) -> dict[str, Any]:
    return {
        "name": name,
        "unit": table.about.units.get(name, ""),
        "description": table.about.descriptions.get(name, ""),
        "is_text": name in table.columns and table[name].dtype == pl.String,
    }
