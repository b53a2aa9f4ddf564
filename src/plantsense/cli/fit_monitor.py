"""`plantsense fit monitor`."""

from typing import Annotated

from typer import Option, Typer

from plantsense.cli.fitting import finish
from plantsense.cli.options import Files, ModelOutput, Report, Settings, with_shared_options

app = Typer()


@app.command("monitor")
@with_shared_options
def fit_monitor(
    files: Files,
    output: ModelOutput,
    reading: Settings,
    choices: Settings,
    false_alarms: Annotated[
        float, Option(help="The share of normal rows that may be in alarm.")
    ] = 0.01,
    method: Annotated[str, Option(help="auto, pca, or compare to keep the better.")] = "auto",
    on_delay: Annotated[
        str | None,
        Option(help="How long the score must stay up to alarm, and down to clear; else one row."),
    ] = None,
    deadband: Annotated[float, Option(help="How far below 1 the score must fall to clear.")] = 0.15,
    report: Report = None,
) -> None:
    """Learn what is normal, to detect faults and point at their tags."""
    from plantsense.data.reading import read
    from plantsense.models.monitor import Monitor

    monitor = Monitor(false_alarms, method, on_delay, deadband, **choices)
    finish(monitor.fit(read(*files, **reading)), output, report)
