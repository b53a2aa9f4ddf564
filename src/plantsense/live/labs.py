"""Checking a lab result, and accepting it into the journal."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plantsense.data.lab import find_tag
from plantsense.data.sentinels import is_surely_sentinel
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.live.deployment import Deployment
from plantsense.live.journal import Journal
from plantsense.live.timestamps import SECOND, parse_timestamp, span

CLOCK_SLACK = 60 * SECOND
FORM = "form"
_LARGEST = 1e30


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
    value, analysis = entry["value"], entry.get("analysis", config.analyses[0])
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < _LARGEST:
        raise PlantsenseError("The value of a lab result must be a finite number.")
    if is_surely_sentinel(np.array([float(value)]))[0]:
        raise PlantsenseError(f"{value:g} stands for no result.")
    if not isinstance(analysis, str) or len(analysis) > 200:
        raise unknown_name("analysis", str(analysis)[:40], config.analyses)
    sampled = parse_timestamp(entry["sampled"], config.site.settings.timezone)
    if sampled > now + CLOCK_SLACK:
        raise PlantsenseError("The sample time is in the future.")
    if sampled < now - span(config.site.settings.journal.keep):
        raise PlantsenseError("The sample time is further back than the journal goes.")
    return LabResult(find_tag(analysis, config.analyses), sampled, float(value))


def accept(
    journal: Journal, deployment: Deployment, results: Iterable[LabResult], source: str, now: int
) -> None:
    """Once this returns, the results are on disk. A repeat of a known one changes nothing."""
    # A sheet or a broker repeats itself, and must not undo a correction that came another way.
    same_source = None if source == FORM else source
    known_from = max(now, deployment.instance.time + 1)
    with journal.transaction():
        for analysis, sampled, value in results:
            if journal.lab_value(deployment.name, analysis, sampled, same_source) != value:
                reported = max(known_from, sampled)
                journal.add_lab(deployment.name, analysis, sampled, reported, value, source)
    deployment.instance.take_lab(journal)
