"""An export played back as if it were the plant."""

from collections.abc import Iterable, Iterator

import numpy as np

from plantsense.data.grid import is_regular, on_grid
from plantsense.data.table import micros
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.io.reading import read
from plantsense.live.links.base import Link, Reading, as_value
from plantsense.live.settings import ReplaySettings
from plantsense.live.site import Site
from plantsense.live.times import SECOND
from plantsense.runtime.frames import require_times

_LONGEST_WAIT = 10  # usual steps; a gap in the export is not sat through


class ReplayLink(Link):
    def __init__(self, site: Site, name: str, settings: ReplaySettings) -> None:
        super().__init__(site, name)
        options = settings.reading.model_dump()
        table = read(*settings.files, timezone=site.settings.timezone, **options)
        require_times(table)
        self._table = table if is_regular(table) else on_grid(table)
        self._times = micros(self._table["time"])
        if not len(self._times):
            raise PlantsenseError(f"{settings.files[0]} has no rows to replay.")
        self.first_time = int(self._times[0])
        self._speed = settings.speed
        self.problem = ""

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

    async def check(self) -> list[str]:
        return []
