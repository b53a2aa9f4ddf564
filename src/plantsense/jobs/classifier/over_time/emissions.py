"""The three emission models: how likely a row is in each class."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantsense.jobs.classifier.ensemble.pooling import ClassifierEnsemble
from plantsense.jobs.classifier.over_time.autoregression import ClassAutoregression, windows_of
from plantsense.jobs.classifier.over_time.recursions import (
    DYNAMIC,
    ROW_CLASSIFIER,
    STATIC,
    class_residuals,
)
from plantsense.jobs.classifier.over_time.settings import HMMSettings
from plantsense.jobs.classifier.shapes import require_array
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING

_CELLS_AT_ONCE = 200_000


@dataclass
class PreviousRows:
    """The last few rows less the centre, and which of their cells were missing, if any."""

    rows: np.ndarray
    missing: np.ndarray | None = None


class EmissionScores(NamedTuple):
    logs: np.ndarray  # log likelihoods: models × rows × classes
    dynamic: np.ndarray  # residuals, given the rows before: rows × classes × tags
    static: np.ndarray  # the same for each row by itself
    example_rows: np.ndarray  # of each class

    def residuals_under(self, codes: np.ndarray, normal: int, settings: HMMSettings) -> np.ndarray:
        return class_residuals(
            self.logs,
            self.dynamic,
            self.static,
            codes,
            normal,
            settings.static_weight,
            settings.relative_error / np.sqrt(self.example_rows),
            self.example_rows < settings.few_examples * self.static.shape[2],
            settings.largest_explained,
        )


@dataclass(frozen=True)
class EmissionModels:
    """`dynamic` misses a drift so slow that the rows before have drifted too; `static` sees it.

    Both are linear. `row_classifier` knows classes that look different in each operating mode.
    """

    dynamic: ClassAutoregression
    static: ClassAutoregression  # without lags
    row_classifier: ClassifierEnsemble | None
    log_priors: np.ndarray  # of the classes in the row classifier's training rows
    row_classes: np.ndarray  # for each class, the class whose score by the row classifier it gets
    example_rows: np.ndarray  # of each class
    frozen_is_symptom: np.ndarray  # for each tag; otherwise a frozen reading counts as missing

    def __post_init__(self) -> None:
        require_array(self.frozen_is_symptom, len(self.dynamic.centre), kind=bool)
        require_array(self.row_classes, len(self.log_priors), kind=np.int64)
        require_array(self.example_rows, len(self.log_priors))

    def start(self) -> PreviousRows:
        return PreviousRows(np.empty((0, len(self.frozen_is_symptom))))

    def pieces(self, block: Block) -> list[Block]:
        """The block in pieces whose residuals, for every class and tag, take little memory."""
        size = max(_CELLS_AT_ONCE // self.dynamic.offsets.size, 1)
        if len(block) <= size:
            return [block]
        return [block[first : first + size] for first in range(0, len(block), size)]

    def score(self, previous: PreviousRows, block: Block, settings: HMMSettings) -> EmissionScores:
        """`previous` is updated."""
        rows, missing = block.values - self.dynamic.centre, self._missing(block.quality)
        logs = np.zeros((3, len(block), len(self.log_priors)))
        static, logs[STATIC] = self.static.score(rows, missing, settings)
        windows, missing_windows = self._windows(previous, rows, missing)
        warm_up = len(block) - len(windows)
        dynamic, logs[DYNAMIC, warm_up:] = self.dynamic.score(windows, missing_windows, settings)
        if warm_up:
            # These rows have too few before them. They are much alike, so they count as one.
            logs[DYNAMIC, :warm_up] = logs[STATIC, :warm_up] / self.dynamic.lags
            dynamic = np.concatenate([static[:warm_up], dynamic])
        if self.row_classifier is not None:
            features = self.row_classifier.features.transform(block.values, missing)
            (member,) = self.row_classifier.members
            logs[ROW_CLASSIFIER] = (member.scores(features) - self.log_priors)[:, self.row_classes]
        return EmissionScores(logs, dynamic, static, self.example_rows)

    def _missing(self, quality: np.ndarray) -> np.ndarray | None:
        if not np.count_nonzero(quality):
            return None
        missing = (quality == MISSING) | ((quality == FROZEN) & ~self.frozen_is_symptom)
        return missing if np.count_nonzero(missing) else None

    def _windows(
        self, previous: PreviousRows, rows: np.ndarray, missing: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        lags, missing_windows = self.dynamic.lags, None
        if missing is not None or previous.missing is not None:
            parts = ((previous.missing, previous.rows), (missing, rows))
            missing = np.vstack([np.zeros(r.shape, bool) if m is None else m for m, r in parts])
            previous.missing = missing[-lags:].copy() if missing[-lags:].any() else None
            missing_windows = windows_of(missing, lags)
        rows = np.concatenate([previous.rows, rows])
        previous.rows = rows[-lags:].copy()
        return windows_of(rows, lags), missing_windows
