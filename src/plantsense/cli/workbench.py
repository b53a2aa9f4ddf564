"""`plantsense workbench`."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer()


@app.command()
def workbench(
    folder: Annotated[
        Path, Argument(help="Where your exports are, and the work is saved.")
    ] = Path(),
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Of the page; else 8700, or any free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in the browser.")] = True,
) -> None:
    """Open a page in the browser, to go from an export to a tested model with the mouse."""
    from plantsense.workbench.server import open_workbench

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop as after Ctrl-C
    open_workbench(folder, port=port, browser=browser)
