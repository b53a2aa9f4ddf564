"""What every link does, and the record of its health."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from plantsense.connections.values import Reading, Written
from plantsense.history.source import Window
from plantsense.jobs.learned_units import LearnedUnits
from plantsense.settings import SettingsTable

if TYPE_CHECKING:
    from plantsense.live.site import Site

OK = "ok"
ACCEPTED = "accepted"  # by the server, which does not show the value yet
LINK_DOWN = "the link is down"
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between tries to connect
Pages = AsyncGenerator[pl.DataFrame, None]
Examples = Mapping[str, Sequence[Written]]


class LinkSettings(SettingsTable):
    """A `[links.NAME]` table. Each kind adds its own settings, and says what it can do."""

    can_close_loop: ClassVar[bool] = False  # it can tell whether a reading is current
    has_topics: ClassVar[bool] = False  # it can bring lab results as messages
    is_replay: ClassVar[bool] = False
    shows_write_rights: ClassVar[bool] = False  # without a write

    kind: str

    @property
    def offers_history(self) -> bool:
        return False


class PlantLink(ABC):
    """A subclass is made with the site, its name there, and its settings."""

    settings_class: ClassVar[type[LinkSettings]]

    def __init__(self, site: "Site", name: str) -> None:
        self.name = name
        self.deadline = site.deadline.total_seconds()
        self.destinations = {to: what for link, to, what in site.destinations() if link == name}
        self.tags: list[str] = []
        self.bad_tags: dict[str, str] = {}  # why each gave no reading in the last cycle
        self.loop_tags: set[str] = set()  # of closed loops, which no cache may answer for
        self.valve_steps: dict[str, float] = {}  # the coarsest that will do, by output address
        self.problem = "not connected yet"
        self.warning = ""  # why a link that is up does not bring all its readings
        self.connections = 0
        self.malformed = 0

    @property
    def is_up(self) -> bool:
        return not self.problem

    @property
    def notices(self) -> list[str]:
        """What needs a person, though the link still works."""
        return []

    def use_units(self, learned: LearnedUnits) -> None:  # noqa: B027
        """Convert to a model's units, if the link knows its own. Call before `watch`."""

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
        """Write now or never, and read back. Each address gets `OK`, `ACCEPTED` or its fault."""
        return dict.fromkeys(values, "this link cannot write")

    async def history(self, tags: list[str], window: Window, accuracy: int) -> Pages:
        """Tables of past readings, stamped to within `accuracy`; none if a tag has no history."""
        return
        yield

    @abstractmethod
    async def check(self, examples: Examples, beside_runner: bool) -> list[str]:
        """Connect once and list the problems. `examples` has values for each destination."""

    def _came_up(self) -> None:
        self.connections += 1
        self.problem = ""
