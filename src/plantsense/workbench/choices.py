"""Everything that was chosen, kept in a fleet file.

`[models.NAME]` has a model that the fleet can fit. `[workbench.NAME]` has the rest: unfinished and
deleted models, tunings, and the choices that the present goal does not use.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from itertools import count
from typing import Any

import tomli_w
from pydantic import ConfigDict, Field, ValidationError, model_validator

from plantsense.errors import OptionError, PlantsenseError, unknown_name
from plantsense.files import replacing
from plantsense.fleet.settings import FILES, FleetSettings, ModelName
from plantsense.options import Option
from plantsense.settings import NAME_RULE, SettingsTable, find_option, load_settings
from plantsense.workbench.fields import is_list, parsed
from plantsense.workbench.folder import CHOICES_FILE, Folder
from plantsense.workbench.goals import GOALS, READING, SELECTION, TABLE_OPTIONS, Choices, goal_of
from plantsense.workbench.options import AFTER_THE_FIT

_HEADING = f"""\
# Written by `plantsense workbench`, which keeps your changes to settings, but not comments.
# `plantsense fleet {CHOICES_FILE}` fits the models under [models].

"""
_OF_THE_DATA = {FILES.key: FILES} | TABLE_OPTIONS | SELECTION | READING
_OF_ANY_GOAL = {key: option for goal in GOALS.values() for key, option in goal.options.items()}


class _SavedChoices(SettingsTable):
    model_config = ConfigDict(extra="allow")  # the fleet's own settings are kept

    models: dict[ModelName, Choices] = Field(default_factory=dict)
    workbench: dict[ModelName, Choices] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_defaults(cls, content: dict[str, Any]) -> dict[str, Any]:
        if "defaults" in content:
            raise OptionError("defaults", "the workbench needs each setting under its model")
        return content


class ChoicesFile:
    """It is read again for each use, so that edits by hand count."""

    def __init__(self, folder: Folder) -> None:
        self._path = folder.path(CHOICES_FILE)
        self._lock = threading.RLock()

    def models(self) -> dict[str, Choices]:
        with self._lock:
            saved = self._load()
        return self._models_in(saved)

    def of(self, name: str) -> Choices:
        return _named(self.models(), name)

    @contextmanager
    def editing_all(self) -> Iterator[dict[str, Choices]]:
        """Saved when the block ends well."""
        with self._lock:
            saved = self._load()
            models = self._models_in(saved)
            yield models
            self._save(models, saved.model_extra or {})

    @contextmanager
    def editing(self, name: str) -> Iterator[Choices]:
        with self.editing_all() as models:
            yield _named(models, name)

    def rename(self, old: str, typed: str) -> str:
        with self.editing_all() as models:
            choices = _named(models, old)
            del models[old]
            name = model_name(typed, models)
            models[name] = choices
        return name

    def _load(self) -> _SavedChoices:
        return load_settings(self._path, _SavedChoices) if self._path.exists() else _SavedChoices()

    def _models_in(self, saved: _SavedChoices) -> dict[str, Choices]:
        names = sorted({*saved.models, *saved.workbench}, key=str.casefold)
        return {
            name: self._standard(name, saved.workbench.get(name, {}) | saved.models.get(name, {}))
            for name in names
        }

    def _standard(self, name: str, choices: Choices) -> Choices:
        standard: Choices = {key: choices.pop(key) for key in ("job", "deleted") if key in choices}
        for key, value in choices.items():
            try:
                option = option_of(standard, key)
                _put(standard, option, None if value in ("", []) else option.check(value))
            except OptionError as fault:
                raise PlantsenseError(f"{self._path}: {name}.{key}: {fault.problem}") from None
        return standard

    def _save(self, models: Mapping[str, Choices], fleet_settings: Mapping[str, Any]) -> None:
        fitted = {name: _for_the_fleet(name, choices) for name, choices in models.items()}
        rest = {
            name: {key: value for key, value in choices.items() if key not in fitted[name]}
            for name, choices in models.items()
        }
        tables = {
            "models": {name: table for name, table in fitted.items() if table},
            "workbench": {name: table for name, table in rest.items() if table or not fitted[name]},
        }
        content = {**fleet_settings, **{k: v for k, v in tables.items() if v}}
        with replacing(self._path) as scratch:
            scratch.write_text(_HEADING + tomli_w.dumps(content), "utf-8")


def option_of(choices: Choices, key: str) -> Option:
    """Two goals may declare one key in different ways, so the present goal's comes first."""
    goal = goal_of(choices)
    return find_option(key, _OF_ANY_GOAL | AFTER_THE_FIT | (goal.options if goal else {}))


