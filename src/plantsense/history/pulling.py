"""Pulling a period of history into a file, one window of time after another."""

import hashlib
import json
import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Unpack

import polars as pl

from plantsense.durations import MICROSECOND, parse_duration
from plantsense.errors import OptionError, PlantsenseError
from plantsense.files import PathLike, check_table_path
from plantsense.history.options import HistoryOptions, OpcUaOptions
from plantsense.history.readings import GOOD, QUALITY, TAG
from plantsense.history.source import HistorySource, Window
from plantsense.history.spool import Spool
from plantsense.io.options import ReadOptions
from plantsense.io.writing import write_table
from plantsense.options import checked, options_of
from plantsense.options.declaration import describe
from plantsense.text import counted, listed
from plantsense.times import ALWAYS, NEVER, format_time, parse_time

log = logging.getLogger(__name__)
ROWS_IN_A_WINDOW = 200_000
_SECOND = 1_000_000
_FIRST_WINDOW = 3600 * _SECOND
_FASTEST_GROWTH = 4  # of the window, since a period without readings says little of the next
_SECONDS_BETWEEN_PROGRESS = 2


@dataclass
class PullSummary:
    """What a pull wrote: for each tag, how many `readings`, and how many are `not_good`."""

    readings: Counter[str] = field(default_factory=Counter)
    not_good: Counter[str] = field(default_factory=Counter)

    def count(self, table: pl.DataFrame) -> pl.DataFrame:
        """Adds the table's readings, and passes it on."""
        not_good = table.filter(~pl.col(QUALITY).str.starts_with(GOOD))
        self.readings.update(dict(table[TAG].value_counts().iter_rows()))
        self.not_good.update(dict(not_good[TAG].value_counts().iter_rows()))
        return table

    def __str__(self) -> str:
        return (
            f"{counted(self.readings.total(), 'reading')} of {counted(len(self.readings), 'tag')}; "
            f"{self.not_good.total():,} bad or uncertain"
        )


def pull_history(url: str, output: PathLike, **options: Unpack[HistoryOptions]) -> PullSummary:
    """Write the history of an OPC UA server, or the rows of an SQL query, as a file for `read`.

    `url` is like opc.tcp://host:4840 or postgresql://host/database, and `output` is a CSV or
    Parquet file. After an interruption, the same call continues where it stopped.

    Example:
        >>> pull_history("opc.tcp://localhost:4840", "mill.parquet", tags=["TI1*"], last="30d")
    """
    return Pull(url, Path(output), checked(HistoryOptions, options), Path()).run()


pull_history.__doc__ = f"{pull_history.__doc__}{describe(HistoryOptions)}"


def list_tags(url: str, **options: Unpack[OpcUaOptions]) -> pl.DataFrame:
    """The tags of an OPC UA server: `tag`, `name`, `address`, `history`, `unit`, `description`."""
    if not _is_opcua(url):
        raise PlantsenseError(
            "Only an OPC UA server (opc.tcp://host:port) can list its tags; "
            "in a database, look at its table of tags."
        )
    _require_extra("asyncua", "live")
    from plantsense.history.opcua_source import OpcUaClient

    return OpcUaClient(url, checked(OpcUaOptions, options), Path()).list_tags()


list_tags.__doc__ = f"{list_tags.__doc__}\n{describe(OpcUaOptions)}"


