"""What a fleet file may say. The options are those that the jobs and the reader declare."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from plantsense.errors import OptionError, PlantsenseError
from plantsense.fleet.pulls import PULL_OPTIONS
from plantsense.fleet.specs import MODEL_OPTIONS
from plantsense.io.options import ReadOptions
from plantsense.jobs import JOBS
from plantsense.jobs.options import ExtraTable
from plantsense.options import Option, options_of
from plantsense.options.declaration import REQUIRED
from plantsense.options.kinds import Several
from plantsense.settings import Duration, File, FilePath, Name, SettingsTable, by_key, find_option

_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|(COM|LPT)[1-9¹²³])(\.|$)", re.IGNORECASE)
FILES = Option("The exports.", Several(FilePath()), name="files", default=REQUIRED)


def file_option(table: ExtraTable) -> Option:
    kind = Several(FilePath()) if table.several_files else FilePath()
    return Option(table.help, kind, name=table.name)


def _declared(job: str) -> dict[str, Option]:
    options = {FILES.name: FILES} | MODEL_OPTIONS[job] | options_of(ReadOptions)
    for table in JOBS[job].extra_tables:
        options |= {each.name: each for each in (file_option(table), table.reading_option)}
    return by_key(options)


OPTIONS = {job: _declared(job) for job in JOBS}  # by job, then by key
_COMMON_KEYS = set.intersection(*map(set, OPTIONS.values()))


def portable_name(name: str) -> str:
    if _WINDOWS_DEVICE.match(name) or len(name.encode()) > 200:
        raise ValueError("not every system can give a file this name")
    return name


ModelName = Annotated[Name, AfterValidator(portable_name)]


class FleetSettings(SettingsTable):
    output: File = Field("models", validate_default=True)
    timeout: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(hours=2)  # for each model
    defaults: dict[str, Any] = Field(default_factory=dict)
    history: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    models: Annotated[dict[ModelName, dict[str, Any]], Field(min_length=1)]
    workbench: dict[str, Any] = Field(default_factory=dict)  # its unfinished work, not used here

    def job_of(self, name: str) -> str:
        if (job := self.models[name].get("job")) not in list(JOBS):
            raise OptionError(f"models.{name}", f"job must be one of {', '.join(map(repr, JOBS))}")
        return str(job)

    def options_of(self, name: str) -> dict[str, Any]:
        """A model's own options, over the defaults of its job, over those of all jobs."""
        job = self.job_of(name)
        tables = {
            "defaults": self._common_defaults,
            f"defaults.{job}": self.defaults.get(job, {}),
            f"models.{name}": {k: value for k, value in self.models[name].items() if k != "job"},
        }
        options: dict[str, Any] = {}
        places = {key: place for place, table in tables.items() for key in table}
        for place, table in tables.items():
            in_force = {key: value for key, value in table.items() if places[key] == place}
            options |= _checked(in_force, OPTIONS[job], place)
        return options

    def pull_options(self, name: str) -> dict[str, Any]:
        """The options of a `[history]` table. Its time zone is the site's, unless it has one."""
        zone = {key: value for key, value in self.defaults.items() if key == "timezone"}
        given = _checked(zone | self.history[name], PULL_OPTIONS, f"history.{name}")
        _require(PULL_OPTIONS, given, f"history.{name}")
        return given

    @property
    def _common_defaults(self) -> dict[str, Any]:
        return {key: value for key, value in self.defaults.items() if key not in JOBS}

    @model_validator(mode="after")
    def _check(self) -> Self:
        # An option that each job declares in its own way is checked with the models that use it.
        first, *others = OPTIONS.values()
        alike = {
            key: first[key] for key in _COMMON_KEYS if all(o[key] == first[key] for o in others)
        }
        unlike = _COMMON_KEYS - alike.keys()
        _checked(
            {k: v for k, v in self._common_defaults.items() if k not in unlike}, alike, "defaults"
        )
        for job in JOBS:
            if not isinstance(table := self.defaults.get(job, {}), dict):
                raise OptionError(f"defaults.{job}", "it must be a table of settings")
            _checked(table, OPTIONS[job], f"defaults.{job}")
        files: dict[str, str] = {}
        for name in self.models:
            self._check_model(name)
            other = files.setdefault(unicodedata.normalize("NFD", name).casefold(), name)
            if other != name:
                raise ValueError(f"the models {other} and {name} would share one file on Windows")
        return self

    def _check_model(self, name: str) -> None:
        job, given = self.job_of(name), self.options_of(name)
        _require(OPTIONS[job], given, f"models.{name}")
        try:
            JOBS[job](**only(MODEL_OPTIONS[job], given))  # It checks its options together.
        except OptionError as fault:
            key = MODEL_OPTIONS[job][fault.option].key
            raise OptionError(f"models.{name}.{key}", fault.problem) from None
        except PlantsenseError as fault:
            raise OptionError(f"models.{name}", str(fault)) from None


def only(declared: Mapping[str, Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options that are among the declared ones, in the order of their declaration."""
    return {name: given[name] for name in declared if name in given}


def _checked(table: dict[str, Any], declared: dict[str, Option], place: str) -> dict[str, Any]:
    """The options by their names in Python. An empty value takes back a default."""
    options: dict[str, Any] = {}
    for key, value in table.items():
        try:
            option = find_option(key, declared, _hint(key))
            options |= {} if value in ("", []) else {option.name: option.check(value)}
        except OptionError as fault:
            raise OptionError(f"{place}.{key}", fault.problem) from None
    return options


def _require(declared: dict[str, Option], given: dict[str, Any], place: str) -> None:
    for key, option in declared.items():
        if option.default is REQUIRED and option.name not in given:
            raise OptionError(f"{place}.{key}", "this setting is required")


def _hint(key: str) -> str:
    if key == "password":
        return "secrets stay out of this file; name an environment variable in password_env"
    for job, options in OPTIONS.items():
        if key in options:
            return f"this is for a {job}; put it in one, or under [defaults.{job}]"
    return f"write {FILES.key}" if key == "file" else ""
