"""The lab results that a sensor remembers, and how far it trusts each."""

from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from plantsense.modelfile.codec import stored_form

COVERAGE = 0.9
NORMAL_WIDTH = NormalDist().inv_cdf(0.5 + COVERAGE / 2)
CAPACITY = 1200
REJECTED = 0.5  # the distrust from which a result counts as set aside
_DOUBT_FROM = 4.0  # standard errors
_ERRORS_REMEMBERED = 100
_RESULTS_COMPARED = 25
_PRIOR_ERRORS = 1.25 * np.array([NormalDist().inv_cdf(0.5 + (k + 0.5) / 40) for k in range(20)])


class Fallback(NamedTuple):
    result: float
    say: float
    reach: float

    def pull(self, estimates: np.ndarray) -> np.ndarray:
        """A move far beyond the model's recent errors is the plant's, and is left to show."""
        return self.say * np.clip(self.result - estimates, -self.reach, self.reach)


@stored_form("sensor book", version=1)
@dataclass(frozen=True)
class Book:
    """One row per sample, in order of arrival."""

    sampled: np.ndarray
    values: np.ndarray
    codes: np.ndarray  # the inputs at the sample time, as the learner encodes them
    doubt: np.ndarray  # the variance that bad inputs add there
    expected: np.ndarray  # what the other results say of it
    distrust: np.ndarray  # 0 to 1: the share of its surprise that is put down to the lab
    errors: np.ndarray  # its distance from the estimate shown then, in spreads; NaN if unknown
    missed: np.ndarray  # 1 if it fell outside the interval, 0 if inside; NaN if unknown
    eras: np.ndarray  # counts the confirmed shifts in level before it

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = (field.name for field in fields(self))
        return type(self)(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @property
    def rejected(self) -> np.ndarray:
        return self.distrust >= REJECTED

    def newest(self, count: int) -> np.ndarray:
        """The rows of the latest samples, oldest first."""
        return np.argsort(self.sampled, kind="stable")[-count:]

    def width(self) -> float:
        """How many spreads hold 90% of recent errors. A few notional errors start it off."""
        rows = self.newest(4 * _ERRORS_REMEMBERED)
        rows = rows[np.isfinite(self.errors[rows])]
        weights = np.exp(-np.arange(len(rows))[::-1] / _ERRORS_REMEMBERED)
        # While errors grow, past ones understate the next: aim higher by the excess of misses.
        judged = weights**2 * (np.isfinite(self.missed[rows]) & ~self.rejected[rows])
        excess = judged @ np.nan_to_num(self.missed[rows] - (1 - COVERAGE)) / (judged.sum() + 20)
        level = np.clip(COVERAGE + excess, 0.86, 0.97)
        errors = np.concatenate([_PRIOR_ERRORS, np.abs(self.errors[rows])])
        weights = np.concatenate([np.full(len(_PRIOR_ERRORS), 0.25), weights])
        order = errors.argsort()
        reached = weights[order].cumsum()
        # One more error is yet to come, and it may be the largest.
        return float(np.interp(level * (reached[-1] + 0.5), reached, errors[order]))

    def fallback(self) -> Fallback | None:
        """The last trusted result, if such results have lately beaten the model."""
        rows = self.newest(4 * _RESULTS_COMPARED)
        rows = rows[~self.rejected[rows]]
        values, tested = self.values[rows], np.isfinite(self.missed[rows[1:]])
        weights = tested * np.exp(-np.arange(len(tested))[::-1] / _RESULTS_COMPARED)
        if weights.sum() < 5:
            return None
        misses = tested * np.abs(values - self.expected[rows])[1:]
        # The handicap, half a standard error, keeps chance from giving it a say.
        plain = weights @ np.abs(np.diff(values)) * (1 + 0.5 / np.sqrt(weights.sum()))
        if plain >= weights @ misses:
            return None
        return Fallback(values[-1], 1 - (plain / (weights @ misses)) ** 2, 2 * misses.max())

    def widest_error(self, expected: float) -> float:
        """A cap on the standard error, so that strange inputs cannot excuse an absurd result."""
        trusted = self.values[~self.rejected]
        return max(1.2 * trusted.std(), abs(expected - trusted.mean()) / 2)

    def bounds(self, margin: float) -> tuple[float, float]:
        """The range of the trusted results, widened at each end by a share of itself."""
        trusted = self.values[~self.rejected]
        low, high = trusted.min(), trusted.max()
        never_negative = low >= 0 and len(trusted) >= 50
        more = margin * (high - low)
        return max(low - more, 0 if never_negative else -np.inf), high + more


def distrust_of(surprise: np.ndarray) -> np.ndarray:
    """Zero up to four standard errors, then rising towards one."""
    return 1 - (_DOUBT_FROM / np.maximum(np.abs(surprise), _DOUBT_FROM)) ** 2


def distrust_among(errors: np.ndarray) -> np.ndarray:
    """`distrust_of` errors whose scale is known only from themselves."""
    scale = np.quantile(np.abs(errors), COVERAGE) / NORMAL_WIDTH
    return distrust_of(errors / scale) if scale else np.zeros(len(errors))


def first_distrust(values: np.ndarray) -> np.ndarray:
    """A first, rough distrust of results that are far from their neighbours in time."""
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(values, 3, "reflect"), 7)
    return distrust_among(values - np.median(np.delete(neighbours, 3, axis=1), axis=1))


def worth_keeping(sampled: np.ndarray, count: int) -> np.ndarray:
    """The rows of `count` samples: the newest third in full, and the older spread evenly."""
    order = np.argsort(sampled, kind="stable")
    if len(order) <= count:
        return order
    recent = count // 3
    older = np.linspace(0, len(order) - recent - 1, count - recent).round().astype(int)
    return np.concatenate([order[older], order[-recent:]])
