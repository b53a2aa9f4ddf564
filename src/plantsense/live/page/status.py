"""The state of a site, as plain data."""

from itertools import islice
from typing import Any

from plantsense.live import decay
from plantsense.live.links.base import Link
from plantsense.live.runner import Runner
from plantsense.live.station import Station
from plantsense.live.times import SECOND, span

_LISTED = 50


def problems(runner: Runner) -> list[str]:
    """What keeps the runner from its work. A bad reading or an alarm is the plant's affair."""
    found = [runner.journal.fault or runner.stall]
    found += [f"link {k.name}: {k.problem}" for k in runner.links.values() if not k.is_up]
    patience = 3 * (runner.site.cycle + span(runner.site.deadline))
    if not any(found) and (not runner.cycles or runner.now() - runner.time > patience):
        found.append("no cycle has run lately")
    found += [f"{s.name}: the model fails" for s in runner.stations.values() if s.worker.failures]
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
        "links": [_link(runner, link) for link in runner.links.values()],
        "models": [_model(runner, station) for station in runner.stations.values()],
        "alarms": _alarms(runner),
        "events": records("SELECT * FROM events ORDER BY time DESC, rowid DESC LIMIT 12"),
    }


def _link(runner: Runner, link: Link) -> dict[str, Any]:
    settings = runner.site.settings.links[link.name]
    return {
        "name": link.name,
        "kind": settings.kind,
        "url": getattr(settings, "url", ""),
        "problem": link.problem,
        "tags": len(link.tags),
        "bad": len(link.bad_tags),
        "bad_tags": dict(islice(link.bad_tags.items(), 5)),
        "connections": link.connections,
        "malformed": link.malformed,
    }


def _model(runner: Runner, station: Station) -> dict[str, Any]:
    plan, model = station.plan, station.plan.model
    subject = getattr(model, "target", None) or getattr(model, "controlled", "")
    shelved = runner.journal.mark(f"shelved {station.name}") or 0
    accuracy = decay.accuracy(runner.journal, station)
    return {
        "name": station.name,
        "job": plan.job,
        "fingerprint": plan.fingerprint,
        "subject": subject,
        "unit": getattr(model.fitted_.evaluation, "unit", ""),
        "output": station.output,
        "alarm": station.alarm if plan.has_alarm else None,
        "shelved_until": shelved if shelved > runner.now() else None,
        "notices": [text for text in station.notices.values() if text],
        "analyses": plan.analyses,
        "accuracy": accuracy and accuracy._asdict() | {"decayed": accuracy.has_decayed},
        "loop": _loop(runner, station) if plan.job == "controller" else None,
    }


def _loop(runner: Runner, station: Station) -> dict[str, Any]:
    plan, engagement = station.plan, station.engagement
    setpoint = runner.values.get(plan.setpoint) if isinstance(plan.setpoint, str) else plan.setpoint
    return {
        "state": "engaged" if engagement.engaged else "disengaged" if plan.closes else "shadow",
        "note": engagement.note if plan.closes else "computing without moving the valve",
        "measured": runner.values.get(plan.model.controlled),
        "setpoint": setpoint,
        "valve": plan.model.manipulated,
        "applied": runner.values.get(plan.model.manipulated),
    }


def _alarms(runner: Runner) -> list[dict[str, Any]]:
    """Those that are on or that nobody has acknowledged, the ones that are on first."""
    episodes = runner.journal.records(
        "SELECT * FROM episodes WHERE ended IS NULL OR acknowledged IS NULL "
        "ORDER BY ended IS NOT NULL, began DESC LIMIT ?",
        len(runner.stations) + _LISTED,
    )
    return [episode for episode in episodes if episode["model"] in runner.stations]
