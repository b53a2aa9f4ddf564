"""Arguments that several commands share, and declared options as those of a command."""

import functools
import glob
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from plantsense.data.options import Selection
from plantsense.errors import OptionError, PlantsenseError
from plantsense.files import TABLE_SUFFIXES, check_report_path, check_table_path
from plantsense.io.options import ReadOptions, SiteOptions
from plantsense.jobs import JOBS
from plantsense.jobs.options import EXTRA_TABLES, ExtraTable
from plantsense.options import Option, checked, options_of
from plantsense.options.declaration import REQUIRED
from plantsense.options.kinds import Flag, Range, Several, Tag

Command = Callable[..., None]
Parameters = list[inspect.Parameter]

_FLAGS = re.compile(r"--[a-z-]+")
_DECLARED = {n: o for each in (ReadOptions, *JOBS.values()) for n, o in options_of(each).items()}
# These take every word up to the next option or file.
_TAG_LISTS = {
    option.flag
    for option in _DECLARED.values()
    if isinstance(option.kind, Several) and isinstance(option.kind.each, Tag)
}


def _model(path: Path) -> Path:
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise PlantsenseError(f"{path} is a table; the model file comes first, then the exports.")
    return path


def model_output(path: Path | None) -> Path | None:
    """With the name left out, `-o *.csv` would write over the first export."""
    if path and path.suffix.lower() in TABLE_SUFFIXES:
        raise PlantsenseError(f"Cannot write a model to {path}; name a .psm file.")
    return path


def html_output(path: Path | None) -> Path | None:
    if path:
        check_report_path(path)
    return path


def table_output(path: Path | None) -> Path | None:
    if path:
        check_table_path(path)
    return path


Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Historian exports.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.", callback=_model)]
ModelOutput = Annotated[
    Path, typer.Option("-o", "--output", help="The model file to write.", callback=model_output)
]
OtherModelOutput = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", help="Write here, and leave MODEL as it is.", callback=model_output
    ),
]
TableOutput = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        help="A CSV or Parquet file; else standard output.",
        callback=table_output,
    ),
]
Report = Annotated[
    Path | None, typer.Option(help="Also write an HTML report to this file.", callback=html_output)
]


def _parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _declared(option: Option, panel: str | None) -> inspect.Parameter:
    """The command passes on only what was given, and leaves the default to the declaration."""
    shows_default = option.default not in (None, (), REQUIRED) and not isinstance(option.kind, Flag)
    settings = typer.Option(
        "/".join(filter(None, [option.flag, option.opposite])),
        help=option.help + " Give it again for one more model." * option.one_model_each,
        metavar="LOW HIGH" if isinstance(option.kind, Range) else None,
        rich_help_panel=panel,
        show_default=shows_default and str(option.default),
    )
    if option.default is REQUIRED:
        kind = list[str] if option.one_model_each else option.kind.parsed_as
        return _parameter(option.name, Annotated[kind, settings], REQUIRED)
    return _parameter(option.name, Annotated[option.kind.parsed_as | None, settings])


def declared_options(declaration: Any, panel: str | None = None) -> Parameters:
    return [_declared(option, panel) for option in options_of(declaration).values()]


reading_options = declared_options(ReadOptions, "Reading files")


def model_options(declaration: type) -> Parameters:
    return [
        _declared(option, "Choosing data" if name in options_of(Selection) else None)
        for name, option in options_of(declaration).items()
    ]


def extra_tables(*tables: ExtraTable) -> Parameters:
    kinds = {True: list[Path] | None, False: Path | None}
    files = [
        _parameter(table.name, Annotated[kinds[table.several_files], typer.Option(help=table.help)])
        for table in tables
    ]
    return files + [_declared(table.reading_option, "Reading files") for table in tables]


def read_extra_tables(given: Mapping[str, Any], reading: ReadOptions) -> dict[str, Any]:
    return {t.name: _read_extra(t, given, reading) for t in EXTRA_TABLES if t.name in given}


def _read_extra(table: ExtraTable, given: Mapping[str, Any], reading: ReadOptions) -> Any:
    option = table.reading_option
    own = {option.name: option.check(given.get(option.name, ()))}
    try:
        return table.read(given[table.name], table.reading({**reading, **own}))
    except PlantsenseError as fault:
        for_exports = options_of(ReadOptions).keys() - options_of(SiteOptions).keys()
        named = (n for n in sorted(for_exports) if _DECLARED[n].flag in _FLAGS.findall(str(fault)))
        if name := next(named, None):
            advice = f"For this file, write it as {option.flag} {name}=VALUE."
            raise PlantsenseError(f"{fault} {advice}") from None
        raise


def with_options(**groups: Parameters) -> Callable[[Command], Command]:
    """Put a group of options in place of each named parameter of a command.

    The command receives the group as a dict of the options that were given.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        parameters = [
            each.replace(kind=each.KEYWORD_ONLY) for p in own for each in groups.get(p.name, [p])
        ]

        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            for name, paths in given.items():
                if isinstance(paths, list) and all(isinstance(path, Path) for path in paths):
                    given[name] = [match for path in paths for match in _matches(path)]
            _check_outputs(given)
            for name, group in groups.items():
                given[name] = {p.name: v for p in group if (v := given.pop(p.name)) is not None}
            try:
                checked(ReadOptions, given.get("reading", {}))
                command(**given)
            except OptionError as fault:
                flag = "--" + fault.option.replace("_", "-")
                flag = _DECLARED[fault.option].flag if fault.option in _DECLARED else flag
                raise PlantsenseError(f"{flag}: {fault.problem}") from None

        vars(gathered)["__signature__"] = inspect.Signature(parameters)
        gathered.__annotations__ = {p.name: p.annotation for p in parameters}
        return gathered

    return decorate


def _matches(path: Path) -> list[Path]:
    """Windows' shells leave wildcards to the program."""
    found = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207
    return [*map(Path, found)] or [path]


def _check_outputs(options: Mapping[str, Any]) -> None:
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
        continues = len(spread) > 1 and spread[-2] in _TAG_LISTS
        if continues and not word.startswith("-") and not os.path.isfile(word):  # noqa: PTH113
            spread.append(spread[-2])
        spread.append(word)
    return spread
