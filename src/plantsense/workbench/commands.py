"""The command that does what the page does, to be run in the workbench's folder."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from plantsense.fleet.settings import FILES
from plantsense.options import Option
from plantsense.options.kinds import Flag, Range
from plantsense.workbench.goals import TUNE, Goal


def fit_command(name: str, goal: Goal, choices: Mapping[str, Any]) -> str:
    start, suffix = ([TUNE], "json") if goal.job == TUNE else (["fit", goal.job], "psm")
    outputs = ["-o", f"{name}.{suffix}", "--report", f"{name}.html"]
    return command_line([*start, *data_words(goal.options, choices), *outputs])


def data_words(options: Mapping[str, Option], choices: Mapping[str, Any]) -> Iterator[str]:
    """The exports, then each of `options` that was chosen."""
    yield from (f"./{name}" if name[0] == "-" else name for name in choices.get(FILES.key, ()))
    for key, option in options.items():
        if key in choices and key != FILES.key:
            yield from _words(option, choices[key])


def repeated(flag: str, values: Iterable[str] | Mapping[str, Any]) -> list[str]:
    """The flag before each value, or before each NAME=VALUE of a mapping."""
    if isinstance(values, Mapping):
        values = [f"{name}={_text(value)}" for name, value in values.items()]
    return [word for value in values for word in (flag, _text(value))]


def command_line(words: Iterable[str]) -> str:
    """For a POSIX shell, or on Windows for PowerShell."""
    return " ".join(
        map(_for_powershell if os.name == "nt" else shlex.quote, ["plantsense", *words])
    )


def _words(option: Option, value: Any) -> list[str]:
    if isinstance(option.kind, Flag):
        return [option.flag] if value else [*filter(None, [option.opposite])]
    if isinstance(option.kind, Range):
        return [option.flag, *map(_text, value)]
    return repeated(option.flag, value if isinstance(value, list | tuple | dict) else [value])


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"--?[a-z-]+|[^\W\d][\w./=-]*", word):
        return word
    # PowerShell takes the curly quotes for quotes too.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
