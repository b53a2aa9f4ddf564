"""A journal as files that `predict`, `report` and `fit` read."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plantsense.data.table import stamps
from plantsense.files import make_folder
from plantsense.io.writing import write_table
from plantsense.jobs.loading import loads
from plantsense.live.database import for_reading
from plantsense.live.journal_reader import InstalledModel, JournalReader, LabRecord
from plantsense.live.model_config import ModelConfig
from plantsense.live.site import Site
from plantsense.live.timestamps import DAY, offset_at
from plantsense.times import NEVER

_ROWS_AT_ONCE = 10_000
_KINDS = {float: pl.Float64, int: pl.Int8, str: pl.String}


def export(site: Site, folder: Path) -> list[Path]:
    """Write each model's inputs, outputs and lab results, with times on the plant's clock."""
    written = []
    with for_reading(site.journal_path) as db:
        reader = JournalReader(db)
        make_folder(folder)
        for name in site.settings.models:
            if installed := reader.installed(name):
                config = ModelConfig(site, name, loads(installed.file, name), installed.file)
                tables = _ExportTables(reader, config, installed)
                for part, frames in tables.all().items():
                    written.append(folder / f"{name}-{part}.csv")
                    write_table(frames, written[-1])
    return written


class _ExportTables:
    def __init__(
        self, reader: JournalReader, config: ModelConfig, installed: InstalledModel
    ) -> None:
        self._reader, self._config, self._offset = reader, config, installed.clock_offset
        # Times without a zone, as the model was fitted on, are right only until the clocks change.
        first, last = reader.time_span(config.name)
        times = [*range(first, last, DAY), last] if first <= last else []
        if {offset_at(time, config.site.settings.timezone) for time in times} - {self._offset}:
            self._offset = None

    def all(self) -> dict[str, Any]:
        tables = {"inputs": self._inputs(), "outputs": self._outputs()}
        if not self._config.analyses:
            return tables
        return tables | {"lab": self._final_lab(), "lab-changes": self._lab_changes()}

    def _inputs(self) -> Iterator[pl.DataFrame]:
        config = self._config
        texts = config.model.fitted_.preprocessor.binding.texts
        kinds = {tag: str if tag in texts else float for tag in config.inputs}
        for frame in self._frames(self._reader.cycles(config.inputs, NEVER, config.every), kinds):
            if (own := config.model.control_loop) and config.setpoint != own.setpoint:
                given = config.setpoint
                column = frame[given] if isinstance(given, str) else pl.lit(given)
                frame = frame.with_columns(column.alias(own.setpoint_column))
            # An empty cell would mean that nothing was recorded, and the last reading holds.
            yield frame.with_columns(pl.exclude("time").cast(pl.String).fill_null("Bad Input"))

    def _outputs(self) -> Iterator[pl.DataFrame]:
        kinds = {**self._config.model.columns, "status": str, "reason": str}
        return self._frames(self._output_rows(), kinds)

    def _output_rows(self) -> Iterator[tuple[int, dict]]:
        changes = self._reader.outputs(self._config.name, NEVER)
        held, change = {}, next(changes, None)
        for time, _ in self._reader.cycles([], NEVER, self._config.every):
            while change and change[0] <= time:
                held, change = change[1], next(changes, None)
            yield time, held

    def _final_lab(self) -> pl.DataFrame:
        entries = self._reader.last_lab_entries(self._config.name)
        return self._lab(sorted(entry for entry in entries if entry.counts))

    def _lab_changes(self) -> pl.DataFrame:
        entries = self._reader.lab_results(self._config.name)
        last = {(entry.analysis, entry.sampled): entry.id for entry in entries}
        states = [e.state if last[e.analysis, e.sampled] == e.id else "replaced" for e in entries]
        return self._lab(entries).with_columns(
            source=pl.Series([entry.source for entry in entries], dtype=pl.String),
            state=pl.Series(states, dtype=pl.String),
        )

    def _lab(self, results: list[LabRecord]) -> pl.DataFrame:
        columns = {
            name: pl.Series(
                [r.value if r.analysis == name else None for r in results], dtype=pl.Float64
            )
            for name in self._config.analyses
        }
        sampled, reported = [r.sampled for r in results], [r.reported for r in results]
        return pl.DataFrame(
            {"sampled": self._times(sampled), "reported": self._times(reported), **columns}
        )

    def _frames(self, rows: Iterator[tuple[int, dict]], kinds: dict) -> Iterator[pl.DataFrame]:
        while True:
            batch = list(islice(rows, _ROWS_AT_ONCE))
            columns = {
                name: pl.Series(
                    [row.get(name) for _, row in batch], dtype=_KINDS[kind], strict=False
                )
                for name, kind in kinds.items()
            }
            yield pl.DataFrame({"time": self._times([time for time, _ in batch]), **columns})
            if len(batch) < _ROWS_AT_ONCE:
                return

    def _times(self, micros: list[int]) -> pl.Series:
        zone = self._config.site.settings.timezone if self._offset is None else None
        return stamps(np.array(micros, np.int64) + (self._offset or 0), zone)
