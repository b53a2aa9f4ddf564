"""The page of an inspection: each tag's trend, with what is wrong marked on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from plantsense.data.periods import Period
from plantsense.data.table import TIME, micros
from plantsense.durations import format_duration
from plantsense.reports.chart import BLUE, GREY, ORANGE, PURPLE, RED, Chart, Panel
from plantsense.reports.page import Badge, Cell, Facts, Listing, Name, Page, Section, Tile
from plantsense.reports.wording import files_text, hashed, labelled, span_text
from plantsense.text import counted, lasting, listed, number, percent
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.inspection.findings import Inspection, TagFacts

_MARKS = {
    "bad": ("Bad readings", RED),
    "frozen": ("Frozen", ORANGE),
    "ramp": ("Filled in by the historian", PURPLE),
    "gap": ("Nothing recorded", GREY),
}
_FAULTS = {"gap": "missing", "ramp": "filled-in"}
# With plotly's 4.7 MB, these keep a report under 8 MB.
_POINTS_IN_ALL = 80_000
_SPANS_IN_ALL = 1200  # of each kind
_MOST_TRENDS = 240
_MOST_LISTED = 1000
_TAGS_A_CHART = 6
_MOST_STATES = 8


def data_page(found: Inspection) -> Page:
    names = [path.name for path in found.sources]
    troubled = [tag for tag in found.tags if _faults(tag)]
    span = span_text(found.span.start, found.span.end, found.zone) if found.span else ""
    return Page(
        "Data",
        listed(names, 3) or "Table",
        _verdict(found, troubled),
        span,
        _tiles(found, troubled),
        [_tags(found), _trends(found), _periods(found), _provenance(found)],
    )


def _faults(tag: TagFacts) -> set[str]:
    faults = {_FAULTS.get(period.reason, period.reason) for period in tag.periods}
    return faults | {name for name, has in (("bad", tag.bad), ("unusable", tag.unusable)) if has}


def _verdict(found: Inspection, troubled: list[TagFacts]) -> Verdict:
    if all(tag.unusable for tag in found.tags):
        return Verdict("bad", "No tag holds readings that a model could learn from.")
    tags, names = counted(len(found.tags), "tag"), listed([tag.name for tag in troubled], 5)
    verdict = f"No bad, frozen or missing readings were found in {tags}."
    if troubled:
        *others, last = sorted({fault for tag in troubled for fault in _faults(tag)})
        faults = " or ".join(filter(None, [", ".join(others), last]))
        verdict = f"There are {faults} readings in {len(troubled):,} of {tags}: {names}."
    kinds = {"gap": found.gaps, "likely shutdown": found.shutdowns}
    if breaks := [counted(len(periods), noun) for noun, periods in kinds.items() if periods]:
        verdict += f" The record has {' and '.join(breaks)}."
    return Verdict("doubtful" if troubled or breaks else "good", verdict)


def _tiles(found: Inspection, troubled: list[TagFacts]) -> list[Tile]:
    rate = "independent samples" if found.span is None else ""
    if found.period:
        rate = (
            f"{'' if found.regular else 'irregular, about '}every {format_duration(found.period)}"
        )
    readings = sum(tag.readings for tag in found.tags)
    bad = sum(sum(tag.bad.values()) for tag in found.tags)
    frozen = sum(period.reason == "frozen" for tag in found.tags for period in tag.periods)
    return [
        Tile("Rows", f"{found.rows:,}", rate),
        Tile(
            "Tags", f"{len(found.tags):,}", f"{len(found.tags) - len(troubled):,} without a fault"
        ),
        Tile("Bad readings", percent(bad / max(readings, 1)), f"{bad:,} of {readings:,}"),
        Tile("Frozen spells", f"{frozen:,}", "where a tag stopped moving"),
    ]


def _chosen(tags: list[TagFacts], most: int) -> tuple[list[TagFacts], str]:
    """All the tags in their own order, or of too many, those with faults first."""
    if len(tags) <= most:
        return tags, ""
    chosen = sorted(tags, key=lambda tag: not _faults(tag))[:most]
    return chosen, f"{most:,} of the {len(tags):,} tags are shown, those with faults first."


def _tags(found: Inspection) -> Section:
    header = ("Tag", "Unit", "Lowest", "Median", "Highest", "Bad", "State", "Remarks")
    tags, text = _chosen(found.tags, _MOST_LISTED)
    return Section("Tags", text, [Listing(header, [_tag_row(tag, found.zone) for tag in tags])])


def _tag_row(tag: TagFacts, zone: str | None) -> list[Cell]:
    ends = tag.low, tag.median, tag.high
    figures = ["" if end is None else number(end or 0.0, digits=5) for end in ends]
    state = Badge("check", "doubtful") if _faults(tag) else Badge("no faults", "good")
    return [
        Name(tag.name, tag.description),
        tag.unit,
        *figures,
        percent(tag.bad_share),
        Badge("left out", "bad") if tag.unusable else state,
        "; ".join(tag.remarks(zone)),
    ]


def _trends(found: Inspection) -> Section:
    drawn = [
        tag for tag in found.tags if tag.low is not None or 0 < len(tag.states) <= _MOST_STATES
    ]
    tags, text = _chosen(drawn, _MOST_TRENDS)
    points, spans = (budget // max(len(tags), 1) for budget in (_POINTS_IN_ALL, _SPANS_IN_ALL))
    if any(len(tag.periods) + len(found.gaps) > spans for tag in tags):
        text += f" On each trend, at most the {spans} longest periods of a kind are marked."
    groups = (tags[first : first + _TAGS_A_CHART] for first in range(0, len(tags), _TAGS_A_CHART))
    return Section("Trends", text, [_chart(found, group, points, spans) for group in groups])


def _chart(found: Inspection, tags: list[TagFacts], points: int, spans: int) -> Chart:
    title = ", ".join(tag.name for tag in tags)
    x_title = "" if found.span else "Row"
    chart = Chart(title, "", x_title, found.zone, points=min(points, 4000), most_spans=spans)
    times = micros(found.table[TIME]) if found.span else np.arange(1, found.rows + 1)
    for tag in tags:
        label = " · ".join(filter(None, [labelled(tag.name, tag.unit), tag.description]))
        panel = chart.panel(label, max(100, 16 * len(tag.states)))
        _draw(panel, tag, times, found.table[tag.name], is_series=found.period is not None)
        for reason, (name, colour) in _MARKS.items():
            periods = [period for period in tag.periods if period.reason == reason]
            panel.spans(name, _ends(periods + found.gaps * (reason == "gap")), colour)
        panel.spans("Likely shutdown, left out", _ends(found.shutdowns), BLUE)
    return chart


def _draw(
    panel: Panel, tag: TagFacts, times: np.ndarray, column: pl.Series, *, is_series: bool
) -> None:
    if column.null_count():
        times, column = times[column.is_not_null().to_numpy()], column.drop_nulls()
    if tag.states:
        column = column.cast(pl.Enum(list(tag.states))).to_physical()
        panel.name_levels(list(tag.states))
    values = column.cast(pl.Float64).to_numpy()
    if is_series and len(values) > 1:
        panel.line("", times, values, BLUE, width=1, shape="hv" if tag.states else "linear")
    else:
        panel.dots("", times, values, BLUE, size=4)


def _ends(periods: list[Period]) -> list[tuple[float, float]]:
    return [(period.start, period.end) for period in periods]


def _periods(found: Inspection) -> Section:
    periods = [*found.gaps, *found.shutdowns]
    longest = sorted(periods, key=lambda period: period.start - period.end)[:30]
    rows = [
        (period.reason, period.describe(found.zone), lasting(period.end - period.start))
        for period in sorted(longest, key=lambda period: period.start)
    ]
    text = "Nothing is learned across a gap, and a fit leaves likely shutdowns out."
    caption = f"The longest of {len(periods):,}." if len(rows) < len(periods) else ""
    listing = Listing(("", "Period", "Lasted"), rows, caption=caption)
    return Section("Gaps and shutdowns", text, [listing] if rows else [])


def _provenance(found: Inspection) -> Section:
    facts = [
        ("Read from", files_text(hashed(found.sources))),
        ("Time zone", found.zone or ""),
        ("Notes", "\n".join(found.notes)),
    ]
    return Section("Provenance", "", [Facts([pair for pair in facts if pair[1]])])
