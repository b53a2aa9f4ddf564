"""The one verdict on a model, a review or a table, which every interface shows unchanged."""

from collections.abc import Iterable
from typing import Literal, Self

Level = Literal["good", "doubtful", "bad"]


class Verdict(str):
    """A headline sentence, with its `level` and any further `reasons`, each a sentence.

    It is text, so it prints and compares as its headline.
    """

    level: Level
    reasons: tuple[str, ...]

    def __new__(cls, level: Level, headline: str, reasons: Iterable[str] = ()) -> Self:
        verdict = super().__new__(cls, headline)
        verdict.level, verdict.reasons = level, tuple(reasons)
        return verdict

    def __getnewargs__(self) -> tuple[Level, str]:  # type: ignore[override]
        return self.level, str(self)

    def in_full(self) -> str:
        """The headline and the reasons, one on each line."""
        return "\n".join([self, *self.reasons])
