"""Accepting a change as normal, and taking that back, from the page."""

from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.jobs.capabilities import ChangeList
from plantsense.live.deployment import Deployment
from plantsense.live.runner import Runner

_LONGEST_NOTE = 200


def listing(deployment: Deployment) -> dict[str, Any] | None:
    if (changes := deployment.instance.change_list) is None:
        return None
    return {
        "changed": [{"tag": tag, "text": text} for tag, text in changes.changes().items()],
        "suspects": changes.suspects(deployment.output),
        "accepted": changes.accepted(),
    }


def accept(runner: Runner, deployment: Deployment, body: dict[str, Any]) -> None:
    tags, changes = body.get("tags"), _change_list(deployment)
    if not (isinstance(tags, list) and tags and all(isinstance(tag, str) for tag in tags)):
        raise PlantsenseError('Give "tags", a list of the tags to accept.')
    changes.accept(tags, deployment.output, str(body.get("note") or "")[:_LONGEST_NOTE])
    _record(runner, deployment, "accepted", changes.accepted()[-1])


def undo(runner: Runner, deployment: Deployment, body: dict[str, Any]) -> None:
    """By its text, since its number changes when another person takes back an earlier one."""
    text, changes = body.get("accepted"), _change_list(deployment)
    if text not in (accepted := changes.accepted()):
        raise PlantsenseError('Give "accepted", as /api/status shows it now.')
    changes.undo(accepted.index(text) + 1)
    _record(runner, deployment, "took back", text)


def _change_list(deployment: Deployment) -> ChangeList:
    if (changes := deployment.instance.change_list) is None:
        raise PlantsenseError(f"{deployment.name} has no changes to accept.")
    return changes


def _record(runner: Runner, deployment: Deployment, kind: str, text: str) -> None:
    # A gap would be filled from an earlier checkpoint, which does not have this change.
    runner.gaps.by_model[deployment.name].gap = None
    with runner.journal.transaction():
        runner.journal.add_event(runner.now(), deployment.name, kind, text)
        deployment.save()
