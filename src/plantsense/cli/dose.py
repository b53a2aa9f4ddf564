"""`plantsense dose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import reading_options, with_options
from plantsense.io.options import ReadOptions

app = Typer()


@app.command()
@with_options(reading=reading_options)
def dose(
    file: Annotated[Path, Argument(help="The titration of an earlier batch.")],
    seconds: Annotated[str, Option(help="The column of the total seconds dosed.")],
    controlled: Annotated[str, Option(help="The column of the settled measurement.")],
    now: Annotated[float, Option(help="The reading of this batch.")],
    target: Annotated[float, Option(help="The reading to reach.")],
    reading: ReadOptions,
    tolerance: Annotated[
        float | None, Option(help="How near is near enough; else 1% of the logged range.")
    ] = None,
) -> None:
    """Say how long to open an on/off valve to bring a batch to a target, without overshoot."""
    from plantsense.io.reading import read
    from plantsense.jobs.controller.dosing import BatchDoser

    reading.setdefault("time", "none")
    doser = BatchDoser(seconds, controlled, tolerance).fit(read(file, **reading))
    print(doser.advice(now, target))
