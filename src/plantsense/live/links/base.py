"""What every link does, and the record of its health."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from plantsense.connections.values import Reading, Written
from plantsense.settings import SettingsTable

if TYPE_CHECKING:
    from plantsense.live.site import Site

OK = "ok"
LINK_DOWN = "the link is down"
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between tries to connect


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
        self.warning = ""  # why a link that is up does not bring all its readings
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

    async def read_output(self, address: str) -> float | str | None:
        """What a destination holds now, if the link can tell within the deadline."""
        return None

    async def write(self, values: dict[str, Written]) -> dict[str, str]:
        """Write now or never, and read back. Each address gets `OK` or what went wrong."""
        return dict.fromkeys(values, "this link cannot write")

    @abstractmethod
    async def check(self, examples: Mapping[str, Written]) -> list[str]:
        """Connect once and list the problems. `examples` has a value for each destination."""

    def _came_up(self) -> None:
        self.connections += 1
        self.problem = ""
