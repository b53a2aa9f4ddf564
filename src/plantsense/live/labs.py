"""Checking a lab result, and accepting it into the journal."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plantsense.data.lab import find_tag
from plantsense.data.sentinels import is_surely_sentinel
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.live.deployment import Deployment
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import JournalReader, LabState
from plantsense.live.timestamps import SECOND, parse_timestamp, span
from plantsense.text import number

CLOCK_SLACK = 60 * SECOND
FORM = "form"
# How far a result may lie beyond the known ones, in ranges of the results at the fit. A question
# costs a person little, but a held result waits until somebody looks at the page.
ASK_MARGIN, HOLD_MARGIN = 1.0, 3.0
_LARGEST = 1e30
_TYPED_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class LabResult(NamedTuple):
    analysis: str
    sampled: int
    value: float


def parse_result(entry: Any, deployment: Deployment, now: int) -> LabResult:
    """From `{"sampled": ..., "value": ..., "analysis": ...}`, where the last is optional."""
    config = deployment.config
    if not config.analyses:
        raise PlantsenseError(
            f"{config.name} is a {config.model.job}; only a sensor takes lab results."
        )
    if not isinstance(entry, dict) or not {"sampled", "value"} <= entry.keys():
        raise PlantsenseError('A lab result needs "sampled" and "value".')
    value, analysis = parse_value(entry["value"]), entry.get("analysis", config.analyses[0])
    if not isinstance(analysis, str) or len(analysis) > 200:
        raise unknown_name("analysis", str(analysis)[:40], config.analyses)
    sampled = parse_timestamp(entry["sampled"], config.site.settings.timezone)
    if sampled > now + CLOCK_SLACK:
        raise PlantsenseError("The sample time is in the future.")
    if sampled < now - span(config.site.settings.journal.keep):
        raise PlantsenseError("The sample time is further back than the journal goes.")
    return LabResult(find_tag(analysis, config.analyses), sampled, value)


def parse_value(value: Any) -> float:
    """A number, or its text with a decimal point or comma. Neither ever separates thousands."""
    if isinstance(value, str):
        text = value.strip().removesuffix("%").rstrip().replace("\N{MINUS SIGN}", "-")
        value = float(text.replace(",", ".")) if _TYPED_NUMBER.fullmatch(text) else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < _LARGEST:
        raise PlantsenseError("The value of a lab result must be a finite number, such as 15.6.")
    if is_surely_sentinel(np.array([float(value)]))[0]:
        raise PlantsenseError(f"{value:g} stands for no result.")
    return float(value)


def why_implausible(
    reader: JournalReader, deployment: Deployment, result: LabResult, margin: float
) -> str:
    """Only results that a person confirmed widen the range, so wrong ones cannot do it in steps."""
    config, (analysis, _, value) = deployment.config, result
    low, high = config.lab_ranges[analysis]
    if low <= value <= high:
        return ""
    allowance = margin * (high - low or abs(high))
    confirmed = reader.lab_entries_in(deployment.name, "confirmed")
    known = [low, high, *(entry.value for entry in confirmed if entry.analysis == analysis)]
    low, high = min(known), max(known)
    is_percent = config.unit == "%" and analysis == config.subject
    is_impossible = value < 0 <= low or (is_percent and high <= 100 < value)
    if low - allowance <= value <= high + allowance and not is_impossible:
        return ""
    return f"{value:g} is far from the known results, {number(low)} to {number(high)}."


def accept(
    journal: Journal, deployment: Deployment, results: Iterable[LabResult], source: str, now: int
) -> None:
    """Once this returns, the results are on disk. An implausible one is held for a person."""
    # A sheet or a broker repeats itself, and must not undo a correction that came another way.
    same_source = None if source == FORM else source
    entries: list[tuple[LabResult, LabState]] = []
    for result in map(LabResult._make, results):
        if journal.lab_value(deployment.name, *result[:2], same_source) != result.value:
            is_held = why_implausible(journal, deployment, result, HOLD_MARGIN)
            entries.append((result, "held" if is_held else "used"))
    _store(journal, deployment, entries, source, now)


def confirm(journal: Journal, deployment: Deployment, result: LabResult, now: int) -> None:
    """Take a person's word for a result, however far it is from the known ones."""
    if why_implausible(journal, deployment, result, ASK_MARGIN):
        _store(journal, deployment, [(result, "confirmed")], FORM, now)
    elif journal.lab_state(deployment.name, *result[:2]) == "held":
        _store(journal, deployment, [(result, "used")], FORM, now)
    else:
        accept(journal, deployment, [result], FORM, now)


def withdraw(journal: Journal, deployment: Deployment, result: LabResult, now: int) -> None:
    if journal.lab_state(deployment.name, *result[:2]) != "withdrawn":
        _store(journal, deployment, [(result, "withdrawn")], FORM, now)


def _store(
    journal: Journal,
    deployment: Deployment,
    entries: list[tuple[LabResult, LabState]],
    source: str,
    now: int,
) -> None:
    known_from = max(now, deployment.instance.time + 1)
    with journal.transaction():
        for (analysis, sampled, value), state in entries:
            reported = max(known_from, sampled)
            journal.add_lab(deployment.name, analysis, sampled, reported, value, source, state)
            if state != "used":
                journal.add_event(now, deployment.name, f"lab {state}", f"{analysis} {value:g}")
    deployment.take_lab()
