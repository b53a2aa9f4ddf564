"""Each source read once, and kept on disk in a form that workers map into memory."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib
import polars as pl

from plantsense.fleet.parcels import Parcel
from plantsense.fleet.recipes import Source
from plantsense.io.options import ReadOptions
from plantsense.io.reading import read_events, read_files
from plantsense.options import checked
from plantsense.text import listed

log = logging.getLogger(__name__)


class Shelf:
    """`sources` are all that will be asked for, so that a file stays parsed until its last use."""

    def __init__(self, folder: Path, sources: Iterable[Source]) -> None:
        self._folder = folder
        self._shelved: dict[Source, Path | Exception] = {}
        self._parsed: dict[Any, dict[Path, Any]] = defaultdict(dict)
        self._uses = Counter((path, s.options) for s in set(sources) for path in s.paths)

    def file_of(self, source: Source) -> Path:
        """Raises what reading the source raised, for each model that asks."""
        if source not in self._shelved:
            path = self._folder / f"{len(self._shelved)}.table"
            try:
                joblib.dump(Parcel.of(self._read(source)), path)
                self._shelved[source] = path
            except Exception as fault:
                self._shelved[source] = fault.with_traceback(None)
            self._release(source)
        shelved = self._shelved[source]
        if isinstance(shelved, Exception):
            raise shelved
        return shelved

    def _read(self, source: Source) -> pl.DataFrame:
        log.info("Reading %s", listed([path.name for path in source.paths], 3))
        if source.holds_events:
            return read_events(*source.paths, **dict(source.options))
        return read_files(
            [*source.paths],
            checked(ReadOptions, dict(source.options)),
            self._parsed[source.options],
        )

    def _release(self, source: Source) -> None:
        for path in source.paths:
            self._uses[path, source.options] -= 1
            if not self._uses[path, source.options]:
                self._parsed[source.options].pop(path, None)


def unshelve(path: Path) -> Parcel:
    """Only for files that this very run has written: joblib's format is a pickle."""
    return joblib.load(path, mmap_mode="r")
