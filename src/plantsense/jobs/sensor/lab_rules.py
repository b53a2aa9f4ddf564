"""How a sensor uses lab results. A model file stores every number of these rules."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.numerics.scaling import robust_std

COVERAGE = 0.9
_normal_quantile = NormalDist().inv_cdf


@dataclass(frozen=True)
class IntervalRule:
    """Calibrates the interval on recent errors, weighted exponentially by their age."""

    coverage: float = COVERAGE
    memory: int = 100  # results, for the weight to fall by the factor e
    window: int = 400
    prior_errors: np.ndarray = field(  # quantiles of a half-normal, a little too wide
        default_factory=lambda: (
            1.25 * np.array([_normal_quantile(k / 80) for k in range(41, 80, 2)])
        )
    )
    prior_error_weight: float = 0.25
    prior_results: int = 20  # counted as missing the interval at just the intended rate
    quantile_range: tuple[float, float] = (0.86, 0.97)

    @property
    def normal_width(self) -> float:
        return _normal_quantile(0.5 + self.coverage / 2)

    def width(self, lab: LabBuffer) -> float:
        """Half the width of the interval, in predicted standard deviations."""
        rows = lab.newest(self.window)
        rows = rows[np.isfinite(lab.errors[rows])]
        weights, missed = np.exp(np.arange(1 - len(rows), 1) / self.memory), lab.missed[rows]
        # While errors grow, past ones understate the next: raise the quantile by the excess misses.
        is_counted = np.isfinite(missed) & ~lab.rejected[rows]
        counted = weights[is_counted] ** 2
        excess = counted @ (missed[is_counted] - (1 - self.coverage))
        excess /= counted.sum() + self.prior_results
        lowest, highest = self.quantile_range
        quantile = min(max(self.coverage + excess, lowest), highest)
        prior_weights = np.full(len(self.prior_errors), self.prior_error_weight)
        errors = np.concatenate([self.prior_errors, np.abs(lab.errors[rows])])
        weights = np.concatenate([prior_weights, weights])
        order = errors.argsort()
        cumulative = weights[order].cumsum()
        # The next error may be the largest, so it counts half.
        return float(np.interp(quantile * (cumulative[-1] + 0.5), cumulative, errors[order]))


@dataclass(frozen=True)
class OutlierRule:
    """Tells wrong results from real level shifts, and says which values are plausible."""

    threshold: float = 4.0  # standard errors
    rejected_from: float = 0.5  # outlier weight
    max_error_in_stds: float = 1.2  # of the accepted results
    max_error_share: float = 0.5  # of the prediction's distance from their mean
    results_for_new_level: int = 3
    results_for_known_level: int = 2
    known_level_margin: float = 0.2  # of the range of the accepted results
    least_shift_ratio: float = 0.3  # of the smallest innovation of a shift to its largest
    results_for_nonnegative: int = 50

    def weight(self, innovations: np.ndarray) -> np.ndarray:
        """Zero up to `threshold` standard errors, then rising towards one."""
        return 1 - (self.threshold / np.maximum(np.abs(innovations), self.threshold)) ** 2

    def max_error(self, lab: LabBuffer, expected: float) -> float:
        """A cap on the standard error, so that unusual inputs cannot excuse an absurd result."""
        accepted = lab.values[~lab.rejected]
        distance = abs(expected - accepted.mean())
        return max(self.max_error_in_stds * accepted.std(), self.max_error_share * distance)

    def bounds(self, lab: LabBuffer, margin: float) -> tuple[float, float]:
        """The range of the accepted results, widened at each end by a share of itself."""
        accepted = lab.values[~lab.rejected]
        low, high = accepted.min(), accepted.max()
        nonnegative = low >= 0 and len(accepted) >= self.results_for_nonnegative
        more = margin * (high - low)
        return max(low - more, 0 if nonnegative else -np.inf), high + more

    def confirm_shift(self, lab: LabBuffer) -> LabBuffer:
        """If the latest results are all similar outliers, accept them as a new segment."""
        low, high = self.bounds(lab, self.known_level_margin)
        rows = lab.newest(self.results_for_known_level)
        if not np.all((low <= lab.values[rows]) & (lab.values[rows] <= high)):
            rows = lab.newest(self.results_for_new_level)
        if not lab.outlier_weight[rows].all():
            return lab
        innovations = lab.values[rows] - lab.expected[rows]
        ratios = innovations / np.abs(innovations).max() * np.sign(innovations[0])
        if not ratios.min() > self.least_shift_ratio:
            return lab
        weight, segments = lab.outlier_weight.copy(), lab.segments.copy()
        weight[rows], segments[rows] = 0, segments.max() + 1
        return replace(
            lab, outlier_weight=weight, rejected=lab.rejected & (weight > 0), segments=segments
        )


def outlier_weights(residuals: np.ndarray) -> np.ndarray:
    """`OutlierRule.weight` for residuals whose scale is estimated from themselves."""
    scale = robust_std(residuals)
    return OutlierRule().weight(residuals / scale) if scale else np.zeros(len(residuals))


def is_rejected(outlier_weight: np.ndarray) -> np.ndarray:
    return outlier_weight >= OutlierRule.rejected_from


class Fallback(NamedTuple):
    """The last accepted result, and its weight in the estimate."""

    result: float
    weight: float
    limit: float  # a difference far beyond the model's recent errors is real, and must show

    def correction(self, estimates: np.ndarray) -> np.ndarray:
        return self.weight * np.clip(self.result - estimates, -self.limit, self.limit)


@dataclass(frozen=True)
class FallbackRule:
    """Moves the estimate towards the last result, if that has lately predicted better."""

    memory: int = 25  # results, for the weight to fall by the factor e
    window: int = 100
    fewest_results: float = 5.0
    margin: float = 0.5  # standard errors, so that chance gives the last result no weight
    limit: float = 2.0  # times the model's largest recent error
    uncertain_above: float = 0.25  # the weight of the last result

    def fallback(self, lab: LabBuffer) -> Fallback | None:
        rows = lab.newest(self.window)
        rows = rows[~lab.rejected[rows]]
        values, tested = lab.values[rows], np.isfinite(lab.missed[rows[1:]])
        weights = tested * np.exp(-np.arange(len(tested))[::-1] / self.memory)
        if weights.sum() < self.fewest_results:
            return None
        errors = tested * np.abs(values - lab.expected[rows])[1:]
        baseline = weights @ np.abs(np.diff(values)) * (1 + self.margin / np.sqrt(weights.sum()))
        if baseline >= (model := weights @ errors):
            return None
        return Fallback(values[-1], 1 - (baseline / model) ** 2, self.limit * errors.max())
