"""Walking decision trees that are stored as arrays."""

import numpy as np

from plantsense.numerics.compiled import compiled


@compiled
def sum_of_leaves(
    rows: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    """For each row, the sum over the trees of the row of `leaves` that it reaches.

    A row of `splits` is a column and the nodes for "at most the threshold" and "above it".
    A node `n` below zero is leaf `-1 - n`; any other comes after its parent.
    """
    total = np.zeros((len(rows), leaves.shape[1]))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while node >= 0:
                side = 1 if rows[row, splits[node, 0]] <= thresholds[node] else 2
                node = splits[node, side]
            for column in range(leaves.shape[1]):
                total[row, column] += leaves[-1 - node, column]
    return total
