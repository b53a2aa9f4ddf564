"""The options of a classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from plantsense.errors import OptionError, PlantsenseError
from plantsense.jobs.options import EVENTS, JobOptions, method_option
from plantsense.options import Option
from plantsense.options.kinds import Flag, Kind, Number, Several, Tag, Text

NEED_LABELS = ("label", "normal", "independent", "sample_id", "miss_cost", "find", "order")
METHODS = ("auto", "prototypes", "pca-bp", "swarm-pnn")
MOST_STATES = 20


def label_text(value: object) -> str:
    """Numbers are named as people write them: 5, not 5.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


class ClassName(Kind):
    def check(self, value: object) -> str | None:
        return label_text(value) or None


class StateCount(Kind):
    has_numbers = True

    @property
    def parsed_as(self) -> Any:
        return int

    def check(self, value: Any) -> int:
        if Number(2, MOST_STATES).check(value) % 1:
            raise PlantsenseError(f"give a whole number, not {value}.")
        return int(value)


class ClassNames(Kind):
    """Several names, as a list or with commas between them."""

    @property
    def parsed_as(self) -> Any:
        return list[str]

    def check(self, value: Any) -> tuple[str, ...]:
        given = Several(ClassName()).check(value)
        names = tuple(part.strip() for name in given for part in (name or "").split(","))
        if not all(names) or len(set(names)) < len(names):
            raise PlantsenseError(f"name each class once, like A,B,C, not {value!r}.")
        return names


@dataclass(frozen=True)
class ClassNumbers(ClassNames):
    """A number for some classes, as a mapping or as texts like `example`."""

    has_numbers = True

    number: Number
    example: str

    def check(self, value: Any) -> tuple[str, ...]:
        if isinstance(value, Mapping):
            value = [f"{label_text(name)}={number}" for name, number in value.items()]
        texts = Several(Text()).check(value)
        try:
            numbers = by_class(texts)
        except ValueError:
            raise PlantsenseError(f"give a class and a number, like {self.example}.") from None
        for number in numbers.values():
            self.number.check(number)
        return texts


def by_class(texts: Iterable[str]) -> dict[str, float]:
    """From texts like `leak=20` or `leak=90%`."""
    pairs = (text.rsplit("=", 1) for text in texts)
    return {
        name.strip(): float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        for name, number in pairs
    }


@dataclass(eq=False, repr=False)
class ClassifierOptions(JobOptions):
    """Learn to name states, faults or grades."""

    job, class_name, extra_tables = "classifier", "Classifier", (EVENTS,)

    label: Annotated[
        str | None,
        Option("The column that holds the classes. Or give events.", Tag(), is_purpose=True),
    ] = None
    normal: Annotated[
        str | float | None,
        Option("The class of fault-free operation.", ClassName(), is_purpose=True),
    ] = None
    method: Annotated[str, method_option(METHODS)] = "auto"
    independent: Annotated[
        bool | None,
        Option(
            "Whether the rows are separate samples. By default the data decides.",
            Flag(),
            opposite="--over-time",
        ),
    ] = None
    _: KW_ONLY
    discover: Annotated[
        bool,
        Option("Find the operating states in history without labels.", Flag(), is_purpose=True),
    ] = False
    states: Annotated[
        int | None,
        Option(
            "How many states to discover. By default the data decides.",
            StateCount(),
            is_purpose=True,
        ),
    ] = None
    sample_id: Annotated[
        str | None,
        Option("The column that names the sample or batch of each row.", Tag()),
    ] = None
    miss_cost: Annotated[
        Sequence[str] | Mapping[str, float],
        Option(
            "What a miss of a class costs, if other mistakes cost 1: off-spec=20.",
            ClassNumbers(Number(1e-3, 1e6), "off-spec=20"),
            is_purpose=True,
        ),
    ] = ()
    find: Annotated[
        Sequence[str] | Mapping[str, float],
        Option(
            "The share of a class that must be found: off-spec=90%.",
            ClassNumbers(Number(0.01, 0.999, "write a share as 0.9 or 90%"), "off-spec=90%"),
            is_purpose=True,
        ),
    ] = ()
    order: Annotated[
        Sequence[str | float],
        Option(
            "Grades in order, so that a near miss is less wrong: A,B,C.",
            ClassNames(),
            is_purpose=True,
        ),
    ] = ()

    @property
    def has_costs(self) -> bool:
        return bool(self.miss_cost or self.find or self.order)

    def check_options(self) -> None:
        super().check_options()
        if self.sample_id is not None and self.independent is False:
            raise OptionError("sample_id", "it is for separate samples, not for rows over time.")
        if self.states is not None and not self.discover:
            raise OptionError(
                "states", "it is the number of states for --discover, so give that too."
            )
        for name in NEED_LABELS if self.discover else ():
            if getattr(self, name):
                raise OptionError(name, "it is for labelled history, and not for --discover.")
        if both := by_class(self.find).keys() & by_class(self.miss_cost):
            raise OptionError("find", f"it sets the cost of missing {min(both)}, so give only one.")
