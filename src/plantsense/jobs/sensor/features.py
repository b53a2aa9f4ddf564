"""From a block of readings to standardised, imputed and delayed inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.jobs.sensor.delays import Delays
from plantsense.numerics.imputation import SeriesImputer, SeriesImputerState
from plantsense.numerics.scaling import Scaler
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OK
from plantsense.runtime.training_data import TrainingData

_ROWS_AT_ONCE = 2000
_PAIRS_TO_LEARN_FROM = 20_000


@dataclass
class SensorFeaturesState:
    imputer: SeriesImputerState
    delays: np.ndarray
    seen: int = 0


@dataclass(frozen=True)
class SensorFeatures:
    scaler: Scaler
    imputer: SeriesImputer
    imputed_up_to: np.ndarray  # for each tag, the highest quality code that is imputed
    delays: Delays

    @classmethod
    def learn(cls, training: TrainingData, delays: Delays) -> Self:
        block = training.block
        rows = _rows_to_learn_from(block)
        now, before = block.values[rows], block.values[rows - 1]
        scaler = tag_scaler(block)
        good = ((block.quality[rows] == OK) & (block.quality[rows - 1] == OK)).all(axis=1)
        pairs = np.hstack([scaler.transform(now), scaler.transform(before)])
        decay = np.full(len(block.tags), np.exp(-16 / max(delays.longest, 1)))
        imputer = SeriesImputer.fit(pairs[good] if good.mean() > 0.3 else pairs, decay)
        # A tag that is often constant may be right when it looks frozen.
        up_to = np.where((now != before).mean(axis=0) > 0.7, FROZEN, MISSING).astype(np.int8)
        up_to *= bool(training.period_micros)  # No sample may depend on the one before it.
        return cls(scaler, imputer, up_to, delays)

    @property
    def tag_count(self) -> int:
        return len(self.imputed_up_to)

    def start(self) -> SensorFeaturesState:
        return SensorFeaturesState(self.imputer.start(), self.delays.start(self.tag_count))

    def run(self, state: SensorFeaturesState, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The delayed inputs, and the variance that imputation leaves in each tag."""
        values = self.scaler.transform(block.values)
        missing = (block.quality != OK) & (block.quality <= self.imputed_up_to)
        variances = self.imputer.run(state.imputer, values, missing)
        delayed = self.delays.run(values, state.delays, state.seen)
        state.seen += len(block)
        return delayed, variances

    def settled(self, readings: np.ndarray) -> np.ndarray:
        """The delayed inputs, once each row of readings has been held for a long time."""
        rows, delays = self.scaler.transform(readings), self.delays
        return np.vstack([delays.run(row[None], delays.start(len(row)), 0) for row in rows])

    def at(self, training: TrainingData, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`run` over the training block, keeping only these rows of it."""
        delayed = np.empty((len(rows), len(self.delays.column_tags(self.tag_count))))
        variances = np.empty((len(rows), self.tag_count))
        for run in training.runs:
            state = self.start()
            for first in range(run.start, run.stop, _ROWS_AT_ONCE):
                end = min(first + _ROWS_AT_ONCE, run.stop)
                outputs = self.run(state, training.block[first:end])
                kept = (first <= rows) & (rows < end)
                delayed[kept], variances[kept] = (output[rows[kept] - first] for output in outputs)
        return delayed, variances


def tag_scaler(block: Block) -> Scaler:
    return Scaler.fit(block.values[_rows_to_learn_from(block)])


def _rows_to_learn_from(block: Block) -> np.ndarray:
    return np.arange(1, len(block), 1 + len(block) // _PAIRS_TO_LEARN_FROM)
