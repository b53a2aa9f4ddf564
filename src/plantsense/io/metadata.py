"""The units and descriptions of tags, as the metadata of a Parquet file."""

import json
from pathlib import Path

import polars as pl

from plantsense.data.table import About
from plantsense.errors import PlantsenseError

_KEY = "plantsense"


def as_metadata(about: About) -> dict[str, str]:
    return {_KEY: json.dumps({"units": about.units, "descriptions": about.descriptions})}


def read_metadata(path: Path) -> About:
    """It is empty for a file that another program wrote."""
    with path.open("rb") as file:
        text = pl.read_parquet_metadata(file).get(_KEY)
    if text is None:
        return About()
    try:
        stored = json.loads(text)
        return About(_texts(stored["units"]), _texts(stored["descriptions"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise PlantsenseError("Its units and descriptions are damaged.") from None


def _texts(by_tag: dict[str, str]) -> dict[str, str]:
    return {tag: text.strip() for tag, text in by_tag.items()}
