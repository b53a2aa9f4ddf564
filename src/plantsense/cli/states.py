"""`plantsense states` and `plantsense group`: naming what was found in history without labels."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.cli.options import (
    Files,
    ModelFile,
    Report,
    TableOutput,
    model_output,
    reading_options,
    table_output,
    with_options,
)
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions, site_wide

app = Typer()


@app.command()
@with_options()
def states(
    model_file: ModelFile,
    rename: Annotated[list[str] | None, Option(help="Give a state a name: state-1=idle.")] = None,
    merge: Annotated[list[str] | None, Option(help="Make states one: state-2,state-3.")] = None,
    drop: Annotated[list[str] | None, Option(help="A state that is to be unknown.")] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The model file to write.", callback=model_output),
    ] = None,
    episodes: Annotated[
        Path | None, Option(help="Write when each state held to this table.", callback=table_output)
    ] = None,
    report: Report = None,
) -> None:
    """Show, rename, merge or drop the states that `fit classifier --discover` found."""
    from plantsense.io.writing import write_table
    from plantsense.jobs.classifier.model import Classifier

    model = Classifier.load(model_file)
    if rename or merge or drop:
        if output is None:
            raise PlantsenseError("Give -o, the file for the changed model.")
        model = model.edit_states(_names(rename, "--rename state-1=idle"), merge or (), drop or ())
    timeline = model.state_episodes()
    print(model.summary())
    if output is not None:
        model.save(output)
        print(f"\nSaved {output}")
    if episodes is not None:
        write_table(timeline, episodes)
        print(f"Wrote {episodes}")
    if report is not None:
        model.report(report)
        print(f"Wrote {report}")


@app.command()
@with_options(reading=reading_options)
def group(
    source: Annotated[
        Path, Argument(metavar="EPISODES", help="A monitor (.psm), or a table of starts and ends.")
    ],
    files: Files,
    reading: ReadOptions,
    name: Annotated[list[str] | None, Option(help="Give a group a name: group-1=leak.")] = None,
    exclude: Annotated[list[str] | None, Option(help="Leave out these tags.")] = None,
    output: TableOutput = None,
) -> None:
    """Group a monitor's alarm episodes that look alike, as labels for a classifier."""
    from plantsense.data.table import TIME, Table
    from plantsense.io.reading import read, read_events
    from plantsense.io.writing import write_table
    from plantsense.jobs.classifier.discovery.episodes import group_episodes
    from plantsense.jobs.monitor.model import Monitor

    names, data = _names(name, "--name group-1=leak"), read(*files, **reading)
    if source.suffix.lower() == ".psm":
        monitor = Monitor.load(source)
        episodes = monitor.episodes(monitor.predict(data))
        if episodes.is_empty():
            raise PlantsenseError(
                "The monitor has no alarm in this data, so there is nothing to group."
            )
        data = Table.of(data.select(TIME, *monitor.tags_), data.about)
    else:
        episodes = read_events(source, label="episode", **site_wide(reading))
    groups = group_episodes(episodes, data, exclude or ())
    write_table(groups.named(names) if names else groups.table, output)
    print(groups.summary(), file=sys.stdout if output else sys.stderr)
    if output:
        print(f"Wrote {output}", file=sys.stderr)


def _names(texts: list[str] | None, example: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise PlantsenseError(f"{text!r} has no new name; write it like {example}.")
    return {old.strip(): new for old, new in (text.split("=", 1) for text in texts or ())}
