"""A link to an OPC UA server. Every tag is read every cycle, so no subscription can go dead."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from asyncua import ua

from plantsense.connections.opcua_credentials import Credentials
from plantsense.connections.opcua_nodes import (
    as_reading,
    cast,
    content,
    is_integer,
    parse_address,
    standard_address,
)
from plantsense.connections.opcua_session import OpcUaSession, cause_of, connected
from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.connections.security import secret
from plantsense.connections.values import Reading, Written
from plantsense.errors import PlantsenseError
from plantsense.history.opcua_reader import ARCHIVE_TIMEOUT, OpcUaHistoryReader, have_history
from plantsense.history.source import Window
from plantsense.live import timestamps
from plantsense.live.links.base import (
    FIRST_RETRY,
    LAST_RETRY,
    LINK_DOWN,
    Examples,
    Pages,
    PlantLink,
)
from plantsense.live.links.network import NetworkSettings
from plantsense.live.links.opcua_polling import Poller
from plantsense.live.links.opcua_read_back import ReadBack
from plantsense.live.site import Site
from plantsense.settings import Duration
from plantsense.text import lasting
from plantsense.times import to_micros

_PROBE_EVERY = 1.0
_HISTORY_PAGE = 1000  # readings; no cycle can start while a page is decoded
_CLOCK_STEP = 2 * timestamps.SECOND  # A server may update its clock's node only now and then.
_LONGEST_USUAL_AGE = timedelta(seconds=5)


class OpcUaSettings(NetworkSettings, OpcUaServerSettings):
    can_close_loop = shows_write_rights = True

    max_age: Duration | None = None
    read_back_timeout: Duration = timedelta(seconds=5)
    history: bool = True

    @property
    def offers_history(self) -> bool:
        return self.history

    def in_full(self, address: str) -> str:
        return address if address.startswith("nsu=") else f"nsu={self.namespace};{address}"


class OpcUaLink(PlantLink):
    settings_class = OpcUaSettings

    def __init__(self, site: Site, name: str, settings: OpcUaSettings) -> None:
        super().__init__(site, name)
        self._settings = settings
        for address in [*self.destinations, *settings.tags.values()]:
            parse_address(address, settings.namespace)
        password = secret(settings.password_env, f"links.{name}.password_env")
        self._credentials = Credentials(settings, password, site.path.parent)
        self._addresses: dict[str, str] = {}
        self._session: OpcUaSession | None = None
        self._pollers: list[Poller] = []
        usual_age = min(site.settings.cycle, _LONGEST_USUAL_AGE)
        self._max_age = usual_age if settings.max_age is None else settings.max_age
        timeout = settings.read_back_timeout.total_seconds()
        self._read_backs: dict[str, ReadBack] = defaultdict(lambda: ReadBack(timeout))
        self._was_lost = False

    @property
    def notices(self) -> list[str]:
        return self._credentials.validity_problems(soon=True)

    def watch(self, tags: Iterable[str]) -> None:
        addresses = {tag: self._settings.address(tag) for tag in tags}
        for address in addresses.values():
            parse_address(address, self._settings.namespace)
        super().watch(addresses)
        self._addresses, self._pollers = addresses, []

    async def run(self) -> None:
        pause = FIRST_RETRY
        while True:
            try:
                async with connected(self._settings, self._credentials) as session:
                    await self._hold(session)
            except Exception as fault:  # asyncua passes on whatever its parsers and ciphers raise
                pause = min(2 * pause, LAST_RETRY) if self._session is None else FIRST_RETRY
                self._session = None
                self.problem = cause_of(fault)
            await asyncio.sleep(pause)

    async def read(self, time: int) -> dict[str, Reading]:
        # Even a loss between two cycles shows in one of them, so that a controller disengages.
        was_lost, self._was_lost = self._was_lost, False
        if was_lost or self._session is None or not self.is_up:
            self.bad_tags = dict.fromkeys(self.tags, LINK_DOWN)
            return {}
        session, addresses = self._session, self._addresses
        self._pollers = self._pollers or self._new_pollers(session)
        polled = await asyncio.gather(*(poller.poll(self.deadline) for poller in self._pollers))
        answers = {address: answer for part in polled for address, answer in part.items()}
        arrival = timestamps.now()
        readings, self.bad_tags = {}, {}
        for tag, address in addresses.items():
            answer = answers.get(address, TimeoutError())
            found = (
                cause_of(answer) if isinstance(answer, Exception) else as_reading(answer, arrival)
            )
            if isinstance(found, str):
                self.bad_tags[tag] = found
            else:
                readings[tag] = found
        return readings

    async def read_output(self, address: str) -> float | str | None:
        if self._session and self.is_up:
            with suppress(Exception):
                (answer,) = await asyncio.wait_for(self._session.read([address]), self.deadline)
                return found.value if isinstance(found := as_reading(answer, 0), Reading) else None
        return None

    async def write(self, values: dict[str, Written]) -> dict[str, str]:
        if (session := self._session) is None or not self.is_up:
            return dict.fromkeys(values, LINK_DOWN)
        faults: dict[str, str] = {}
        accepted: dict[str, ua.Variant] = {}
        answers: dict[str, ua.DataValue] = {}

        async def write_and_read() -> None:
            accepted.update(await self._write(session, values, faults))
            answers.update(zip(accepted, await session.read(list(accepted)), strict=True))

        try:
            # Not asyncio.timeout: on Python 3.11 it lets asyncua's own kind of cancellation out.
            await asyncio.wait_for(write_and_read(), self.deadline)
        except Exception as fault:
            await self._abort_if_silent(session)
            faults = dict.fromkeys(values, f"unconfirmed: {cause_of(fault)}") | faults
        return faults | {
            address: self._read_backs[address].outcome(sent, answers.get(address))
            for address, sent in accepted.items()
        }

    async def history(self, tags: list[str], window: Window, accuracy: int) -> Pages:
        """In a session of its own, since a slow archive would hold up the cycle's reads."""
        addresses = {tag: self._settings.address(tag) for tag in tags}
        if (session := self._session) is None:
            raise PlantsenseError(LINK_DOWN)
        try:
            if not all(await have_history(session, [*addresses.values()])):
                return
            await _require_same_clock(session, accuracy)
            async with connected(self._settings, self._credentials, ARCHIVE_TIMEOUT) as own:
                reader = OpcUaHistoryReader(own, _HISTORY_PAGE)
                for tag, address in addresses.items():
                    async for page in reader.pages(tag, address, window, with_start_value=True):
                        yield page
        except Exception as fault:
            raise PlantsenseError(cause_of(fault)) from None

    async def check(self, examples: Examples, beside_runner: bool) -> list[str]:
        problems = self._credentials.validity_problems()
        try:
            async with connected(self._settings, self._credentials) as session:
                problems += await self._check_tags(session)
                return problems + await self._check_destinations(session, examples)
        except Exception as fault:
            return [*problems, f"cannot connect: {cause_of(fault)}"]

    def _new_pollers(self, session: OpcUaSession) -> list[Poller]:
        of_loops = {address for tag, address in self._addresses.items() if tag in self.loop_tags}
        others = set(self._addresses.values()) - of_loops
        cached = partial(session.read, max_age=self._max_age.total_seconds())
        return [
            Poller(session.read, of_loops, session.read_limit),
            Poller(cached, others, session.read_limit),
        ]

    async def _hold(self, session: OpcUaSession) -> None:
        self._session, self._pollers = session, []
        self._read_backs.clear()
        self._came_up()
        try:
            while True:
                await asyncio.sleep(_PROBE_EVERY)
                await session.probe()
        except Exception as fault:
            session.abort()
            self._was_lost = True
            self.problem = cause_of(fault)
            raise

    async def _write(
        self, session: OpcUaSession, values: dict[str, Written], faults: dict[str, str]
    ) -> dict[str, ua.Variant]:
        """Returns what the server accepted, and adds the rest to `faults`."""
        kinds, sent = await session.kinds(list(values)), {}
        for address, value in values.items():
            try:
                sent[address] = self._cast(address, value, kinds)
            except PlantsenseError as fault:
                faults[address] = str(fault)
        for address, code in zip(sent, await session.write(sent), strict=True):
            if not code.is_good():
                faults[address] = f"refused: {code.name}"
        return {address: value for address, value in sent.items() if address not in faults}

    def _cast(self, address: str, value: Written, kinds: dict[str, ua.VariantType]) -> ua.Variant:
        if address not in kinds:
            raise PlantsenseError("there is no such node")
        if is_integer(kinds[address]) and (step := self.valve_steps.get(address, 1)) < 1:
            raise PlantsenseError(
                f"the node holds whole numbers, but this valve needs steps of {step:.2g} or less"
            )
        return cast(value, kinds[address])

    async def _abort_if_silent(self, session: OpcUaSession) -> None:
        """A server that answers has had the write. Otherwise it may be waiting in the network."""
        with suppress(Exception):
            return await asyncio.wait_for(session.probe(), self.deadline / 2)
        session.abort()

    async def _check_tags(self, session: OpcUaSession) -> list[str]:
        answers, problems = await session.read(list(self._addresses.values())), []
        for (tag, address), answer in zip(self._addresses.items(), answers, strict=True):
            uri, _ = parse_address(address, self._settings.namespace)
            if uri not in session.namespaces:
                known = ", ".join(session.namespaces[1:])
                problems.append(f"the server has no namespace {uri}; it has {known}")
            elif isinstance(cause := as_reading(answer, 0), str):
                problems.append(f"{tag} ({address}): {cause}")
        return list(dict.fromkeys(problems))

    async def _check_destinations(self, session: OpcUaSession, examples: Examples) -> list[str]:
        addresses, problems = list(self.destinations), []
        kinds = await session.kinds(addresses)
        levels = await session.read(addresses, ua.AttributeIds.UserAccessLevel)
        ranks = await session.read(addresses, ua.AttributeIds.ValueRank)
        for address, level, rank in zip(addresses, levels, ranks, strict=True):
            try:
                for value in examples[address]:
                    self._cast(address, value, kinds)
                if not (content(level) or 0) & ua.AccessLevel.CurrentWrite.mask:
                    raise PlantsenseError("this user may not write to it")
                if isinstance(content(rank), int) and content(rank) > ua.ValueRank.Scalar:
                    raise PlantsenseError("the node is an array")
            except PlantsenseError as fault:
                problems.append(f"{self.destinations[address]} ({address}): {fault}")
        return problems


async def _require_same_clock(session: OpcUaSession, accuracy: int) -> None:
    """A cycle is stamped by our clock, and the history by the server's."""
    asked = timestamps.now()
    (answer,) = await session.read([standard_address(ua.ObjectIds.Server_ServerStatus_CurrentTime)])
    theirs = to_micros(content(answer))
    if (error := max(asked - theirs, theirs - timestamps.now())) > accuracy + _CLOCK_STEP:
        raise PlantsenseError(f"the server's clock differs from this one by {lasting(error)}")
