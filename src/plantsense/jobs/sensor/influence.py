"""What each tag does to a fitted sensor, found by experiments on the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantsense.jobs.sensor.engine import OnlineLearner, Posterior
from plantsense.jobs.sensor.features import SensorFeatures
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.scale import QualityScale

_STEP = 0.3  # standard deviations


@dataclass(frozen=True)
class TagInfluence:
    """A step test of one tag on the model. Times are in microseconds."""

    tag: str
    share: float  # of the variance of the estimate
    gain: float  # of the target, per unit of the tag
    is_monotonic: bool  # whether the gain has one sign at most operating points
    dead_time: int
    lag: int
    after: np.ndarray
    response: np.ndarray  # the change per unit of the tag, so long `after` the step


@dataclass
class SensitivityAnalysis:
    """`typical` are rows of delayed inputs from all over the training period."""

    features: SensorFeatures
    learner: OnlineLearner
    lab: LabBuffer
    typical: np.ndarray
    scale: QualityScale

    @cached_property
    def variances(self) -> np.ndarray:
        """For each tag, half the mean squared change when it is taken from another moment."""
        rows = self._typical_rows(150)
        shuffled = np.random.default_rng(0).permutation(rows)
        usual = self._estimate(rows)
        changed = (self._estimate(np.where(own, shuffled, rows)) for own in self._columns)
        return np.array([np.mean((estimates - usual) ** 2) / 2 for estimates in changed])

    def step_test(self, tag: int, name: str, period: int) -> TagInfluence:
        """The step response, with a gain, a dead time and a lag by the two-point method."""
        rows, (after, steps) = self._typical_rows(24), self._steps
        moved = rows[:, None] + _STEP * steps * self._columns[tag]
        responses = self._estimate(moved.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
        responses = self.scale.to_lab(responses) - self.scale.to_lab(self._estimate(rows))[:, None]
        shape = np.mean(responses * np.sign(responses.sum(axis=1))[:, None], axis=0)
        peak = int(shape.argmax())
        rise = np.maximum.accumulate(shape[: peak + 1])
        reached = np.array([0.283, 0.632]) * rise[-1]
        early, late = np.interp(reached, rise, after[: peak + 1])
        lag = min(1.5 * (late - early), late)
        per_unit = responses / (_STEP * self.features.scaler.scale[tag])
        gain, size = per_unit[:, peak].mean(), np.abs(per_unit[:, peak]).mean()
        return TagInfluence(
            tag=name,
            share=float(self.variances[tag] / (self.variances.sum() or 1)),
            gain=float(gain),
            is_monotonic=bool(abs(gain) > 0.6 * size),
            dead_time=round(late - lag) * period,
            lag=round(lag) * period,
            after=after * period,
            response=per_unit.mean(axis=0),
        )

    @cached_property
    def posterior(self) -> Posterior:
        return self.learner.posterior(self.lab)

    @cached_property
    def _columns(self) -> np.ndarray:
        """For each tag, a mask of its columns."""
        count = self.features.tag_count
        return self.features.delays.column_tags(count) == np.arange(count)[:, None]

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        delays = self.features.delays
        after = np.unique(np.geomspace(1, 1.3 * delays.longest + 3, 48).astype(int) - 1)
        return after, delays.step_response(after, self.features.tag_count)

    def _typical_rows(self, count: int) -> np.ndarray:
        return self.typical[:: 1 + len(self.typical) // count]

    def _estimate(self, delayed: np.ndarray) -> np.ndarray:
        now = np.full(len(delayed), self.lab.sampled.max())
        return self.posterior.predict(now, self.learner.encode(delayed))[0]
