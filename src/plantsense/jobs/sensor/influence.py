"""What each tag does to a fitted sensor, found by experiments on the model."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from plantsense.jobs.sensor.delays import FilteredTags, LaggedTags
from plantsense.jobs.sensor.engine import OnlineLearner, Posterior
from plantsense.jobs.sensor.explanation.signals import regression_signals
from plantsense.jobs.sensor.explanation.uncertainty import collinear_tags, regression_gains
from plantsense.jobs.sensor.features import SensorFeatures
from plantsense.jobs.sensor.lab_buffer import LabBuffer
from plantsense.jobs.sensor.lab_samples import LabSamples
from plantsense.jobs.sensor.scale import QualityScale

_STEP = 0.3  # standard deviations
_QUANTILES = np.linspace(0.02, 0.98, 13)  # of a tag, for its response curve
_NOTABLE_SHARE = 0.05
_MARGIN_90 = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class TagInfluence:
    """A step test of one tag on the model. Times are in microseconds."""

    tag: str
    share: float  # of the variance of the estimate
    gain: float  # the settled change of the target, per unit of the tag
    is_monotonic: bool  # whether the gain has one sign at most operating points
    dead_time: int
    lag: int
    after: np.ndarray
    response: np.ndarray  # the change per unit of the tag, so long `after` the step
    levels: np.ndarray  # values of the tag
    curve: np.ndarray  # the mean settled estimate at each of them
    gain_margin: float = np.nan  # half of the gain's 90% interval
    moves_with: tuple[str, ...] = ()  # tags whose effect cannot be told from this one's
    sign: int = 0  # 1 or -1 if the options fix it

    @property
    def interval(self) -> tuple[float, float]:
        """The gain's 90% interval, which ends at zero if the sign is fixed."""
        lower, upper = self.gain - self.gain_margin, self.gain + self.gain_margin
        return (
            0.0 if self.sign > 0 and lower < 0 else lower,
            0.0 if self.sign < 0 and upper > 0 else upper,
        )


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

    def memories(self) -> np.ndarray:
        """For each tag, roughly its dead time plus its lag, in rows."""
        rows, tags = self._typical_rows(5), range(self.features.tag_count)
        times = (self._stated_times(t) or self._times(self._responses(t, rows)) for t in tags)
        return np.array([sum(each) for each in times])

    def influences(self, samples: LabSamples, delayed: np.ndarray) -> list[TagInfluence]:
        """The largest first. `delayed` are the inputs at the accepted `samples`."""
        training = samples.training
        tags, period, values = training.tags, training.period_micros, training.block.values
        levels = np.quantile(values[:: 1 + len(values) // 5000], _QUANTILES, axis=0)
        settled = self.features.settled(levels)
        found = [
            self._step_test(tag, name, period, levels[:, tag], settled)
            for tag, name in enumerate(tags)
        ]
        main = [self._column_at(tag, each, period) for tag, each in enumerate(found)]
        margins = self._margins(samples, delayed[:, main], found)
        partners = collinear_tags(self.typical[:, main])
        found = [
            replace(
                each,
                gain_margin=float(margin),
                moves_with=tuple(tags[k] for k in others),
                sign=samples.constraints.signs.get(each.tag, 0),
            )
            for each, margin, others in zip(found, margins, partners, strict=True)
        ]
        return sorted(found, key=lambda each: -each.share)

    def _margins(
        self, samples: LabSamples, main: np.ndarray, found: list[TagInfluence]
    ) -> np.ndarray:
        """The sensor's gains can be biased, so each interval holds that of a regression."""
        scaler, results = self.features.scaler, samples.values
        gains = np.array([each.gain for each in found])
        # A slow part of the response counts in the gain, and is the hardest to see.
        slowest = max(
            (each.dead_time + 4 * each.lag for each in found if each.share >= _NOTABLE_SHARE),
            default=0,
        )
        reach = np.clip(slowest / (samples.period or 1), samples.horizon / 2, 2 * samples.horizon)
        regression = regression_gains(regression_signals(samples, scaler, main, reach), results)
        to_lab = np.exp(results).mean() if self.scale.is_log else 1.0
        centres, errors = (to_lab * each[: len(gains)] / scaler.scale for each in regression)
        return np.abs(centres - gains) + _MARGIN_90 * errors

    def _column_at(self, tag: int, found: TagInfluence, period: int) -> int:
        """The tag's column whose mean delay is nearest to that of its response."""
        (after, steps), columns = self._steps, np.flatnonzero(self._columns[tag])
        delays = np.diff(after) @ (1 - steps[:-1, columns]) * period
        return int(columns[np.abs(delays - found.dead_time - found.lag).argmin()])

    def _step_test(
        self, tag: int, name: str, period: int, levels: np.ndarray, settled: np.ndarray
    ) -> TagInfluence:
        """The gain is the mean slope of the response curve."""
        rows, (after, _) = self._typical_rows(24), self._steps
        responses = self._responses(tag, rows)
        dead_time, lag = self._stated_times(tag) or self._times(responses)
        per_unit = responses / (_STEP * self.features.scaler.scale[tag])
        held = np.where(self._columns[tag], settled, rows[:, None]).reshape(-1, rows.shape[1])
        curves = self.scale.to_lab(self._estimate(held)).reshape(len(rows), -1)
        curve, moves, centred = curves.mean(axis=0), np.diff(curves), levels - levels.mean()
        # A tag that is nearly always at one value has no curve.
        gain = curve @ centred / (centred @ centred) if np.ptp(levels) else per_unit[:, -1].mean()
        return TagInfluence(
            tag=name,
            share=float(self.variances[tag] / (self.variances.sum() or 1)),
            gain=float(gain),
            is_monotonic=bool(abs(moves.sum()) >= 0.6 * np.abs(moves).sum()),
            dead_time=dead_time * period,
            lag=round(lag * period),
            after=after * period,
            response=per_unit.mean(axis=0),
            levels=levels,
            curve=curve,
        )

    def _responses(self, tag: int, rows: np.ndarray) -> np.ndarray:
        """For each of the rows, the change of the estimate at the times after a step."""
        _, steps = self._steps
        moved = np.repeat(rows[:, None], 1 + len(steps), axis=1)
        moved[:, 1:, self._columns[tag]] += _STEP * steps[:, self._columns[tag]]
        estimates = self.scale.to_lab(self._estimate(moved.reshape(-1, rows.shape[1])))
        before, after = np.hsplit(estimates.reshape(len(rows), -1), [1])
        return after - before

    def _times(self, responses: np.ndarray) -> tuple[int, float]:
        """The dead time and the lag in rows, by the two-point method."""
        shape = np.mean(responses * np.sign(responses.sum(axis=1))[:, None], axis=0)
        rise, (after, _) = np.maximum.accumulate(shape[: shape.argmax() + 1]), self._steps
        early, late = np.interp(np.array([0.283, 0.632]) * rise[-1], rise, after[: len(rise)])
        lag = min(1.5 * (late - early), late)
        return round(late - lag), round(lag)

    def _stated_times(self, tag: int) -> tuple[int, float] | None:
        """The dead time and the lag in rows, if the model has just one of each for the tag."""
        delays, columns = self.features.delays, self._columns[tag]
        if not isinstance(delays, LaggedTags) or columns.sum() != 1:
            return None
        lag = delays.filter_times[columns].item() if isinstance(delays, FilteredTags) else 0.0
        return delays.lags[columns].item(), lag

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
