"""An SQL query as the source of a pull."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sql
from sqlalchemy.dialects import sqlite

from plantsense.connections.security import secret
from plantsense.errors import OptionError, PlantsenseError
from plantsense.history.options import HistoryOptions, LoginOptions, OpcUaOptions
from plantsense.history.source import Window
from plantsense.history.spool import joined
from plantsense.history.sql_rows import as_frame, as_readings
from plantsense.io.options import ReadOptions
from plantsense.options import options_of
from plantsense.times import from_micros

# The reader judges the layout from the rows that it is given, so it gets many at once.
CELLS_READ_AT_ONCE = 4_000_000
_CELLS_IN_A_PAGE = 100_000
_BOUNDS = {"start", "end"}, {"start_ms", "end_ms"}
# SQLite compares times as text, in which 08:00:00 comes before 08:00:00.000000.
_TIME = sql.DateTime().with_variant(sqlite.DATETIME(truncate_microseconds=True), "sqlite")


class SqlSource:
    """The user's tags and times reach the database only as bound parameters."""

    def __init__(self, url: str, options: HistoryOptions, folder: Path) -> None:
        self._url, self._options = _parse_url(url, options.get("username"), folder), options
        for name in options.keys() & options_of(OpcUaOptions).keys() - {*options_of(LoginOptions)}:
            raise OptionError(name, "this is for an OPC UA server, not for a database.")
        self.identity: object = (text := _query_text(str(options.get("query", "")), folder))
        self._query = sql.text(text)
        self._parameters = set(self._query.compile().params)
        self.zone, self.tags = options.get("timezone"), [*(options.get("tags") or ())]
        self.needs_period = bool(self._parameters - {"tags"})
        self._check_parameters()

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._password = secret(self._options.get("password_env"), "password_env")
        url = self._url.set(password=self._password)
        if url.get_backend_name() == "sqlite" and not Path(file := url.database or "").is_file():
            raise PlantsenseError(f"Cannot read {file}: there is no such file.")  # Else it is made.
        with self._explaining("Cannot connect to the database"):
            self._connection = sql.create_engine(url, poolclass=sql.NullPool).connect()
        with self._connection:
            yield

    def fetch(self, window: Window, is_first: bool) -> Iterator[pl.DataFrame]:
        """Nothing is ever committed."""
        connection = self._connection
        with self._explaining("The query failed"):
            if connection.dialect.name == "postgresql":
                connection.execute(sql.text("SET TRANSACTION READ ONLY"))
                if self.zone:  # So that :start and :end suit columns with and without a zone.
                    connection.execute(sql.select(sql.func.set_config("TimeZone", self.zone, True)))
            streaming = {"stream_results": True}
            result = connection.execute(self._bound(window), execution_options=streaming)
            names = [*result.keys()]
            for rows in result.partitions(_CELLS_IN_A_PAGE // len(names) + 1):
                yield as_frame(names, rows)
            connection.rollback()

    def readings(self, files: list[Path]) -> Iterator[pl.DataFrame]:
        given: Any = self._options
        options: Any = {name: given[name] for name in options_of(ReadOptions) if name in given}
        for rows in joined((pl.read_parquet(f, glob=False) for f in files), CELLS_READ_AT_ONCE):
            yield as_readings(rows, options)

    def _bound(self, window: Window) -> sql.TextClause:
        bound: list[Any] = [sql.bindparam("tags", self.tags, expanding=True)] if self.tags else []
        for name, time in window._asdict().items():
            if name in self._parameters:
                wall_clock = from_micros(time, self.zone).replace(tzinfo=None)
                bound.append(sql.bindparam(name, wall_clock, _TIME))
            if f"{name}_ms" in self._parameters:
                bound.append(sql.bindparam(f"{name}_ms", time // 1000, sql.BigInteger()))
        return self._query.bindparams(*bound)

    def _check_parameters(self) -> None:
        if self.needs_period and self._parameters - {"tags"} not in _BOUNDS:
            used = ", ".join(f":{name}" for name in sorted(self._parameters))
            raise OptionError(
                "query",
                f"it uses {used}, but may use only :tags, and :start with :end or :start_ms with "
                r":end_ms; write any other colon as \:.",
            )
        if bool(self.tags) != ("tags" in self._parameters):
            raise OptionError("tags", "give them together with a query that has IN :tags.")

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except ImportError as fault:
            raise PlantsenseError(f"{what}: its driver is not installed ({fault}).") from None
        except sql.exc.SQLAlchemyError as fault:
            cause = str(getattr(fault, "orig", None) or fault).strip().partition("\n")[0]
            cause = cause.replace(self._password, "***") if self._password else cause
            raise PlantsenseError(f"{what}: {cause[:300].rstrip('.')}.") from None


def _parse_url(text: str, username: str | None, folder: Path) -> sql.URL:
    """No message shows the text, which may hold a password."""
    try:
        url = sql.make_url(text)
        url.get_dialect()
    except (sql.exc.ArgumentError, ValueError):
        raise PlantsenseError(
            "The url must look like opc.tcp://host:4840, postgresql://host/database "
            "or sqlite:///file.db."
        ) from None
    if url.password or re.search(r"(?i)(password|passwd|pwd)\s*(=|%3d)", text):
        raise PlantsenseError(
            "Keep the password out of the url; name an environment variable in password_env."
        )
    if url.get_backend_name() == "sqlite":
        url = url.set(database=str(folder / (url.database or "")))
    return url.set(username=username)


def _query_text(given: str, folder: Path) -> str:
    if given.lower().endswith(".sql"):
        try:
            given = (folder / given).read_text("utf-8-sig")
        except (OSError, ValueError) as fault:
            cause = getattr(fault, "strerror", "it is not UTF-8 text")
            raise OptionError("query", f"cannot read {given}: {cause}.") from None
    if not given.strip():
        raise OptionError("query", "a database needs one, as text or as a .sql file.")
    return given.strip().removesuffix(";")
