"""Reading the journal."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from plantsense.live.timestamps import SECOND
from plantsense.times import ALWAYS, NEVER

OUTPUT_AT_LEAST_EVERY = 60 * SECOND  # and whenever it changes
Values = dict[str, float | str | None]
LabState = Literal["used", "confirmed", "held", "withdrawn"]
# The last entry for each sample of a model.
_LAST_ENTRIES = (
    "lab AS own WHERE model = ? AND NOT EXISTS (SELECT 1 FROM lab WHERE model = own.model "
    "AND analysis = own.analysis AND sampled = own.sampled AND id > own.id)"
)
_LAB_COLUMNS = "id, analysis, sampled, reported, value, source, state"


class LabRecord(NamedTuple):
    id: int
    analysis: str
    sampled: int
    reported: int
    value: float
    source: str
    state: LabState

    @property
    def counts(self) -> bool:
        return self.state in ("used", "confirmed")


class LabSample(NamedTuple):
    sampled: int
    value: float  # after any correction
    estimate: float | None  # that was shown at the sample time


class Checkpoint(NamedTuple):
    time: int
    lab_id: int
    state: bytes


class InstalledModel(NamedTuple):
    fingerprint: str
    since: int
    clock_offset: int | None
    file: bytes


class JournalReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._layouts: dict[int, dict[str, int]] = {}

    def last_cycle(self) -> int:
        return self._one("SELECT max(time) FROM cycles") or NEVER

    def time_span(self, model: str) -> tuple[int, int]:
        """The first and the last time of the cycles and of a model's lab results."""
        first = self._one("SELECT min(time) FROM cycles") or ALWAYS
        sampled = self._one("SELECT min(sampled) FROM lab WHERE model = ?", model) or ALWAYS
        return min(first, sampled), self.last_cycle()

    def last_step(self, model: str) -> int:
        """A time by which the model had taken its last step."""
        last = self._one("SELECT max(time) FROM outputs WHERE model = ?", model)
        return (last or NEVER) + OUTPUT_AT_LEAST_EVERY

    def mark(self, name: str) -> Any:
        text = self._one("SELECT value FROM marks WHERE name = ?", name)
        return text and json.loads(text)

    def installed(self, model: str) -> InstalledModel | None:
        query = "SELECT fingerprint, since, clock_offset, file FROM models WHERE model = ?"
        row = self.db.execute(query, [model]).fetchone()
        return row and InstalledModel(*row)

    def checkpoint(self, model: str) -> Checkpoint | None:
        query = "SELECT time, lab_id, state FROM checkpoints WHERE model = ?"
        row = self.db.execute(query, [model]).fetchone()
        return row and Checkpoint(*row)

    def cycles(self, tags: Sequence[str], after: int, every: int) -> Iterator[tuple[int, Values]]:
        """The first cycle in each `every`. The runner may add more between two of them."""
        query = "SELECT time, layout, numbers, texts FROM cycles WHERE time >= ? ORDER BY time"
        while row := self.db.execute(f"{query} LIMIT 1", [(after // every + 1) * every]).fetchone():
            after, layout, numbers, texts = row
            places, cells = self._layout(layout), np.frombuffer(numbers, "<f8")
            found = (cells.item(places[tag]) if tag in places else None for tag in tags)
            values = {tag: x if x == x else None for tag, x in zip(tags, found, strict=True)}
            if texts:
                values |= {tag: text for tag, text in json.loads(texts).items() if tag in values}
            yield after, values

    def lab_results(self, model: str, after_id: int = 0) -> list[LabRecord]:
        """Every entry in the order of arrival, with corrections and withdrawals."""
        return self._lab("lab WHERE model = ? AND id > ? ORDER BY id", model, after_id)

    def last_lab_entries(self, model: str, most: int = -1) -> list[LabRecord]:
        """One entry for each sample: the held ones first, and then the newest."""
        order = "ORDER BY state != 'held', sampled DESC LIMIT ?"
        return self._lab(f"{_LAST_ENTRIES} {order}", model, most)

    def lab_entry(self, model: str, entry_id: int) -> LabRecord | None:
        return next(iter(self._lab("lab WHERE model = ? AND id = ?", model, entry_id)), None)

    def lab_entry_within(self, model: str, analysis: str, start: int, end: int) -> LabRecord | None:
        """The last entry for a sample taken from `start` to `end`, both included."""
        found = self._lab(
            "lab WHERE model = ? AND analysis = ? AND sampled BETWEEN ? AND ? "
            "ORDER BY id DESC LIMIT 1",
            *(model, analysis, start, end),
        )
        return next(iter(found), None)

    def lab_state(self, model: str, analysis: str, sampled: int) -> LabState | None:
        entry = self.lab_entry_within(model, analysis, sampled, sampled)
        return entry.state if entry else None

    def lab_value(self, model: str, analysis: str, sampled: int, source: str | None) -> Any:
        """The latest value given for a sample, by one source or by any. None once withdrawn."""
        return self._one(
            "SELECT CASE WHEN state != 'withdrawn' THEN value END FROM lab WHERE model = ? AND "
            "analysis = ? AND sampled = ? AND source = coalesce(?, source) ORDER BY id DESC",
            *(model, analysis, sampled, source),
        )

    def lab_entries_in(self, model: str, state: LabState) -> list[LabRecord]:
        """The results that are in a state now."""
        return self._lab(f"{_LAST_ENTRIES} AND state = ?", model, state)

    def samples(self, model: str, analysis: str, since: int, most: int) -> list[LabSample]:
        """The latest samples whose result counts, the newest first."""
        rows = self.db.execute(
            "SELECT sampled, value, estimate, max(id) FROM lab WHERE model = ? AND analysis = ? "
            "AND sampled >= ? GROUP BY sampled HAVING state IN ('used', 'confirmed') "
            "ORDER BY sampled DESC LIMIT ?",
            [model, analysis, since, most],
        )
        return [LabSample(sampled, value, estimate) for sampled, value, estimate, _ in rows]

    def output_at(self, model: str, time: int) -> dict[str, Any]:
        """The outputs in force at a time; none if the runner was not running then."""
        query = "SELECT max(time) FROM cycles WHERE time <= ?"
        before = self._one(query, time) or NEVER
        earlier = self._one(query, before - 1) or before
        if time - before > max(2 * (before - earlier), 60 * SECOND):
            return {}
        query = "SELECT cells FROM outputs WHERE model = ? AND time <= ? ORDER BY time DESC"
        return json.loads(self._one(query, model, time) or "{}")

    def outputs(self, model: str, after: int, every: int = 1) -> Iterator[tuple[int, dict]]:
        """The first journalled output in each `every`."""
        query = (
            "SELECT time, cells FROM outputs WHERE model = ? AND time >= ? ORDER BY time LIMIT 1"
        )
        while row := self.db.execute(query, [model, (after // every + 1) * every]).fetchone():
            after = row[0]
            yield after, json.loads(row[1])

    def take_overs(self, model: str, after: int) -> set[int]:
        query = "SELECT time FROM events WHERE time > ? AND model = ? AND kind = 'engaged'"
        return {time for (time,) in self.db.execute(query, [after, model])}

    def open_episodes(self, model: str) -> list[tuple[int, str]]:
        query = "SELECT began, detail FROM episodes WHERE model = ? AND ended IS NULL"
        return self.db.execute(query, [model]).fetchall()

    def records(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        rows = self.db.execute(query, parameters)
        names = [column[0] for column in rows.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _lab(self, selection: str, *parameters: object) -> list[LabRecord]:
        rows = self.db.execute(f"SELECT {_LAB_COLUMNS} FROM {selection}", parameters)
        return [LabRecord(*row) for row in rows]

    def _layout(self, number: int) -> dict[str, int]:
        if number not in self._layouts:
            tags = json.loads(self._one("SELECT tags FROM layouts WHERE id = ?", number))
            self._layouts[number] = {tag: place for place, tag in enumerate(tags)}
        return self._layouts[number]

    def _one(self, query: str, *parameters: object) -> Any:
        row = self.db.execute(f"{query} LIMIT 1", parameters).fetchone()
        return row and row[0]
