"""`plantsense inspect`."""

from typer import Typer

from plantsense.cli.options import Files, Settings, with_shared_options

app = Typer()


@app.command()
@with_shared_options
def inspect(files: Files, reading: Settings) -> None:
    """Show how exports were understood, and what is wrong with each tag."""
    from plantsense.data import inspection
    from plantsense.data.reading import read

    print(inspection.inspect(read(*files, **reading)).summary())
