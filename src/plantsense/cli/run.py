"""`plantsense run`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from plantsense.errors import PlantsenseError

app = Typer()


@app.command()
def run(
    site_file: Annotated[Path, Argument(metavar="SITE", help="A site file, such as site.toml.")],
    check: Annotated[
        bool, Option("--check", help="Connect and resolve every tag, but write nothing.")
    ] = False,
    export: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the journal's rows as CSV files.")
    ] = None,
) -> None:
    """Run models against a plant over OPC UA or MQTT, or against an export."""
    from plantsense.live import require_extra
    from plantsense.live.site import load_site, load_site_without_links

    if check and export:
        raise PlantsenseError("Give --check or --export, not both.")
    if export:
        from plantsense.live import exporting

        return print(*exporting.export(load_site_without_links(site_file), export), sep="\n")
    require_extra()
    from plantsense.live import checking, service

    site = load_site(site_file)
    if not check:
        return service.run_until_signal(partial(service.serve, site))
    lines, problems = checking.check(site)
    print(*lines, *(f"PROBLEM {problem}" for problem in problems), sep="\n")
    if problems:
        raise PlantsenseError(f"{site_file} is not ready to run; see the problems listed.")
    print(f"{site_file} is ready to run.")
