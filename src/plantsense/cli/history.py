"""`plantsense history`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from plantsense.cli.options import declared_options, reading_options, with_options
from plantsense.errors import OptionError, PlantsenseError
from plantsense.history.options import OpcUaOptions, RequestOptions

app = Typer()
log = logging.getLogger(__name__)


@app.command()
@with_options(
    request=declared_options(RequestOptions),
    connection=declared_options(OpcUaOptions, "Connecting"),
    reading=reading_options,
)
def history(
    url: Annotated[
        str, Argument(metavar="URL", help="opc.tcp://host:4840, postgresql://host/database, ...")
    ],
    request: dict[str, Any],
    connection: dict[str, Any],
    reading: dict[str, Any],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The CSV or Parquet file to write.")
    ] = None,
    list_only: Annotated[bool, Option("--list", help="List an OPC UA server's tags.")] = False,
) -> None:
    """Pull tags' history from an OPC UA server or a database into a table."""
    from plantsense.history.pulling import list_tags, pull_history
    from plantsense.io.writing import write_table

    if list_only:
        for name in request | reading:
            raise OptionError(name, "this does not go with --list.")
        return write_table(list_tags(url, **connection), output)
    if output is None:
        raise PlantsenseError("Give -o with the file to write, or --list to see the tags.")
    log.info("Wrote %s.", pull_history(url, output, **request, **connection, **reading))
