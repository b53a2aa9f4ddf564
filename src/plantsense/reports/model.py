"""The report of a fit: what every job's has in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from plantsense.core.provenance import sha256
from plantsense.data.table import counted, listed
from plantsense.evaluation.text import lasting
from plantsense.models.base import Model
from plantsense.reports.classifier import classifier_page
from plantsense.reports.controller import controller_page
from plantsense.reports.monitor import monitor_page
from plantsense.reports.page import Block, Facts, Page, Printed, Section
from plantsense.reports.sensor import sensor_page
from plantsense.reports.wording import span_text

# From a job's evaluation and its `Fitted`.
JOB_PAGES: dict[str, Callable[..., Page]] = {
    "sensor": sensor_page,
    "monitor": monitor_page,
    "classifier": classifier_page,
    "controller": controller_page,
}
_MOST_TAGS_NAMED = 60


def model_page(model: Model) -> Page:
    page = JOB_PAGES[model.job](model.fitted_.evaluation, model.fitted_)
    subtitle = " · ".join(filter(None, [page.subtitle, f"Learned from {_training(model)}"]))
    sections = [*page.sections, provenance(model, model.summary())]
    return replace(page, subtitle=subtitle, sections=sections)


def provenance(model: Model, printed: str, more: Sequence[tuple[str, str]] = ()) -> Section:
    fitted = model.fitted_
    origin, intake = fitted.provenance, fitted.intake
    facts = [
        *more,
        ("Learned from", files_text(origin.files)),
        ("Period", _training(model)),
        ("Time zone", intake.zone or ""),
        ("Tags", listed(list(model.tags_), _MOST_TAGS_NAMED)),
        ("Notes", "\n".join(origin.notes)),
        ("Settings", ", ".join(_settings(model.settings))),
        ("Fitted with", f"plantsense {origin.version}"),
        ("Model fingerprint", fitted.fingerprint),
    ]
    blocks: list[Block] = [
        Facts([pair for pair in facts if pair[1]]),
        Printed("This report as text", printed),
    ]
    return Section("Provenance", "", blocks)


def hashed(paths: Sequence[Path]) -> list[tuple[str, str]]:
    return [(path.name, sha256(path)) for path in paths if path.is_file()]


def files_text(files: Sequence[tuple[str, str]]) -> str:
    lines = [f"{name} (SHA-256 {digest})" for name, digest in files]
    return "\n".join(lines) or "a table in memory"


def _training(model: Model) -> str:
    intake, rows = model.fitted_.intake, model.fitted_.provenance.rows
    if intake.trained is None:
        return counted(rows, "sample")
    period = span_text(*intake.trained, intake.zone)
    return f"{counted(rows, 'row')}, every {lasting(intake.period_micros)}, {period}"


def _settings(settings: dict[str, Any]) -> list[str]:
    return [f"{name} = {value!r}" for name, value in settings.items() if value not in (None, ())]
