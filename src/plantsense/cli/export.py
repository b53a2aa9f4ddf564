"""`plantsense export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import (
    ModelFile,
    extra_tables,
    read_extra_tables,
    reading_options,
    with_options,
)
from plantsense.io.options import ReadOptions
from plantsense.jobs.options import LAB

app = Typer()


@app.command()
@with_options(extras=extra_tables(LAB), reading=reading_options)
def export(
    model_file: ModelFile,
    output: Annotated[Path, Option("-o", "--output", help="A .st, .xlsx or .csv file.")],
    extras: dict[str, list[Path]],
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="Newer exports, to bring the bias up to date."),
    ] = None,
) -> None:
    """Write a soft sensor as Structured Text, an Excel workbook or a table of coefficients."""
    from plantsense.io.reading import read
    from plantsense.jobs.sensor.model import SoftSensor

    sensor, tables = SoftSensor.load(model_file), read_extra_tables(extras, reading)
    sensor.export(output, read(*files, **reading) if files else None, **tables)
    print(f"{sensor.verdict_}\nWrote {output}")
