"""`plantsense inspect`."""

from typer import Typer

from plantsense.cli.options import Files, Report, Settings, with_shared_options

app = Typer()


@app.command()
@with_shared_options
def inspect(files: Files, reading: Settings, report: Report = None) -> None:
    """Show how exports were understood, and what is wrong with each tag."""
    from plantsense.data import inspection
    from plantsense.data.reading import read

    found = inspection.inspect(read(*files, **reading))
    print(found.summary())
    if report is not None:
        found.report(report)
        print(f"\nWrote {report}")
