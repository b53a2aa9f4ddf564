"""The last value that each tag got by MQTT, and whether it is still current."""

from collections.abc import Iterable
from datetime import timedelta
from time import monotonic
from typing import NamedTuple

from plantsense.connections.values import Reading
from plantsense.live import timestamps
from plantsense.live.links.mqtt_messages import TagValue
from plantsense.text import listed

_SILENT, _LATE = "nothing is being published", "values arrive with old time stamps"
# An older stamp that comes later than this is a clock set back.
_REORDERING = 10 * timestamps.SECOND


class _Received(NamedTuple):
    item: TagValue
    arrival: int
    publisher: str
    is_late: bool  # it was already old when it came
    connection: int


class LatestValues:
    """paho's thread calls `store` and `forget`. Each change is one assignment, so needs no lock."""

    def __init__(self, silence: timedelta, max_age: timedelta, many_per_topic: bool) -> None:
        self._silence, self._max_age = silence.total_seconds(), timestamps.span(max_age)
        self._many_per_topic = many_per_topic
        self._tags: dict[str, str] = {}
        self._received: dict[str, _Received] = {}
        self._heard: dict[str, float] = {}  # by publisher
        self._connection = 0

    def watch(self, tags: dict[str, str]) -> None:
        """`tags` are by their address."""
        self._tags = tags
        self._received = {a: held for a, held in dict(self._received).items() if a in tags}

    def forget(self) -> None:
        """After a new connection, the earlier values serve only to tell whether one has changed."""
        self._heard, self._connection = {}, self._connection + 1

    def has(self, address: str) -> bool:
        held = self._received.get(address)
        return held is not None and held.connection == self._connection

    def store(self, items: dict[str, TagValue], topic: str, is_live: bool, retained: bool) -> None:
        """A retained value may be from a publisher that died long ago, so it is not `is_live`."""
        now, tags = timestamps.now(), self._tags
        for address in items.keys() & tags.keys():
            item, held = items[address], self._received.get(address)
            if held and self.has(address) and (retained or _is_overtaken(item, held, now)):
                continue
            publisher = self._publisher(topic, tags[address])
            is_late = self._is_late(item, held, now, retained)
            self._received[address] = _Received(item, now, publisher, is_late, self._connection)
            if is_live and not is_late:
                self._heard[publisher] = monotonic()

    def problem(self, address: str) -> str:
        """What is wrong with the last message for a tag."""
        if not self.has(address):
            return "no message yet"
        held = self._received[address]
        if held.is_late:
            return f"{_LATE} on {held.publisher}"
        return held.item.problem if held.item.value is None else ""

    def reading(self, address: str) -> Reading | str:
        """The reading, or why there is none."""
        if not self.has(address):
            return _SILENT if self._silence and not self._heard else "no message yet"
        held = self._received[address]
        if not held.is_late and self._is_silent(held.publisher):
            return f"{_SILENT} on {held.publisher}"
        if held.is_late or held.item.value is None:
            return self.problem(address)
        stamp = held.item.stamp
        return Reading(held.item.value, min(stamp or held.arrival, held.arrival), bool(stamp))

    def warning(self, causes: Iterable[str]) -> str:
        """Of the causes that `reading` gave, those that concern a whole publisher."""
        return listed(sorted({cause for cause in causes if cause.startswith((_SILENT, _LATE))}), 3)

    def _is_late(self, item: TagValue, held: _Received | None, now: int, retained: bool) -> bool:
        """An unchanged value keeps its old stamp, so only a change shows that messages are late."""
        if not (held and item.stamp and 0 < self._max_age < now - item.stamp):
            return False
        if (item.value, item.stamp) == (held.item.value, held.item.stamp):
            return held.is_late
        # What changed while the link was down is old for a good reason.
        was_missed = held.connection != self._connection and item.stamp >= held.arrival
        return not (was_missed or retained)

    def _is_silent(self, publisher: str) -> bool:
        heard = self._heard.get(publisher)
        return bool(self._silence) and (heard is None or monotonic() - heard > self._silence)

    def _publisher(self, topic: str, tag: str) -> str:
        """MQTT does not name the sender, so it is taken to be the topic less the tag's own part."""
        levels, name = topic.split("/"), tag.rpartition("/")[2]
        own = [place for place, level in enumerate(levels) if name in level]
        if self._many_per_topic and name not in levels:
            return topic
        return "/".join([*levels[: own[-1] if own else -1], "#"])


def _is_overtaken(item: TagValue, held: _Received, now: int) -> bool:
    is_older = item.stamp and held.item.stamp and item.stamp < held.item.stamp
    return bool(is_older) and now - held.arrival < _REORDERING
