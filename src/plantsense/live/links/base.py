"""What every link does, and the record of its health."""

import math
import socket
import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from plantsense.live.site import Site

OK = "ok"
LINK_DOWN = "the link is down"
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between tries to connect
_LONGEST_TEXT = 200


class Reading(NamedTuple):
    value: float | str
    stamp: int


class Status(str):
    """A status, which a numeric node takes as its `code`."""

    @property
    def code(self) -> int:
        return ("good", "uncertain", "bad").index(self)


Written = float | int | str


class Link(ABC):
    def __init__(self, site: Site, name: str) -> None:
        self.name = name
        self.deadline = site.deadline.total_seconds()
        self.destinations = {to: what for link, to, what in site.destinations() if link == name}
        self.tags: list[str] = []
        self.bad_tags: dict[str, str] = {}  # why each gave no reading in the last cycle
        self.problem = "not connected yet"
        self.connections = 0
        self.malformed = 0

    @property
    def is_up(self) -> bool:
        return not self.problem

    def watch(self, tags: Iterable[str]) -> None:
        """Read these tags from now on."""
        self.tags = sorted(tags)

    @abstractmethod
    async def run(self) -> None:
        """Stay connected until cancelled."""

    @abstractmethod
    async def read(self, time: int) -> dict[str, Reading]:
        """The good readings now, within the deadline. A fault shows in `bad_tags`."""

    async def write(self, values: dict[str, Written]) -> dict[str, str]:
        """Write now or never, and read back. Each address gets `OK` or what went wrong."""
        return dict.fromkeys(values, "this link cannot write")

    @abstractmethod
    async def check(self) -> list[str]:
        """Connect once, resolve every tag and destination, and list the problems."""

    def _came_up(self) -> None:
        self.connections += 1
        self.problem = ""


def as_value(given: object) -> float | str | None:
    """A finite number or a short text; None for anything else."""
    if isinstance(given, datetime):
        return given.isoformat()
    if not isinstance(given, int | float | str):
        return None
    try:
        number = float(given)
    except (ValueError, OverflowError):
        text = given.strip() if isinstance(given, str) else ""
        return text if 0 < len(text) <= _LONGEST_TEXT and text.isprintable() else None
    return number if math.isfinite(number) else None


def discard_on_close(connection: Any) -> None:
    """Else the system goes on sending after a close, and a write could arrive minutes late."""
    linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
