"""Lists of events: when each began, when it ended, and what it was."""

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.cells import to_numbers, to_states
from plantsense.io.clocks import Clock
from plantsense.io.options import ReadOptions
from plantsense.io.ordering import in_zone
from plantsense.io.sheets import Sheet
from plantsense.io.timing import candidate_clocks, counting_clock, learn
from plantsense.text import counted

_ENDS = ("end", "to", "stop", "until", "finish", "bis", "结束")
_STARTS = ("start", "from", "begin", "von", "开始")
_LABELS = ("label", "fault", "class", "state", "event", "type", "grade", "cause", "name")


def events_of(sheet: Sheet, options: ReadOptions) -> pl.DataFrame:
    names = sheet.plain_names
    clocks = _clocks(sheet)
    rest = [column for column in names if all(column not in clock.columns for clock in clocks)]
    if len(clocks) < 2 or not rest:
        raise PlantsenseError(
            "A list of events needs a start time, an end time and a label, and this has "
            f"{counted(len(clocks), 'column')} of dates and times and {len(rest)} besides."
        )
    start = _named(clocks, names, _STARTS)
    end = _named([clock for clock in clocks if clock is not start], names, _ENDS)
    learn([start, end], sheet, options, None)
    cells = pl.concat(sheet.chunks())
    label = cells[_label_column(cells, rest, names)].cast(pl.String)
    events = pl.DataFrame(
        {
            "start": _times(start, cells, options.get("timezone")),
            "end": _times(end, cells, options.get("timezone")),
            "label": to_states(label.str.replace(r"^(\d+)\.0$", "$1")),
        }
    ).filter(pl.col("start").is_not_null() | pl.col("end").is_not_null())
    if events["start"].dtype != events["end"].dtype:
        raise PlantsenseError("Only some of the events' times have a zone; give --timezone.")
    whole = (pl.col("start") <= pl.col("end")) & pl.col("label").is_not_null()
    for first, last, name in events.filter(~whole.fill_null(False)).head(1).rows():
        event = f"The event {name!r}" if name else "The event"
        span = f"from {first or 'no time'} to {last or 'no time'}"
        raise PlantsenseError(f"{event} {span} needs a label, a start and a later end.")
    return events.sort("start", maintain_order=True)


def _clocks(sheet: Sheet) -> list[Clock]:
    """Here a column of numbers may also be known for times by a name such as "Start"."""
    clocks = list(candidate_clocks(sheet))
    for column, name in sheet.plain_names.items():
        is_bound = any(word in name for word in _STARTS + _ENDS)
        if len(clocks) < 2 and is_bound and all(column not in each.columns for each in clocks):
            clocks += filter(None, [counting_clock(sheet.sample[column], "", name, chosen=True)])
    return clocks


def _named(clocks: list[Clock], names: dict[str, str], words: tuple[str, ...]) -> Clock:
    return next((c for c in clocks if any(word in names[c.column] for word in words)), clocks[0])


def _label_column(cells: pl.DataFrame, columns: list[str], names: dict[str, str]) -> str:
    exact = [column for word in _LABELS for column in columns if names[column] == word]
    texts = [column for column in columns if to_numbers(cells[column]).is_nan().any()]
    near = [column for word in _LABELS for column in texts if word in names[column]]
    return (exact or near or texts or columns)[0]


def _times(clock: Clock, cells: pl.DataFrame, zone: str | None) -> pl.Series:
    return in_zone(clock.read(cells), zone) if zone else clock.read(cells)
