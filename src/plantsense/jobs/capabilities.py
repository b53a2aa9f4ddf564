"""What a model may be able to do, so that its callers need not know its job."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, Protocol

import polars as pl


class LabUse(NamedTuple):
    """A model that learns from the lab as it runs."""

    analyses: tuple[str, ...]  # its target first, then any that are inputs
    delay: timedelta  # from sampling to the result, where that is not known
    ranges: dict[str, tuple[float, float]]  # of each analysis, at the fit


class ControlLoop(NamedTuple):
    """A model whose `output` is a valve position. Its stream's state has `take_over()`."""

    controlled: str
    manipulated: str
    limits: tuple[float, float]
    rate_limit: float | None  # the largest move in a minute
    setpoint: float | str | None

    @property
    def setpoint_column(self) -> str:
        """Where a table has the set point."""
        return self.setpoint if isinstance(self.setpoint, str) else "setpoint"


class Abilities(NamedTuple):
    """What a person may do with a fitted model, beyond running and checking it."""

    has_gains: bool = False  # and `what_if`
    has_loop: bool = False
    can_export: bool = False
    can_accept: bool = False
    accepted: str = ""  # in words, what was accepted as normal since the fit
    states: Sequence[str] = ()  # that were discovered, and that `edit_states` can change


class Alarm(NamedTuple):
    """What one output row means to an operator."""

    is_on: bool
    detail: str  # the suspects, or the name of the fault
    is_diagnosis: bool = False  # whether another detail is another alarm


class FaultCounter(Protocol):
    """Tells a second fault from the one that is in alarm already."""

    def new_fault(self, time: int, output: Mapping[str, Any]) -> str:
        """Take each output row in turn. The suspects if a second fault begins; else empty."""


class ChangeList(Protocol):
    """The lasting changes that a running stream has found, which a person may accept as normal."""

    def changes(self) -> dict[str, str]:
        """For each changed tag, by how much and since when."""

    def suspects(self, output: Mapping[str, Any]) -> list[str]: ...

    def accepted(self) -> list[str]:
        """In words, the oldest first."""

    def accept(self, tags: Sequence[str], output: Mapping[str, Any], note: str) -> None:
        """How the tags behave in the last rows, of which `output` is the last."""

    def undo(self, number: int) -> None:
        """Take back one of `accepted`, counted from 1."""


class OutputSummary(Protocol):
    """What `predict` prints about the outputs, gathered a batch at a time."""

    def add(self, outputs: pl.DataFrame) -> None: ...

    def text(self) -> str: ...
