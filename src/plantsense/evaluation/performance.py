"""The one figure by which each job is followed over time. Lower is better."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from plantsense.evaluation.losses import LossSeries
from plantsense.text import number, percent


@dataclass(frozen=True)
class Metric:
    """A measure of error, and how much it may grow.

    The limit is `factor` times the fit's figure plus `slack`, and at most `largest_rise` above it.
    """

    name: str
    unit: str | None  # None for a share of the rows; else the figure is a root mean square
    factor: float
    slack: float = 0.0
    item: str = "row"
    fewest: int = 20  # items, for a figure to be judged
    aim: float | None = None  # replaces the fit's figure, if the user set one
    other_cause: str = ""  # what to rule out before the model is refitted
    largest_rise: float = np.inf

    def limit(self, expected: float) -> float:
        """A higher figure is worse by enough to matter."""
        return min(self.factor * expected + self.slack, expected + self.largest_rise)

    def of(self, losses: LossSeries) -> float:
        return losses.mean if self.unit is None else float(np.sqrt(losses.mean))

    def text(self, figure: float) -> str:
        return percent(figure) if self.unit is None else number(figure, self.unit)


@dataclass(frozen=True)
class Performance:
    """An evaluation in the terms that all jobs share."""

    metric: Metric
    losses: LossSeries
    _: KW_ONLY
    plain_name: str = ""  # of the baseline, whose losses are `plain`
    plain: LossSeries = field(default_factory=LossSeries)
    minor_tags: frozenset[str] = frozenset()  # inputs whose change does no harm
    cautions: list[str] = field(default_factory=list)  # each a reason to watch the model
    remarks: list[str] = field(default_factory=list)
    urgent: str = ""  # what must be said before any figure, such as an alarm that is on
    why_unscored: str = "it gave no answer on any new row."
