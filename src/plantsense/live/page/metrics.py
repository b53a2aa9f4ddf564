"""The site's state for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from plantsense.connections.values import StatusValue
from plantsense.live.deployment import Deployment
from plantsense.live.runner import Runner
from plantsense.live.timestamps import SECOND

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_MODEL_METRICS = {
    "status": "0 good, 1 uncertain, 2 bad",
    "alarm": "1 while alarming",
    "engaged": "1 in closed loop",
    "error": "Recent error against the lab",
    "decayed": "1 once that has grown",
}


def render(runner: Runner) -> bytes:
    return generate_latest(_Collector(runner))


@dataclass
class _Collector:
    runner: Runner

    def collect(self) -> Iterator[Metric]:
        yield from _site(self.runner)
        yield from _links(self.runner)
        yield from _models(self.runner)


def _site(runner: Runner) -> Iterator[Metric]:
    for name, text, value in (
        ("cycles_total", "Cycles run", runner.cycles),
        ("missed_cycles_total", "Cycles skipped for lack of time", runner.missed),
        ("cycle_seconds", "How long the last cycle took", runner.cycle_seconds),
        (
            "last_cycle_timestamp_seconds",
            "The time of the last cycle",
            max(runner.time, 0) / SECOND,
        ),
        ("journal_ok", "1 while the journal can be written", not runner.journal.fault),
        ("writes_total", "Writes that succeeded", runner.writer.done),
        ("failed_writes_total", "Writes that failed", runner.writer.failed),
    ):
        yield _family(name, text, [], {(): value})


def _links(runner: Runner) -> Iterator[Metric]:
    for name, text, value in (
        ("link_up", "1 while connected", lambda link: link.is_up),
        ("link_bad_tags", "Tags without a good reading", lambda link: len(link.bad_tags)),
        ("link_connections_total", "Connections made", lambda link: link.connections),
        ("link_malformed_total", "Messages not understood", lambda link: link.malformed),
    ):
        yield _family(name, text, ["link"], {(n,): value(k) for n, k in runner.links.items()})


def _models(runner: Runner) -> Iterator[Metric]:
    states = {(name,): _model_state(runner, each) for name, each in runner.deployments.items()}
    for name, text in _MODEL_METRICS.items():
        yield _family(f"model_{name}", text, ["model"], {k: s.get(name) for k, s in states.items()})
    outputs = {
        (name, column): cell
        for name, deployment in runner.deployments.items()
        for column, cell in deployment.output.items()
        if isinstance(cell, float)
    }
    yield _family("model_output", "The numeric outputs", ["model", "output"], outputs)


def _model_state(runner: Runner, deployment: Deployment) -> dict[str, float | None]:
    state = {"status": StatusValue(deployment.output["status"]).code, "alarm": deployment.alarm}
    if deployment.config.is_closed_loop:
        state["engaged"] = deployment.engagement.engaged
    score = deployment.instance.accuracy.score(runner.journal)
    return {
        **state,
        **({"error": score.figure, "decayed": score.state == "worse"} if score else {}),
    }


def _family(name: str, text: str, labels: list[str], values: dict) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"plantsense_{name}", text, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, float(value))
    return family
