"""Choosing the label whose expected cost is least, when some mistakes cost more than others."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.text import listed

_TRIED_COSTS = np.geomspace(1, 1e4, 161)
_SHOWN_COSTS = (1, 2, 5, 10, 20, 50, 100)


class HeldOutProbabilities(NamedTuple):
    probabilities: np.ndarray  # rows × classes; all zero where no class fits
    truth: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class TradeOff(NamedTuple):
    """What a cost of missing one class gave on held-out rows."""

    name: str
    cost: float
    rows: int  # of the class
    found: int
    other_rows: int
    false_alarms: int  # other rows that got its label


@dataclass(frozen=True)
class Costs:
    """A wrong label costs the true class's entry in `misses`, times how wrong the label is."""

    misses: np.ndarray
    ranks: np.ndarray | None = None  # of ordered grades

    @classmethod
    def of(cls, classes: Sequence[str], misses: Mapping[str, float], order: Sequence[str]) -> Self:
        for name in misses.keys() - classes:
            raise unknown_name("class", name, classes)
        if order and (absent := [name for name in classes if name not in order]):
            raise PlantsenseError(f"--order must have every class, and lacks {listed(absent)}.")
        ranks = np.array([order.index(name) for name in classes]) if order else None
        return cls(np.array([misses.get(name, 1.0) for name in classes]), ranks)

    @cached_property
    def errors(self) -> np.ndarray:
        """True classes × labels: 0 is right, and 1 is as wrong as a label can be."""
        if self.ranks is None:
            return 1 - np.eye(len(self.misses))
        return np.abs(self.ranks - self.ranks[:, None]) / np.ptp(self.ranks)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        return ((probabilities * self.misses) @ self.errors).argmin(axis=1)

    def finding(self, shares: Mapping[int, float], held_out: HeldOutProbabilities) -> Self:
        """With the least costs that find these shares of some classes. Each takes from the rest."""
        costs = self
        for code, share in [*shares.items()] * len(shares):
            own = held_out.probabilities[held_out.truth == code]
            own = own[own.any(axis=1)]
            rows = np.count_nonzero(held_out.truth == code)
            # One row more, as in conformal prediction, so that the share holds on later rows.
            wanted = min(math.ceil(share * (rows + 1)), len(own))
            tried = [costs._with_miss(code, cost) for cost in _TRIED_COSTS]
            found = np.array([np.count_nonzero(each.choose(own) == code) for each in tried])
            costs = tried[np.argmax(found >= min(wanted, found.max()))]
        return costs

    def trade_offs(self, name: str, code: int, held_out: HeldOutProbabilities) -> list[TradeOff]:
        is_own, fits = held_out.truth == code, held_out.probabilities.any(axis=1)
        lines = []
        for cost in sorted({*_SHOWN_COSTS, float(self.misses[code])}):
            given = fits & (self._with_miss(code, cost).choose(held_out.probabilities) == code)
            counts = (
                int(rows.sum()) for rows in (is_own, given & is_own, ~is_own, given & ~is_own)
            )
            lines.append(TradeOff(name, cost, *counts))
        return lines

    def _with_miss(self, code: int, cost: float) -> Self:
        return replace(
            self, misses=np.where(np.arange(len(self.misses)) == code, cost, self.misses)
        )
