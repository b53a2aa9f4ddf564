"""A fleet file, read and checked, and the specification of each model in it."""

import glob
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from plantsense.errors import OptionError, PlantsenseError
from plantsense.files import sha256
from plantsense.fleet.pulls import make_pull
from plantsense.fleet.settings import FILES, FleetSettings, only
from plantsense.fleet.specs import MODEL_OPTIONS, ModelSpec, TableSpec
from plantsense.history.options import HistoryOptions
from plantsense.history.pulling import Pull
from plantsense.io.options import ReadOptions
from plantsense.io.sources import naming_file
from plantsense.jobs import JOBS
from plantsense.options import options_of
from plantsense.settings import load_settings


@dataclass
class FleetFile:
    settings: FleetSettings
    folder: Path
    pulls: dict[str, Pull]
    failed_pulls: dict[Path, str] = field(default_factory=dict)  # the cause, by file
    _matches: dict[Path, list[Path]] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        settings = load_settings(path, FleetSettings)
        try:
            return cls(settings, path.parent, _pulls(settings, path.parent))
        except PlantsenseError as fault:
            raise PlantsenseError(f"{path}: {str(fault).rstrip('.')}.") from None

    def spec(self, name: str) -> ModelSpec:
        """Raises PlantsenseError if one of the model's files is not there, or was not pulled."""
        job, given = JOBS[self.settings.job_of(name)], self.settings.options_of(name)
        reading = tuple(only(options_of(ReadOptions), given).items())
        sources = [TableSpec(self._paths(given[FILES.name]), reading)]
        for table in job.extra_tables:
            if named := given.get(table.name):
                found = self._paths(named) if table.several_files else (self._fresh(named),)
                own = only(options_of(ReadOptions), table.reading(given))
                sources.append(TableSpec(found, tuple(own.items()), table))
        paths = dict.fromkeys(path for source in sources for path in source.paths)
        files = [(path.name, self._digest(path)) for path in paths]
        return ModelSpec(name, job.job, only(MODEL_OPTIONS[job.job], given), tuple(sources), files)

    def _paths(self, names: tuple[str, ...]) -> tuple[Path, ...]:
        patterns = [self._fresh(name) for name in names]
        for pattern in patterns:
            if pattern not in self._matches:
                self._matches[pattern] = matching_files(pattern)
        return tuple(dict.fromkeys(path for p in patterns for path in self._matches[p]))

    def _fresh(self, name: str) -> Path:
        """The file of an earlier pull must not pass for this run's."""
        pattern = _escaped((self.folder / name).resolve())
        for path, cause in self.failed_pulls.items():
            if path.resolve().match(pattern):
                raise PlantsenseError(cause)
        return self.folder / name

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            with naming_file(path):
                if not path.is_file():
                    raise PlantsenseError("There is no such file.")
                self._digests[path] = sha256(path)
        return self._digests[path]


def _pulls(settings: FleetSettings, folder: Path) -> dict[str, Pull]:
    pulls: dict[str, Pull] = {}
    for name in settings.history:
        given = settings.pull_options(name)
        try:
            pull = make_pull(given, folder)
        except OptionError as fault:
            key = options_of(HistoryOptions)[fault.option].key
            raise OptionError(f"history.{name}.{key}", fault.problem) from None
        except PlantsenseError as fault:
            raise OptionError(f"history.{name}", str(fault)) from None
        if any(pull.output.resolve() == other.output.resolve() for other in pulls.values()):
            raise OptionError(f"history.{name}.output", "another pull writes this file")
        pulls[name] = pull
    return pulls


def _escaped(pattern: Path) -> str:
    """Brackets are common in file names, so only * and ? are wild."""
    return str(pattern).replace("[", "[[]")


def matching_files(pattern: Path) -> list[Path]:
    if not {"*", "?"} & set(str(pattern)):
        return [pattern]
    found = map(Path, sorted(glob.glob(_escaped(pattern))))  # noqa: PTH207
    # Excel keeps a "~$" file beside each open workbook.
    paths = [path for path in found if path.is_file() and not path.name.startswith("~$")]
    if not paths:
        raise PlantsenseError(f"No file matches {pattern}.")
    return paths
