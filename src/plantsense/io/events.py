"""Lists of events: when each began, when it ended, and what it was."""

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.io.body import Body, find_body
from plantsense.io.cells import Spellings, to_numbers, to_states
from plantsense.io.options import ReadOptions
from plantsense.io.ordering import in_zone
from plantsense.io.sheets import Sheet
from plantsense.io.time_columns import TimeColumns, counted_time, time_candidates
from plantsense.io.time_formats import TimeFormat, choose_format, possible_formats, settled_order
from plantsense.text import counted

_ENDS = ("end", "to", "stop", "until", "finish", "bis", "结束")
_STARTS = ("start", "from", "begin", "von", "开始")
_LABELS = ("label", "fault", "class", "state", "event", "type", "grade", "cause", "name")


def events_of(sheet: Sheet, options: ReadOptions, label: str = "") -> pl.DataFrame:
    body = find_body(sheet, options)
    names, times = body.plain_names, _time_columns(body)
    rest = [column for column in names if all(column not in each.columns for each in times)]
    if len(times) < 2 or not (rest or label):
        raise PlantsenseError(
            "A list of events needs a start time, an end time and a label, and this has "
            f"{counted(len(times), 'column')} of dates and times and {len(rest)} besides."
        )
    start = _named(times, names, _STARTS)
    end = _named([each for each in times if each is not start], names, _ENDS)
    choices = [possible_formats(each, body, options) for each in (start, end)]
    starts, ends = (choose_format(formats, settled_order(choices)) for formats in choices)
    cells = pl.concat(body.chunks())
    labels = (
        pl.Series([label] * cells.height) if label else cells[_label_column(cells, rest, names)]
    )
    events = pl.DataFrame(
        {
            "start": _times(starts, cells, options.get("timezone")),
            "end": _times(ends, cells, options.get("timezone")),
            "label": Spellings().unified(
                to_states(labels.cast(pl.String).str.replace(r"^(\d+)\.0$", "$1"))
            ),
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


def _time_columns(body: Body) -> list[TimeColumns]:
    """Here a column of numbers may also be known for times by a name such as "Start"."""
    times = list(time_candidates(body))
    for column, name in body.plain_names.items():
        is_bound = any(word in name for word in _STARTS + _ENDS)
        if len(times) < 2 and is_bound and all(column not in each.columns for each in times):
            times += filter(None, [counted_time(body, column, name, is_sure=True)])
    return times


def _named(times: list[TimeColumns], names: dict[str, str], words: tuple[str, ...]) -> TimeColumns:
    return next((c for c in times if any(word in names[c.column] for word in words)), times[0])


def _label_column(cells: pl.DataFrame, columns: list[str], names: dict[str, str]) -> str:
    exact = [column for word in _LABELS for column in columns if names[column] == word]
    texts = [column for column in columns if to_numbers(cells[column]).is_nan().any()]
    near = [column for word in _LABELS for column in texts if word in names[column]]
    return (exact or near or texts or columns)[0]


def _times(form: TimeFormat, cells: pl.DataFrame, zone: str | None) -> pl.Series:
    return in_zone(form.read(cells), zone) if zone else form.read(cells)
