"""What the site file and the fleet file share: kinds of setting, and reading with clear errors."""

import re
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from plantsense.durations import parse_duration
from plantsense.errors import OptionError, PlantsenseError
from plantsense.io.options import ReadOptions
from plantsense.options import Option, kinds, options_of

MAX_BYTES = 4_000_000
# Not str.isprintable, which also refuses the wide and no-break spaces of real tag and file names.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
NAME_RULE = "a name takes up to 64 letters, digits, '.', '-' and '_'"
_PHRASES = {
    "missing": "this setting is required",
    "extra_forbidden": "there is no such setting here",
    "string_pattern_mismatch": NAME_RULE,
    "model_type": "it must be a table of settings",
    "dict_type": "it must be a table of settings",
}


class FilePath(kinds.Kind):
    """A path as a settings file gives it, relative to the folder of that file."""

    def check(self, value: Any) -> str:
        if not isinstance(value, str) or _CONTROL.search(value) or not 0 < len(value) < 250:
            raise PlantsenseError("give the path of a file, in quotes.")
        return value


def by_key(options: Mapping[str, Option]) -> dict[str, Option]:
    return {option.key: option for option in options.values()}


def find_option(key: str, options: Mapping[str, Option], hint: str = "") -> Option:
    """`options` are by their key. One that is spelt as in Python or as a flag gets its key."""
    if key in options:
        return options[key]
    for option in options.values():
        if key in (option.name, option.flag.removeprefix("--")):
            hint = f"write {option.key}"
    raise OptionError(key, hint or _PHRASES["extra_forbidden"])


def _reading_options(table: dict[str, Any]) -> dict[str, Any]:
    declared = by_key(options_of(ReadOptions))
    options = (find_option(key, declared) for key in table)
    return {option.name: option.check(table[option.key]) for option in options}


def _beside_settings_file(path: Any, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / FilePath().check(path)


def _printable(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("it holds a control character")
    return text


Text = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_printable)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
File = Annotated[Path, BeforeValidator(_beside_settings_file)]
Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Zone = Annotated[Text, AfterValidator(kinds.Zone().check)]
ReadingTable = Annotated[
    dict[str, Any], AfterValidator(_reading_options), Field(default_factory=dict)
]


class SettingsTable(BaseModel):
    """A table of a TOML file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, hide_input_in_errors=True)


S = TypeVar("S", bound=SettingsTable)


def load_settings(path: Path, schema: type[S], hints: Mapping[str, str] | None = None) -> S:
    """Read and check a TOML file. `hints` say what to do about keys that people wrongly try."""
    content = _parse(path)
    try:
        return schema.model_validate(content, context={"folder": path.parent})
    except ValidationError as fault:
        raise PlantsenseError(f"{path}: {_first_problem(fault, content, hints or {})}.") from None


def validated(content: dict[str, Any], schema: type[S], folder: Path) -> S:
    """Settings that were given as options. Their paths are relative to `folder`."""
    try:
        return schema.model_validate(content, context={"folder": folder})
    except ValidationError as fault:
        problem = _first_problem(fault, content, {})
        raise PlantsenseError(f"{problem[0].upper()}{problem[1:]}.") from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as fault:
        raise PlantsenseError(f"Cannot read {path}: {fault.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise PlantsenseError(f"{path} is over 4 MB, too large to be a file of settings.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as fault:
        raise PlantsenseError(f"{path} {_why_unreadable(path, fault)}.") from None


def _why_unreadable(path: Path, fault: Exception) -> str:
    if path.suffix.lower() not in (".toml", ".txt", ""):
        return "is not a file of settings; this command takes a .toml file that names the models"
    if isinstance(fault, UnicodeDecodeError):
        return "is not UTF-8 text; save it as that"
    return f"is not valid TOML: {fault}"


def _first_problem(fault: ValidationError, content: Any, hints: Mapping[str, str]) -> str:
    # A misspelt setting is also a missing one, and the spelling is the better hint.
    error = min(fault.errors(), key=lambda error: error["type"] != "extra_forbidden")
    kind, place = error["type"], error["loc"]
    text = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    text = _PHRASES.get(kind, text)
    if kind == "extra_forbidden":
        text = hints.get(str(place[-1]), text)
    keys = _keys_in(content, place[:-1]) if kind == "missing" else _keys_in(content, place)
    keys += [str(place[-1])] if kind == "missing" else []
    if isinstance(cause := error.get("ctx", {}).get("error"), OptionError):
        keys, text = [*keys, cause.option], cause.problem
    problem = ": ".join(filter(None, [".".join(keys), text.rstrip(".")]))
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], problem)


def _keys_in(content: Any, place: tuple[int | str, ...]) -> list[str]:
    """The steps to an error that are keys of the file; pydantic adds the members of unions."""
    keys = []
    for key in place:
        if isinstance(content, dict) and key in content:
            keys.append(str(key))
            content = content[key]
    return keys
