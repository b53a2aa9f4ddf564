"""The `plantsense` command."""

import atexit
import gc
import logging
import sys
from contextlib import suppress
from typing import Annotated

import typer

from plantsense import __version__
from plantsense.cli import (
    accept,
    convert,
    demo,
    dose,
    explain,
    export,
    fit,
    fleet,
    history,
    inspect,
    predict,
    report,
    run,
    simulate,
    states,
    tune,
    workbench,
)
from plantsense.cli.options import spread_lists
from plantsense.errors import PlantsenseError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(fit.app, name="fit")
for command in (
    workbench,
    demo,
    history,
    inspect,
    convert,
    predict,
    report,
    accept,
    explain,
    export,
    states,
    tune,
    simulate,
    dose,
    run,
    fleet,
):
    app.add_typer(command.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"plantsense {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Soft sensors, fault monitors, classifiers and learned controllers for process plants."""


class _Progress(logging.Handler):
    """To whatever standard error is at the time, which a caller in this process may replace."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk or a closed pipe is no reason to stop the work.
            print(self.format(record), file=sys.stderr, flush=True)


def main(words: list[str] | None = None) -> None:
    """Run one command and exit. Results go to standard output, all else to standard error."""
    for stream in (sys.stdout, sys.stderr):
        # A redirected stream on Windows is otherwise unable to hold most tag names.
        getattr(stream, "reconfigure", dict)(encoding="utf-8")
    # Sweeping the libraries' objects, at import and at exit, is a quarter of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("plantsense")
    log.handlers, log.propagate = [_Progress()], False
    log.setLevel(logging.INFO)
    try:
        app(spread_lists(sys.argv[1:] if words is None else words), prog_name="plantsense")
    except PlantsenseError as fault:
        print(f"Error: {fault}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("Error: Out of memory; use fewer tags (--tags) or rows (--every).", file=sys.stderr)
        sys.exit(1)
