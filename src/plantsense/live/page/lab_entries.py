"""Listing, entering, correcting and withdrawing lab results on the page."""

from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.live import labs
from plantsense.live.deployment import Deployment
from plantsense.live.labs import LabResult
from plantsense.live.runner import Runner
from plantsense.live.timestamps import SECOND

_LISTED = 50
_MINUTE = 60 * SECOND


class NeedsConfirmation(PlantsenseError):
    """A question for a person. Nothing has been saved."""


def listing(runner: Runner, deployment: Deployment) -> list[dict[str, Any]]:
    return [entry._asdict() for entry in runner.journal.last_lab_entries(deployment.name, _LISTED)]


def add(runner: Runner, deployment: Deployment, body: dict[str, Any]) -> dict[str, Any]:
    """A program's result is saved at once. The form sends `confirmed`, and may get a question."""
    journal, now = runner.journal, runner.now()
    result = labs.parse_result(body, deployment, now)
    if "confirmed" not in body:
        labs.accept(journal, deployment, [result], labs.FORM, now)
        return _saved(runner, deployment, result)
    # The form has no seconds, so any sample of that minute is the same one.
    minute = result.sampled, result.sampled + _MINUTE - 1
    earlier, question = journal.lab_entry_within(deployment.name, result.analysis, *minute), ""
    if earlier and result.sampled % _MINUTE == 0:
        result = result._replace(sampled=earlier.sampled)
    if earlier and earlier.sampled == result.sampled and earlier.counts:
        if earlier.value == result.value:  # It was saved, though the answer may have been lost.
            return _saved(runner, deployment, result)
        question = f"{result.value:g} would replace {earlier.value:g}, which has the same time."
    return _save_typed(runner, deployment, result, body, question)


def correct(
    runner: Runner, deployment: Deployment, entry_id: int, body: dict[str, Any]
) -> dict[str, Any]:
    """With its own value again, this confirms a held result or restores a withdrawn one."""
    result = _result(runner, deployment, entry_id)
    result = result._replace(value=labs.parse_value(body.get("value", result.value)))
    return _save_typed(runner, deployment, result, body)


def withdraw(runner: Runner, deployment: Deployment, entry_id: int) -> dict[str, Any]:
    result = _result(runner, deployment, entry_id)
    labs.withdraw(runner.journal, deployment, result, runner.now())
    return _saved(runner, deployment, result)


def _save_typed(
    runner: Runner,
    deployment: Deployment,
    result: LabResult,
    body: dict[str, Any],
    question: str = "",
) -> dict[str, Any]:
    warning = labs.why_implausible(runner.journal, deployment, result, labs.ASK_MARGIN)
    if (warning or question) and body.get("confirmed") is not True:
        raise NeedsConfirmation(f"{warning} {question}".strip())
    labs.confirm(runner.journal, deployment, result, runner.now())
    return _saved(runner, deployment, result)


def _result(runner: Runner, deployment: Deployment, entry_id: int) -> LabResult:
    entry = runner.journal.lab_entry(deployment.name, entry_id)
    if entry is None or entry.analysis not in deployment.config.analyses:
        raise PlantsenseError(f"{deployment.name} has no lab result with the id {entry_id}.")
    return LabResult(entry.analysis, entry.sampled, entry.value)


def _saved(runner: Runner, deployment: Deployment, result: LabResult) -> dict[str, Any]:
    state = runner.journal.lab_state(deployment.name, result.analysis, result.sampled)
    return {"ok": True, **result._asdict(), "state": state}
