"""An export played back as if it were the plant."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from plantsense.connections.values import Reading, as_value
from plantsense.data.grid import is_stored_on_change, on_grid, one_row_per_stamp
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.table import micros
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.reading import read
from plantsense.jobs.learned_units import LearnedUnits
from plantsense.live.links.base import Examples, LinkSettings, PlantLink
from plantsense.live.site import Site
from plantsense.live.timestamps import SECOND
from plantsense.runtime.frames import require_times
from plantsense.settings import File, ReadingTable

_LONGEST_WAIT = 10  # usual steps; a gap in the export is cut short


class ReplaySettings(LinkSettings):
    is_replay = True

    files: Annotated[list[File], Field(min_length=1)]
    speed: Annotated[float, Field(ge=0.001)] = 1.0
    reading: ReadingTable


class ReplayLink(PlantLink):
    settings_class = ReplaySettings

    def __init__(self, site: Site, name: str, settings: ReplaySettings) -> None:
        super().__init__(site, name)
        table = read(*settings.files, **site.reading_options(settings.reading))
        require_times(table)
        if is_stored_on_change(table):
            # In the mean of a row, a sentinel would pass for a reading.
            table = on_grid(blank_sentinels(table, find_sentinels(table)))
        self._table = one_row_per_stamp(table)
        self._times = micros(self._table["time"])
        if not len(self._times):
            raise PlantsenseError(f"{settings.files[0]} has no rows to replay.")
        self.first_time = int(self._times[0])
        self._speed = settings.speed
        self.problem = ""

    def use_units(self, learned: LearnedUnits) -> None:
        (self._table,) = learned.convert_plant([self._table])

    def watch(self, tags: Iterable[str]) -> None:
        for tag in (tags := list(tags)):
            if tag not in self._table.columns:
                raise unknown_name("tag", tag, self._table.columns)
        super().watch(tags)
        self._watched = self._table.select(self._table[tag] for tag in self.tags)

    def ticks(self, after: int) -> Iterator[tuple[int, float]]:
        """The time of each row, and the seconds to wait for it."""
        times = self._times[self._times > after]
        steps = np.diff(times, prepend=times[:1])
        longest = _LONGEST_WAIT * np.median(steps) if len(steps) else 0
        waits = np.minimum(steps, longest) / SECOND / self._speed
        return zip(map(int, times), map(float, waits), strict=True)

    async def run(self) -> None:
        """There is no connection to keep."""

    async def read(self, time: int) -> dict[str, Reading]:
        row = self._watched.row(int(np.searchsorted(self._times, time)), named=True)
        values = {tag: as_value(cell) for tag, cell in row.items()}
        self.bad_tags = {tag: "no good reading" for tag, value in values.items() if value is None}
        return {tag: Reading(value, time) for tag, value in values.items() if value is not None}

    async def check(self, examples: Examples, beside_runner: bool) -> list[str]:
        return []
