"""The sentences that say how a file was understood, and what was changed or left out."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping

from plantsense.io.body import Body
from plantsense.io.columns import CellCounts
from plantsense.io.layout import Layout
from plantsense.io.options import ReadOptions
from plantsense.io.ordering import MOVED, REPEATS
from plantsense.io.parsing import DAMAGED, BodyParser
from plantsense.io.time_columns import TimeColumns
from plantsense.io.time_formats import TimeFormat
from plantsense.text import counted, listed

log = logging.getLogger(__name__)
_SHAPES = {
    "wide": "Wide: a column for each tag",
    "long": "Long: a row for each reading",
    "pairs": "Pairs: a time column for each tag",
}


def describe_layout(
    body: Body,
    layout: Layout,
    formats: Mapping[TimeColumns, TimeFormat],
    zone: str | None,
    options: ReadOptions,
) -> Iterator[str]:
    yield from body.sheet.notes
    yield _SHAPES[layout.shape] + ("; decimal commas." if layout.commas else ".")
    group = layout.groups[0]
    for times, what in ((group.time, "Times"), (group.reported, "Reported times")):
        if times:
            names = " and ".join(repr(body.name_of(column)) for column in times.columns)
            yield f"{what} from {names}, {formats[times].describe()}{f', in {zone}' * bool(zone)}."
    if not group.time:
        yield "No times: the rows are independent samples."
    if any(each.quality for each in layout.groups) and options.get("quality") != "ignore":
        codes = f", with codes as in {layout.scheme.name}" if layout.scheme else ""
        yield f"Quality applied{codes}."


def describe_changes(
    body: Body,
    layout: Layout,
    keys: list[str],
    parser: BodyParser,
    rows: Counter[str],
    cells: Mapping[str, CellCounts],
) -> Iterator[str]:
    if skipped := len(body.header.skipped):
        yield f"Skipped {counted(skipped, 'line')} above the table."
    used: set[str | None] = {*keys}
    for group in layout.groups:
        used |= {
            *group.values,
            *group.keys,
            *group.quality,
            *group.units.values(),
            group.description,
        }
        used |= {column for times in group.times for column in times.columns}
    if unused := [name for column, name in body.names.items() if name and column not in used]:
        yield f"Did not use {counted(len(unused), 'column')}: {', '.join(unused[:10])}."
    for cause, count in (parser.dropped + rows).items():
        if cause not in (MOVED, REPEATS):
            yield f"Dropped {counted(count, 'row')} with {cause}."
    if count := parser.dropped[DAMAGED]:
        log.warning(
            "Dropped %s with %s: %r.", counted(count, "row"), DAMAGED, parser.damaged_example
        )
    if count := rows[MOVED]:
        yield f"Moved {counted(count, 'row')} at or after midnight to the day after their date."
    if count := rows[REPEATS]:
        yield f"Dropped {counted(count, 'repeated row')}."
    if count := sum(each.words for each in cells.values()):
        yield f"Took {counted(count, 'cell')} with status text or poor quality as bad."
    if count := sum(each.limits for each in cells.values()):
        yield f"Took {counted(count, 'result')} beyond a detection limit as the limit itself."
    if mixed := [tag for tag, each in cells.items() if len(each.units) > 1]:
        yield f"Found several units in the cells of {listed(mixed)}."
