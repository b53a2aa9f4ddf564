"""Wide tables that hold the same tags for several lines, machines or sample points."""

import polars as pl

from plantsense.data.limits import check_size
from plantsense.data.names import plain
from plantsense.data.table import TIME, tags_of
from plantsense.io import vendors


def place_column(frame: pl.DataFrame) -> str | None:
    """The column that says where each row is from. Rows of two places must never be averaged."""
    if TIME not in frame.columns or frame.width < 3:
        return None
    schema = frame.schema
    named = [tag for tag in tags_of(frame) if plain(tag) in vendors.PLACE + vendors.TAG]
    texts = [t for t in schema if schema[t] == pl.String and plain(t) not in vendors.SHIFT]
    for column in dict.fromkeys(named + texts):
        if not 1 < frame[column].drop_nulls().n_unique() <= frame.height / 2:
            continue
        if column in named and vendors.SAMPLED.search(plain(column)):
            return column
        rows = frame.select(TIME, column).n_unique()
        is_key = column in named or rows > 0.95 * frame.height
        if is_key and rows > 1.3 * frame[TIME].n_unique():
            return column
    return None


def by_place(frame: pl.DataFrame, column: str) -> list[pl.DataFrame]:
    """A frame for each place, in which the tag FI101 of the place L1 is L1.FI101."""
    check_size(0, frame[column].n_unique() * frame.width, "It")
    places = frame.with_columns(frame[column].cast(pl.String).str.strip_suffix(".0"))
    return [
        rows.rename({tag: _name(str(place), tag) for tag in tags_of(rows) if place})
        for (place,), rows in places.partition_by(column, as_dict=True, include_key=False).items()
    ]


def _name(place: str, tag: str) -> str:
    is_generic = plain(tag) == "value" and place != TIME
    return place if is_generic else f"{place}.{tag}"
