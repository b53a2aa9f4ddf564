"""From named readings to the columns of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from plantsense.data.expressions import Expression
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.text import listed

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Binding:
    """How each of `tags` is made: read as it is, derived, or one state of a text tag."""

    tags: tuple[str, ...]
    derived: dict[str, str] = field(default_factory=dict)
    states: dict[str, tuple[str, str]] = field(default_factory=dict)  # tag: (text tag, state)
    texts: tuple[str, ...] = ()
    sentinels: dict[str, tuple[float, ...]] = field(default_factory=dict)
    analyses: dict[str, int] = field(default_factory=dict)  # lab input: greatest age, in µs
    when: str | None = None

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The plant tags that must be supplied."""
        made = self._formulas.keys() | self.analyses.keys()
        return tuple(name for name in self._needed if name not in made)

    def keep(self, tags: Sequence[str]) -> Self:
        analyses = {name: age for name, age in self.analyses.items() if name in tags}
        return replace(self, tags=tuple(tags), analyses=analyses)

    def from_frame(self, frame: pl.DataFrame) -> Arrays:
        self.require(frame.columns)
        return {name: self._array(frame.get_column(name)) for name in self.sources}

    def from_readings(self, readings: Mapping[str, Any]) -> Arrays | np.ndarray:
        """One row. Where the tags are read as they are, this is already the matrix."""
        try:
            cells = [readings[name] for name in self.sources]
        except (LookupError, TypeError):
            readings = _by_name(readings)
            self.require(list(readings))
            cells = [readings[name] for name in self.sources]
        try:
            numbers = np.array([cells], float)
        except (TypeError, ValueError, OverflowError):
            numbers = np.array([[_number(cell) for cell in cells]])
        if self._is_direct:
            return numbers
        arrays = dict(zip(self.sources, numbers.T, strict=True))
        for name in arrays.keys() & self.texts:
            text = readings[name]
            arrays[name] = np.array([text.strip() if isinstance(text, str) else None], object)
        return arrays

    def matrix(self, arrays: Arrays) -> tuple[np.ndarray, np.ndarray | None]:
        """The values (rows × tags), and the `when` condition as 1, 0 or NaN if there is one."""
        arrays = dict(arrays)
        for name in self.sentinels.keys() & arrays.keys():
            marked = (arrays[name][:, None] == self.sentinels[name]).any(axis=1)
            arrays[name] = np.where(marked, np.nan, arrays[name])
        for name, formula in self._formulas.items():
            arrays[name] = formula.evaluate(arrays)
        values = np.array([self._column(arrays, tag) for tag in self.tags], float).T.copy()
        return values, self._condition.evaluate(arrays) if self._condition else None

    def excludes(self, frame: pl.DataFrame) -> np.ndarray:
        """The rows in which `when` is false."""
        alone = self.keep([])
        _, condition = alone.matrix(alone.from_frame(frame))
        return np.zeros(frame.height, bool) if condition is None else condition == 0

    def require(self, names: Sequence[str]) -> None:
        present = set(names)
        if len(self.sources) > 2 and present.isdisjoint(self.sources):
            raise PlantsenseError(
                f"The data has none of the model's tags ({listed([*self.sources], 4)}); "
                f"it has {listed([*names], 4) or 'no others either'}."
            )
        for name in self.sources:
            if name not in present:
                raise unknown_name("tag", name, names)

    def _column(self, arrays: Arrays, tag: str) -> np.ndarray:
        if tag not in self.states:
            return arrays[tag]
        name, state = self.states[tag]
        texts = arrays[name]
        known = np.any([texts == other for other in self._known_states[name]], axis=0)
        return np.where(known, texts == state, np.nan)

    def _array(self, column: pl.Series) -> np.ndarray:
        kind = pl.String if column.name in self.texts else pl.Float64
        return column.cast(kind, strict=False).to_numpy()

    @cached_property
    def _known_states(self) -> dict[str, list[str]]:
        known: dict[str, list[str]] = {}
        for name, state in self.states.values():
            known.setdefault(name, []).append(state)
        return known

    @cached_property
    def _condition(self) -> Expression | None:
        return Expression(self.when) if self.when else None

    @cached_property
    def _needed(self) -> tuple[str, ...]:
        needed = [self.states[tag][0] if tag in self.states else tag for tag in self.tags]
        needed += self._condition.tags if self._condition else ()
        # A formula may use the ones before it, so the last is unfolded first.
        for name, text in reversed(self.derived.items()):
            if name in needed:
                needed += Expression(text).tags
        return tuple(dict.fromkeys(needed))

    @cached_property
    def _formulas(self) -> dict[str, Expression]:
        return {n: Expression(text) for n, text in self.derived.items() if n in self._needed}

    @cached_property
    def _is_direct(self) -> bool:
        marked = any(self.sentinels.get(tag) for tag in self.tags)
        return self.sources == self.tags and not (self.when or marked)


def _by_name(readings: Any) -> dict[str, Any]:
    """A frame's columns may be numbers, and tags are always text."""
    if not hasattr(readings, "items"):
        raise PlantsenseError("Give step a time, and then a mapping from tag names to readings.")
    return {str(name): value for name, value in readings.items()}


def _number(cell: Any) -> float:
    """Status text such as "Bad Input" is a bad reading."""
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan
