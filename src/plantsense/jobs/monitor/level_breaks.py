"""Tags that spent one stretch of the history at quite another level, as after a change of unit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plantsense.jobs.monitor.normal_data import NormalData
from plantsense.runtime.limits import MISSING

_GAP = 10.0  # between the two levels, in standard deviations within them
_SHORTEST = 0.1  # of the rows; a shorter stretch is found as a wild period
_MOST_TAGS = 0.25  # If more of them have a break, it is the plant that has two ways of running.
_ROWS_EXAMINED = 2000


class LevelBreak(NamedTuple):
    tag: int
    rows: slice  # of the block: the stretch at the other level than the last rows
    size: float  # in standard deviations


def find_level_breaks(data: NormalData) -> list[LevelBreak]:
    rows = data.rows[:: 1 + len(data) // _ROWS_EXAMINED]
    sample, found = data.block[rows], []
    for tag in range(data.width):
        is_read = sample.quality[:, tag] != MISSING
        values, positions = sample.values[is_read, tag], np.r_[rows[is_read], len(data.block)]
        if stretch := _other_level(values):
            first, end, size = stretch
            start = positions[first - 1] + 1 if first else 0
            found.append(LevelBreak(tag, slice(int(start), int(positions[end])), size))
    return found if len(found) <= max(_MOST_TAGS * data.width, 1) else []


def without_level_breaks(data: NormalData, breaks: list[LevelBreak]) -> NormalData:
    """Those stretches become missing readings."""
    if not breaks:
        return data
    values, quality = data.block.values.copy(), data.block.quality.copy()
    for tag, rows, _ in breaks:
        values[rows, tag], quality[rows, tag] = np.median(values[rows.stop :, tag]), MISSING
    return replace(data, block=replace(data.block, values=values, quality=quality))


def _other_level(values: np.ndarray) -> tuple[int, int, float] | None:
    """The one run of values on the far side of a wide gap in their distribution."""
    margin = int(_SHORTEST * len(values))
    if margin < 10:
        return None
    levels = np.quantile(values, np.linspace(_SHORTEST / 2, 1 - _SHORTEST / 2, 46))
    widest = np.diff(levels[::2]).argmax()
    is_high = values > levels[[2 * widest, 2 * widest + 2]].mean()
    others = np.flatnonzero(is_high != (is_high[-margin:].mean() > 0.5))
    if not margin <= len(others) <= len(values) - margin:
        return None
    first, end = int(others[0]), int(others[-1]) + 1
    inside, outside = values[first:end], np.r_[values[:first], values[end:]]
    if len(outside) < margin or end == len(values) or not outside.std():
        return None
    size = abs(inside.mean() - outside.mean()) / np.sqrt((inside.var() + outside.var()) / 2)
    return (first, end, float(size)) if size > _GAP else None
