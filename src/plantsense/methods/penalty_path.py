"""An LS-SVR's exact cross-validated error for many penalties C, at about the cost of one."""

import numpy as np
from scipy.linalg import lapack

from plantsense.methods.validation import Folds

FEW_FOLDS = 7  # up to here, reducing each fold's kernel beats diagonalising the whole
WORKSPACE = 64  # per row, which lets LAPACK work in blocks


def held_out_errors(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, folds: Folds
) -> np.ndarray:
    """The mean squared error over all tested rows, for each penalty."""
    if len(folds) <= FEW_FOLDS and min(len(train) for train, _ in folds) > 1:
        misses = [_refitted(kernel, y, penalties, *fold) for fold in folds]
    else:
        misses = _downdated(kernel, y, penalties, folds)
    return np.square(np.vstack(misses)).mean(axis=0)


def _refitted(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """One fold's misses, (test, penalties). With `K = Q·T·Q'`, each C is a tridiagonal solve."""
    own = kernel.take(train, axis=0).take(train, axis=1).T
    packed, diagonal, beside, scales, _ = lapack.dsytrd(
        own, lower=1, lwork=WORKSPACE * len(train), overwrite_a=1
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotated(columns: np.ndarray, transposed: bool) -> np.ndarray:
        how, room = "T" if transposed else "N", columns.shape[1]  # too thin to gain from blocks
        rest = lapack.dormqr("L", how, reflectors, scales, columns[1:], room)[0]
        return np.vstack([columns[:1], rest])

    sides = rotated(np.column_stack([y[train], np.ones(len(train))]), transposed=True)
    solved = [lapack.dgtsv(beside, diagonal + 1 / c, beside, sides)[3] for c in penalties]
    for_y, for_ones = np.transpose(solved)
    bias = (sides[:, 1] @ for_y) / (sides[:, 1] @ for_ones)
    alphas = rotated(for_y - bias * for_ones, transposed=False)
    return y[test, None] - kernel[test].take(train, axis=1) @ alphas - bias


def _downdated(
    kernel: np.ndarray, y: np.ndarray, penalties: np.ndarray, folds: Folds
) -> list[np.ndarray]:
    """Every fold's misses from one eigendecomposition.

    With `α = H·y` fitted on all rows, a model fitted without the rows I misses them by
    `H[I, I]⁻¹ α[I]`.
    """
    values, vectors = np.linalg.eigh(kernel)
    gains = 1 / (np.maximum(values, 0) + 1 / penalties[:, None])
    for_y, for_ones = (gains * (side @ vectors) @ vectors.T for side in (y, np.ones(len(y))))
    total = for_ones.sum(axis=1)
    alphas = for_y - for_ones * (for_y.sum(axis=1) / total)[:, None]
    misses = []
    for train, test in folds:
        out = np.setdiff1d(np.arange(len(y)), train)
        held, missed = vectors[out], np.empty((len(out), len(penalties)))
        for k, gain in enumerate(gains):
            half = held * np.sqrt(gain)
            block = half @ half.T - np.outer(for_ones[k, out], for_ones[k, out] / total[k])
            missed[:, k] = np.linalg.solve(block, alphas[k, out])
        misses.append(missed[out.searchsorted(test)])
    return misses
