"""From a fleet file to one recipe for each model, and the files that each recipe reads."""

import glob
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from plantsense.errors import PlantsenseError
from plantsense.files import sha256
from plantsense.fleet.recipes import Recipe, Source
from plantsense.fleet.settings import HINTS, FileOptions, FleetSettings
from plantsense.io.sources import blaming
from plantsense.settings import load_settings

_SITE_WIDE = ("timezone", "day_first", "decimal")  # These hold for lab sheets and events too.


@dataclass
class Plan:
    settings: FleetSettings
    _matches: dict[Path, list[Path]] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(load_settings(path, FleetSettings, HINTS))

    def recipe(self, name: str) -> Recipe:
        """Raises PlantsenseError if one of the model's files is not there."""
        options = self.settings.options_of(name)
        reading = {key: options.pop(key) for key in FileOptions.model_fields if key in options}
        site_wide = tuple((key, reading[key]) for key in _SITE_WIDE if key in reading)
        sources = [Source(self._paths(options.pop("files")), tuple(reading.items()))]
        if "lab" in options:
            sources.append(Source(self._paths(options.pop("lab")), site_wide))
        if "events" in options:
            sources.append(Source((options.pop("events"),), site_wide, holds_events=True))
        paths = dict.fromkeys(path for source in sources for path in source.paths)
        files = [(path.name, self._digest(path)) for path in paths]
        return Recipe(name, options.pop("job"), options, tuple(sources), files)

    def _paths(self, patterns: list[Path]) -> tuple[Path, ...]:
        for pattern in patterns:
            if pattern not in self._matches:
                self._matches[pattern] = _matching(pattern)
        return tuple(dict.fromkeys(path for p in patterns for path in self._matches[p]))

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            with blaming(path):
                if not path.is_file():
                    raise PlantsenseError("There is no such file.")
                self._digests[path] = sha256(path)
        return self._digests[path]


def _matching(pattern: Path) -> list[Path]:
    if not {"*", "?"} & set(str(pattern)):
        return [pattern]
    # Brackets are common in file names, so only * and ? are wild.
    found = map(Path, sorted(glob.glob(str(pattern).replace("[", "[[]"))))  # noqa: PTH207
    # Excel keeps a "~$" file beside each open workbook.
    paths = [path for path in found if path.is_file() and not path.name.startswith("~$")]
    if not paths:
        raise PlantsenseError(f"No file matches {pattern}.")
    return paths
