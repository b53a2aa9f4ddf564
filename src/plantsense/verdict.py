"""The one verdict on a model, a review or a table, which every interface shows unchanged."""

from collections.abc import Iterable
from typing import Literal, Self

Level = Literal["good", "doubtful", "bad"]


class Verdict(str):
    """A headline sentence, with its `level` and any further `reasons`, each a sentence.

    It is text, so it prints and compares as its headline. `only_no_better` marks a model that
    passed its test, and is doubtful only because a plainer method does as well.
    """

    level: Level
    reasons: tuple[str, ...]
    only_no_better: bool

    def __new__(
        cls,
        level: Level,
        headline: str,
        reasons: Iterable[str] = (),
        *,
        only_no_better: bool = False,
    ) -> Self:
        verdict = super().__new__(cls, headline)
        verdict.level, verdict.reasons = level, tuple(reasons)
        verdict.only_no_better = only_no_better
        return verdict

    def __getnewargs__(self) -> tuple[Level, str]:  # type: ignore[override]
        return self.level, str(self)

    @property
    def caution(self) -> str:
        """Why no output of a model with this verdict is `good`; empty if they may be."""
        if self.level == "bad":
            return "the model failed its test"
        return "" if self.level == "good" or self.only_no_better else "the model is unproven"

    def in_full(self) -> str:
        """The headline and the reasons, one on each line."""
        return "\n".join([self, *self.reasons])
