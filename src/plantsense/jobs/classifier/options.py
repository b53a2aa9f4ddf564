"""The options of a classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from plantsense.errors import OptionError
from plantsense.jobs.options import EVENTS, JobOptions
from plantsense.options import Option
from plantsense.options.kinds import Choice, Flag, Kind, Tag

METHODS = ("auto", "prototypes", "pca-bp", "swarm-pnn")


def label_text(value: object) -> str:
    """Numbers are named as people write them: 5, not 5.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


class ClassName(Kind):
    def check(self, value: object) -> str | None:
        return label_text(value) or None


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
    method: Annotated[
        str,
        Option(
            f"{', '.join(METHODS)}, or compare to keep the best.",
            Choice("method", (*METHODS, "compare")),
        ),
    ] = "auto"
    independent: Annotated[
        bool | None,
        Option(
            "Whether the rows are separate samples. By default the data decides.",
            Flag(),
            opposite="--over-time",
        ),
    ] = None
    _: KW_ONLY
    sample_id: Annotated[
        str | None,
        Option("The column that names the sample or batch of each row.", Tag()),
    ] = None

    def check_options(self) -> None:
        super().check_options()
        if self.sample_id is not None and self.independent is False:
            raise OptionError("sample_id", "it is for separate samples, not for rows over time.")
