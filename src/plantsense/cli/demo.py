"""`plantsense demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from plantsense.cli.options import spread_lists

app = Typer()


@app.command()
def demo(
    context: Context,
    folder: Annotated[Path, Argument(help="Where to write.")] = Path("plantsense-demo"),
    live: Annotated[
        bool, Option("--live", help="Then run the models on a simulated plant, over OPC UA.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65535, help="Of the live status page.")] = 8600,
) -> None:
    """Simulate three plants, and build and test models from their files."""
    from plantsense.demo.examples import run_examples

    command = context.find_root().command
    folder = run_examples(
        folder, lambda words: command.main(spread_lists(words), standalone_mode=False)
    )
    if live:
        from plantsense.demo.live import serve

        serve(folder, port)
