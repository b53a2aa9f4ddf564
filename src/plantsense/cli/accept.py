"""`plantsense accept`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import ModelFile, OtherModelOutput, reading_options, with_options
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions

app = Typer()


@app.command()
@with_options(reading=reading_options)
def accept(
    model_file: ModelFile,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Exports that show the change.")
    ] = None,
    tags: Annotated[list[str] | None, Option(help="The tags to accept; else all.")] = None,
    start: Annotated[
        str | None, Option("--from", help="The start of the period; else the last rows.")
    ] = None,
    end: Annotated[str | None, Option("--to", help="The end of the period.")] = None,
    note: Annotated[str, Option(help="Why this is normal.", show_default=False)] = "",
    undo: Annotated[int | None, Option(help="Take back the acceptance of this number.")] = None,
    output: OtherModelOutput = None,
) -> None:
    """Tell a monitor that a change is normal. Without files, list what has been accepted."""
    from plantsense.io.reading import read
    from plantsense.jobs.monitor.model import Monitor

    if files and undo is not None:
        raise PlantsenseError("Give exports to accept, or --undo, but not both.")
    if not files and (tags or start or end or note):
        raise PlantsenseError("Give the exports that show the change too.")
    monitor = Monitor.load(model_file)
    if files:
        monitor.accept(read(*files, **reading), tags=tags or (), start=start, end=end, note=note)
    elif undo is not None:
        monitor.undo_accept(undo)
    print(monitor.acceptances_text() or "Nothing is accepted since the fit.")
    if files or undo is not None:
        monitor.save(output or model_file)
        print(f"Wrote {output or model_file}")
