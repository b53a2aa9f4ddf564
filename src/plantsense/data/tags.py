"""Which columns may be inputs: those asked for, less those that cannot be measurements."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from plantsense.data.lab import find_tag
from plantsense.data.names import ROW_ID, plain
from plantsense.errors import PlantsenseError

MAX_STATES = 50


def match_tags(patterns: Iterable[str], known: list[str]) -> list[str]:
    """The known tags that the names or wildcards stand for, in the table's order."""
    found = {tag for pattern in patterns for tag in _matching(pattern, known)}
    return [tag for tag in known if tag in found]


def _matching(pattern: str, known: list[str]) -> list[str]:
    if pattern in known:
        return [pattern]
    # Brackets are common in tag names, so only * and ? are wild.
    wild = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    if matches := [tag for tag in known if re.fullmatch(wild, tag, re.IGNORECASE)]:
        return matches
    if "," in pattern:
        return match_tags(filter(None, map(str.strip, pattern.split(","))), known)
    if "*" in pattern or "?" in pattern:
        raise PlantsenseError(f"No tag matches {pattern!r}; some are {', '.join(known[:5])}.")
    return [find_tag(pattern, known)]


def why_unusable(column: pl.Series) -> str | None:
    """Why a column is no measurement, if it is not."""
    if column.dtype == pl.String:
        states = column.drop_nulls().n_unique()
        is_id = states > MAX_STATES or states > max(column.count() / 2, 10)
        return "empty" if not states else "free text or identifiers" if is_id else None
    values = column.to_numpy()
    if not (np.isfinite(values[:100]).any() or np.isfinite(values).any()):
        return "empty"
    return "row counters" if _counts_rows(column.name, values) else None


def _counts_rows(name: str, values: np.ndarray) -> bool:
    steps = np.diff(values[:5000])
    if re.fullmatch(r"(elapsed)?time\d?|elapsed.*|t", plain(name)) and len(steps) > 3:
        return bool(np.mean(steps > 0) > 0.98)
    if plain(name) and ROW_ID.fullmatch(plain(name)):
        # "NO" is also nitric oxide.
        return bool(np.all(steps % 1 == 0) and len(np.unique(values)) > 0.9 * len(values))
    return len(steps) >= 20 and max(np.mean(steps == 1), np.mean(steps == -1)) > 0.95
