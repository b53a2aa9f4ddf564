"""The page of an inspection: each tag's trend, with what is wrong marked on it."""

from bisect import bisect

import numpy as np
import polars as pl

from plantsense.data.periods import NO_RUNS
from plantsense.inspection.examining import positions_of
from plantsense.inspection.findings import Fault, Findings, TagFindings
from plantsense.inspection.summary import (
    PERIODS_NAMED,
    period_lines,
    period_lists,
    period_texts,
    rate_text,
    remarks,
)
from plantsense.inspection.verdict import judge
from plantsense.reports.chart import BLUE, GREY, ORANGE, PURPLE, RED, Chart, Panel
from plantsense.reports.page import (
    Badge,
    Cell,
    Content,
    Facts,
    Listing,
    Name,
    Page,
    Printed,
    Section,
    Tile,
)
from plantsense.reports.wording import files_text, hashed, labelled, span_text
from plantsense.text import listed, number, percent

_MARKS: dict[Fault, tuple[str, str]] = {
    "bad": ("Bad readings", RED),
    "missing": ("Nothing recorded", GREY),
    "frozen": ("Frozen", ORANGE),
    "interpolated": ("Interpolated", PURPLE),
}
# With plotly's 4.7 MB, these keep a report under about 8 MB.
_POINTS_IN_ALL = 60_000
_MOST_TRENDS = 240
_MOST_TAGS = 1000
_MOST_PERIOD_LISTS = 200
_MOST_PERIODS = 2000
_TAGS_A_CHART = 6
_MOST_STATES = 8


def data_page(found: Findings) -> Page:
    return Page(
        "Data",
        listed([path.name for path in found.sources], 3) or "Table",
        judge(found),
        span_text(*found.span, found.zone) if found.span else "",
        _tiles(found),
        [_tags(found), _trends(found), _periods(found), _provenance(found)],
    )


def _tiles(found: Findings) -> list[Tile]:
    tags = found.tags
    readings, bad = sum(tag.readings for tag in tags), sum(sum(tag.bad.values()) for tag in tags)
    missing = [tag.missing_share for tag in tags if tag.missing_share]
    frozen = sum(len(tag.periods.get("frozen", ())) for tag in tags)
    sound = sum(not tag.faults for tag in tags)
    tiles = [
        Tile("Rows", f"{found.rows:,}", rate_text(found) if found.span else "without times"),
        Tile("Tags", f"{len(tags):,}", f"{sound:,} without a fault"),
        Tile("Bad readings", percent(bad / max(readings, 1)), f"{bad:,} of {readings:,}"),
        Tile(
            "Missing", percent(sum(missing) / max(len(tags), 1)), f"in {len(missing):,} of the tags"
        ),
    ]
    if found.period:
        tiles.append(Tile("Frozen periods", f"{frozen:,}", "where a tag stopped moving"))
    return tiles


def _chosen(tags: list[TagFindings], most: int) -> tuple[list[TagFindings], str]:
    """All the tags in their own order, or of too many, those with faults first."""
    if len(tags) <= most:
        return tags, ""
    chosen = sorted(tags, key=lambda tag: not tag.faults)[:most]
    return chosen, f"{most:,} of the {len(tags):,} tags are shown, those with faults first."


def _tags(found: Findings) -> Section:
    header = ("Tag", "State", "Unit", "Lowest", "Median", "Highest", "Bad", "Missing", "Remarks")
    tags, text = _chosen(found.tags, _MOST_TAGS)
    return Section("Tags", text, [Listing(header, [_tag_row(tag, found.rows) for tag in tags])])


def _tag_row(tag: TagFindings, rows: int) -> list[Cell]:
    ends = tag.low, tag.median, tag.high
    state = Badge("check", "doubtful") if tag.faults else Badge("no faults", "good")
    return [
        Name(tag.name, tag.description),
        Badge("left out", "bad") if tag.unusable else state,
        tag.unit,
        *("" if end is None else number(end or 0.0, digits=5) for end in ends),
        percent(tag.bad_share),
        percent(tag.missing_share),
        "; ".join(remarks(tag, rows)),
    ]


