"""OPC UA addresses and values, to and from ours."""

import re
import struct
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from plantsense.connections.values import Reading, StatusValue, Written, as_value
from plantsense.errors import PlantsenseError
from plantsense.times import to_micros

Kind = ua.VariantType
_FORMATS = {
    Kind.SByte: "<b", Kind.Byte: "<B", Kind.Int16: "<h", Kind.UInt16: "<H", Kind.Int32: "<i",
    Kind.UInt32: "<I", Kind.Int64: "<q", Kind.UInt64: "<Q", Kind.Float: "<f", Kind.Double: "<d",
}  # fmt: skip
# Only text may hold a semicolon. Else i=5;ns=3 would mean a node of the link's own namespace.
_IDENTIFIER = re.compile(r"s=.*|[igb]=[^;]*")
# A server without a clock sends the first day of 1601, or of 1970.
_NO_STAMP = datetime(1971, 1, 1, tzinfo=UTC)


def parse_address(address: str, namespace: str | None) -> tuple[str, ua.NodeId]:
    """The namespace's URI, and the node within it."""
    rest = address
    if address.startswith("nsu="):
        namespace, _, rest = address.removeprefix("nsu=").partition(";")
    if rest.startswith("ns=") or not namespace:
        raise PlantsenseError(
            f"{address!r} needs its namespace as a URI, since an index can change on a restart; "
            "write nsu=URI;s=Name, or s=Name and set the link's namespace."
        )
    try:
        node = ua.NodeId.from_string(rest)
    except ua.UaError:
        node = None
    if node is None or not _IDENTIFIER.fullmatch(rest) or _is_too_large(node):
        raise PlantsenseError(f"{address!r} is not a node; write it like s=Mill.FI101 or i=1042.")
    return namespace, node


def standard_address(identifier: int) -> str:
    """Of a node that every server has."""
    return f"nsu=http://opcfoundation.org/UA/;i={identifier}"


def content(answer: ua.DataValue) -> Any:
    held = answer.to_python()
    # The standard forbids a Variant within a Variant, but its meaning is clear.
    return held.Value if isinstance(held, ua.Variant) else held


def as_reading(answer: ua.DataValue, arrival: int) -> Reading | str:
    """The reading, or why there is none. An uncertain value is not used."""
    if answer.StatusCode is not None and not answer.StatusCode.is_good():
        return answer.StatusCode.name
    if (value := value_of(answer)) is None:
        return "not a finite number or a short text"
    stamp = stamp_of(answer)
    return Reading(value, min(stamp or arrival, arrival), is_stamped=stamp is not None)


def value_of(answer: ua.DataValue) -> float | str | None:
    held = content(answer)
    return as_value(held.Text if isinstance(held, ua.LocalizedText) else held)


def stamp_of(answer: ua.DataValue) -> int | None:
    for stamp in (answer.SourceTimestamp, answer.ServerTimestamp):
        if stamp is not None and stamp > _NO_STAMP:
            return to_micros(stamp)
    return None


def cast(value: Written, kind: ua.VariantType) -> ua.Variant:
    """A value as the node's own type, exactly as the node will hold it."""
    if kind == Kind.Variant:
        kind = Kind.String if isinstance(value, str) else Kind.Double
    if kind == Kind.String:
        return ua.Variant(str(value), kind)
    if kind == Kind.Boolean and isinstance(value, int):
        return ua.Variant(bool(value % 2), kind)  # so that a counting heartbeat toggles
    try:
        number = value.code if isinstance(value, StatusValue) else float(value)
        layout = _FORMATS[kind]
        packed = struct.pack(layout, number if layout[1] in "fd" else round(number))
    except (KeyError, ValueError, OverflowError, struct.error):
        raise PlantsenseError(f"a {kind.name} node cannot hold {value!r}") from None
    return ua.Variant(struct.unpack(layout, packed)[0], kind)


def is_integer(kind: ua.VariantType) -> bool:
    return _FORMATS.get(kind, "<d")[1] not in "fd"


def _is_too_large(node: ua.NodeId) -> bool:
    return isinstance(node.Identifier, int) and not 0 <= node.Identifier < 1 << 32
