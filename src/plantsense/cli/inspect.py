"""`plantsense inspect`."""

from typer import Typer

from plantsense.cli.options import Files, Report, reading_options, with_options
from plantsense.io.options import ReadOptions

app = Typer()


@app.command()
@with_options(reading=reading_options)
def inspect(files: Files, reading: ReadOptions, report: Report = None) -> None:
    """Show how exports were understood, and what is wrong with each tag."""
    from plantsense.inspection import result
    from plantsense.io.reading import read

    found = result.inspect(read(*files, **reading))
    print(found.summary())
    if report is not None:
        found.report(report)
        print(f"\nWrote {report}")
