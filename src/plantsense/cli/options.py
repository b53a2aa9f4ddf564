"""Options that several commands share."""

import functools
import glob
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plantsense.errors import PlantsenseError

if TYPE_CHECKING:
    from plantsense.models.base import Model

_TABLES = (".csv", ".tsv", ".txt", ".dat", ".xls", ".xlsx", ".xlsm", ".parquet")


def _model(path: Path) -> Path:
    if path.suffix.lower() in _TABLES:
        raise PlantsenseError(f"{path} is a table; the model file comes first, then the exports.")
    return path


def _model_output(path: Path) -> Path:
    """With the name left out, `-o *.csv` would write over the first export."""
    if path.suffix.lower() in _TABLES:
        raise PlantsenseError(f"Cannot write a model to {path}; name a .psm file.")
    return path


def html_output(path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (*_TABLES, ".psm"):
        raise PlantsenseError(f"Cannot write a report to {path}; name an .html file.")
    return path


Files = Annotated[list[Path], Argument(metavar="FILE...", help="Historian exports.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.", callback=_model)]
ModelOutput = Annotated[
    Path, Option("-o", "--output", help="The model file to write.", callback=_model_output)
]
Lab = Annotated[list[Path] | None, Option(help="A lab sheet; may be given again.")]
Report = Annotated[
    Path | None, Option(help="Also write an HTML report to this file.", callback=html_output)
]
Settings = dict[str, Any]

# These take every word up to the next option or file.
LIST_OPTIONS = ("--tags", "--exclude", "--disturbances", "--lab-inputs")


def _reading(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Reading files", show_default=False)


def _choosing(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Choosing data", show_default=False)


def reading(
    timezone: Annotated[str | None, _reading(help="Zone of local times: Europe/Berlin.")] = None,
    day_first: Annotated[
        bool | None, _reading("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    decimal: Annotated[str | None, _reading(help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, _reading(help="Text encoding: cp1252, gbk, ...")] = None,
    sheet: Annotated[str | None, _reading(help="The sheet of a workbook.")] = None,
    time: Annotated[str | None, _reading(help="The time column, Date+Hour, or none.")] = None,
    quality: Annotated[
        str | None, _reading(help="A quality scheme (opc, wonderware, ...) or the good codes.")
    ] = None,
    rows_every: Annotated[
        str | None, _reading(help="For a file without times: the time between rows.")
    ] = None,
    rows_from: Annotated[
        str | None, _reading(help="For a file without times: the time of its first row.")
    ] = None,
) -> None:
    """The keyword arguments of `plantsense.read`."""


def choosing(
    tags: Annotated[list[str] | None, _choosing(help="Use only these; * is a wildcard.")] = None,
    exclude: Annotated[list[str] | None, _choosing(help="Leave out these tags.")] = None,
    start: Annotated[str | None, _choosing("--from", help="The first time to use.")] = None,
    end: Annotated[str | None, _choosing("--to", help="The last time to use.")] = None,
    skip: Annotated[list[str] | None, _choosing(help="Leave out a period, START..END.")] = None,
    when: Annotated[str | None, _choosing(help='Work only while, say, "FI101 > 20".')] = None,
    derive: Annotated[list[str] | None, _choosing(help='Add a tag: "ratio = A / B".')] = None,
    every: Annotated[str | None, _choosing(help="Average to one row per, say, 5min.")] = None,
    keep_shutdowns: Annotated[
        bool | None, _choosing("--keep-shutdowns", help="Learn from likely shutdowns too.")
    ] = None,
    allow_leaks: Annotated[
        bool | None, _choosing("--allow-leaks", help="Keep inputs that give the answer away.")
    ] = None,
) -> None:
    """The keyword arguments by which every job's class chooses its data."""


_GROUPS: dict[str, Callable[..., None]] = {"reading": reading, "choices": choosing}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `reading` and `choices` parameters by the options of those groups.

    The command receives each as a dict of the options that were given.
    """
    own = inspect.signature(command).parameters
    groups = {n: inspect.signature(group).parameters for n, group in _GROUPS.items() if n in own}
    parameters = [p for name, p in own.items() if name not in groups]
    parameters += [p for group in groups.values() for p in group.values()]

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        for name in filter(options.get, ("files", "lab")):
            options[name] = [match for path in options[name] for match in _matches(path)]
        _check_outputs(options)
        for name, group in groups.items():
            options[name] = {key: v for key in group if (v := options.pop(key)) is not None}
        command(**options)

    by_keyword = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    vars(gathered)["__signature__"] = inspect.Signature(by_keyword)
    gathered.__annotations__ = {p.name: p.annotation for p in parameters}
    return gathered


def _matches(path: Path) -> list[Path]:
    """Windows' shells leave wildcards to the program."""
    found = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207
    return [*map(Path, found)] or [path]


def _check_outputs(options: Settings) -> None:
    """Before any work is done, and so that a slip of the keyboard cannot overwrite an input."""
    given = [v for value in options.values() for v in (value if type(value) is list else [value])]
    paths = [value.resolve() for value in given if isinstance(value, Path)]
    for output in filter(None, map(options.get, ("output", "report"))):
        if paths.count(output.resolve()) > 1:
            raise PlantsenseError(f"{output} is named twice and would be lost; write to another.")
        if not output.resolve().parent.is_dir():
            raise PlantsenseError(f"Cannot write {output}: there is no such folder.")


def spread_lists(words: list[str]) -> list[str]:
    """Turn `--tags A B` into `--tags A --tags B`, which is what the parser understands."""
    spread: list[str] = []
    for word in words:
        continues = len(spread) > 1 and spread[-2] in LIST_OPTIONS
        if continues and not word.startswith("-") and not os.path.isfile(word):  # noqa: PTH113
            spread.append(spread[-2])
        spread.append(word)
    return spread


def check_row_times(model: "Model", options: Settings) -> None:
    """Rows without times always start in 2000, so newer ones would pass for the training rows."""
    from plantsense.data.periods import parse_time
    from plantsense.data.reading import FIRST_ROW
    from plantsense.data.table import moment

    intake, zone = model.fitted_.intake, options.get("timezone")
    if "rows_every" not in options or "rows_from" in options or not intake.trained:
        return
    if intake.trained[0] <= parse_time(FIRST_ROW, zone) + intake.period_micros <= intake.trained[1]:
        after = moment(intake.trained[1] + intake.period_micros, zone)
        raise PlantsenseError(
            "These rows would get the times of the training rows; give --rows-from "
            f"{after:%Y-%m-%dT%H:%M:%S} if they came later, or --rows-from {FIRST_ROW} if they "
            "are those rows."
        )


def for_lab(options: Settings) -> Settings:
    """The reading options that hold for a site, and so for its lab sheets as for its exports."""
    return {key: options[key] for key in ("timezone", "day_first", "decimal") if key in options}
