"""What a user can settle that a file cannot."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from plantsense.errors import PlantsenseError


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read`, which describes them."""

    timezone: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    time: str | None = None
    quality: str | None = None
    decimal: str | None = None
    rows_every: str | timedelta | None = None
    rows_from: str | datetime | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise PlantsenseError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        try:
            "x".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise PlantsenseError(
                f"There is no text encoding {self.encoding!r}; try one like cp1252."
            ) from None
        if self.timezone is not None and not _is_zone(self.timezone):
            raise PlantsenseError(
                f"There is no time zone {self.timezone!r}; give one like Europe/Berlin or UTC."
            )


def _is_zone(name: str) -> bool:
    try:
        kind = pl.Series([0]).cast(pl.Datetime).dt.replace_time_zone(name).dtype
    except (pl.exceptions.PolarsError, TypeError):
        return False
    return bool(getattr(kind, "time_zone", None))
