"""Lab results from a tag, a watched sheet or a topic."""

import asyncio
from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from plantsense.connections.values import Reading
from plantsense.data.lab import find_tag, lab_results
from plantsense.data.table import Table, tags_of
from plantsense.errors import PlantsenseError
from plantsense.io.reading import read
from plantsense.live.database import JournalError
from plantsense.live.deployment import Deployment
from plantsense.live.journal import Journal
from plantsense.live.labs import LabResult, accept, parse_result
from plantsense.live.links.mqtt_messages import parse_json
from plantsense.live.model_config import ModelConfig
from plantsense.live.timestamps import SECOND, span
from plantsense.live.watching import POLL_SECONDS, FileWatch

_MOST_AT_ONCE = 1000
_SAMPLE_TIME_FOLLOWS_WITHIN = 60 * SECOND


class LabTag:
    """A held value is one result, so only a change counts."""

    def __init__(self, deployment: Deployment, journal: Journal) -> None:
        self._deployment, self._journal = deployment, journal
        lab: Any = deployment.config.settings.lab
        self._tags = [tag for tag in (lab.tag, lab.sampled_tag) if tag]
        self._mark = f"lab tag {deployment.name} {' '.join(self._tags)}"
        self._taken, self._seen = journal.mark(self._mark), None
        self._seen_since = 0

    def poll(self, readings: dict[str, Reading], now: int) -> None:
        if not all(tag in readings for tag in self._tags):
            return
        held: Any = [readings[tag].value for tag in self._tags]
        if held != self._seen:
            self._seen, self._seen_since = held, now
        if held == self._taken:
            return self._deployment.notice("lab tag")
        if now - self._seen_since < self._settling_time(held):
            return
        sampled = (readings[self._tags[0]].stamp - self._deployment.config.lab_delay) / SECOND
        entry = {"value": held[0], "sampled": held[1] if len(held) > 1 else sampled}
        if self._taken is None and len(held) == 1:  # A lone tag's first value is of unknown age.
            self._remember(held)
        elif result := self._parse(entry, now):
            accept(self._journal, self._deployment, [result], "tag", now)
            self._remember(held)

    def _settling_time(self, held: list) -> int:
        """A value and its sample time are seldom written in the same instant.

        A new value with the old time overwrites the last result, so that takes longest to believe.
        """
        corrects = len(held) > 1 and self._taken and held[1] == self._taken[1]
        return _SAMPLE_TIME_FOLLOWS_WITHIN if corrects else 1

    def _remember(self, held: list) -> None:
        self._taken = held
        self._journal.set_mark(self._mark, held)

    def _parse(self, entry: dict[str, Any], now: int) -> LabResult | None:
        try:
            result = parse_result(entry, self._deployment, now)
        except PlantsenseError as fault:
            self._deployment.notice("lab tag", f"{self._tags[0]} is passed over: {fault}")
            return None
        self._deployment.notice("lab tag")
        return result


class LabSheet:
    def __init__(self, deployment: Deployment, journal: Journal) -> None:
        self._deployment, self._journal = deployment, journal
        self._waiting: deque[tuple[int, LabResult]] = deque()

    async def run(self) -> None:
        lab: Any = self._deployment.config.settings.lab
        watch = FileWatch(lab.file)
        while True:
            if watch.has_changed() and not await self.load():
                await asyncio.sleep(10 * POLL_SECONDS)  # A spreadsheet may have had it locked.
                watch.forget()
            await asyncio.sleep(POLL_SECONDS)

    async def load(self) -> bool:
        try:
            self._waiting = deque(await asyncio.to_thread(read_sheet, self._deployment.config))
        except Exception as fault:  # Whatever is in the sheet, the models go on.
            self._deployment.notice("lab file", f"The lab sheet cannot be used: {fault}")
            return False
        self._deployment.notice("lab file")
        return True

    def poll(self, _readings: dict[str, Reading], now: int) -> None:
        oldest = now - span(self._deployment.config.site.settings.journal.keep)
        due: list[tuple[int, LabResult]] = []
        while self._waiting and self._waiting[0][0] <= now and len(due) < _MOST_AT_ONCE:
            if (entry := self._waiting.popleft())[1].sampled >= oldest:
                due.append(entry)
        if not due:
            return
        try:
            corrected = {result[:2]: result for _, result in due}
            accept(self._journal, self._deployment, corrected.values(), "file", now)
        except JournalError:
            self._waiting.extendleft(reversed(due))
            raise


class LabTopics:
    """The broker hears that a message was received only once its result is on disk."""

    def __init__(self, link: Any, deployments: Sequence[Deployment], journal: Journal) -> None:
        self._link, self._deployments, self._journal = link, deployments, journal

    def poll(self, _readings: dict[str, Reading], now: int) -> None:
        messages = self._link.lab_messages
        for _ in range(min(len(messages), _MOST_AT_ONCE)):
            try:
                self._take(messages[0].topic, messages[0].payload, now)
            except JournalError:
                raise
            except ValueError as fault:
                self._link.count_malformed(fault)
            self._link.acknowledge(messages.popleft())

    def _take(self, topic: str, payload: bytes, now: int) -> None:
        """Several sensors may share a topic, each taking the analyses that it knows."""
        entry, faults = parse_json(payload), []
        deployments = [
            d for d in self._deployments if (lab := d.config.settings.lab) and lab.topic == topic
        ]
        if len(deployments) > 1 and isinstance(entry, dict) and "analysis" not in entry:
            raise PlantsenseError('A result on a topic that sensors share needs "analysis".')
        for deployment in deployments:
            try:
                result = parse_result(entry, deployment, now)
            except PlantsenseError as fault:
                faults.append(fault)
            else:
                accept(self._journal, deployment, [result], "topic", now)
        if faults and len(faults) == len(deployments):
            raise faults[0]


def read_sheet(config: ModelConfig) -> list[tuple[int, LabResult]]:
    """Each result with the time from which to take it: in a replay, when it was reported."""
    lab: Any = config.settings.lab
    table = read(lab.file, **config.site.reading_options(lab.reading))
    table = config.model.learned_units.convert_sheet(table)
    found = []
    # Some analyses may come another way. With none of them here, the target's absence is the error.
    for analysis in [name for name in config.analyses if _has(table, name)] or config.analyses:
        results = lab_results(table, analysis, timedelta(microseconds=config.lab_delay))
        due = results.reported if config.site.is_replay else results.sampled
        columns = due.tolist(), results.sampled.tolist(), results.values.tolist()
        found += [(when, LabResult(analysis, *rest)) for when, *rest in zip(*columns, strict=True)]
    return sorted(found, key=lambda entry: entry[0])


def _has(table: Table, analysis: str) -> bool:
    try:
        return bool(find_tag(analysis, tags_of(table)))
    except PlantsenseError:
        return False
