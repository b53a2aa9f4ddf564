"""The periods that are marked on the trends: left out, or labelled for a classifier."""

from itertools import count
from typing import Any

import numpy as np
import polars as pl

from plantsense.data.table import micros, stamps
from plantsense.errors import OptionError
from plantsense.files import make_folder
from plantsense.io.writing import write_table
from plantsense.jobs.options import EVENTS
from plantsense.times import ALWAYS, NEVER, parse_period, parse_time
from plantsense.workbench.folder import OWN_FOLDER, Folder
from plantsense.workbench.selected import ChosenData

Event = tuple[int, int, str]
_HOME = f"{OWN_FOLDER}/labels"


def marks(data: ChosenData) -> dict[str, Any]:
    """On the page's clock. A period that is left out has the choice that it comes from."""
    first, last = data.span()

    def edges(start: int, end: int) -> dict[str, float]:
        return {
            "start": first if start == NEVER else data.on_clock(start),
            "end": last if end == ALWAYS else data.on_clock(end),
        }

    events = data.extra_table(EVENTS.name)
    return {
        "skipped": [{"key": k, "item": text} | edges(*period) for k, text, period in skipped(data)],
        "labels": [{"label": label} | edges(start, end) for start, end, label in _rows(events)],
    }


def skipped(data: ChosenData) -> list[tuple[str, str, tuple[int, int]]]:
    """The key, the value and the period of each choice that leaves out rows by their times."""
    if not data.has_times:
        return []
    choices, zone = data.choices, data.zone
    periods = [("skip", text, parse_period(text, zone)) for text in choices.get("skip", ())]
    if text := choices.get("from"):
        periods.append(("from", text, (NEVER, parse_time(text, zone) - 1)))
    if text := choices.get("to"):
        periods.append(("to", text, (parse_time(text, zone, end=True) + 1, ALWAYS)))
    return periods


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
    """A list that cannot be read raises here, so that it is not replaced by a shorter one."""
    is_chosen = EVENTS.name in data.choices
    return _rows(data.tables.of(data.choices, EVENTS.name).table if is_chosen else None)


def _rows(events: pl.DataFrame | None) -> list[Event]:
    if events is None:
        return []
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
    make_folder(folder.path(_HOME))
    paths = (folder.path(f"{_HOME}/labels-{number}.csv") for number in count(1))
    path = next(path for path in paths if not path.exists())
    write_table(pl.DataFrame(times | {"label": labels}), path)
    data.choices[EVENTS.name] = folder.name_of(path)
