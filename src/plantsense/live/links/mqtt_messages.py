"""Readings out of MQTT payloads. Anything malformed raises ValueError."""

import json
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from plantsense.connections.values import as_value
from plantsense.io.vendors import BAD_WORDS, GOOD_WORDS, UNCERTAIN_WORDS
from plantsense.live.timestamps import parse_timestamp

MAX_BYTES = 1_000_000
# Keys are compared in lower case, without "_".
_VALUE_KEYS = ("v", "value", "val")
_TIME_KEYS = ("t", "ts", "sourcetimestamp", "timestamp", "time")
_OPC_DA_GOOD = range(192, 220)  # 0 and 1 mean opposite things in different systems
_OPC_UA_NOT_GOOD = 1 << 30  # and above; a good code is a multiple of 65,536 below that
_GOOD_CODES: dict[str, Container[int]] = {
    **dict.fromkeys(("q", "quality", "qualitycode", "opcquality"), _OPC_DA_GOOD),
    "qc": {2, 3, *_OPC_DA_GOOD},  # PROFIBUS
    **dict.fromkeys(("status", "statuscode"), range(0, _OPC_UA_NOT_GOOD, 1 << 16)),
}


class TagValue(NamedTuple):
    """`value` is None for a bad reading, and `stamp` where the message gives no time."""

    value: float | str | None
    stamp: int | None
    problem: str = "not a finite number or a short text"  # if there is no value


def parse_json(payload: bytes) -> Any:
    if len(payload) > MAX_BYTES:
        raise ValueError("it is over 1 MB")
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None


@dataclass(frozen=True)
class MessageParser:
    zone: str
    good_codes: Container[int] | None = None  # in place of the usual ones
    tag_ids: Container[str] = ()  # which may be named like a quality

    def many(self, payload: bytes) -> dict[str, TagValue]:
        """A gateway's `{"timestamp", "values": [{"id", "v", "q", "t"}]}`, or `{tag: value}`."""
        message = parse_json(payload)
        if not isinstance(message, dict):
            raise ValueError("it is not a JSON object")
        fields = _fields({key: cell for key, cell in message.items() if key not in self.tag_ids})
        items = self._items(message.get("values", message), self._stamp(fields, None))
        marks = {key: cell for key, cell in fields.items() if not _may_be_a_tag(key, cell)}
        if problem := self._quality_problem(marks):
            return {name: TagValue(None, item.stamp, problem) for name, item in items.items()}
        return items

    def one(self, payload: bytes) -> TagValue:
        """A bare number or text, or `{"value", "quality", "timestamp"}`."""
        if len(payload) > MAX_BYTES or payload.lstrip()[:1] in (b"{", b"["):
            return self._item(parse_json(payload), None)
        try:
            return self._item(parse_json(payload), None)
        except ValueError:
            return TagValue(as_value(payload.decode()), None)

    def _items(self, entries: Any, stamp: int | None) -> dict[str, TagValue]:
        if isinstance(entries, dict):
            return {name: self._item(entry, stamp) for name, entry in entries.items()}
        if not isinstance(entries, list) or not all(_has_id(entry) for entry in entries):
            raise ValueError('its "values" are not objects with an "id"')
        items = [(entry["id"], self._item(entry, stamp)) for entry in entries]
        return dict(sorted(items, key=lambda pair: pair[1].stamp or 0))

    def _item(self, entry: Any, stamp: int | None) -> TagValue:
        if not isinstance(entry, dict):
            return TagValue(as_value(entry), stamp)
        fields = _fields(entry)
        stamp = self._stamp(fields, stamp)
        if problem := self._quality_problem(fields):
            return TagValue(None, stamp, problem)
        return TagValue(
            as_value(next((fields[k] for k in _VALUE_KEYS if k in fields), None)), stamp
        )

    def _quality_problem(self, fields: dict[str, Any]) -> str:
        for key, mark in fields.items():
            if key in _GOOD_CODES and not self._is_good(key, mark):
                return f"its {key} is {json.dumps(mark):.40}"
        return ""

    def _is_good(self, key: str, mark: Any) -> bool:
        if isinstance(mark, dict):  # OPC UA's own JSON, which leaves out a code of zero
            fields = _fields(mark)
            mark = fields.get("code", fields.get("symbol", 0))
        if isinstance(mark, bool) or mark is None:
            return mark or (mark is None and key.startswith("status"))
        if (code := _code(mark)) is not None:
            usual = code in _GOOD_CODES[key] or code in _OPC_DA_GOOD
            return usual if self.good_codes is None else code in self.good_codes
        if key == "status":  # It may also be a word of the machine's, such as "Running".
            return not any(re.match(words, str(mark)) for words in (BAD_WORDS, UNCERTAIN_WORDS))
        return bool(re.match(GOOD_WORDS, str(mark)))

    def _stamp(self, fields: dict[str, Any], otherwise: int | None) -> int | None:
        for key in _TIME_KEYS:
            if key in fields:
                with suppress(ValueError):
                    return parse_timestamp(fields[key], self.zone, nearest_to_now=True)
        return otherwise


def _fields(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", ""): cell for key, cell in entry.items()}


def _code(mark: Any) -> int | None:
    """A whole number, given as such or as decimal or hexadecimal text."""
    if isinstance(mark, str) and re.fullmatch(r"-?[1-9]\d{0,9}|0|0[xX][0-9a-fA-F]{1,8}", mark):
        return int(mark, 0)
    is_whole = isinstance(mark, int) or (isinstance(mark, float) and mark.is_integer())
    return int(mark) if is_whole else None


def _may_be_a_tag(key: str, cell: Any) -> bool:
    """Beside many tags, "status" is often a machine's state, and "quality" or "q" a measurement."""
    code = _code(cell)
    if key == "status":
        return code is not None and 0 <= code < _OPC_UA_NOT_GOOD
    return key in ("q", "quality") and isinstance(cell, float)


def _has_id(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("id"), str)