class Pull:
    """Making one checks the options, and does not connect. Paths are relative to `folder`."""

    def __init__(self, url: str, output: Path, options: HistoryOptions, folder: Path) -> None:
        check_table_path(output)
        self.output = output
        self._source = _source(url, options, folder)
        self._period = _period(options, self._source)
        # The options of `read` may change between two tries, since the rows stay the same.
        asked = {
            name: each for name, each in options.items() if name not in options_of(ReadOptions)
        }
        request = json.dumps([url, asked, self._source.zone, self._source.identity], sort_keys=True)
        self._request = hashlib.sha256(request.encode()).hexdigest()

    def run(self) -> PullSummary:
        source, output, summary = self._source, self.output, PullSummary()
        with Spool.beside(output, self._request) as spool:
            with source.connected():
                self._fetch(spool)
            if spool.rows:
                write_table(map(summary.count, source.readings(spool.files)), output)
        if not summary.readings:
            raise PlantsenseError(f"There are no readings{self._period_text}.")
        if silent := [tag for tag in source.tags if tag not in summary.readings]:
            log.warning("There are no readings of %s%s.", listed(silent), self._period_text)
        return summary

    def _fetch(self, spool: Spool) -> None:
        period, zone = self._period, self._source.zone
        spool.clear_unless_within(period)
        if spool.windows and self._source.needs_period:
            log.info("Continuing from %s.", format_time(spool.windows[-1].end, zone))
        reported = time.monotonic()
        for window in self._windows(spool):
            try:
                spool.add(window, self._source.fetch(window, is_first=not spool.windows))
            except PlantsenseError:
                if spool.rows:
                    log.info("The rows fetched so far are kept; run it again to continue.")
                raise
            if time.monotonic() - reported > _SECONDS_BETWEEN_PROGRESS and window.end < period.end:
                share = (window.end - period.start) / (period.end - period.start)
                rows, reported = counted(spool.rows, "row"), time.monotonic()
                log.info("%3d%%  %s, until %s", 100 * share, rows, format_time(window.end, zone))

    def _windows(self, spool: Spool) -> Iterator[Window]:
        """Each is as long as it takes for `ROWS_IN_A_WINDOW` at the rate of the one before."""
        period = self._period
        if not self._source.needs_period:
            spool.clear()
            yield period
        while (start := spool.windows[-1].end if spool.windows else period.start) < period.end:
            length = _FIRST_WINDOW
            for last in spool.windows[-1:]:
                growth = min(ROWS_IN_A_WINDOW / max(last.rows, 1), _FASTEST_GROWTH)
                length = _whole_seconds(round(growth * (last.end - last.start)))
            yield Window(start, min(start + length, period.end))

    @property
    def _period_text(self) -> str:
        if not self._source.needs_period:
            return ""
        zone = self._source.zone
        start, end = (format_time(time, zone) for time in self._period)
        return f" from {start} to {end}" + (f" ({zone})" if zone else "")


def _is_opcua(url: str) -> bool:
    return str(url).startswith("opc.")


def _require_extra(library: str, extra: str) -> None:
    if not find_spec(library):
        raise PlantsenseError(f'This source needs an extra: pip install "plantsense[{extra}]".')


def _source(url: str, options: HistoryOptions, folder: Path) -> HistorySource:
    if _is_opcua(url):
        _require_extra("asyncua", "live")
        from plantsense.history.opcua_source import OpcUaSource

        return OpcUaSource(url, options, folder)
    _require_extra("sqlalchemy", "sql")
    from plantsense.history.sql_source import SqlSource

    return SqlSource(url, options, folder)


def _period(options: HistoryOptions, source: HistorySource) -> Window:
    first, last, length = options.get("start"), options.get("end"), options.get("last")
    if not source.needs_period:
        if first or last or length:
            raise OptionError("query", "to pull a period, it must use :start and :end.")
        return Window(NEVER, ALWAYS)
    if bool(first) == bool(length):
        raise OptionError("start", "give either this or the length of the period (last).")
    if not last and not source.zone:
        raise OptionError("timezone", "a period that ends now needs the zone of the database.")
    end = _whole_seconds(
        parse_time(last, source.zone, end=True) if last else time.time_ns() // 1000
    )
    if length:
        start = end - _whole_seconds(parse_duration(length) // MICROSECOND)
    else:
        start = parse_time(first or "", source.zone)
    if start >= end:
        raise PlantsenseError("The period must start before it ends.")
    return Window(start, end)


def _whole_seconds(micros: int) -> int:
    """Rounded up. Some databases cannot compare finer times."""
    return -(-micros // _SECOND) * _SECOND
