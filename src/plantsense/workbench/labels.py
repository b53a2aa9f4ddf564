"""Periods that were labelled on the trends, as a list of events that `fit classifier` takes."""

from itertools import count

import numpy as np
import polars as pl

from plantsense.data.table import micros, stamps
from plantsense.errors import OptionError
from plantsense.files import make_folder
from plantsense.io.writing import write_table
from plantsense.jobs.options import EVENTS
from plantsense.times import ALWAYS, NEVER, parse_period
from plantsense.workbench.folder import Folder
from plantsense.workbench.selected import ChosenData

Event = tuple[int, int, str]


def add_label(folder: Folder, data: ChosenData, period: str, label: str) -> None:
    start, end = parse_period(period, data.zone)
    if not label.strip() or start == NEVER or end == ALWAYS:
        raise OptionError("label", "give a period and a name, such as leak or start-up.")
    _save(folder, data, [*_events(data), (start, end, label.strip())])


def remove_label(folder: Folder, data: ChosenData, start: float, label: str) -> None:
    """`start` is on the page's clock."""
    kept = [each for each in _events(data) if (data.on_clock(each[0]), each[2]) != (start, label)]
    _save(folder, data, kept)


def _events(data: ChosenData) -> list[Event]:
    if EVENTS.name not in data.choices:
        return []
    events = data.tables.of(data.choices, EVENTS.name).table
    starts, ends = (micros(events[edge]).tolist() for edge in ("start", "end"))
    return [*zip(starts, ends, events["label"], strict=True)]


def _save(folder: Folder, data: ChosenData, events: list[Event]) -> None:
    """Always to a new file: earlier attempts need theirs, and the first may be the user's own."""
    for key in (EVENTS.name, EVENTS.reading_option.key):
        data.choices.pop(key, None)
    if not events:
        return
    starts, ends, labels = zip(*sorted(events), strict=True)
    times = {"start": stamps(np.array(starts), data.zone), "end": stamps(np.array(ends), data.zone)}
    make_folder(folder.own / "labels")
    paths = (folder.own / "labels" / f"labels-{number}.csv" for number in count(1))
    path = next(path for path in paths if not path.exists())
    write_table(pl.DataFrame(times | {"label": labels}), path)
    data.choices[EVENTS.name] = folder.name_of(path)
