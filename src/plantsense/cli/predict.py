"""`plantsense predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from plantsense.cli.options import Files, Lab, ModelFile, Settings, for_lab, with_shared_options

app = Typer()


@app.command()
@with_shared_options
def predict(
    model_file: ModelFile,
    files: Files,
    reading: Settings,
    lab: Lab = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A CSV or Parquet file; else standard output.")
    ] = None,
) -> None:
    """Run a model over exports, as it would have run live."""
    from plantsense.data.reading import read, read_batches
    from plantsense.data.writing import write_table
    from plantsense.models.loading import load

    model = load(model_file)
    results = read(*lab, **for_lab(reading)) if lab else None
    write_table(model.predict_batches(read_batches(*files, **reading), results), output)
