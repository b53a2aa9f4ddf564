"""Output rows, each with a status and the reasons for it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args, get_type_hints

import numpy as np

GOOD, UNCERTAIN, BAD = 0, 1, 2
STATUS_NAMES = ("good", "uncertain", "bad")

# A job's output columns, each `float`, `int` or `str`.
Columns = Mapping[str, type]
Status = Literal["good", "uncertain", "bad"]


def columns_of(output: type) -> Columns:
    """From a job's named tuple: the fields between `time` and `status`, each a type or None."""
    own = list(get_type_hints(output).items())[1:-2]
    return {name: get_args(hint)[0] for name, hint in own}


@dataclass(slots=True)
class Outputs:
    """Numbers are float arrays and texts are object arrays. The driver empties bad rows."""

    columns: dict[str, np.ndarray]
    status: np.ndarray
    reason: np.ndarray

    @classmethod
    def of(cls, **columns: np.ndarray) -> Self:
        """Good rows with these values."""
        rows = len(next(iter(columns.values())))
        reason = np.empty(rows, object)
        reason.fill("")
        return cls(columns, np.zeros(rows, np.int8), reason)

    @classmethod
    def refused(cls, columns: Columns, rows: int, reason: str) -> Self:
        """Bad rows."""
        empty = {n: np.full(rows, None if kind is str else np.nan) for n, kind in columns.items()}
        return cls(empty, np.full(rows, BAD, np.int8), np.full(rows, reason, object))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = {n: np.concatenate([p.columns[n] for p in parts]) for n in parts[0].columns}
        status = np.concatenate([part.status for part in parts])
        return cls(columns, status, np.concatenate([part.reason for part in parts]))

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return type(self)(columns, self.status[rows], self.reason[rows])

    def last(self) -> Self:
        """A copy of the last row."""
        columns = {name: column[-1:].copy() for name, column in self.columns.items()}
        return type(self)(columns, self.status[-1:].copy(), self.reason[-1:].copy())

    def flag(self, where: np.ndarray, status: int, reason: str | np.ndarray) -> None:
        """Lower the rows of a mask to `status` and add a reason: one text, or one per such row."""
        if not np.count_nonzero(where):
            return
        self.status[where] = np.maximum(self.status[where], status)
        earlier = self.reason[where]
        earlier[earlier != ""] += "; "
        self.reason[where] = earlier + reason

    def flag_answers(self, reason: str) -> None:
        """Make each row that is not bad `uncertain`, and add a reason."""
        if np.count_nonzero(self.status):
            self.flag(self.status != BAD, UNCERTAIN, reason)
        else:  # Several times as fast, which counts in every step.
            self.status.fill(UNCERTAIN)
            self.reason.fill(reason)

    def empty_bad_rows(self) -> None:
        """A row without a finite number is bad too, whatever the engine thought of it."""
        for column in self.columns.values():
            if not (column.dtype.hasobject or _all_finite(column)):
                lost = ~np.isfinite(column) & (self.status != BAD)
                self.flag(lost, BAD, "the inputs give no finite answer")
        if np.count_nonzero(self.status) and np.count_nonzero(bad := self.status == BAD):
            for column in self.columns.values():
                column[bad] = None if column.dtype == object else np.nan


def _all_finite(column: np.ndarray) -> bool:
    if len(column) == 1:  # as in every step, where NumPy's overhead would count
        return math.isfinite(column.item())
    return bool(np.isfinite(column).all())


def row_texts(rows: np.ndarray, text_of: Callable[[np.ndarray], str]) -> np.ndarray:
    """A text for each row. Trouble lasts for many rows, so equal ones share their text."""
    keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel().tolist()
    texts = {key: text_of(np.frombuffer(key, rows.dtype)) for key in set(keys)}
    return np.fromiter(map(texts.get, keys), object, len(keys))
