"""One cycle of a site: read, journal, step, write."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from time import perf_counter
from typing import Any

from plantsense.connections.values import Reading
from plantsense.errors import PlantsenseError
from plantsense.live import timestamps
from plantsense.live.database import JournalError
from plantsense.live.deployment import Deployment
from plantsense.live.gaps import GapWatches
from plantsense.live.journal import Journal
from plantsense.live.journal_reader import JournalReader, Values
from plantsense.live.lab_sources import LabSheet, LabTag, LabTopics
from plantsense.live.links import make_link
from plantsense.live.links.base import PlantLink
from plantsense.live.model_config import ModelConfig
from plantsense.live.replacement import choose_configs
from plantsense.live.shared_units import require_same_units
from plantsense.live.site import Site
from plantsense.live.writer import Writer

CHECKPOINT_STEPS = 600
JOURNAL_FAULT = "the journal cannot be written"
_SLICE = 0.005  # seconds
_PRUNE_EVERY = 10  # cycles


class Runner:
    """Making one resumes every model from the journal."""

    def __init__(
        self, site: Site, journal: Journal, clock: Callable[[], int] = timestamps.now
    ) -> None:
        self.site, self.journal, self.clock = site, journal, clock
        self.links = {name: make_link(site, name) for name in site.settings.links}
        self.time = journal.last_cycle()
        self.values: Values = {}
        self.cycles = self.missed = self._paused_at = 0
        self.cycle_seconds = 0.0
        self.between_cycles = asyncio.Event()
        self.between_cycles.set()
        self.stall = ""  # why no cycles run
        self._link_states: dict[str, tuple[str, int]] = {}
        self._claim_journal()
        now = self.now()
        self.deployments = {
            config.name: Deployment(config, refusal, journal, now)
            for config, refusal in choose_configs(site, journal)
        }
        self.gaps = GapWatches(self.deployments.values(), journal, now)
        self.watch()
        self.sheets = [LabSheet(deployment, journal) for deployment in self._with_lab("file")]
        self._lab_sources: list[Any] = [
            *self.sheets,
            *(LabTag(deployment, journal) for deployment in self._with_lab("tag")),
            *self._lab_topics(),
        ]
        self.writer = Writer(site, self.links, journal)
        if not journal.commit():
            raise JournalError(journal.fault)

    def now(self) -> int:
        if not self.site.is_replay:
            return self.clock()
        return max(self.time, self.replay.first_time)

    @property
    def replay(self) -> Any:
        return next(iter(self.links.values()))

    def watch(self, more: Iterable[str] = ()) -> None:
        """Have the links read what the models need, and these tags too."""
        configs = [deployment.config for deployment in self.deployments.values()]
        self._tags = watch_tags(self.site, self.links, configs, more)

    async def cycle(self, time: int) -> None:
        self.between_cycles.clear()
        began, read_at = perf_counter(), timestamps.now()
        readings: dict[str, Reading] = {}
        armed = [d for d in self.deployments.values() if d.engagement.is_armed]
        reads = asyncio.gather(*(link.read(time) for link in self.links.values()))
        await asyncio.gather(*(self._read_output(time, deployment) for deployment in armed))
        for found in await reads:
            readings |= found
        if self.step(time, readings):
            self._record_link_changes()
            if not self.site.settings.read_only:
                await self.writer.publish(time, self.deployments.values(), read_at)
        if not self.journal.commit():
            await self.pause(JOURNAL_FAULT)
        self.cycle_seconds = perf_counter() - began
        self.between_cycles.set()

    async def run_between_cycles(self, steps: Iterator[None]) -> None:
        """Do long work in short slices, and none while a cycle waits for the plant."""
        rested = perf_counter()
        for _ in steps:
            if perf_counter() - rested > _SLICE:
                await asyncio.sleep(_SLICE)
                await self.between_cycles.wait()
                rested = perf_counter()

    def step(self, time: int, readings: dict[str, Reading]) -> bool:
        """No model runs ahead of the journal, so it is False while that cannot be written."""
        if self.journal.fault and not self.journal.commit():
            return False
        self.time, self.cycles, self.stall = time, self.cycles + 1, ""
        with suppress(JournalError):  # The sources keep what they could not hand over.
            for source in self._lab_sources:
                source.poll(readings, max(time, self.now()))
        self.values = {t: readings[t].value if t in readings else None for t in self._tags}
        self.journal.add_cycle(time, self.values)
        for deployment in self.deployments.values():
            deployment.cycle(time, self.values, readings)
        self.gaps.observe(time, self.values)
        self._checkpoint_and_prune()
        return True

    async def pause(self, cause: str) -> None:
        """Disengage every controller, and tell the plant once that the outputs are bad."""
        if cause == self.stall:
            return
        self.stall = cause
        for deployment in self.deployments.values():
            deployment.pause(self.time, cause)
        if not self.site.settings.read_only:
            # Just after the last cycle, and apart from any earlier pause's writes.
            self._paused_at = max(self._paused_at, self.time, 0) + 1
            await self.writer.withdraw(self._paused_at, self.deployments.values())

    async def stop(self) -> None:
        """Pause for good, and save every model's state."""
        await self.pause("plantsense has stopped")
        for deployment in self.deployments.values():
            if self.journal.commit() and deployment.instance.unsaved_steps:
                deployment.save()
        self.journal.commit()

    async def _read_output(self, time: int, deployment: Deployment) -> None:
        link = self.links[self.site.write_link(deployment.name)]
        address = deployment.config.settings.write["output"]
        deployment.engagement.valve.observe_output(time, await link.read_output(address))

    def _record_link_changes(self) -> None:
        for name, link in self.links.items():
            trouble = link.problem or link.warning
            if (trouble, link.connections) != self._link_states.get(name):
                self._link_states[name] = trouble, link.connections
                kind = "down" if link.problem else "silent" if link.warning else "connected"
                self.journal.add_event(self.time, f"link {name}", kind, trouble)

    def _checkpoint_and_prune(self) -> None:
        # One checkpoint a cycle at most, since a sensor's state is large.
        behind = max(
            self.deployments.values(), key=lambda deployment: deployment.instance.unsaved_steps
        )
        if behind.instance.unsaved_steps >= CHECKPOINT_STEPS:
            behind.save()
        if self.cycles % _PRUNE_EVERY == 0:
            needed = min(deployment.instance.saved_at for deployment in self.deployments.values())
            self.journal.prune(
                min(self.time - timestamps.span(self.site.settings.journal.keep), needed)
            )

    def _claim_journal(self) -> None:
        require_own_journal(self.site, self.journal)
        self.journal.set_mark("source", _source(self.site))
        if self.site.is_replay:
            self.journal.trade_safety_for_speed()

    def _with_lab(self, setting: str) -> list[Deployment]:
        return [
            d for d in self.deployments.values() if getattr(d.config.settings.lab, setting, None)
        ]

    def _lab_topics(self) -> list[LabTopics]:
        by_link: dict[str, list[Deployment]] = {}
        for deployment in [] if self.site.is_replay else self._with_lab("topic"):
            by_link.setdefault(self.site.lab_link(deployment.name), []).append(deployment)
        return [LabTopics(self.links[name], own, self.journal) for name, own in by_link.items()]


