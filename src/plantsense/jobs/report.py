"""The report of a fit: what every job's has in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from plantsense.reports.page import Content, Facts, Page, Printed, Section
from plantsense.reports.wording import files_text, span_text
from plantsense.text import counted, lasting, listed

if TYPE_CHECKING:
    from plantsense.jobs.model import AnyModel

_MOST_TAGS_NAMED = 60


def model_page(model: AnyModel, page: Page) -> Page:
    """The job's own page, with what the model learned from."""
    subtitle = " · ".join(filter(None, [page.subtitle, f"Learned from {_training(model)}"]))
    sections = [*page.sections, provenance(model, model.summary())]
    return replace(page, subtitle=subtitle, sections=sections)


def provenance(model: AnyModel, printed: str, more: Sequence[tuple[str, str]] = ()) -> Section:
    fitted = model.fitted_
    origin, preprocessor = fitted.provenance, fitted.preprocessor
    facts = [
        *more,
        ("Learned from", files_text(origin.files)),
        ("Period", _training(model)),
        ("Time zone", preprocessor.zone or ""),
        ("Tags", listed(list(model.tags_), _MOST_TAGS_NAMED)),
        ("Notes", "\n".join(origin.notes)),
        (
            "Settings",
            ", ".join(f"{name} = {value!r}" for name, value in model.changed_params().items()),
        ),
        ("Fitted with", f"plantsense {origin.version}"),
        ("Model fingerprint", fitted.fingerprint),
    ]
    blocks: list[Content] = [
        Facts([pair for pair in facts if pair[1]]),
        Printed("This report as text", printed),
    ]
    return Section("Provenance", "", blocks)


def _training(model: AnyModel) -> str:
    preprocessor, rows = model.fitted_.preprocessor, model.fitted_.provenance.rows
    if preprocessor.trained is None:
        return counted(rows, "sample")
    period = span_text(*preprocessor.trained, preprocessor.zone)
    return f"{counted(rows, 'row')}, every {lasting(preprocessor.period_micros)}, {period}"
