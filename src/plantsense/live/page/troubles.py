"""All that a person should look at in a model. The header, the overview and the filter use it."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from plantsense.evaluation.accuracy import PeriodScore
from plantsense.live.deployment import Deployment
from plantsense.text import counted, number

Level = Literal["bad", "uncertain"]
# The worst first.
KINDS: dict[str, Level] = {
    "alarm": "bad",
    "bad": "bad",
    "write fails": "bad",
    "disengaged": "bad",
    "failed its test": "bad",
    "changed": "uncertain",
    "decayed": "uncertain",
    "file refused": "uncertain",
    "lab result held": "uncertain",
    "lab source fails": "uncertain",
    "uncertain": "uncertain",
    "may have decayed": "uncertain",
    "notice": "uncertain",
}
_NOTICES = {
    "write": "write fails",
    "test": "failed its test",
    "file": "file refused",
    "lab tag": "lab source fails",
    "lab file": "lab source fails",
}


class Trouble(NamedTuple):
    kind: str
    text: str


def troubles(
    deployment: Deployment, score: PeriodScore | None, is_shelved: bool, changed: Collection[str]
) -> list[Trouble]:
    output, engagement = deployment.output, deployment.engagement
    found = [
        Trouble(_NOTICES.get(subject, "notice"), text)
        for subject, text in deployment.notices.items()
        if text
    ]
    if deployment.alarm and not is_shelved:
        found.append(Trouble("alarm", deployment.alarm_detail.replace(";", ", ")))
    if changed:
        found.append(Trouble("changed", ", ".join(changed)))
    if output["status"] != "good":
        found.append(Trouble(output["status"], output["reason"]))
    # With the permissive off, it is the operator's choice that the controller is not engaged.
    if deployment.config.is_closed_loop and not engagement.is_live:
        found.append(Trouble("disengaged", engagement.note))
    if held := deployment.held_results:
        text = f"Confirm or withdraw {counted(held, 'implausible lab result')}."
        found.append(Trouble("lab result held", text))
    if score and (decay := _decay(score)):
        found.append(decay)
    return sorted(found, key=lambda trouble: list(KINDS).index(trouble.kind))


def errors_text(score: PeriodScore) -> str:
    now, at_fit = number(score.figure, digits=2), number(score.expected, digits=2)
    return f"RMSE {now} on the last {counted(score.count, 'lab result')}, {at_fit} when fitted"


def _decay(score: PeriodScore) -> Trouble | None:
    if score.state == "worse":
        text = f"Accuracy has decayed: {errors_text(score)}. Fit it again on newer data."
        return Trouble("decayed", text)
    if score.state == "maybe worse":
        text = f"Accuracy may have decayed: {errors_text(score)}. This could still be chance."
        return Trouble("may have decayed", text)
    return None
