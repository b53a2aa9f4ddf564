"""`plantsense predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from plantsense.cli.options import (
    Files,
    Lab,
    ModelFile,
    Settings,
    check_row_times,
    for_lab,
    with_shared_options,
)

if TYPE_CHECKING:
    from polars import DataFrame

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
    from plantsense.evaluation.statuses import StatusCounts
    from plantsense.models.loading import load

    model = load(model_file)
    check_row_times(model, reading)
    results = read(*lab, **for_lab(reading)) if lab else None
    remarks = [*filter(None, [model.remarks()]), StatusCounts()]

    def outputs() -> "Iterator[DataFrame]":
        for batch in model.predict_batches(read_batches(*files, **reading), results):
            for each in remarks:
                each.add(batch)
            yield batch

    write_table(outputs(), output)
    for each in remarks:
        print(each.text(), file=sys.stdout if output else sys.stderr)
    if output:
        print(f"Wrote {output}", file=sys.stderr)
