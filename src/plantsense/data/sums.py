"""Finding a few columns of which a target is a weighted sum, to within their rounding."""

from dataclasses import dataclass

import numpy as np

from plantsense.data.stretches import resolution
from plantsense.numerics.gaussian import ridge_precision

_MOST_TERMS = 6
_LOG_SIGNIFICANCE = np.log(1e-6)


def rounding_errors(values: np.ndarray) -> np.ndarray:
    """The standard error that rounding has put in each column. A few set levels are exact."""
    steps = [resolution(column) * (len(np.unique(column[:200])) > 8) for column in values.T]
    return np.array(steps) / np.sqrt(12)


@dataclass
class LinearDependence:
    """A search in `values`, whose last column is the target. NaN is allowed."""

    values: np.ndarray
    errors: np.ndarray

    def __post_init__(self) -> None:
        self.known = np.isfinite(self.values)
        counts = np.maximum(self.known.sum(axis=0), 1)
        centred = np.where(self.known, self.values, 0)
        centred = np.where(self.known, centred - centred.sum(axis=0) / counts, 0)
        self.scaled = centred / np.maximum(np.sqrt((centred**2).sum(axis=0) / counts), 1e-300)

    def find(self) -> list[int]:
        """The columns of an exact sum, or none."""
        for terms in ([], self._best_pair(), self._strongest()):
            for _ in range(_MOST_TERMS):
                if terms and self._is_exact(terms):
                    return self._pruned(terms)
                terms = [*terms, *self._best_next(terms)]
        return []

    def _pruned(self, terms: list[int]) -> list[int]:
        for term in terms[::-1]:
            fewer = [other for other in terms if other != term]
            terms = fewer if fewer and self._is_exact(fewer) else terms
        return sorted(terms)

    def _best_pair(self) -> list[int]:
        """A small difference of two large flows follows neither of them alone."""
        x, y, known = self.scaled[:, :-1], self.scaled[:, -1:], self.known[:, :-1].astype(float)
        # Entry i, j of each matrix is taken over the rows where both columns are known.
        counts = np.maximum(known.T @ known, 1)
        x_sums, y_sums = x.T @ known, (known * y).T @ known
        both = x.T @ x - x_sums * x_sums.T / counts
        own = (x**2).T @ known - x_sums**2 / counts
        with_y = (x * y).T @ known - x_sums * y_sums / counts
        spread = (known * y**2).T @ known - y_sums**2 / counts
        explained = with_y**2 * own.T + with_y.T**2 * own - 2 * both * with_y * with_y.T
        denominator = (own * own.T - both**2) * spread
        usable = (denominator > 1e-9 * counts**3) & (counts >= max(8, len(y) / 4))
        gains = np.where(usable, explained / np.maximum(denominator, 1e-9), 0)
        return sorted({int(k) for k in np.unravel_index(gains.argmax(), gains.shape)})

    def _strongest(self) -> list[int]:
        """The clear terms of a fit on all the columns, where there are rows enough for one."""
        x, y = self.scaled[:, :-1], self.scaled[:, -1]
        if len(y) < 1.5 * x.shape[1] + 10:
            return []
        inverse = ridge_precision(x.T @ x, 1e-7)
        weights = inverse @ (x.T @ y)
        t_values = (
            np.abs(weights) / np.sqrt(np.abs(np.diag(inverse))) / (np.std(y - x @ weights) + 1e-9)
        )
        return [int(k) for k in np.argsort(-t_values)[:30] if t_values[k] > 5]

    def _best_next(self, terms: list[int]) -> list[int]:
        """The column that leaves least unexplained, each judged on the rows where it is known."""
        rows = self.known[:, terms].all(axis=1)
        x, known = self.scaled[rows, :-1], self.known[rows, :-1].astype(float)
        base = np.column_stack([np.ones(len(x)), self.scaled[rows][:, [*terms, -1]]])
        size, counts = base.shape[1], known.sum(axis=0)
        if size > _MOST_TERMS + 3:
            return []
        # One small matrix of products for each column: the base, the target, and then the column.
        grams = np.empty((x.shape[1], size + 1, size + 1))
        products = (base[:, :, None] * base[:, None, :]).reshape(len(x), size * size)
        grams[:, :-1, :-1] = (known.T @ products).reshape(-1, size, size)
        grams[:, -1, :-1] = grams[:, :-1, -1] = x.T @ base
        grams[:, -1, -1] = (x**2).sum(axis=0)
        left = 1 / np.abs(np.linalg.inv(grams + 1e-7 * np.eye(size + 1))[:, -2, -2])
        left = np.where(counts >= max(size + 8, len(x) / 4), left / np.maximum(counts, 1), np.inf)
        left[terms] = np.inf
        return [int(left.argmin())] if np.isfinite(left.min()) else []

    def _is_exact(self, terms: list[int]) -> bool:
        columns = [*terms, -1]
        rows = np.unique(self.values[:, columns][self.known[:, columns].all(axis=1)], axis=0)
        if len(rows) < len(terms) + 6:
            return False
        weights, left, spread = trimmed_fit(rows)
        rounding = np.hypot(np.linalg.norm(weights * self.errors[terms]), self.errors[-1])
        # Coarse rounding could hide real noise, so more is tolerated only in a plain sum.
        is_plain = len(terms) > 1 and np.allclose(np.abs(weights), 1, atol=0.03)
        if (
            not spread
            or left > min(1.2 * rounding, (0.2 if is_plain else 0.01) * spread) + 1e-9 * spread
        ):
            return False
        # The chance that some such set of all these columns would fit so few rows by luck.
        free = len(rows) - len(terms) - 1
        log_p_value = len(terms) * np.log(self.values.shape[1]) + free * np.log(
            2 * left / spread + 1e-9
        )
        return bool(log_p_value < _LOG_SIGNIFICANCE)


def trimmed_fit(rows: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Weights, residual and spread of the target, leaving out a few rows that were retyped."""
    kept = np.ones(len(rows), bool)
    for _ in range(3):
        centred = rows - rows[kept].mean(axis=0)
        scale = np.maximum(centred[kept, :-1].std(axis=0), 1e-300)
        x, y = centred[:, :-1] / scale, centred[:, -1]
        weights = np.linalg.lstsq(x[kept], y[kept])[0]
        residuals, used = np.abs(y - x @ weights), kept
        kept = residuals <= 2 * np.quantile(residuals, 0.95, method="higher")
    free = max(used.sum() - x.shape[1] - 1, 1)
    return (
        weights / scale,
        float(np.sqrt(np.sum(residuals[used] ** 2) / free)),
        float(y[used].std()),
    )
