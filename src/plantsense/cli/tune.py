"""`plantsense tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from plantsense.cli.options import Files, Report, model_options, reading_options, with_options
from plantsense.io.options import ReadOptions
from plantsense.jobs.controller.pid.options import TunerOptions, check_json_path

app = Typer()


@app.command(help=TunerOptions.__doc__)
@with_options(options=model_options(TunerOptions), reading=reading_options)
def tune(
    files: Files,
    options: dict[str, Any],
    reading: ReadOptions,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Also write the figures to this .json file.")
    ] = None,
    report: Report = None,
) -> None:
    from plantsense.io.reading import read
    from plantsense.jobs.controller.pid.tuner import PidTuner

    if output is not None:
        check_json_path(output)
    tuner = PidTuner(**options).fit(read(*files, **reading))
    print(tuner.summary())
    for path, write in ((output, tuner.save), (report, tuner.report)):
        if path is not None:
            write(path)
            print(f"\nWrote {path}")
