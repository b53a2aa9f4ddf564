"""`plantsense gains`, `what-if` and `explain`: questions to a soft sensor."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.options import (
    Files,
    ModelFile,
    TableOutput,
    extra_tables,
    read_extra_tables,
    reading_options,
    with_options,
)
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions
from plantsense.jobs.options import LAB

app = Typer()


@app.command()
@with_options()
def gains(
    model_file: ModelFile,
    output: TableOutput = None,
    curves: Annotated[
        bool, Option("--curves", help="Give the response curves in place of the gains.")
    ] = False,
) -> None:
    """List each tag's settled gain in a soft sensor, with its dead time and lag."""
    from plantsense.io.writing import write_table
    from plantsense.jobs.sensor.explanation.gains import collinearity_warning
    from plantsense.jobs.sensor.model import SoftSensor

    sensor = SoftSensor.load(model_file)
    write_table(sensor.response_curves() if curves else sensor.gains(), output)
    warning = collinearity_warning(sensor.evaluation_.main_influences)
    verdict = "" if sensor.verdict_.level == "good" else str(sensor.verdict_)
    for remark in filter(None, [verdict, warning, output and f"Wrote {output}"]):
        print(remark, file=sys.stderr)


@app.command()
def what_if(
    model_file: ModelFile,
    changes: Annotated[
        list[str], Option("--set", metavar="TAG=VALUE", help="A tag and its new value.")
    ],
    at: Annotated[
        list[str] | None,
        Option(metavar="TAG=VALUE", help="The operating point. Other tags are at their median."),
    ] = None,
) -> None:
    """Say where a soft sensor's estimate settles if some tags change."""
    from plantsense.jobs.sensor.model import SoftSensor

    print(SoftSensor.load(model_file).what_if(_readings(changes), _readings(at or [])))


@app.command()
@with_options(extras=extra_tables(LAB), reading=reading_options)
def explain(
    model_file: ModelFile,
    files: Files,
    start: Annotated[str, Option("--from", metavar="TIME", help="The earlier time.")],
    end: Annotated[str, Option("--to", metavar="TIME", help="The later time.")],
    extras: dict[str, list[Path]],
    reading: ReadOptions,
) -> None:
    """Say why a soft sensor's estimate moved between two times."""
    from plantsense.io.reading import read
    from plantsense.jobs.sensor.model import SoftSensor

    sensor, tables = SoftSensor.load(model_file), read_extra_tables(extras, reading)
    print(sensor.explain(read(*files, **reading), **tables, start=start, end=end))


def _readings(settings: list[str]) -> dict[str, str]:
    readings = {}
    for text in settings:
        tag, _, value = (part.strip() for part in text.rpartition("="))
        if not tag:
            raise PlantsenseError(f"Write a tag and a value, like TI104=310, not {text!r}.")
        readings[tag] = value
    return readings
