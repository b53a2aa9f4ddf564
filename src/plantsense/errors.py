"""The one error that users are meant to see."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class PlantsenseError(ValueError):
    """Bad input, in one sentence that names the cause and what to do about it."""


def unknown_name(kind: str, name: str, known: Iterable[str], advice: str = "") -> PlantsenseError:
    """The error for a tag, method or the like that does not exist, with the nearest that do."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=3, cutoff=0)
    hint = ", ".join(repr(by_folded[option]) for option in nearest)
    parts = f"There is no {kind} {name!r}", hint and f"nearest: {hint}", advice
    return PlantsenseError("; ".join(filter(None, parts)) + ".")


class AmbiguityError(PlantsenseError):
    """A file that can be read in several ways. Each of `answers` names one, with its options."""

    def __init__(self, message: str, answers: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(message, answers)
        self.message, self.answers = message, answers

    def __str__(self) -> str:
        return self.message


class OptionError(PlantsenseError):
    """A wrong value for the named option, so that each interface can point at it in its own way."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(option, problem)
        self.option, self.problem = option, problem

    def __str__(self) -> str:
        return f"{self.option}: {self.problem}"
