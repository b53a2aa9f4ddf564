"""All writes to the plant: journalled first, sent at once or never, and read back."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from plantsense.connections.values import Written
from plantsense.live import timestamps
from plantsense.live.deployment import Deployment
from plantsense.live.journal import Journal
from plantsense.live.links.base import ACCEPTED, LINK_DOWN, OK, PlantLink
from plantsense.live.site import Site

_REFRESH = 30 * timestamps.SECOND  # An unchanged value is written again after this long.
_BEATS = 100  # The count fits a node of any type.


class Write(NamedTuple):
    link: str
    address: str
    value: Written
    model: str = ""
    fingerprint: str = ""


class Writer:
    def __init__(self, site: Site, links: dict[str, PlantLink], journal: Journal) -> None:
        self._site, self._links, self._journal = site, links, journal
        self._longest_delay = site.cycle + 2 * timestamps.span(site.deadline)
        self._held: dict[tuple[str, str], tuple[Written, int, int]] = {}
        self._sent_separately = {
            name for name, m in site.settings.models.items() if m.mode == "closed"
        }
        self._beat = 0
        self.done = self.failed = 0

    async def publish(self, time: int, deployments: Iterable[Deployment], read_at: int) -> None:
        """Values go first, so that a status or a heartbeat never confirms one that failed."""
        deployments = list(filter(_has_writes, deployments))
        self._beat = (self._beat + 1) % _BEATS
        faults = await self._send(time, read_at, self._writes(time, deployments, Deployment.values))
        self._release(time, deployments, faults)

        def health(deployment: Deployment) -> dict[str, Written]:
            return deployment.health(faults.get(deployment.name, ""), self._beat)

        if self._journal.fault:
            return
        writes = [*self._writes(time, deployments, health), *self._link_heartbeats()]
        faults = await self._send(time, read_at, writes) | faults
        self._release(time, deployments, faults)
        self._sent_separately = {
            d.name for d in deployments if d.name in faults or d.config.is_closed_loop
        }
        for deployment in deployments:
            deployment.notice("write", faults.get(deployment.name, ""))

    async def withdraw(self, time: int, deployments: Iterable[Deployment]) -> None:
        """Mark every output bad. This alone is sent even if its record must wait for the disk."""
        writes = self._record(time, self._writes(time, deployments, Deployment.health), {})
        self._journal.commit()
        self._settle(time, await self._deliver(writes), {})

    def _release(self, time: int, deployments: list[Deployment], faults: dict[str, str]) -> None:
        for deployment in deployments:
            if deployment.name in faults:
                deployment.engagement.release(time, faults[deployment.name])

    def _writes(
        self, time: int, deployments: Iterable[Deployment], values: Callable[[Deployment], dict]
    ) -> Iterator[Write]:
        for deployment in filter(_has_writes, deployments):
            config, link = deployment.config, self._site.write_link(deployment.name)
            for what, value in values(deployment).items():
                address = config.settings.write.get(what)
                if address and (
                    what == "output" or self._needs_writing(time, link, address, value)
                ):
                    yield Write(link, address, value, deployment.name, config.fingerprint)

    def _link_heartbeats(self) -> Iterator[Write]:
        for name, settings in self._site.network_links.items():
            if settings.heartbeat:
                yield Write(name, settings.heartbeat, self._beat)

    def _needs_writing(self, time: int, link: str, address: str, value: Written) -> bool:
        held, when, connection = self._held.get((link, address), (None, 0, 0))
        return (
            held != value or time - when >= _REFRESH or connection != self._links[link].connections
        )

    async def _send(self, time: int, read_at: int, wanted: Iterable[Write]) -> dict[str, str]:
        """Returns the first fault of each model that had one."""
        faults: dict[str, str] = {}
        writes = self._record(time, wanted, faults)
        if not self._journal.commit():
            outcomes = dict.fromkeys(writes, "not sent: the journal could not be written")
        elif abs(timestamps.now() - read_at) > self._longest_delay:
            outcomes = dict.fromkeys(writes, "not sent: too late")
        else:
            outcomes = await self._deliver(writes)
        self._settle(time, outcomes, faults)
        return faults

    def _record(self, time: int, wanted: Iterable[Write], faults: dict[str, str]) -> list[Write]:
        """Journal and return the writes whose link is up."""
        writes = []
        for write in wanted:
            if self._links[write.link].is_up:
                writes.append(write)
                self._journal.add_write((time, *write[:2]), *write[2:])
            else:
                faults[write.model] = f"cannot write: {LINK_DOWN}"
        return writes

    async def _deliver(self, writes: list[Write]) -> dict[Write, str]:
        """A controller, or a model whose writes fail, has a call of its own."""
        calls: dict[tuple[str, str], list[Write]] = defaultdict(list)
        for write in writes:
            calls[write.link, write.model if write.model in self._sent_separately else ""].append(
                write
            )
        answers = await asyncio.gather(
            *(
                self._links[link].write({write.address: write.value for write in call})
                for (link, _), call in calls.items()
            )
        )
        pairs = zip(calls.values(), answers, strict=True)
        return {write: answer[write.address] for call, answer in pairs for write in call}

    def _settle(self, time: int, outcomes: dict[Write, str], faults: dict[str, str]) -> None:
        for write, outcome in outcomes.items():
            place = write.link, write.address
            self._journal.settle_write((time, *place), outcome)
            if outcome == OK:
                self.done += 1
                self._held[place] = write.value, time, self._links[write.link].connections
            elif outcome == ACCEPTED:  # It is written again, until it has been read back.
                self.done += 1
                self._held.pop(place, None)
            else:
                self.failed += 1
                self._held.pop(place, None)
                faults.setdefault(write.model, f"cannot write {write.address}: {outcome}")


def _has_writes(deployment: Deployment) -> bool:
    return bool(deployment.config.settings.write)
