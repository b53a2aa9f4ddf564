"""A link to an OPC UA server. Every tag is read every cycle, so no subscription can go dead."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from asyncua import ua

from plantsense.connections.opcua_credentials import Credentials
from plantsense.connections.opcua_nodes import as_reading, cast, content, parse_address
from plantsense.connections.opcua_session import OpcUaSession, cause_of, connected
from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.connections.security import secret
from plantsense.connections.values import Reading, Written
from plantsense.errors import PlantsenseError
from plantsense.live import timestamps
from plantsense.live.links.base import FIRST_RETRY, LAST_RETRY, LINK_DOWN, OK, PlantLink
from plantsense.live.links.network import NetworkSettings
from plantsense.live.links.opcua_polling import Poller
from plantsense.live.site import Site

_PROBE_EVERY = 1.0
_READ_BACKS = 4  # A gateway may show the old value for a moment.


class OpcUaSettings(NetworkSettings, OpcUaServerSettings):
    can_close_loop = True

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
        self._poller: Poller | None = None
        self._was_lost = False

    def watch(self, tags: Iterable[str]) -> None:
        addresses = {tag: self._settings.address(tag) for tag in tags}
        for address in addresses.values():
            parse_address(address, self._settings.namespace)
        super().watch(addresses)
        self._addresses, self._poller = addresses, None

    async def run(self) -> None:
        pause = FIRST_RETRY
        while True:
            try:
                async with connected(self._settings, self._credentials) as session:
                    await self._hold(session)
            except Exception as fault:  # asyncua passes on whatever its parsers and ciphers raise
                pause = min(2 * pause, LAST_RETRY) if self._session is None else FIRST_RETRY
                self._session = None
                self.problem = self._explain(fault)
            await asyncio.sleep(pause)

    async def read(self, time: int) -> dict[str, Reading]:
        # Even a loss between two cycles shows in one of them, so that a controller lets go.
        was_lost, self._was_lost = self._was_lost, False
        if was_lost or self._session is None or not self.is_up:
            self.bad_tags = dict.fromkeys(self.tags, LINK_DOWN)
            return {}
        session, addresses = self._session, self._addresses
        if self._poller is None:
            self._poller = Poller(session.read, set(addresses.values()), session.read_limit)
        answers, arrival = await self._poller.poll(self.deadline), timestamps.now()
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
        outcomes: dict[str, str] = {}
        try:
            # Not asyncio.timeout: on Python 3.11 it lets asyncua's own kind of cancellation out.
            await asyncio.wait_for(self._write(session, values, outcomes), self.deadline)
        except Exception as fault:
            await self._abort_if_silent(session)
            return dict.fromkeys(values, f"unconfirmed: {cause_of(fault)}") | outcomes
        return outcomes

    async def check(self, examples: Mapping[str, Written]) -> list[str]:
        try:
            async with connected(self._settings, self._credentials) as session:
                problems = await self._check_tags(session)
                return problems + await self._check_destinations(session, examples)
        except Exception as fault:
            return [f"cannot connect: {self._explain(fault)}"]

    async def _hold(self, session: OpcUaSession) -> None:
        self._session, self._poller = session, None
        self._came_up()
        try:
            while True:
                await asyncio.sleep(_PROBE_EVERY)
                await session.probe()
        except Exception as fault:
            session.abort()
            self._was_lost = True
            self.problem = self._explain(fault)
            raise

    async def _write(
        self, session: OpcUaSession, values: dict[str, Written], outcomes: dict[str, str]
    ) -> None:
        kinds, sent = await session.kinds(list(values)), {}
        for address, value in values.items():
            try:
                sent[address] = cast(value, kinds[address])
            except KeyError:
                outcomes[address] = "there is no such node"
            except PlantsenseError as fault:
                outcomes[address] = str(fault)
        for address, code in zip(sent, await session.write(sent), strict=True):
            if not code.is_good():
                outcomes[address] = f"refused: {code.name}"
        for tried in range(1, _READ_BACKS + 1):
            unread = [address for address in sent if address not in outcomes]
            for address, answer in zip(unread, await session.read(unread), strict=True):
                if _holds(answer, sent[address]):
                    outcomes[address] = OK
                elif tried == _READ_BACKS:
                    outcomes[address] = f"read back as {content(answer)!r}"[:200]
            if len(outcomes) == len(values):
                return
            await asyncio.sleep(self.deadline / 8)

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

    async def _check_destinations(
        self, session: OpcUaSession, examples: Mapping[str, Written]
    ) -> list[str]:
        addresses, problems = list(self.destinations), []
        kinds = await session.kinds(addresses)
        levels = await session.read(addresses, ua.AttributeIds.UserAccessLevel)
        for (address, what), level in zip(self.destinations.items(), levels, strict=True):
            try:
                if address not in kinds:
                    raise PlantsenseError("there is no such node")
                if not (content(level) or 0) & ua.AccessLevel.CurrentWrite.mask:
                    raise PlantsenseError("this user may not write to it")
                cast(examples[address], kinds[address])
            except PlantsenseError as fault:
                problems.append(f"{what} ({address}): {fault}")
        return problems

    def _explain(self, fault: Exception) -> str:
        refused = isinstance(fault, OSError) and fault.errno is not None
        if self._settings.server_certificate and not refused and not self.connections:
            return (
                f"{cause_of(fault)}; check the user, that server_certificate is the server's, and "
                f"that the server trusts {self._credentials.own_certificate}"
            )
        return cause_of(fault)


def _holds(answer: ua.DataValue, sent: ua.Variant) -> bool:
    if answer.StatusCode is not None and answer.StatusCode.is_bad():
        return False
    return content(answer) == sent.Value or (sent.Value == "" and content(answer) is None)
