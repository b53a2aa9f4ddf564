"""Entries for the journal. They wait in memory until `commit` stores them all or none."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from plantsense.live.database import JournalError, explaining, for_writing
from plantsense.live.journal_reader import (
    OUTPUT_AT_LEAST_EVERY,
    Checkpoint,
    InstalledModel,
    JournalReader,
    LabState,
    Values,
)

log = logging.getLogger(__name__)
# Old entries go a little at a time, so that no cycle waits long for it.
_PRUNED_AT_ONCE = 100


class Journal(JournalReader):
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        super().__init__(db)
        self.path = path
        self.fault = ""  # why the last commit failed
        self._waiting: list[tuple[str, tuple]] = []
        self._tags: list[str] = []
        self._layout_id = 0
        self._layout_ids = dict(db.execute("SELECT tags, id FROM layouts"))

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Journal"]:
        with for_writing(path) as db:
            yield cls(db, path)

    def trade_safety_for_speed(self) -> None:
        """Do not wait for the disk. A power cut may then lose the last entries, though no more."""
        self.db.execute("PRAGMA synchronous = NORMAL")

    def commit(self) -> bool:
        """Whether all is stored. If not, the entries stay for the next try."""
        try:
            with explaining(self.path, "write"), self.db:
                for statement, parameters in self._waiting:
                    self.db.execute(statement, parameters)
        except JournalError as fault:
            if not self.fault:
                log.warning("%s The models and all writes pause until that is put right.", fault)
            self.fault = str(fault)
            return False
        if self.fault:
            log.info("The journal can be written again.")
        self.fault, self._waiting = "", []
        return True

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store the entries of this block at once, or else forget them and raise."""
        earlier = len(self._waiting)
        yield
        if not self.commit():
            del self._waiting[earlier:]
            raise JournalError(self.fault)

    def add_cycle(self, time: int, values: Values) -> None:
        if (tags := list(values)) != self._tags:
            self._use_layout(tags)
        texts = {tag: value for tag, value in values.items() if isinstance(value, str)}
        numbers = np.array(list((values | dict.fromkeys(texts)).values()), "<f8").tobytes()
        self._insert("cycles", time, self._layout_id, numbers, json.dumps(texts) if texts else None)

    def add_output(self, model: str, time: int, cells: dict[str, Any]) -> None:
        self._insert("outputs", model, time, json.dumps(cells, separators=(",", ":")))

    def add_lab(
        self,
        model: str,
        analysis: str,
        sampled: int,
        reported: int,
        value: float,
        source: str,
        state: LabState,
    ) -> None:
        estimate = self.output_at(model, sampled).get("estimate")
        self._insert(
            "lab", None, model, analysis, sampled, reported, value, source, estimate, state
        )

    def add_event(self, time: int, model: str, kind: str, detail: str = "") -> None:
        log.info("%s: %s%s", model, kind, detail and f" ({detail})")
        self._insert("events", time, model, kind, detail)

    def add_write(self, key: tuple[int, str, str], value: Any, model: str, hashed: str) -> None:
        """`key` is the time, the link and the address."""
        self._insert("writes", *key, value, model, hashed, None)

    def settle_write(self, key: tuple[int, str, str], outcome: str) -> None:
        statement = "UPDATE writes SET outcome = ? WHERE time = ? AND link = ? AND address = ?"
        self._add(statement, outcome, *key)

    def begin_episode(self, model: str, time: int, detail: str) -> None:
        self._insert("episodes", model, time, None, detail, None)

    def end_episode(self, model: str, began: int, time: int) -> None:
        self._add("UPDATE episodes SET ended = ? WHERE model = ? AND began = ?", time, model, began)

    def acknowledge(self, model: str, began_by: int, time: int) -> None:
        statement = "UPDATE episodes SET acknowledged = ? WHERE model = ? AND began <= ?"
        self._add(f"{statement} AND acknowledged IS NULL", time, model, began_by)

    def set_mark(self, name: str, value: Any) -> None:
        self._insert("marks", name, json.dumps(value))

    def set_installed(self, model: str, installed: InstalledModel) -> None:
        self._insert("models", model, *installed)

    def set_checkpoint(self, model: str, checkpoint: Checkpoint) -> None:
        self._insert("checkpoints", model, *checkpoint)

    def prune(self, before: int) -> None:
        """Forget the oldest cycles before a time, and what belongs to them. Lab results stay."""
        query = "SELECT time FROM cycles WHERE time < ? ORDER BY time LIMIT ?"
        oldest = self.db.execute(query, [before, _PRUNED_AT_ONCE]).fetchall()
        if not oldest:
            return
        (last,) = oldest[-1]
        for table in ("cycles", "writes", "events"):
            self._add(f"DELETE FROM {table} WHERE time <= ?", last)
        self._add("DELETE FROM episodes WHERE ended <= ?", last)
        # An output is journalled when it changes, so the one in force may be a little older.
        statement = "DELETE FROM outputs WHERE model IN (SELECT model FROM models) AND time <= ?"
        self._add(statement, last - OUTPUT_AT_LEAST_EVERY)

    def _use_layout(self, tags: list[str]) -> None:
        text = json.dumps(tags)
        if text not in self._layout_ids:
            self._layout_ids[text] = len(self._layout_ids) + 1
            self._insert("layouts", self._layout_ids[text], text)
        self._tags, self._layout_id = tags, self._layout_ids[text]

    def _insert(self, table: str, *cells: object) -> None:
        self._add(f"REPLACE INTO {table} VALUES ({','.join('?' * len(cells))})", *cells)

    def _add(self, statement: str, *parameters: object) -> None:
        self._waiting.append((statement, parameters))
