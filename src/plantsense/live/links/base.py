"""What every link does, and the record of its health."""

import math
import socket
import struct
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from plantsense.runtime.outputs import STATUS_NAMES
from plantsense.settings import SettingsTable

if TYPE_CHECKING:
    from plantsense.live.site import Site

OK = "ok"
LINK_DOWN = "the link is down"
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between tries to connect
_LONGEST_TEXT = 200


class Reading(NamedTuple):
    value: float | str
    stamp: int


class StatusValue(str):
    """A status, which a numeric node takes as its `code`."""

    @property
    def code(self) -> int:
        return STATUS_NAMES.index(self)


Written = float | int | str


class LinkSettings(SettingsTable):
    """A `[links.NAME]` table. Each kind adds its own settings, and says what it can do."""

    can_close_loop: ClassVar[bool] = False  # it can tell whether a reading is current
    has_topics: ClassVar[bool] = False  # it can bring lab results as messages
    is_replay: ClassVar[bool] = False

    kind: str


class PlantLink(ABC):
    """A subclass is made with the site, its name there, and its settings."""

    settings_class: ClassVar[type[LinkSettings]]

    def __init__(self, site: "Site", name: str) -> None:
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
    async def check(self, examples: Mapping[str, Written]) -> list[str]:
        """Connect once and list the problems. `examples` has a value for each destination."""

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