def watch_tags(
    site: Site, links: dict[str, PlantLink], configs: list[ModelConfig], more: Iterable[str] = ()
) -> list[str]:
    """Tell each link what the models need of it. Returns all the tags."""
    for position, config in enumerate(configs):
        require_same_units(config, configs[:position])
    tags = {tag for config in configs for tag in config.tags}.union(more)
    owners = {tag: site.link_of(tag) for tag in tags}
    loops = [config for config in configs if config.settings.mode == "closed"]
    for name, link in links.items():
        link.loop_tags = {tag for config in loops for tag in config.tags}
        link.valve_steps = {
            config.settings.write["output"]: config.coarsest_step
            for config in loops
            if "output" in config.settings.write and site.write_link(config.name) == name
        }
        for config in configs:
            link.use_units(config.tag_units)
        link.watch(tag for tag, owner in owners.items() if owner == name)
    return sorted(tags)


def require_own_journal(site: Site, reader: JournalReader) -> None:
    """A plant's models must not resume from the states and lab results of a replay."""
    if (held := reader.mark("source")) not in (None, _source(site)):
        raise PlantsenseError(
            f"{site.journal_path} is the journal of {held}; choose another journal.file."
        )


def _source(site: Site) -> str:
    return "a replay" if site.is_replay else "a plant"
