"""What a report is made of. All text is plain: it is escaped when the page is rendered."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantsense.reports.chart import Chart
from plantsense.verdict import Level, Verdict


@dataclass(frozen=True)
class Link:
    """A hyperlink."""

    text: str
    path: str  # relative to the page, with forward slashes


@dataclass(frozen=True)
class Badge:
    """A word in the colour of its level."""

    text: str
    level: Level


@dataclass(frozen=True)
class Bar:
    """A figure with a bar beside it. `share` is its length, from 0 to 1."""

    text: str
    share: float
    strong: bool = True


@dataclass(frozen=True)
class Shade:
    """A cell coloured in proportion to `share`."""

    text: str
    share: float
    level: Level


@dataclass(frozen=True)
class Name:
    """A tag, with its description in small print."""

    text: str
    description: str = ""


Cell = str | Link | Badge | Bar | Shade | Name


@dataclass(frozen=True)
class Listing:
    """A table."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Facts:
    """Names, each with its value."""

    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Printed:
    """Text in a fixed font, folded away under its title."""

    title: str
    text: str


Content = str | Chart | Listing | Facts | Printed


@dataclass(frozen=True)
class Section:
    """A heading, an introduction and the content under them."""

    title: str
    text: str
    blocks: Sequence[Content]


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Page:
    """The verdict, a few figures, then the evidence. A section without blocks is left out."""

    kind: str
    title: str
    verdict: Verdict
    subtitle: str = ""
    tiles: Sequence[Tile] = ()
    sections: Sequence[Section] = ()

    @property
    def charts(self) -> list[Chart]:
        return [b for section in self.sections for b in section.blocks if isinstance(b, Chart)]
