"""`plantsense convert`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.options import Files, Settings, with_shared_options

app = Typer()
log = logging.getLogger(__name__)


@app.command()
@with_shared_options
def convert(
    files: Files,
    reading: Settings,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A CSV or Parquet file; else standard output.")
    ] = None,
    every: Annotated[str | None, Option(help="Average to one row per, say, 1min.")] = None,
) -> None:
    """Write exports as one clean table: a time, and a column for each tag."""
    from plantsense.data.converting import convert

    for note in convert(files, output, every, **reading):
        log.info(note)