def _trends(found: Findings) -> Section:
    drawn = [
        tag for tag in found.tags if tag.low is not None or 0 < len(tag.states) <= _MOST_STATES
    ]
    tags, text = _chosen(drawn, _MOST_TRENDS)
    points = min(_POINTS_IN_ALL // max(len(tags), 1), 4000)
    groups = (tags[first : first + _TAGS_A_CHART] for first in range(0, len(tags), _TAGS_A_CHART))
    return Section("Trends", text, [_chart(found, group, points) for group in groups])


def _chart(found: Findings, tags: list[TagFindings], points: int) -> Chart:
    title = ", ".join(tag.name for tag in tags)
    chart = Chart(title, "", "" if found.span else "Row", found.zone, points=points)
    positions = positions_of(found.table)
    for tag in tags:
        label = " · ".join(filter(None, [labelled(tag.name, tag.unit), tag.description]))
        panel = chart.panel(label, max(100, 16 * len(tag.states)))
        _draw(panel, tag, positions, found.table[tag.name], is_series=found.period is not None)
        for fault, (name, colour) in _MARKS.items():
            periods = tag.periods.get(fault, NO_RUNS)
            panel.spans(name, np.r_[periods, found.gaps] if fault == "missing" else periods, colour)
        if tag.may_be_stuck:
            panel.spans("Constant", [(positions[0], positions[-1])], ORANGE)
        panel.spans("Likely shutdown", found.shutdowns, BLUE)
    return chart


def _draw(
    panel: Panel, tag: TagFindings, positions: np.ndarray, column: pl.Series, *, is_series: bool
) -> None:
    if column.null_count():
        positions, column = positions[column.is_not_null().to_numpy()], column.drop_nulls()
    if tag.states:
        column = column.cast(pl.Enum(list(tag.states))).to_physical()
        panel.name_levels(list(tag.states))
    values = column.cast(pl.Float64).to_numpy()
    if is_series and len(values) > 1:
        is_held = tag.states or tag.sampling == "on change"
        panel.line("", positions, values, BLUE, width=1, shape="hv" if is_held else "linear")
    else:
        panel.dots("", positions, values, BLUE, size=4)


def _periods(found: Findings) -> Section:
    """The longest periods of each tag and fault, and many more folded away."""
    lists = period_lists(found)
    shown = lists[:_MOST_PERIOD_LISTS]
    rows: list[list[Cell]] = [
        [
            each.tag,
            Badge(each.fault, "doubtful"),
            f"{len(each.periods):,}",
            "\n".join(period_texts(found, each, PERIODS_NAMED)),
        ]
        for each in shown
    ]
    caption = f"The first {len(rows)} of {len(lists):,} rows." if len(rows) < len(lists) else ""
    header = ("Tag", "Fault", "Periods", "The longest")
    blocks: list[Content] = [Listing(header, rows, caption=caption)] if rows else []
    counts = np.array([len(each.periods) for each in shown], int)
    if counts.max(initial=0) > PERIODS_NAMED:
        most = _most_of_each(counts, _MOST_PERIODS)
        is_whole = counts.max() <= most and not caption
        title = "All periods" if is_whole else f"Up to {most:,} periods of each tag and fault"
        blocks.append(Printed(title, "\n".join(period_lines(found, shown, most))))
    has_breaks = len(found.gaps) or len(found.shutdowns)
    text = "Nothing is learned across a gap, and a fit leaves likely shutdowns out."
    return Section("Periods with a fault", text if has_breaks else "", blocks)


def _most_of_each(counts: np.ndarray, total: int) -> int:
    """The largest limit for each list that keeps their sum within `total`."""
    limits = range(1, total + 1)
    return bisect(limits, total, key=lambda most: np.minimum(counts, most).sum())


def _provenance(found: Findings) -> Section:
    facts = [
        ("Read from", files_text(hashed(found.sources))),
        ("Time zone", found.zone or ""),
        ("Notes", "\n".join(found.notes)),
    ]
    return Section("Provenance", "", [Facts([pair for pair in facts if pair[1]])])
