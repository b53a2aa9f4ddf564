"""`plantsense report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import (
    Lab,
    ModelFile,
    Settings,
    check_row_times,
    for_lab,
    html_output,
    with_shared_options,
)
from plantsense.errors import PlantsenseError

app = Typer()


@app.command()
@with_shared_options
def report(
    model_file: ModelFile,
    reading: Settings,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Exports newer than the fit.")
    ] = None,
    lab: Lab = None,
    events: Annotated[
        Path | None, Option(help="For a classifier: the start, end and label of each event.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The HTML file to write.", callback=html_output)
    ] = None,
) -> None:
    """Show how a model tested, or with newer files, whether it is still good."""
    from plantsense.data.reading import read, read_events
    from plantsense.evaluation.review import Review
    from plantsense.models.base import Model
    from plantsense.models.loading import load

    if (lab or events) and not files:
        raise PlantsenseError("--lab and --events need the plant data of the same period too.")
    model = load(model_file)
    subject: Model | Review = model
    if files:
        check_row_times(model, reading)
        results = read(*lab, **for_lab(reading)) if lab else None
        labels = read_events(events, **for_lab(reading)) if events else None
        subject = model.review(read(*files, **reading), results, labels)
    print(subject.summary())
    if output is not None:
        subject.report(output)
        print(f"\nWrote {output}")