def set_choice(choices: Choices, key: str, typed: Any) -> None:
    """Nothing, or an empty text, takes a choice back. `lab_reading.sheet` is a key too."""
    key, _, inner = key.partition(".")
    option, is_empty = option_of(choices, key), typed in (None, "", [], ["", ""])
    if inner:
        own = dict(choices.get(key, {}))
        _put(own, find_option(inner, READING), None if is_empty else parsed(READING[inner], typed))
        _put(choices, option, own)
    else:
        _put(choices, option, None if is_empty else parsed(option, typed))


def add_choice(choices: Choices, key: str, typed: Any) -> None:
    """Lists change an item at a time, so that two tabs cannot undo each other's work."""
    option = _list_option(choices, key)
    items = dict.fromkeys([*choices.get(key, ()), *parsed(option, typed)])
    _put(choices, option, option.check([*items]))


def remove_choice(choices: Choices, key: str, item: Any) -> None:
    _put(choices, _list_option(choices, key), tuple(e for e in choices.get(key, ()) if e != item))


def set_goal(choices: Choices, name: str) -> None:
    """Choices stay for a return to their goal, unless the new one has another meaning for them."""
    if name not in GOALS:
        raise unknown_name("goal", name, GOALS)
    goal, old = GOALS[name], goal_of(choices)
    for key in old.fixed if old else ():
        del choices[key]
    choices |= {"job": goal.job} | goal.fixed
    for key in [*choices.keys() - {"job", "deleted"}]:
        try:
            option_of(choices, key).check(choices[key])
        except OptionError:
            del choices[key]


def with_the_same_data(choices: Choices) -> Choices:
    return deepcopy({key: value for key, value in choices.items() if key in _OF_THE_DATA})


def model_name(typed: str, taken: Iterable[str], *, numbered: bool = False) -> str:
    """A name that a fleet accepts. If `numbered`, it is made one, and a taken one gets a number."""
    name = "-".join(unicodedata.normalize("NFC", typed).split())
    known = {each.casefold() for each in taken}
    if numbered:
        name = re.sub(r"\W+", "-", name).strip("-")[:56] or "model"
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        name = next(each for each in names if each.casefold() not in known and _is_name(each))
    if not _is_name(name):
        raise OptionError("name", f"{NAME_RULE}.")
    if name.casefold() in known:
        raise OptionError("name", f"another model, which may be deleted, is called {name}.")
    return name


def _is_name(name: str) -> bool:
    with suppress(ValidationError):
        return bool(_SavedChoices(models={name: {}}))
    return False


def _named(models: dict[str, Choices], name: str) -> Choices:
    if name not in models:
        raise unknown_name("model", name, models)
    return models[name]


def _list_option(choices: Choices, key: str) -> Option:
    if not is_list((option := option_of(choices, key)).kind):
        raise OptionError(key, "it takes one value, not a list.")
    return option


def _put(choices: Choices, option: Option, value: Any) -> None:
    """A default is not stored, so that files and commands show only what was chosen."""
    if value in (None, (), {}) or value == option.default:
        choices.pop(option.key, None)
    else:
        choices[option.key] = value


def _for_the_fleet(name: str, choices: Choices) -> Choices:
    """The model's table in a fleet file; empty if the fleet could not fit it."""
    if (goal := goal_of(choices)) and not choices.get("deleted"):
        with suppress(ValidationError):
            return FleetSettings.model_validate({"models": {name: goal.own(choices)}}).models[name]
    return {}
