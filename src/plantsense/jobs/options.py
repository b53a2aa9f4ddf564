"""What the options of every job declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

from plantsense.data.options import Selection
from plantsense.io.options import ReadingOptions, ReadOptions, site_wide
from plantsense.options import Option, options_of
from plantsense.options.kinds import Choice


class ExtraTable(NamedTuple):
    """A table that `fit`, `evaluate` and `review` may take beside the plant data."""

    name: str
    noun: str
    help: str
    reader: str  # a function of `io.reading`
    several_files: bool

    @property
    def reading_option(self) -> Option:
        text = f"A reading option for the {self.noun} alone: sheet=Results."
        return Option(text, ReadingOptions(), name=f"{self.name}_reading")

    def reading(self, given: Mapping[str, Any]) -> ReadOptions:
        """The site-wide reading options among those `given`, under this table's own."""
        return cast(ReadOptions, {**site_wide(given), **given.get(self.reading_option.name, {})})

    def read(self, paths: Any, options: ReadOptions) -> Any:
        from plantsense.io import reading  # It needs polars, and --help does not.

        return getattr(reading, self.reader)(paths, **options)


LAB = ExtraTable("lab", "lab results", "A lab sheet; may be given again.", "read", True)
EVENTS = ExtraTable(
    "events",
    "list of events",
    "For a classifier: a file with the start, end and label of each event.",
    "read_events",
    False,
)
EXTRA_TABLES = (LAB, EVENTS)


def method_option(methods: Sequence[str]) -> Option:
    text = f"{', '.join(methods)}, or compare to keep the best."
    return Option(text, Choice("method", (*methods, "compare")))


@dataclass(kw_only=True, eq=False, repr=False)
class JobOptions(Selection):
    """The docstring of each subclass is the help of its `fit` command."""

    job: ClassVar[str]
    class_name: ClassVar[str]
    extra_tables: ClassVar[tuple[ExtraTable, ...]] = ()

    def selection(self, **changes: Any) -> Selection:
        """The options that choose data, with any changes."""
        options = self.get_params()
        return Selection(**{name: options[name] for name in options_of(Selection)} | changes)
