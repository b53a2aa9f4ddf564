"""What each tag does to a fitted sensor, found by experiments on the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.sensor.book import Book
from plantsense.jobs.sensor.engine import Belief, Learner
from plantsense.jobs.sensor.evaluation import Influence
from plantsense.jobs.sensor.features import Features

_STEP = 0.3  # standard deviations


@dataclass
class Probe:
    """`typical` are rows of delayed inputs from all over the training period."""

    features: Features
    learner: Learner
    book: Book
    typical: np.ndarray

    def sensitivity(self) -> np.ndarray:
        """For each tag, half the mean squared change when it is taken from another moment."""
        rows = self._spread(150)
        shuffled = np.random.default_rng(0).permutation(rows)
        usual = self._estimate(rows)
        changed = (self._estimate(np.where(own, shuffled, rows)) for own in self._columns)
        return np.array([np.mean((estimates - usual) ** 2) / 2 for estimates in changed])

    def influence(self, tag: int, name: str, share: float, period: int) -> Influence:
        """A step test, summed up as a gain, a dead time and a lag by the two-point method."""
        rows, (after, steps) = self._spread(24), self._steps
        moved = rows[:, None] + _STEP * steps * self._columns[tag]
        responses = self._estimate(moved.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
        responses -= self._estimate(rows)[:, None]
        shape = np.mean(responses * np.sign(responses.sum(axis=1))[:, None], axis=0)
        peak = int(shape.argmax())
        rise = np.maximum.accumulate(shape[: peak + 1])
        reached = np.array([0.283, 0.632]) * rise[-1]
        early, late = np.interp(reached, rise, after[: peak + 1])
        lag = min(1.5 * (late - early), late)
        per_unit = responses / (_STEP * self.features.scale[tag])
        gain, size = per_unit[:, peak].mean(), np.abs(per_unit[:, peak]).mean()
        return Influence(
            tag=name,
            share=share,
            gain=float(gain),
            one_way=bool(abs(gain) > 0.6 * size),
            dead_time=round(late - lag) * period,
            lag=round(lag) * period,
            after=after * period,
            response=per_unit.mean(axis=0),
        )

    @cached_property
    def belief(self) -> Belief:
        return self.learner.believe(self.book)

    @cached_property
    def _columns(self) -> np.ndarray:
        """For each tag, a mask of its columns."""
        return self.features.owners == np.arange(len(self.features.centre))[:, None]

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        taps = self.features.taps
        after = np.unique(np.geomspace(1, 1.3 * taps.longest + 3, 48).astype(int) - 1)
        return after, taps.after_step(after, len(self.features.centre))

    def _spread(self, count: int) -> np.ndarray:
        return self.typical[:: 1 + len(self.typical) // count]

    def _estimate(self, delayed: np.ndarray) -> np.ndarray:
        now = np.full(len(delayed), self.book.sampled.max())
        return self.belief.predict(now, self.learner.encode(delayed))[0]
