"""Exports in, one clean file out."""

from pathlib import Path
from typing import Any

from plantsense.data.grid import on_grid
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.table import REPORTED, tags_of
from plantsense.durations import parse_duration
from plantsense.errors import PlantsenseError
from plantsense.io.options import ReadOptions
from plantsense.io.reading import read_files
from plantsense.io.writing import is_parquet, write_table
from plantsense.options import checked
from plantsense.text import counted, listed


def convert(files: list[Path], output: Path | None, every: str | None, **options: Any) -> list[str]:
    """Write the table, and return the account of what was done to it."""
    step = None if every is None else parse_duration(every)
    table, notes = read_files(files, checked(ReadOptions, options), every=step), []
    if step is not None:
        if REPORTED in table.columns:
            raise PlantsenseError(
                "--every would make lab results seem known before they were reported; "
                "convert the lab sheet by itself, without it."
            )
        # Averaged in, a sentinel could never be told from a reading again.
        if sentinels := find_sentinels(table):
            notes.append(f"Took sentinel values as bad readings in {listed([*sentinels])}.")
        table = on_grid(blank_sentinels(table, sentinels), step)
    write_table(table, output)
    if table.about.units and not is_parquet(output):
        notes.append(
            "CSV holds no units, so a model cannot check them; a .parquet file keeps them."
        )
    size = f"{counted(table.height, 'row')} of {counted(len(tags_of(table)), 'tag')}"
    return [*table.about.notes, *notes, f"Wrote {size}."]
