"""The findings as text, for the terminal. The report uses the same words."""

from typing import NamedTuple

import numpy as np

from plantsense.durations import MICROSECOND, format_duration
from plantsense.inspection.findings import MOST_STATES, Findings, TagFindings
from plantsense.inspection.verdict import judge
from plantsense.reports.wording import span_text
from plantsense.text import aligned, counted, lasting, listed, percent
from plantsense.times import format_time

PERIODS_NAMED = 3  # of each tag and fault
_WHOLE_RECORD = "all tags"


class PeriodList(NamedTuple):
    """The periods of one fault of one tag, or of the whole record."""

    tag: str
    fault: str
    periods: np.ndarray

    def longest(self, most: int) -> np.ndarray:
        """In order of time."""
        starts, ends = self.periods.T
        lengths = ends - starts
        candidates = np.flatnonzero(lengths >= np.sort(lengths)[-most:][0])
        ranked = candidates[np.argsort(-lengths[candidates], kind="stable")]
        return self.periods[np.sort(ranked[:most])]


def data_summary(found: Findings) -> str:
    verdict = judge(found)
    lines = [verdict, *verdict.reasons, "", extent(found), *(f"  {n}" for n in found.notes)]
    lines += ["", *_tag_lines(found)]
    if lists := period_lists(found):
        lines += ["", *period_lines(found, lists, PERIODS_NAMED)]
    # A cell's own control characters must not reach the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def rate_text(found: Findings) -> str:
    if not found.period:
        return ""
    return f"{'' if found.regular else 'irregular, about '}every {format_duration(found.period)}"


def remarks(tag: TagFindings, rows: int) -> list[str]:
    said = [f"left out as {tag.unusable}"] if tag.unusable else []
    if tag.states:
        many = ", ".join([*tag.states][:5]) + " and many more"
        said.append(f"text: {listed([*tag.states], 5) if len(tag.states) < MOST_STATES else many}")
    if tag.constant:
        cause = "set point or stuck" if tag.constant == "unknown" else tag.constant
        said.append(f"constant: {cause}")
    if tag.sampling != "every row":
        how = "stored on change, in" if tag.sampling == "on change" else "a reading in"
        said.append(f"{how} {percent(tag.readings / rows)} of the rows")
    if tag.bad:
        said.append("bad: " + listed([f"{cause} ×{n:,}" for cause, n in tag.bad.items()], 3))
    return said + [counted(len(each), f"{fault} period") for fault, each in tag.periods.items()]


def period_lists(found: Findings) -> list[PeriodList]:
    lists = [
        PeriodList(_WHOLE_RECORD, "gap", found.gaps),
        PeriodList(_WHOLE_RECORD, "likely shutdown", found.shutdowns),
        *(PeriodList(tag.name, *each) for tag in found.tags for each in tag.periods.items()),
    ]
    return [each for each in lists if len(each.periods)]


def period_lines(found: Findings, lists: list[PeriodList], most: int) -> list[str]:
    rows = [["tag", "fault", "period"]]
    for each in lists:
        first, *others = period_texts(found, each, most)
        rows += [[each.tag, each.fault, first], *(["", "", text] for text in others)]
    return aligned(rows, "<<<")


def period_texts(found: Findings, each: PeriodList, most: int) -> list[str]:
    """The longest periods, and the number of the others."""
    texts = [_period_text(found, each.fault, *period) for period in each.longest(most).tolist()]
    others = len(each.periods) - most
    return [*texts, f"and {others:,} more, none longer"] if others > 0 else texts


def _period_text(found: Findings, fault: str, start: int, end: int) -> str:
    if found.span is None:
        return f"row {start:,}" if start == end else f"rows {start:,} to {end:,}"
    if start == end:
        return f"{format_time(start, found.zone)} (1 row)"
    # A gap lies between its two rows. Any other period includes its last row.
    last_row = found.period // MICROSECOND if found.period and fault != "gap" else 0
    return f"{span_text(start, end, found.zone)} ({lasting(end - start + last_row)})"


def extent(found: Findings) -> str:
    size = f"{counted(found.rows, 'row')} of {counted(len(found.tags), 'tag')}"
    span = span_text(*found.span, found.zone) if found.span else ""
    return ", ".join(filter(None, [size, span, rate_text(found)])) + "."


def _tag_lines(found: Findings) -> list[str]:
    rows = [["tag", "unit", "readings", "lowest", "median", "highest", "bad", "missing", ""]]
    for tag in found.tags:
        figures = ["" if x is None else f"{x:z.5g}" for x in (tag.low, tag.median, tag.high)]
        shares = percent(tag.bad_share), percent(tag.missing_share)
        said = "; ".join(filter(None, [tag.description, *remarks(tag, found.rows)]))
        rows.append([tag.name, tag.unit, f"{tag.readings:,}", *figures, *shares, said])
    return aligned(rows, "<<>>>>>><")
