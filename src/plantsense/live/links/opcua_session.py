"""One connection to an OPC UA server, from its handshake to its end."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from asyncua import Client, ua
from asyncua.common.ua_utils import data_type_to_variant_type
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from plantsense.errors import PlantsenseError
from plantsense.files import replacing
from plantsense.live.links.base import discard_on_close
from plantsense.live.links.opcua_nodes import parse_address
from plantsense.live.settings import OpcUaSettings

PATIENCE = 5.0  # seconds without an answer after which a connection counts as lost
_IDS: Any = ua.ObjectIds
_CERTIFICATE_DAYS = 20 * 365  # A new one would have to be trusted by hand again.


class Session:
    def __init__(self, client: Client, settings: OpcUaSettings) -> None:
        self._client, self._settings = client, settings
        self.namespaces: list[str] = []
        self.read_limit = self.write_limit = settings.nodes_per_call
        self._nodes: dict[str, ua.NodeId] = {}
        self._kinds: dict[str, ua.VariantType] = {}

    async def learn_limits(self) -> None:
        stated = await self._read_nodes(
            ua.NodeId(_IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead),
            ua.NodeId(_IDS.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite),
        )
        self.read_limit, self.write_limit = (
            min(content(limit) or self.read_limit, self.read_limit) for limit in stated
        )

    async def probe(self) -> None:
        """Raise unless the server is running. Its namespaces may have changed meanwhile."""
        state, namespaces = await self._read_nodes(
            ua.NodeId(_IDS.Server_ServerStatus_State), ua.NodeId(_IDS.Server_NamespaceArray)
        )
        if content(state) != ua.ServerState.Running:
            raise ConnectionError("the server says that it is not running")
        if content(namespaces) != self.namespaces:
            self.namespaces, self._nodes, self._kinds = content(namespaces) or [], {}, {}

    async def read(
        self, addresses: Sequence[str], attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> list[ua.DataValue]:
        answers = []
        for part in chunks(addresses, self.read_limit):
            answers += await self._read_nodes(*map(self._node, part), attribute=attribute)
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
            if kind.NamespaceIndex == 0 and kind.Identifier <= _IDS.String:
                self._kinds[address] = ua.VariantType(kind.Identifier)
            else:
                self._kinds[address] = await data_type_to_variant_type(self._client.get_node(kind))
        return self._kinds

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
                index = ua.Int16(self.namespaces.index(uri))
                self._nodes[address] = ua.NodeId(node.Identifier, index, node.NodeIdType)
        return self._nodes[address]

    async def _read_nodes(
        self, *nodes: ua.NodeId, attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> list[ua.DataValue]:
        items = [ua.ReadValueId(node, attribute) for node in nodes]
        answers = await self._client.uaclient.read(
            ua.ReadParameters(0, ua.TimestampsToReturn.Both, items)
        )
        if len(answers) != len(items):
            raise ConnectionError("the server answered for the wrong number of nodes")
        return answers


class Credentials:
    """Read when the link is made, so that a wrong file stops the start and not a reconnect."""

    def __init__(self, settings: OpcUaSettings, password: str | None, folder: Path) -> None:
        self._settings, self._password = settings, password
        self.own_certificate = settings.certificate or folder / "plantsense-client.der"
        if settings.server_certificate is None:
            return
        self._server = _load_certificate(settings.server_certificate)[0]
        key = settings.private_key or folder / "plantsense-client-key.pem"
        if settings.certificate is None and not self.own_certificate.exists():
            _make_certificate(self.own_certificate, key)
        self._own, certificate = _load_certificate(self.own_certificate)
        self._key, self._uri = _load(key), _application_uri(certificate)

    async def apply(self, client: Client) -> None:
        if self._settings.username:
            client.set_user(self._settings.username)
            client.set_password(self._password or "")
        if self._settings.server_certificate:
            client.application_uri = self._uri
            policy = getattr(security_policies, f"SecurityPolicy{self._settings.policy}")
            await client.set_security(policy, self._own, self._key, None, self._server)


@asynccontextmanager
async def connected(settings: OpcUaSettings, credentials: Credentials) -> AsyncIterator[Session]:
    client = Client(settings.url, timeout=PATIENCE, watchdog_intervall=PATIENCE)
    client.name = client.description = "plantsense"
    client.session_timeout = 30_000  # A PLC has few sessions, and a lost one must not linger.
    session = Session(client, settings)
    try:
        await credentials.apply(client)
        await client.connect()
        discard_on_close(session.transport.get_extra_info("socket"))
        await session.learn_limits()
        await session.probe()
        yield session
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.close_session(), 1)
        session.abort()


def content(answer: ua.DataValue) -> Any:
    return answer.Value and answer.Value.Value


def chunks(items: Sequence, size: int) -> list[Sequence]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def _load(path: Path) -> uacrypto.CertProperties:
    try:
        held = path.read_bytes()
    except OSError as fault:
        raise PlantsenseError(f"Cannot read {path}: {fault.strerror}.") from None
    return uacrypto.CertProperties(held, "pem" if b"-----BEGIN" in held else "der")


def _load_certificate(path: Path) -> tuple[uacrypto.CertProperties, x509.Certificate]:
    held: Any = _load(path)
    parse = getattr(x509, f"load_{held.extension}_x509_certificate")
    try:
        return held, parse(held.path_or_content)
    except ValueError:
        raise PlantsenseError(f"{path} is not a certificate in PEM or DER form.") from None


def _application_uri(certificate: x509.Certificate) -> str:
    with suppress(x509.ExtensionNotFound, IndexError):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]
    raise PlantsenseError("The client's certificate has no application URI, which OPC UA needs.")


def _make_certificate(certificate_file: Path, key_file: Path) -> None:
    host, key = socket.gethostname(), cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{host}:plantsense"), x509.DNSName(host)]
    certificate = cert_gen.generate_self_signed_app_certificate(
        key, "plantsense", {}, names, [ExtendedKeyUsageOID.CLIENT_AUTH], _CERTIFICATE_DAYS
    )
    with replacing(key_file) as scratch:
        scratch.chmod(0o600)
        scratch.write_bytes(cert_gen.dump_private_key_as_pem(key))
    with replacing(certificate_file) as scratch:
        scratch.write_bytes(uacrypto.der_from_x509(certificate))
