"""`plantsense fit sensor`."""

from typing import Annotated

from typer import Option, Typer

from plantsense.cli.fitting import finish
from plantsense.cli.options import (
    Files,
    Lab,
    ModelOutput,
    Report,
    Settings,
    for_lab,
    with_shared_options,
)

app = Typer()


@app.command("sensor")
@with_shared_options
def fit_sensor(
    files: Files,
    target: Annotated[str, Option(help="The quality: an analysis, or a column of the export.")],
    output: ModelOutput,
    reading: Settings,
    choices: Settings,
    lab: Lab = None,
    lab_delay: Annotated[
        str, Option(help="From sampling to the result, where the sheet does not say.")
    ] = "0s",
    lab_inputs: Annotated[list[str] | None, Option(help="Other analyses to use as inputs.")] = None,
    method: Annotated[str, Option(help="auto, pls, fuzzy-lssvr, rbf or compare.")] = "auto",
    report: Report = None,
) -> None:
    """Learn what the lab would say right now."""
    from plantsense.data.reading import read
    from plantsense.models.sensor import SoftSensor

    sensor = SoftSensor(
        target, lab_delay=lab_delay, lab_inputs=lab_inputs or (), method=method, **choices
    )
    results = read(*lab, **for_lab(reading)) if lab else None
    finish(sensor.fit(read(*files, **reading), results), output, report)
