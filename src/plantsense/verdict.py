"""The one verdict on a model, a review or a table, which every interface shows unchanged."""

from collections.abc import Iterable
from typing import Literal, Self

Level = Literal["good", "doubtful", "bad"]


class Verdict(str):
    """A headline sentence, with its `level` and any further `reasons`, each a sentence.

    It is text, so it prints and compares as its headline. `passed` marks a model that is doubtful
    but passed its test: a plainer method does as well, or the model marks the rows in doubt.
    """

    level: Level
    reasons: tuple[str, ...]
    passed: bool

    def __new__(
        cls,
        level: Level,
        headline: str,
        reasons: Iterable[str] = (),
        *,
        passed: bool = False,
    ) -> Self:
        verdict = super().__new__(cls, headline)
        verdict.level, verdict.reasons = level, tuple(reasons)
        verdict.passed = passed
        return verdict

    def __getnewargs__(self) -> tuple[Level, str]:  # type: ignore[override]
        return self.level, str(self)

    @property
    def caution(self) -> str:
        """Why no output of a model with this verdict is `good`; empty if they may be."""
        if self.level == "bad":
            return "the model failed its test"
        return "" if self.level == "good" or self.passed else "the model is unproven"

    def in_full(self) -> str:
        """The headline and the reasons, one on each line."""
        return "\n".join([self, *self.reasons])
