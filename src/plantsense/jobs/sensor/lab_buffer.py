"""The lab results that a sensor stores."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class LabBuffer:
    """One row per sample, in order of arrival."""

    sampled: np.ndarray
    values: np.ndarray
    encoded: np.ndarray  # the inputs at the sample time, as the learner encodes them
    input_variance: np.ndarray  # what imputed inputs add to the variance of the estimate there
    expected: np.ndarray  # the value predicted from the other results
    outlier_weight: np.ndarray  # 0 to 1: the share of its innovation that is taken for lab error
    rejected: np.ndarray
    errors: np.ndarray  # from the estimate shown then, in standard deviations; NaN if unknown
    missed: np.ndarray  # 1 if it fell outside the interval, 0 if inside; NaN if unknown
    segments: np.ndarray  # the count of confirmed level shifts before it

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*[column[rows] for column in vars(self).values()])

    def appended(self, **row: float | np.ndarray) -> Self:
        return type(self)(*[inserted(old, len(old), row[n]) for n, old in vars(self).items()])

    def newest(self, count: int) -> np.ndarray:
        """The rows of the latest samples, oldest first."""
        return np.argsort(self.sampled, kind="stable")[-count:]


def inserted(column: np.ndarray, place: int, cell: float | np.ndarray) -> np.ndarray:
    """`np.insert`, which is several times slower."""
    longer = np.empty((len(column) + 1, *column.shape[1:]), column.dtype)
    longer[:place], longer[place] = column[:place], cell
    if place < len(column):
        longer[place + 1 :] = column[place:]
    return longer


def thin_older(sampled: np.ndarray, count: int, newest: int) -> np.ndarray:
    """The rows of `count` samples: all of the `newest`, and older ones spread evenly."""
    order = np.argsort(sampled, kind="stable")
    if len(order) <= count:
        return order
    older = np.linspace(0, len(order) - newest - 1, count - newest).round().astype(int)
    return np.concatenate([order[older], order[-newest:]])
