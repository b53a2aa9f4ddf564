"""The tables that the page shows, each read once for as long as its files stay the same."""

import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.fleet.settings import FILES, only
from plantsense.io.reading import read
from plantsense.jobs.options import EXTRA_TABLES
from plantsense.workbench.folder import Folder
from plantsense.workbench.goals import READING

T = TypeVar("T")
ROLES = (FILES.key, *(table.name for table in EXTRA_TABLES))  # what files are chosen for
_EXTRA = {table.name: table for table in EXTRA_TABLES}
_MOST_BYTES = 2_000_000_000  # of the tables kept, beside the latest
_MOST_KEPT = 24


def reading_options(choices: Mapping[str, Any], role: str) -> dict[str, Any]:
    if role in _EXTRA:
        return dict(_EXTRA[role].reading(choices))
    return only(READING, choices)


def read_role(folder: Folder, choices: Mapping[str, Any], role: str) -> Any:
    """The table of the files that are chosen for a role."""
    if not choices.get(role):
        raise PlantsenseError("Choose a historian export first.")
    paths, options = folder.paths(choices[role]), reading_options(choices, role)
    if extra := _EXTRA.get(role):
        return extra.read(paths if extra.several_files else paths[0], options)  # type: ignore[arg-type]
    return read(paths, **options)


class Memo:
    """Results by key. Requests that come at the same time wait for one computation."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Future[Any]] = {}  # the latest used comes last
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            is_new = key not in self._results
            result = self._results[key] = Future() if is_new else self._results.pop(key)
        if is_new:
            try:
                result.set_result(compute())
            except Exception as fault:
                # It is tried again next time, since Excel may have had the file locked.
                result.set_exception(fault)
            self._forget_some()
        return result.result()

    def ready(self, key: Hashable) -> Any:
        """None unless the result is there now."""
        result = self._results.get(key)
        return result.result() if result and result.done() and not result.exception() else None

    def _forget_some(self) -> None:
        with self._lock:
            size = 0
            for age, (key, result) in enumerate(reversed([*self._results.items()])):
                if not result.done():
                    continue
                size += getattr(result.exception() or result.result(), "size_in_bytes", 0)
                if result.exception() or age >= _MOST_KEPT or (age and size > _MOST_BYTES):
                    del self._results[key]


class LoadedTable:
    """A table, with what has been worked out from it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table: Any = table
        self.size_in_bytes = table.estimated_size()
        self.worked_out = Memo()


class Tables:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._loaded = folder, Memo()

    def of(self, choices: Mapping[str, Any], role: str = FILES.key) -> LoadedTable:
        key = self.version(choices, role)
        return self._loaded.get(key, lambda: LoadedTable(read_role(self._folder, choices, role)))

    def version(self, choices: Mapping[str, Any], role: str) -> str:
        """It changes whenever the table could."""
        try:
            paths = self._folder.paths(choices.get(role, ()))
            files = [(str(p), (s := p.stat()).st_size, s.st_mtime_ns) for p in paths]
        except (OSError, PlantsenseError):
            files = [choices[role]]
        return repr((role, files, sorted(reading_options(choices, role).items())))
