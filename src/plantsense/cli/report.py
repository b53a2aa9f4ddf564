"""`plantsense report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import (
    ModelFile,
    extra_tables,
    html_output,
    read_extra_tables,
    reading_options,
    with_options,
)
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions
from plantsense.jobs.options import EXTRA_TABLES

app = Typer()


@app.command()
@with_options(extras=extra_tables(*EXTRA_TABLES), reading=reading_options)
def report(
    model_file: ModelFile,
    extras: dict[str, list[Path]],
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Exports newer than the fit.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The HTML file to write.", callback=html_output)
    ] = None,
) -> None:
    """Show how a model tested, or with newer files, whether it is still good."""
    from plantsense.io.reading import read
    from plantsense.jobs.loading import load

    if extras and not files:
        raise PlantsenseError("--lab and --events need the plant data of the same period too.")
    model, tables = load(model_file), read_extra_tables(extras, reading)
    subject = model.review(read(*files, **reading), **tables) if files else model
    print(subject.summary())
    if output is not None:
        subject.report(output)
        print(f"\nWrote {output}")
