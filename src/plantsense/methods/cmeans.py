"""The arithmetic of fuzzy c-means."""

import numpy as np

from plantsense.methods.kernels import Points, squared_distances

FUZZINESS = 2.0
BLOCK_ROWS = 4_096
TINY = 1e-100  # stands for a squared distance of zero


def memberships(rows: np.ndarray, centres: np.ndarray, fuzziness: float = FUZZINESS) -> np.ndarray:
    """(rows, centres); each row sums to 1."""
    return _from_distances(squared_distances(rows, centres).T.copy(), fuzziness).T


class CMeans:
    """The steps of fuzzy c-means on fixed rows, which are prepared once, in cache-sized blocks."""

    def __init__(self, rows: np.ndarray, fuzziness: float = FUZZINESS) -> None:
        self.count, self.fuzziness = len(rows), fuzziness
        parts = np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
        self.blocks = [(part, Points(part)) for part in parts]

    def step(self, centres: np.ndarray) -> np.ndarray:
        sums, totals = np.zeros(centres.shape), np.zeros((len(centres), 1))
        for rows, points in self.blocks:
            weights = _from_distances(points.distances(centres), self.fuzziness)
            weights **= self.fuzziness
            sums += weights @ rows
            totals += weights.sum(axis=1, keepdims=True)
        return np.divide(sums, totals, out=centres.copy(), where=totals > 0)

    def objective(self, centres: np.ndarray) -> float:
        blocks = (points.distances(centres).clip(0) for _, points in self.blocks)
        power = self.fuzziness
        return float(sum(np.vdot(_from_distances(d.copy(), power) ** power, d) for d in blocks))

    def xie_beni(self, centres: np.ndarray) -> float:
        """The Xie-Beni index. Unlike the objective, it does not always fall with more clusters."""
        gaps = squared_distances(centres, centres)
        np.fill_diagonal(gaps, np.inf)
        closest = float(gaps.min())
        return self.objective(centres) / (self.count * closest) if 0 < closest < np.inf else np.inf


def _from_distances(distances: np.ndarray, fuzziness: float) -> np.ndarray:
    """Squared distances to memberships, in place. Both are (centres, rows), which sums fastest."""
    shares = distances.clip(TINY, np.inf, out=distances)
    if fuzziness == 2:
        np.divide(1, shares, out=shares)
    else:  # relative to the nearest centre, since a high power would overflow
        np.power(shares.min(axis=0) / shares, 1 / (fuzziness - 1), out=shares)
    shares *= 1 / shares.sum(axis=0)
    return shares
