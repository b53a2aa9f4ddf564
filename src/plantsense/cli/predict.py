"""`plantsense predict`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Typer

from plantsense.cli.options import (
    Files,
    ModelFile,
    TableOutput,
    extra_tables,
    read_extra_tables,
    reading_options,
    with_options,
)
from plantsense.io.options import ReadOptions
from plantsense.jobs.options import LAB

if TYPE_CHECKING:
    from polars import DataFrame

app = Typer()


@app.command()
@with_options(extras=extra_tables(LAB), reading=reading_options)
def predict(
    model_file: ModelFile,
    files: Files,
    extras: dict[str, list[Path]],
    reading: ReadOptions,
    output: TableOutput = None,
) -> None:
    """Run a model over exports, as it would have run live."""
    from plantsense.evaluation.statuses import StatusCounts
    from plantsense.io.reading import read_batches
    from plantsense.io.writing import write_table
    from plantsense.jobs.loading import load

    model, tables = load(model_file), read_extra_tables(extras, reading)
    summaries = [*filter(None, [model.output_summary()]), StatusCounts()]

    def outputs() -> "Iterator[DataFrame]":
        for batch in model.predict_batches(read_batches(*files, **reading), **tables):
            for each in summaries:
                each.add(batch)
            yield batch

    write_table(outputs(), output)
    for each in summaries:
        print(each.text(), file=sys.stdout if output else sys.stderr)
    if output:
        print(f"Wrote {output}", file=sys.stderr)
