"""One connection to an OPC UA server, from its handshake to its end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from asyncua import Client, ua
from asyncua.common.ua_utils import data_type_to_variant_type

from plantsense.connections.opcua_credentials import Credentials
from plantsense.connections.opcua_diagnosis import why_refused
from plantsense.connections.opcua_nodes import content, parse_address
from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.connections.server import discard_on_close

# asyncua logs whole requests, and a traceback for each lost connection.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)
TIMEOUT = 5.0  # seconds without an answer after which a connection counts as lost
_BROWSED_AT_ONCE = 100
# A node of an abstract type takes the type of its present value, or else this one.
_ABSTRACT_KINDS = {
    ua.NodeIds.Integer: ua.VariantType.Int32,
    ua.NodeIds.UInteger: ua.VariantType.UInt32,
}


class OpcUaSession:
    def __init__(self, client: Client, settings: OpcUaServerSettings) -> None:
        self._client, self._settings = client, settings
        self.namespaces: list[str] = []
        self.read_limit = self.write_limit = settings.nodes_per_call
        self._nodes: dict[str, ua.NodeId] = {}
        self._kinds: dict[str, ua.VariantType] = {}

    async def learn_limits(self) -> None:
        stated = await self._read_nodes(
            ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
            ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
        )
        self.read_limit, self.write_limit = (
            min(content(limit) or self.read_limit, self.read_limit) for limit in stated
        )

    async def probe(self) -> None:
        """Raise unless the server is running. Its namespaces may have changed meanwhile."""
        state, namespaces = await self._read_nodes(
            ua.NodeIds.Server_ServerStatus_State, ua.NodeIds.Server_NamespaceArray
        )
        if content(state) != ua.ServerState.Running:
            raise ConnectionError("the server says that it is not running")
        if content(namespaces) != self.namespaces:
            self.namespaces, self._nodes, self._kinds = content(namespaces) or [], {}, {}

    async def read(
        self,
        addresses: Sequence[str],
        attribute: ua.AttributeIds = ua.AttributeIds.Value,
        max_age: float = 0,
    ) -> list[ua.DataValue]:
        """The server may answer from its cache, if that is at most `max_age` seconds old."""
        answers = []
        for part in chunks(addresses, self.read_limit):
            nodes = map(self._node, part)
            answers += await self._read_nodes(*nodes, attribute=attribute, max_age=max_age)
        return answers

    async def write(self, values: dict[str, ua.Variant]) -> list[ua.StatusCode]:
        """The value goes alone: many servers refuse a write with a status or a time."""
        items = [
            ua.WriteValue(
                self._node(address), ua.AttributeIds.Value, Value=ua.DataValue(value, None)
            )
            for address, value in values.items()
        ]
        codes = []
        for part in chunks(items, self.write_limit):
            codes += await self._client.uaclient.write(ua.WriteParameters(list(part)))
        return codes

    async def kinds(self, addresses: Sequence[str]) -> dict[str, ua.VariantType]:
        """The data type of each node that exists."""
        new = [address for address in addresses if address not in self._kinds]
        for address, answer in zip(
            new, await self.read(new, ua.AttributeIds.DataType), strict=True
        ):
            if (kind := content(answer)) is None:
                continue
            if kind.NamespaceIndex == 0 and kind.Identifier <= ua.ObjectIds.String:
                self._kinds[address] = ua.VariantType(kind.Identifier)
            elif kind in _ABSTRACT_KINDS:
                (held,) = await self.read([address])
                own = held.Value.VariantType if held.Value and type(content(held)) is int else None
                self._kinds[address] = own or _ABSTRACT_KINDS[kind]
            else:
                self._kinds[address] = await data_type_to_variant_type(self._client.get_node(kind))
        return self._kinds

    async def read_history(
        self,
        address: str,
        details: ua.ReadRawModifiedDetails,
        continuation_point: bytes | None = None,
        release: bool = False,
    ) -> ua.HistoryReadResult:
        """One page. With `release`, the server only forgets the continuation point."""
        item = ua.HistoryReadValueId(self._node(address), ContinuationPoint=continuation_point)
        request = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, release, [item])
        (result,) = await self._client.uaclient.history_read(request)
        result.StatusCode.check()
        return result

    async def browse(self, addresses: Sequence[str]) -> list[list[ua.ReferenceDescription]]:
        """The children of each node; none for a node that the server does not show."""
        (stated,) = await self._read_nodes(
            ua.NodeIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse
        )
        size = min(content(stated) or _BROWSED_AT_ONCE, _BROWSED_AT_ONCE)
        return [found for part in chunks(addresses, size) for found in await self._browse(part)]

    def address_of(self, node: ua.NodeId) -> str:
        within = ua.NodeId(node.Identifier).to_string()
        return f"nsu={self.namespaces[node.NamespaceIndex]};{within}"

    @property
    def transport(self) -> Any:
        return getattr(self._client.uaclient.protocol, "transport", None)

    def abort(self) -> None:
        """Drop the connection with whatever has not been delivered yet."""
        if self.transport:
            self.transport.abort()

    def _node(self, address: str) -> ua.NodeId:
        if address not in self._nodes:
            uri, node = parse_address(address, self._settings.namespace)
            # The null node makes the server itself say that there is no such node.
            self._nodes[address] = ua.NodeId()
            if uri in self.namespaces:
                index = self.namespaces.index(uri)
                self._nodes[address] = ua.NodeId(node.Identifier, index, node.NodeIdType)
        return self._nodes[address]

    async def _browse(self, addresses: Sequence[str]) -> list[list[ua.ReferenceDescription]]:
        client, kind = self._client.uaclient, ua.NodeIds.HierarchicalReferences
        items = [
            ua.BrowseDescription(node, ReferenceTypeId=kind, ResultMask=ua.BrowseResultMask.All)
            for node in map(self._node, addresses)
        ]
        results = await client.browse(ua.BrowseParameters(NodesToBrowse=items))
        children = [[*(result.References or ())] for result in results]
        for found, result in zip(children, results, strict=True):
            while point := result.ContinuationPoint:
                (result,) = await client.browse_next(ua.BrowseNextParameters(False, [point]))
                result.StatusCode.check()
                found += result.References or ()
        for place, result in enumerate(results):
            if result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints:
                if len(addresses) == 1:
                    result.StatusCode.check()
                (children[place],) = await self._browse([addresses[place]])
        return children

    async def _read_nodes(
        self,
        *nodes: ua.NodeId,
        attribute: ua.AttributeIds = ua.AttributeIds.Value,
        max_age: float = 0,
    ) -> list[ua.DataValue]:
        items = [ua.ReadValueId(node, attribute) for node in nodes]
        answers = await self._client.uaclient.read(
            ua.ReadParameters(1000 * max_age, ua.TimestampsToReturn.Both, items)
        )
        if len(answers) != len(items):
            raise ConnectionError("the server answered for the wrong number of nodes")
        return answers


@asynccontextmanager
async def connected(
    settings: OpcUaServerSettings, credentials: Credentials, timeout: float = TIMEOUT
) -> AsyncIterator[OpcUaSession]:
    # asyncua's own reconnection would hold a write back, and send it late.
    client = Client(
        settings.url_with_port, timeout, watchdog_intervall=timeout, auto_reconnect=False
    )
    client.name = client.description = "plantsense"
    client.session_timeout = 30_000  # A PLC has few sessions, and a lost one must not linger.
    session = OpcUaSession(client, settings)
    try:
        await credentials.apply(client)
        await _connect(client, settings, credentials)
        discard_on_close(session.transport.get_extra_info("socket"))
        await session.learn_limits()
        await session.probe()
        yield session
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.close_session(), 1)
        session.abort()


async def _connect(client: Client, settings: OpcUaServerSettings, credentials: Credentials) -> None:
    try:
        await client.connect()
    except Exception as fault:  # asyncua passes on whatever its parsers and ciphers raise
        cause = ""
        with suppress(Exception):
            plain = Client(settings.url_with_port, timeout=TIMEOUT / 2)
            endpoints = await plain.connect_and_get_server_endpoints()
            cause = why_refused(fault, endpoints, settings, credentials)
        if cause:
            raise ConnectionError(cause) from fault
        raise


def cause_of(fault: BaseException) -> str:
    if isinstance(fault, TimeoutError):
        return "no answer in time"
    if isinstance(fault, ua.UaStatusCodeError):
        return ua.StatusCode(fault.code).name
    if isinstance(fault, ConnectionRefusedError):
        return "the connection was refused"
    return str(fault).rstrip(".")[:500] or type(fault).__name__


def chunks(items: Sequence, size: int) -> list[Sequence]:
    return [items[first : first + size] for first in range(0, len(items), size)]
