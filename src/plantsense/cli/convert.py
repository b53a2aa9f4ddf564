"""`plantsense convert`."""

import logging
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.options import Files, TableOutput, reading_options, with_options
from plantsense.io.options import ReadOptions

app = Typer()
log = logging.getLogger(__name__)


@app.command()
@with_options(reading=reading_options)
def convert(
    files: Files,
    reading: ReadOptions,
    output: TableOutput = None,
    every: Annotated[str | None, Option(help="Average to one row per, say, 1min.")] = None,
) -> None:
    """Write exports as one clean table: a time, and a column for each tag."""
    from plantsense.io.converting import convert

    for note in convert(files, output, every, **reading):
        log.info(note)
