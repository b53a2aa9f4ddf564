"""What is known of each model after a run."""

import hashlib
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from plantsense.verdict import Level


class Outcome(StrEnum):
    FITTED = "fitted"
    REPLACED = "replaced"
    KEPT = "kept"
    UP_TO_DATE = "up to date"
    FAILED = "failed"


@dataclass(frozen=True)
class TrainingEnd:
    """How far into its table a model has learned, which a model of samples does not keep itself."""

    last: int  # a time in microseconds, or a row of a table without times
    digest: str = ""  # of the rows up to that one, if they have no times


@dataclass(frozen=True)
class ModelRecord:
    """`key` is of the spec that was last fitted. The rest is of the model in force."""

    job: str
    outcome: Outcome
    remark: str = ""
    verdict: str = ""
    level: Level = "bad"
    reasons: tuple[str, ...] = ()
    key: str = ""
    model_digest: str = ""
    training_end: TrainingEnd | None = None

    def for_later_run(self) -> Self:
        """As a later run shows it. Why a refit was not taken holds until something changes."""
        if self.outcome == Outcome.KEPT:
            return self
        remark = f"Replaced in an earlier run. {self.remark}" if self.remark else ""
        return replace(self, outcome=Outcome.UP_TO_DATE, remark=remark)


@dataclass(frozen=True)
class TaskResult:
    """What a worker hands back, with models as the bytes of their files."""

    record: ModelRecord
    in_force: bytes
    candidate: bytes | None = None  # a refit that did not take over


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
