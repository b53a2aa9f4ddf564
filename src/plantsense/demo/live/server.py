"""A real OPC UA server on loopback, which stands in for a control system."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua

NAMESPACE = "urn:plantsense:demo"


class PlantServer:
    """Each tag is the writable node `s=<tag>` of `NAMESPACE`."""

    def __init__(self) -> None:
        self.server = Server()
        self.port = 0  # any free one at first, and the same again after a restart

    @property
    def url(self) -> str:
        return f"opc.tcp://127.0.0.1:{self.port}"

    async def prepare(self, before: Iterable[str] = ()) -> None:
        """`before` are other namespaces, which take the lower indices."""
        await self.server.init()
        for namespace in before:
            await self.server.register_namespace(namespace)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self._index = await self.server.register_namespace(NAMESPACE)

    async def start(self) -> None:
        self.server.set_endpoint(self.url)
        await self.server.start()
        assert self.server.bserver and self.server.bserver.port
        self.port = self.server.bserver.port

    async def stop(self) -> None:
        await self.server.stop()

    def node_id(self, tag: str) -> ua.NodeId:
        return ua.NodeId(tag, self._index)

    async def add(self, values: Mapping[str, Any]) -> None:
        """A node's type is that of its first value, which may be a `ua.Variant`."""
        folder = self.server.nodes.objects
        for tag, value in values.items():
            name = ua.QualifiedName(tag, self._index)
            first = value if isinstance(value, ua.Variant) else ua.Variant.from_python(value)
            node = await folder.add_variable_with_id(self.node_id(tag), name, first)
            await node.set_writable()

    async def set(self, values: Mapping[str, Any]) -> None:
        now = datetime.now(UTC)
        for tag, value in values.items():
            held = ua.DataValue.from_python(value, source_timestamp=now)
            await self.server.write_attribute_value(self.node_id(tag), held)

    def get(self, tag: str) -> Any:
        return self.server.read_attribute_value(self.node_id(tag)).to_python()
