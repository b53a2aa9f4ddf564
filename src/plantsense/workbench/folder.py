"""The user's folder. Nothing outside it is read or written, and no file in it is replaced."""

import filecmp
import os
import re
import shutil
from collections.abc import AsyncIterable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from uuid import uuid4

from plantsense.errors import PlantsenseError
from plantsense.files import TABLE_SUFFIXES
from plantsense.fleet.fleet_file import matching_files
from plantsense.fleet.settings import portable_name
from plantsense.settings import FilePath

CHOICES_FILE = "workbench.toml"
OWN_FOLDER = "workbench"
DEMO_FOLDER = f"{OWN_FOLDER}/demo"
_MOST_LISTED = 500
_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]')


@dataclass(frozen=True)
class Folder:
    root: Path  # resolved

    @property
    def own(self) -> Path:
        """For all that the workbench writes, but the choices and dropped files."""
        return self.path(OWN_FOLDER)

    def path(self, name: str) -> Path:
        # Checked before links are followed too: on Windows, that would contact a named server.
        path = Path(os.path.normpath(self.root / FilePath().check(name)))
        if not (path.is_relative_to(self.root) and path.resolve().is_relative_to(self.root)):
            raise PlantsenseError(f"{name} is outside the workbench's folder; copy it into that.")
        return path

    def paths(self, names: str | Iterable[str]) -> list[Path]:
        """As in a fleet file, a name may have wildcards."""
        patterns = map(self.path, [names] if isinstance(names, str) else names)
        found = (self.name_of(path) for each in patterns for path in matching_files(each))
        return [*map(self.path, dict.fromkeys(found))]

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def shortened(self, message: str) -> str:
        """With files named as the page names them."""
        return message.replace(f"{self.root}{os.sep}", "")

    def tables(self) -> dict[str, int]:
        """The size of each file that may be an export, here and one folder down."""
        everything = chain(_files_in(self.root, 1), _files_in(self.root / DEMO_FOLDER, 0))
        found = (path for path in everything if path.suffix.lower() in TABLE_SUFFIXES)
        sizes = {}
        for path in islice(found, _MOST_LISTED):
            with suppress(OSError, PlantsenseError):
                sizes[self.name_of(path)] = self.path(self.name_of(path)).stat().st_size
        return sizes

    async def receive(self, name: str, size: int, parts: AsyncIterable[bytes]) -> str:
        """Keep a file once all its parts have arrived. Returns the name that it got."""
        name = _safe_name(name)
        if size > shutil.disk_usage(self.root).free:
            raise PlantsenseError(f"There is not enough room on the disk for {name}.")
        scratch = self.own / f".{uuid4().hex}.part"
        try:
            with scratch.open("wb") as file:
                async for part in parts:
                    file.write(part)
            return self._keep(scratch, Path(name))
        except OSError as fault:
            raise PlantsenseError(f"Cannot write {name}: {fault.strerror}.") from None
        finally:
            scratch.unlink(missing_ok=True)

    def _keep(self, scratch: Path, name: Path) -> str:
        """A file that is there already is used if it is the same, and else keeps its name."""
        for number in count(1):
            path = self.root / (name.with_stem(f"{name.stem} ({number})") if number > 1 else name)
            if not os.path.lexists(path):
                scratch.rename(path)
                break
            if not path.is_symlink() and filecmp.cmp(scratch, path, shallow=False):
                break
        return path.name


def _safe_name(name: str) -> str:
    safe = _NOT_IN_NAMES.sub("_", name).strip(". ")
    try:
        if safe and safe.casefold() != CHOICES_FILE:
            return portable_name(safe)
    except ValueError:
        pass
    raise PlantsenseError(f"A file cannot be called {name[:80]!r} here; rename it.")


def _files_in(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError):
        # Excel keeps a "~$" file beside each open workbook.
        entries = sorted(
            (each for each in os.scandir(folder) if not each.name.startswith((".", "~$"))),
            key=lambda each: (each.is_dir(), each.name.casefold()),
        )
        for entry in entries:
            if not entry.is_dir():
                yield Path(entry)
            elif depth:
                yield from _files_in(Path(entry), depth - 1)
