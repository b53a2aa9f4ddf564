"""Keeping a second process out, by SQLite's own lock: portable, and gone with its process."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from plantsense.errors import PlantsenseError


@contextmanager
def holding_lock(path: Path, refusal: str) -> Iterator[None]:
    """Lock the file at `path`, which holds nothing, or raise `refusal` if another has it."""
    with ExitStack() as held:
        try:
            lock = held.enter_context(closing(sqlite3.connect(path, timeout=0)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as fault:
            is_taken = fault.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise PlantsenseError(
                refusal if is_taken else f"Cannot write {path}: {fault}."
            ) from None
        yield
