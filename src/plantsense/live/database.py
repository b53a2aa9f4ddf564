"""The journal's SQLite file: opening it, its format version, and the lock on it."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from plantsense.errors import PlantsenseError
from plantsense.locks import holding_lock

FORMAT = 2
_FROM_FORMAT_1 = "ALTER TABLE lab ADD COLUMN state TEXT NOT NULL DEFAULT 'used'"
_AS_IF_MIGRATED = "CREATE TEMP VIEW lab AS SELECT *, 'used' AS state FROM main.lab"
_CANNOT_MAKE_FILES = ("SQLITE_CANTOPEN", "SQLITE_READONLY")
_APPLICATION_ID = int.from_bytes(b"PSJL")


class JournalError(PlantsenseError):
    """The journal cannot be read or written."""


@contextmanager
def explaining(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as fault:
        raise JournalError(f"Cannot {verb} the journal {path}: {fault}.") from fault


def locked(path: Path) -> AbstractContextManager[None]:
    refusal = f"Another runner is using the journal {path}."
    return holding_lock(_lock_file(path), refusal)


def is_locked(path: Path) -> bool:
    """Whether a runner may be using the journal."""
    if not _lock_file(path).exists():
        return False
    try:
        with locked(path):
            return False
    except PlantsenseError:
        return True


def _lock_file(path: Path) -> Path:
    return Path(f"{path.resolve()}-lock")


@contextmanager
def for_writing(path: Path) -> Iterator[sqlite3.Connection]:
    with locked(path), explaining(path, "open"), closing(sqlite3.connect(path, timeout=0.2)) as db:
        if _is_new(db, path):
            schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
            db.executescript(
                f"BEGIN; {schema} PRAGMA application_id = {_APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT}; COMMIT"
            )
        elif _version(db) == 1:
            db.executescript(f"BEGIN; {_FROM_FORMAT_1}; PRAGMA user_version = {FORMAT}; COMMIT")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 67108864"
        )
        yield db


@contextmanager
def for_reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One steady view of the journal, which a runner may go on writing meanwhile."""
    with explaining(path, "read"), ExitStack() as opened:
        try:
            db = opened.enter_context(_opened_to_read(path, "mode=ro"))
        except sqlite3.OperationalError as fault:
            if not path.exists() or not fault.sqlite_errorname.startswith(_CANNOT_MAKE_FILES):
                raise
            db = opened.enter_context(_opened_in_read_only_folder(path))
        if _is_new(db, path):
            raise JournalError(f"The journal {path} is empty.")
        if _version(db) == 1:
            db.execute(_AS_IF_MIGRATED)
        yield db


def file_uri(path: PurePath) -> str:
    """SQLite takes no host name, so a UNC path's goes after two more slashes."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


@contextmanager
def _opened_to_read(path: Path, option: str) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{file_uri(path.resolve())}?{option}", uri=True)) as db:
        db.execute("BEGIN")
        _version(db)  # The first read opens the files.
        yield db


@contextmanager
def _opened_in_read_only_folder(path: Path) -> Iterator[sqlite3.Connection]:
    """SQLite cannot make its -shm file there, so no runner has the journal open either."""
    if not (log := Path(f"{path}-wal")).exists():
        with _opened_to_read(path, "immutable=1") as db:
            yield db
        return
    with TemporaryDirectory() as folder:
        try:
            for file in (path, log):
                shutil.copyfile(file, Path(folder, file.name))
        except OSError as fault:
            raise JournalError(f"Cannot copy {path} to read it: {fault.strerror}.") from None
        with _opened_to_read(Path(folder, path.name), "mode=ro") as db:
            yield db


def _is_new(db: sqlite3.Connection, path: Path) -> bool:
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        return True
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise JournalError(f"{path} is a database, but not a plantsense journal.")
    if (version := _version(db)) > FORMAT:
        raise JournalError(
            f"{path} was written by a newer plantsense (format {version}); upgrade to open it."
        )
    return False


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]
