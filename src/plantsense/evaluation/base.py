"""What every job's evaluation offers to reports, reviews, the fleet and the live page."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Performance
from plantsense.evaluation.significance import has_lower_losses
from plantsense.verdict import Verdict


class Evaluation(ABC):
    """How a model did on data that it had not seen. A subclass is a dataclass of plain figures."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """Decided by the job's `verdict.py`, and nowhere else."""

    @property
    @abstractmethod
    def performance(self) -> Performance:
        """The figures in the terms that all jobs share."""

    @abstractmethod
    def summary(self) -> str:
        """The verdict, then the evidence."""

    def losses_beside(self, others: Sequence[Self]) -> LossSeries:
        """The losses to compare with those of other models that were tested on the same data."""
        return self.performance.losses

    def why_not_comparable(self, losses: LossSeries) -> str:
        """Why the rows of these losses cannot tell two models apart, if they cannot."""
        return ""

    def is_beaten_by(self, candidate: Self, own: LossSeries, other: LossSeries) -> tuple[bool, str]:
        """Whether a candidate is better on the same rows, with words to follow "The new model"."""
        if not other.mean < own.mean:
            return False, "is no better"
        if has_lower_losses(other, own):
            return True, "is better"
        return False, "is no better than chance would explain"

    def why_not_refit(self, losses: LossSeries) -> str:
        """Why a refit must not learn from the rows on which the model had these losses."""
        return ""
