"""Each source read once, and kept on disk in a form that workers map into memory."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib
import polars as pl

from plantsense.fleet.shared_table import SharedTable
from plantsense.fleet.specs import TableSpec
from plantsense.io.options import ReadOptions
from plantsense.io.reading import read_files
from plantsense.options import checked
from plantsense.text import listed

log = logging.getLogger(__name__)


class TableCache:
    """`sources` are all that will be asked for, so that a file stays parsed until its last use."""

    def __init__(self, folder: Path, sources: Iterable[TableSpec]) -> None:
        self._folder = folder
        self._cached: dict[TableSpec, Path | Exception] = {}
        self._parsed: dict[Any, dict[Path, Any]] = defaultdict(dict)
        self._uses = Counter((path, s.options) for s in set(sources) for path in s.paths)

    def file_of(self, source: TableSpec) -> Path:
        """Raises what reading the source raised, for each model that asks."""
        if source not in self._cached:
            path = self._folder / f"{len(self._cached)}.table"
            try:
                joblib.dump(SharedTable.of(self._read(source)), path)
                self._cached[source] = path
            except Exception as fault:
                self._cached[source] = fault.with_traceback(None)
            self._release(source)
        cached = self._cached[source]
        if isinstance(cached, Exception):
            raise cached
        return cached

    def _read(self, source: TableSpec) -> pl.DataFrame:
        log.info("Reading %s", listed([path.name for path in source.paths], 3))
        options = checked(ReadOptions, dict(source.options))
        if source.extra and not source.extra.several_files:
            return source.extra.read(source.paths[0], options)
        return read_files([*source.paths], options, self._parsed[source.options])

    def _release(self, source: TableSpec) -> None:
        for path in source.paths:
            self._uses[path, source.options] -= 1
            if not self._uses[path, source.options]:
                self._parsed[source.options].pop(path, None)


def load_cached(path: Path) -> SharedTable:
    """Only for files that this very run has written: joblib's format is a pickle."""
    return joblib.load(path, mmap_mode="r")
