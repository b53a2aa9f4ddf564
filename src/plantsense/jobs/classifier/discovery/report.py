"""Discovered states as text, and as sections of a page."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plantsense.reports.chart import BLUE, Chart
from plantsense.reports.page import Bar, Cell, Listing, Section, Shade
from plantsense.reports.wording import labelled
from plantsense.text import lasting, percent, text_table

if TYPE_CHECKING:
    from plantsense.jobs.classifier.discovery.states import DiscoveredStates

Names = tuple[str, ...]


def states_text(states: DiscoveredStates, names: Names) -> str:
    rows = [(name, percent(states.share(k)), *_stays(states, k)) for k, name in enumerate(names)]
    header, *lines = text_table(("state", "share", "episodes", "usual stay"), rows).splitlines()
    lines = [f"{line}  {states.describe(code)}" for code, line in enumerate(lines)]
    return "\n".join([f"{header}  told by", *lines])


def states_sections(states: DiscoveredStates, names: Names, zone: str | None) -> list[Section]:
    rows: list[list[Cell]] = [
        [name, Bar(percent(states.share(k)), states.share(k)), *_stays(states, k)]
        for k, name in enumerate(names)
    ]
    shares = Listing(("State", "Share", "Episodes", "Usual stay"), rows, "Time in each state")
    told_by = Listing(("State", "Told by"), [[n, states.describe(k)] for k, n in enumerate(names)])
    return [
        Section("The states", "", [_timeline(states, names, zone), shares, _moves(states, names)]),
        Section("What tells them apart", "", [told_by, _means(states, names)]),
    ]


def _stays(states: DiscoveredStates, code: int) -> tuple[str, str]:
    stays = states.stays(code)
    return f"{len(stays):,}", lasting(np.quantile(stays, 0.5, method="lower"))


def _timeline(states: DiscoveredStates, names: Names, zone: str | None) -> Chart:
    caption = "Where the line is broken, the plant was in no state, or there are no rows."
    chart, line = Chart("When each state held", caption, zone=zone), states.timeline
    panel = chart.panel("State", max(160, 24 * len(names)))
    panel.name_levels(names)
    times = np.column_stack([line.starts, line.ends]).ravel()
    levels = np.repeat(np.where(line.codes < 0, np.nan, line.codes), 2)
    panel.steps("", times, levels, 2 * np.flatnonzero(line.after_break)[1:], BLUE, 2)
    return chart


def _moves(states: DiscoveredStates, names: Names) -> Listing:
    rows: list[list[Cell]] = [
        [name, *(Shade(f"{n:,}" if n else "", n / max(moves.sum(), 1), "good") for n in moves)]
        for name, moves in zip(names, states.moves, strict=True)
    ]
    caption = "Each row is a state, and counts the states that came next."
    return Listing(["", *names], rows, "Moves between states", caption)


def _means(states: DiscoveredStates, names: Names) -> Listing:
    codes = range(len(names))
    rows: list[list[Cell]] = [
        [labelled(states.tags[tag], states.units[tag]), *(states.mean_text(k, tag) for k in codes)]
        for tag in sorted({tag for code in codes for tag in states.telling_tags(code)})
    ]
    return Listing(["", *names], rows, "The mean of these tags in each state")
