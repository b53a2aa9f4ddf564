"""From a block of readings to standardised, gap-filled, delayed inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantsense.jobs.sensor.stand_ins import stand_in
from plantsense.jobs.sensor.taps import Chain, Lags
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OK
from plantsense.runtime.training_data import TrainingData

_ROWS_AT_ONCE = 2000
_PAIRS_TO_LEARN_FROM = 20_000


@stored_form("sensor features state", version=1)
@dataclass
class FeaturesState:
    stand_ins: np.ndarray
    taps: np.ndarray
    seen: int = 0


@stored_form("sensor features", version=1)
@dataclass(frozen=True)
class Features:
    """`weights`, `noise` and `fading` are those of `dynamics.stand_ins`."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    noise: np.ndarray
    fading: np.ndarray
    lost_up_to: np.ndarray  # the worst quality code that is replaced, for each tag
    taps: Chain | Lags

    @classmethod
    def learn(cls, training: TrainingData, taps: Chain | Lags) -> Self:
        block = training.block
        rows = np.arange(1, len(block), 1 + len(block) // _PAIRS_TO_LEARN_FROM)
        now, before = block.values[rows], block.values[rows - 1]
        centre, scale = now.mean(axis=0), now.std(axis=0)
        scale[scale <= 1e-12 * np.abs(centre)] = 1.0
        sound = ((block.quality[rows] == OK) & (block.quality[rows - 1] == OK)).all(axis=1)
        pairs = np.hstack([(now - centre) / scale, (before - centre) / scale])
        weights, noise = _regress_each_on_the_rest(pairs[sound] if sound.mean() > 0.3 else pairs)
        # A tag that often holds still may be telling the truth when it looks frozen.
        lost_up_to = np.where((now != before).mean(axis=0) > 0.7, FROZEN, MISSING).astype(np.int8)
        fading = np.full(len(centre), np.exp(-16 / max(taps.longest, 1)))
        return cls(centre, scale, weights, noise, fading, lost_up_to, taps)

    @property
    def owners(self) -> np.ndarray:
        return self.taps.owners(len(self.centre))

    def start(self) -> FeaturesState:
        """What came before the first row is unknown, so every tag starts in doubt."""
        tags = len(self.centre)
        stand_ins = np.array([np.full(tags, np.nan), np.ones(tags), np.ones(tags)])
        return FeaturesState(stand_ins, self.taps.start(tags))

    def run(self, state: FeaturesState, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The delayed inputs, and the variance that stand-ins leave in each tag."""
        values = (block.values - self.centre) / self.scale
        lost = (block.quality != OK) & (block.quality <= self.lost_up_to)
        doubt = stand_in(values, lost, self.weights, self.noise, self.fading, state.stand_ins)
        delayed = self.taps.run(values, state.taps, state.seen)
        state.seen += len(block)
        return delayed, doubt

    def at(self, training: TrainingData, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`run` over the training block, keeping only these rows of it."""
        delayed = np.empty((len(rows), len(self.owners)))
        doubt = np.empty((len(rows), len(self.centre)))
        for run in training.runs:
            state = self.start()
            for first in range(run.start, run.stop, _ROWS_AT_ONCE):
                end = min(first + _ROWS_AT_ONCE, run.stop)
                outputs = self.run(state, training.block[first:end])
                kept = (first <= rows) & (rows < end)
                delayed[kept], doubt[kept] = (output[rows[kept] - first] for output in outputs)
        return delayed, doubt


def _regress_each_on_the_rest(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and residual variance for each tag of a row, given all else in it and the last."""
    count, width = pairs.shape
    shrinkage = 1e-5 + 0.01 * width / count
    precision = np.linalg.inv(pairs.T @ pairs / count + shrinkage * np.eye(width))[: width // 2]
    noise = 1 / precision.diagonal()
    return np.eye(width // 2, width) - precision * noise[:, None], noise
