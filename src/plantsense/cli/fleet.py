"""`plantsense fleet`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.errors import PlantsenseError

app = Typer()


@app.command()
def fleet(
    fleet_file: Annotated[Path, Argument(metavar="FLEET", help="A file such as fleet.toml.")],
    jobs: Annotated[
        int | None, Option(min=1, help="How many models to fit at once; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
    ] = None,
    replace: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Take this model's refit, better or not; * is a wildcard."),
    ] = None,
) -> None:
    """Fit or refit many models from one description."""
    from plantsense.fleet.running import FleetRun
    from plantsense.fleet.summary import text_summary

    if jobs and scheduler is not None:
        raise PlantsenseError("Give --jobs or --scheduler, not both.")
    run = FleetRun.of(fleet_file, replace or ())
    run.execute(jobs, scheduler)
    print(text_summary(run.records))
    print(f"\nWrote {run.output.index}")
    if run.failed:
        raise PlantsenseError(f"{len(run.failed)} of {len(run.records)} models failed.")
    for cause in run.fleet.failed_pulls.values():
        raise PlantsenseError(cause)
