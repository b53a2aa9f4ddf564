"""The state of a site, as plain data."""

import math
from itertools import islice
from typing import Any

from plantsense.evaluation.accuracy import PeriodScore
from plantsense.live.deployment import Deployment
from plantsense.live.links.base import PlantLink
from plantsense.live.page import acceptances
from plantsense.live.page.troubles import KINDS, errors_text, troubles
from plantsense.live.runner import Runner
from plantsense.live.timestamps import SECOND, span

_LISTED = 50


def shelving_mark(name: str) -> str:
    """The journal's mark that holds the time until which a model's alarms are shelved."""
    return f"shelved {name}"


def problems(runner: Runner) -> list[str]:
    """What keeps the runner from its work. A bad reading or an alarm is not such a problem."""
    found = [runner.journal.fault or runner.stall]
    found += [
        f"link {k.name}: {text}" for k in runner.links.values() if (text := k.problem or k.warning)
    ]
    timeout = 3 * (runner.site.cycle + span(runner.site.deadline))
    if not any(found) and (not runner.cycles or runner.now() - runner.time > timeout):
        found.append("no cycle has run lately")
    found += [
        f"{d.name}: the model fails" for d in runner.deployments.values() if d.instance.failures
    ]
    return [problem for problem in found if problem]


def overview(runner: Runner) -> dict[str, Any]:
    site, records = runner.site, runner.journal.records
    mode = "read-only" if site.settings.read_only else "writing"
    return {
        "name": site.name,
        "timezone": site.settings.timezone,
        "mode": "replay" if site.is_replay else mode,
        "now": runner.now(),
        "cycle": site.cycle / SECOND,
        "cycle_seconds": runner.cycle_seconds,
        "cycles": runner.cycles,
        "missed": runner.missed,
        "problems": problems(runner),
        "trouble_kinds": KINDS,
        "links": [_link(runner, link) for link in runner.links.values()],
        "models": [_model(runner, deployment) for deployment in runner.deployments.values()],
        "alarms": _alarms(runner),
        "events": records("SELECT * FROM events ORDER BY time DESC, rowid DESC LIMIT 12"),
    }


def _link(runner: Runner, link: PlantLink) -> dict[str, Any]:
    network = runner.site.network_links.get(link.name)
    return {
        "name": link.name,
        "kind": runner.site.settings.links[link.name].kind,
        "url": network.url if network else "",
        "problem": link.problem,
        "warning": link.warning,
        "notices": link.notices,
        "tags": len(link.tags),
        "bad": len(link.bad_tags),
        "bad_tags": dict(islice(link.bad_tags.items(), 5)),
        "connections": link.connections,
        "malformed": link.malformed,
    }


def _model(runner: Runner, deployment: Deployment) -> dict[str, Any]:
    config, verdict = deployment.config, deployment.config.verdict
    shelved = runner.journal.mark(shelving_mark(deployment.name)) or 0
    is_shelved = shelved > runner.now()
    accuracy = deployment.instance.accuracy.score(runner.journal)
    changes = acceptances.listing(deployment)
    changed = [each["tag"] for each in changes["changed"]] if changes else []
    found = troubles(deployment, accuracy, is_shelved, changed)
    return {
        "name": deployment.name,
        "job": config.model.job,
        "fingerprint": config.fingerprint,
        "subject": config.subject,
        "unit": config.unit,
        "verdict": {"level": verdict.level, "headline": verdict, "reasons": verdict.reasons},
        "columns": list(config.model.columns),
        "output": deployment.output,
        "alarm": deployment.alarm,
        "shelved_until": shelved if is_shelved else None,
        "notices": [text for text in deployment.notices.values() if text],
        "troubles": [trouble._asdict() for trouble in found],
        "tags": config.tags,
        "analyses": config.analyses,
        "last_lab_id": deployment.instance.lab_id,
        "changes": changes,
        "accuracy": accuracy and _accuracy(accuracy),
        "loop": _loop(runner, deployment) if config.has_loop else None,
    }


def _accuracy(score: PeriodScore) -> dict[str, Any]:
    return {
        "results": score.count,
        "error": score.figure,
        "expected": score.expected if math.isfinite(score.expected) else None,
        "state": score.state,
        "text": errors_text(score),
        "decayed": score.state == "worse",
    }


def _loop(runner: Runner, deployment: Deployment) -> dict[str, Any]:
    config, engagement = deployment.config, deployment.engagement
    state, note = "shadow", "computing without moving the valve"
    if config.is_closed_loop:
        state, note = "engaged" if engagement.engaged else "disengaged", engagement.note
    return {
        "state": state,
        "note": note,
        "measured": runner.values.get(config.loop.controlled),
        "setpoint": config.setpoint_in(runner.values),
        "valve": config.loop.manipulated,
        "applied": runner.values.get(config.loop.manipulated),
    }


def _alarms(runner: Runner) -> list[dict[str, Any]]:
    """Those that are on or that nobody has acknowledged, the ones that are on first."""
    episodes = runner.journal.records(
        "SELECT * FROM episodes WHERE ended IS NULL OR acknowledged IS NULL "
        "ORDER BY ended IS NOT NULL, began DESC LIMIT ?",
        len(runner.deployments) + _LISTED,
    )
    return [
        episode | {"present_detail": "" if episode["ended"] else deployment.alarm_detail}
        for episode in episodes
        if (deployment := runner.deployments.get(episode["model"]))
    ]
