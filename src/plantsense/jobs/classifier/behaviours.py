"""How the tags behave in each class: every reading predicted from the readings before it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from plantsense.jobs.classifier.recursions import log_likelihoods
from plantsense.jobs.classifier.shapes import require_array
from plantsense.modelfile.codec import stored_form


@stored_form("class behaviours", version=1)
@dataclass(frozen=True)
class Behaviours:
    """`window @ weights + offsets` is each class's standardised error for each tag.

    A window is some consecutive rows, oldest first, less `centre`, side by side.
    """

    centre: np.ndarray  # tags
    weights: np.ndarray  # window × classes × tags
    offsets: np.ndarray  # classes × tags
    log_scales: np.ndarray  # classes
    precision: np.ndarray  # window × window: what is known of a cell that was not read

    def __post_init__(self) -> None:
        require_array(self.log_scales, len(self.offsets))
        require_array(self.precision, len(self.weights), len(self.weights))

    @cached_property
    def lags(self) -> int:
        return len(self.weights) // len(self.centre) - 1

    def judge(self, windows: np.ndarray, gaps: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The errors (rows × classes × tags) and log likelihoods. `gaps` marks unread cells."""
        errors = (windows @ self._flat).reshape(-1, *self.offsets.shape)
        errors += self.offsets
        if gaps is None or not len(gaps):
            return errors, log_likelihoods(errors, self.log_scales)
        costs = np.zeros(errors.shape[:2])
        changes = np.flatnonzero((gaps[1:] != gaps[:-1]).any(axis=1)) + 1
        for first, end in pairwise([0, *changes.tolist(), len(gaps)]):
            if gaps[first].any():
                rows = slice(first, end)
                costs[rows] = self._excuse(errors[rows], windows[rows], gaps[first])
        return errors, log_likelihoods(errors, self.log_scales) - costs

    def _excuse(self, errors: np.ndarray, windows: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """Integrate the unread cells out, from what the other cells say about them.

        This changes `errors`, and returns what it costs each class in log likelihood.
        """
        surprise, reach, solve, log_volume = self._gap_terms(gap.tobytes())
        expected = errors.transpose(1, 0, 2) - windows @ surprise @ reach
        moves = expected @ solve
        errors[:] = (expected - moves @ reach).transpose(1, 0, 2)
        return np.square(moves).sum(axis=2).T / 2 + log_volume

    @cached_property
    def _gap_terms(self) -> Any:
        @lru_cache(maxsize=16)
        def terms(gap: bytes) -> tuple[np.ndarray, ...]:
            cells = np.flatnonzero(np.frombuffer(gap, bool))
            # In these units the unread cells are independent, with a spread of one.
            units = np.linalg.inv(np.linalg.cholesky(self.precision[np.ix_(cells, cells)]))
            reach = units @ self.weights[cells].transpose(1, 0, 2)
            factor, solved = np.linalg.qr(_over_identity(reach.mT))
            solve = np.linalg.solve(solved, factor[:, : reach.shape[2]].mT).mT
            log_volume = np.log(np.abs(solved.diagonal(axis1=1, axis2=2))).sum(axis=1)
            return self.precision[:, cells] @ units.T, reach, solve, log_volume

        return terms

    @cached_property
    def _flat(self) -> np.ndarray:
        return self.weights.reshape(len(self.weights), -1)


def _over_identity(matrices: np.ndarray) -> np.ndarray:
    count, _, width = matrices.shape
    return np.concatenate([matrices, np.broadcast_to(np.eye(width), (count, width, width))], axis=1)


def windows_of(rows: np.ndarray, lags: int) -> np.ndarray:
    """For each row that has `lags` rows before it, those and itself side by side."""
    if len(rows) <= lags + 1:
        return rows[: None if len(rows) > lags else 0].reshape(-1, (lags + 1) * rows.shape[1])
    return np.hstack([rows[lag : len(rows) - lags + lag] for lag in range(lags + 1)])
