"""Readings out of MQTT payloads. Anything malformed raises ValueError."""

import json
from typing import Any, NamedTuple

from plantsense.connections.values import as_value
from plantsense.live.timestamps import parse_timestamp

MAX_BYTES = 1_000_000
_GOOD_QUALITIES = ("true", "good", "192")  # 0 and 1 mean opposite things in different systems
_MARKS = ("quality", "Quality", "status", "Status")


class TagValue(NamedTuple):
    """`value` is None for a bad reading, and `stamp` where the message gives no time."""

    value: float | str | None
    stamp: int | None


def parse_json(payload: bytes) -> Any:
    if len(payload) > MAX_BYTES:
        raise ValueError("it is over 1 MB")
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None


def parse_many(payload: bytes, zone: str) -> dict[str, TagValue]:
    """A gateway's `{"timestamp", "values": [{"id", "v", "q", "t"}]}`, or `{tag: value}`."""
    message = parse_json(payload)
    if not isinstance(message, dict):
        raise ValueError("it is not a JSON object")
    items = _items(message.get("values", message), zone, _stamp(message, zone, None))
    if _is_marked_bad(message):
        return {name: TagValue(None, item.stamp) for name, item in items.items()}
    return items


def parse_one(payload: bytes, zone: str) -> TagValue:
    """A bare number or text, or `{"value", "quality", "timestamp"}`."""
    if len(payload) > MAX_BYTES or payload.lstrip()[:1] in (b"{", b"["):
        return _item(parse_json(payload), zone, None)
    try:
        return _item(parse_json(payload), zone, None)
    except ValueError:
        return TagValue(as_value(payload.decode()), None)


def _items(entries: Any, zone: str, stamp: int | None) -> dict[str, TagValue]:
    if isinstance(entries, dict):
        return {name: _item(entry, zone, stamp) for name, entry in entries.items()}
    if not isinstance(entries, list) or not all(_has_id(entry) for entry in entries):
        raise ValueError('its "values" are not objects with an "id"')
    items = [(entry["id"], _item(entry, zone, stamp)) for entry in entries]
    return dict(sorted(items, key=lambda pair: pair[1].stamp or 0))


def _is_marked_bad(entry: dict[str, Any]) -> bool:
    """Only if it says so outright, since "quality" and "status" are also names of tags."""
    marks = [entry[key] for key in _MARKS if isinstance(entry.get(key), str)]
    return entry.get("quality") is False or any(
        mark.lower().startswith(("bad", "uncertain")) for mark in marks
    )


def _has_id(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("id"), str)


def _item(entry: Any, zone: str, stamp: int | None) -> TagValue:
    if not isinstance(entry, dict):
        return TagValue(as_value(entry), stamp)
    good = str(entry.get("q", entry.get("quality", True))).lower() in _GOOD_QUALITIES
    value = as_value(entry.get("v", entry.get("value")))
    return TagValue(
        value if good and not _is_marked_bad(entry) else None, _stamp(entry, zone, stamp)
    )


def _stamp(entry: dict[str, Any], zone: str, otherwise: int | None) -> int | None:
    for key in ("t", "timestamp", "time"):
        try:
            return parse_timestamp(entry[key], zone)
        except (KeyError, ValueError):
            continue
    return otherwise
