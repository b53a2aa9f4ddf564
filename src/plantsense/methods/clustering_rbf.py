"""The nearest-neighbour clustering RBF network of Chen Xianzhong et al."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from sklearn.base import RegressorMixin

from plantsense.errors import PlantsenseError
from plantsense.methods import leader
from plantsense.methods.inputs import (
    ScaledEstimator,
    regression_data,
    require_counts,
    require_positive,
    rms_radius,
)
from plantsense.methods.kernels import distance_blocks, gaussian_averages, relative_exp
from plantsense.methods.validation import CV, Folds, make_folds, sample

WIDTHS_PER_RADIUS = (1.0, 2.0, 4.0)
RIDGES = np.logspace(2, -6, 9)
MAX_SHRINKS = 30
PATIENCE = 4
MAX_TUNING_ROWS = 2_000
MAX_WEIGHT_ROWS = 20_000
TARGET_MARGIN = 0.25


class ClusteringRBF(RegressorMixin, ScaledEstimator):
    """`f(x) = Σ wᵢ·gᵢ / Σ gᵢ` with `gᵢ = exp(-‖x - cᵢ‖² / width²)`.

    A row farther than `radius` from every centre becomes one. The weights start as the mean
    target of each centre's rows, and least squares refines them. It fails when many inputs are
    irrelevant, since all inputs have the same weight.

    Args:
        radius: In standard deviations, or in the inputs' units without `standardize`. None shrinks
            it by 0.8 while validation improves.
        width: None validates 1, 2 and 4 times the radius.
        ridge: How firmly the weights are held to their starting values. None validates it.
        tolerance: The error target, as a share of y's spread, at which the radius stops shrinking.
        monotone: With one input, make the curve only rise or only fall, as a controller needs.
        max_centres: `fit` widens the radius to stay within it; `partial_fit` stops adding.
        standardize: Scale each input to unit variance.
        cv: A number of blocks of consecutive rows, a splitter, or (train, test) index pairs.
            Rows sorted by their input need a shuffling splitter.

    Attributes:
        centres_: (centres, inputs), scaled.
        weights_, counts_: (centres,).
        radius_, width_, ridge_: The settings in use.
        target_range_, target_margin_: The least and largest target seen, and the share of this
            range by which a prediction may lie outside it.

    >>> x = np.linspace(0, 3, 50)[:, None]
    >>> ClusteringRBF(radius=0.3).fit(x, np.sin(x[:, 0])).predict([[1.5]]).round(2)
    array([1.])
    """

    def __init__(
        self,
        radius: float | None = None,
        *,
        width: float | None = None,
        ridge: float | None = None,
        tolerance: float = 0.005,
        monotone: bool = False,
        max_centres: int = 400,
        standardize: bool = True,
        cv: CV = 5,
    ) -> None:
        self.radius = radius
        self.width = width
        self.ridge = ridge
        self.tolerance = tolerance
        self.monotone = monotone
        self.max_centres = max_centres
        self.standardize = standardize
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        require_positive(radius=self.radius, width=self.width, ridge=self.ridge)
        require_positive(tolerance=self.tolerance)
        require_counts(max_centres=self.max_centres)
        X, y = regression_data(self, X, y)
        if self.monotone and X.shape[1] > 1:
            raise PlantsenseError(f"A monotone network takes one input, not {X.shape[1]}.")
        rows = self._learn_scaling(X, self.standardize)
        radius, width, self.ridge_ = self._choose_settings(rows, y)
        self.centres_, labels, self.radius_ = leader.cluster(rows, radius, self.max_centres, False)
        self.width_ = self.width or width * self.radius_ / radius
        self.counts_ = np.bincount(labels)
        self.target_range_, self.target_margin_ = np.array([y.min(), y.max()]), TARGET_MARGIN
        kept = sample(len(y), MAX_WEIGHT_ROWS)
        self.weights_ = self._fit_weights(
            np.bincount(labels, y) / self.counts_, rows[kept], y[kept]
        )
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn further rows. The first call is `fit`: it fixes the scaling and the settings."""
        if not hasattr(self, "weights_"):
            return self.fit(X, y)
        X, y = regression_data(self, X, y, reset=False)
        rows, known = self._scaled(X), len(self.centres_)
        # Past rows are not kept. Each centre replaces its rows, with the present output as target.
        inputs = np.vstack([self.centres_, rows])
        targets = np.append(self._outputs(self.centres_), y)
        repeats = np.append(self.counts_, np.ones(len(y)))
        self.centres_, labels = leader.extend(
            self.centres_, self.counts_, rows, self.radius_, self.max_centres, False
        )
        joined = np.bincount(labels, minlength=known)
        start = np.append(self.weights_, np.bincount(labels, y)[known:] / joined[known:])
        self.counts_ = joined + np.pad(self.counts_, (0, len(joined) - known))
        seen = np.append(self.target_range_, y)
        self.target_range_ = np.array([seen.min(), seen.max()])
        self.weights_ = self._fit_weights(start, inputs, targets, repeats)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return _bounded(self._outputs(self._queries(X)), self.target_range_, self.target_margin_)

    def _outputs(self, rows: np.ndarray) -> np.ndarray:
        return gaussian_averages(rows, self.centres_, self.weights_[:, None], self.width_**-2)[:, 0]

    def _fit_weights(
        self, start: np.ndarray, rows: np.ndarray, y: np.ndarray, repeats: np.ndarray | None = None
    ) -> np.ndarray:
        gram, moments = _normal_equations(self.centres_, self.width_, start, rows, y, repeats)
        return self._solve(self.centres_, start, gram, moments, np.array([self.ridge_]))[:, 0]

    def _solve(
        self,
        centres: np.ndarray,
        start: np.ndarray,
        gram: np.ndarray,
        moments: np.ndarray,
        ridges: np.ndarray,
    ) -> np.ndarray:
        """The weights for each ridge: (centres, ridges)."""
        values, vectors = np.linalg.eigh(gram)
        eigenvalues = np.maximum(values, 1e-14 * values[-1])[:, None] + ridges
        weights = start[:, None] + vectors @ ((moments @ vectors)[:, None] / eigenvalues)
        if self.monotone:
            for column, roots in zip(weights.T, np.sqrt(eigenvalues.T), strict=True):
                column[:] = _monotone_weights(column, centres[:, 0], roots[:, None] * vectors.T)
        return weights

    def _choose_settings(self, rows: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
        if self.radius and self.width and self.ridge:
            return self.radius, self.width, self.ridge
        kept = sample(len(y), MAX_TUNING_ROWS)
        folds = make_folds(self.cv, rows, y, kept, by_class=False)
        rows, y = rows[kept], y[kept]
        ridges = np.array([self.ridge]) if self.ridge else RIDGES
        ridges = ridges[::3] if self.monotone else ridges  # each then costs a constrained solve
        radii = rms_radius(rows) * leader.SHRINK ** np.arange(MAX_SHRINKS)
        best_error, without_gain = np.inf, 0
        for radius in [self.radius] if self.radius else radii.tolist():
            widths = [self.width] if self.width else [radius * k for k in WIDTHS_PER_RADIUS]
            errors, finest = self._errors(rows, y, folds, radius, widths, ridges)
            without_gain += 1
            if errors.min() < 0.99 * best_error:  # more centres must lower the error by 1%
                width, ridge = np.unravel_index(errors.argmin(), errors.shape)
                best = radius, widths[width], float(ridges[ridge])
                best_error, without_gain = errors.min(), 0
            # Search longer while the centres are too few to explain half of the variance.
            patience = PATIENCE if best_error < 0.5 * y.var() else 2 * PATIENCE
            if finest or without_gain >= patience or best_error <= self.tolerance**2 * y.var():
                break
        return best

    def _errors(
        self,
        rows: np.ndarray,
        y: np.ndarray,
        folds: Folds,
        radius: float,
        widths: list[float],
        ridges: np.ndarray,
    ) -> tuple[np.ndarray, bool]:
        """Mean squared held-out errors (widths, ridges), and whether no more centres can come."""
        errors, finest = np.zeros((len(widths), len(ridges))), True
        for train, test in folds:
            centres, labels, used = leader.cluster(rows[train], radius, self.max_centres, False)
            finest &= used > radius or len(centres) == len(train)
            start = np.bincount(labels, y[train]) / np.bincount(labels)
            for error, width in zip(errors, widths, strict=True):
                system = _normal_equations(centres, width, start, rows[train], y[train])
                weights = self._solve(centres, start, *system, ridges)
                outputs = gaussian_averages(rows[test], centres, weights, width**-2)
                error += np.square(_bounded(outputs, y, TARGET_MARGIN).T - y[test]).sum(axis=1)
        return errors / max(1, sum(len(test) for _, test in folds)), finest


def _normal_equations(
    centres: np.ndarray,
    width: float,
    start: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    repeats: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`G'G` and `G'(y - G·start)` for the normalised activations G."""
    gram, moments = np.zeros((len(centres), len(centres))), np.zeros(len(centres))
    roots = np.ones(len(y)) if repeats is None else np.sqrt(repeats)
    for part, block in distance_blocks(rows, centres, -(width**-2), rows=1024):
        activations = relative_exp(block)
        activations *= (roots[part] / activations.sum(axis=1))[:, None]
        gram += activations.T @ activations
        moments += (roots[part] * y[part] - activations @ start) @ activations
    return gram, moments


def _monotone_weights(weights: np.ndarray, positions: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """The nearest weights that only rise or only fall with position, which makes the curve do so.

    They are a level plus steps of one sign; the level is projected out.
    """
    rises = np.diff(weights[positions.argsort()])
    if (rises >= 0).all() or (rises <= 0).all():
        return weights
    steps = 1.0 * (positions[:, None] >= np.sort(positions)[1:])
    level = metric.sum(axis=1)
    level_of = level @ metric / (level @ level)
    steps -= level_of @ steps
    base = level_of @ weights
    design, wanted = metric @ steps, metric @ (weights - base)
    fits = {sign: nnls(sign * design, wanted, maxiter=50 * len(weights)) for sign in (1, -1)}
    sign = min(fits, key=lambda sign: fits[sign][1])
    return base + sign * steps @ fits[sign][0]


def _bounded(outputs: np.ndarray, targets: np.ndarray, margin: float) -> np.ndarray:
    """Wide units have large weights that cancel on the data, but not far from it."""
    low, high = targets.min(), targets.max()
    return outputs.clip(low - margin * (high - low), high + margin * (high - low))
