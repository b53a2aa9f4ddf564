"""`plantsense fit classifier`"""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.fitting import finish
from plantsense.cli.options import (
    Files,
    ModelOutput,
    Report,
    Settings,
    for_lab,
    with_shared_options,
)

app = Typer()


@app.command("classifier")
@with_shared_options
def fit_classifier(
    files: Files,
    output: ModelOutput,
    reading: Settings,
    choices: Settings,
    label: Annotated[str | None, Option(help="The column that holds the classes.")] = None,
    events: Annotated[
        Path | None, Option(help="Instead of --label: a file of starts, ends and labels.")
    ] = None,
    normal: Annotated[str | None, Option(help="The class of fault-free operation.")] = None,
    method: Annotated[
        str, Option(help="auto, prototypes, pca-bp, swarm-pnn, or compare to keep the best.")
    ] = "auto",
    independent: Annotated[
        bool | None,
        Option(
            "--independent/--over-time",
            help="Whether rows are separate samples. By default the data decides.",
            show_default=False,
        ),
    ] = None,
    report: Report = None,
) -> None:
    """Learn to name states, faults or grades."""
    from plantsense.data.reading import read, read_events
    from plantsense.models.classifier import Classifier

    listed = None if events is None else read_events(events, **for_lab(reading))
    classifier = Classifier(label, normal, method, independent, **choices)
    finish(classifier.fit(read(*files, **reading), listed), output, report)
