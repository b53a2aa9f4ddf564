"""`plantsense dose`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from plantsense.cli.options import model_options, reading_options, with_options
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions
from plantsense.jobs.controller.options import DoserOptions
from plantsense.options import options_of

app = Typer()
_SAVED = ".psm"
# A saved doser holds its options, so the command itself requires none.
_doser_options = [each.replace(default=None) for each in model_options(DoserOptions)]


@app.command()
@with_options(options=_doser_options, reading=reading_options)
def dose(
    file: Annotated[
        Path, Argument(help="The titration of an earlier batch, or a saved doser (.psm).")
    ],
    options: dict[str, Any],
    reading: ReadOptions,
    now: Annotated[float | None, Option(help="The reading of this batch.")] = None,
    target: Annotated[float | None, Option(help="The reading to reach.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Save the doser to this .psm file.")
    ] = None,
) -> None:
    """Say how long to open an on/off valve to bring a batch to a target, without overshoot."""
    from plantsense.io.reading import read
    from plantsense.jobs.controller.dosing import BatchDoser

    if (now is None) != (target is None) or (now is None and output is None):
        raise PlantsenseError("Give both --now and --target, or only -o to save the doser.")
    if output is not None and output.suffix.lower() != _SAVED:
        raise PlantsenseError(f"Cannot write a doser to {output}; name a {_SAVED} file.")
    if file.suffix.lower() != _SAVED:
        reading.setdefault("time", "none")
        every_option: dict[str, Any] = dict.fromkeys(options_of(DoserOptions)) | options
        doser = BatchDoser(**every_option).fit(read(file, **reading))
    elif options or reading:
        raise PlantsenseError(f"{file} holds its own options; give only --now and --target.")
    else:
        doser = BatchDoser.load(file)
    if now is not None and target is not None:
        print(doser.advice(now, target))
    if output is not None:
        doser.save(output)
        print(f"Saved {output}")
