"""From lessons to an engine."""

from dataclasses import dataclass, replace

import numpy as np

from plantsense.jobs.sensor.book import CAPACITY, REJECTED, Book, worth_keeping
from plantsense.jobs.sensor.engine import Learner, SensorEngine
from plantsense.jobs.sensor.evaluation import Influence
from plantsense.jobs.sensor.features import Features
from plantsense.jobs.sensor.history import ROWS
from plantsense.jobs.sensor.influence import Probe
from plantsense.jobs.sensor.lessons import Lessons, Samples
from plantsense.jobs.sensor.methods import Fitter
from plantsense.jobs.sensor.taps import Chain, Lags
from plantsense.runtime.training_data import TrainingData

_MOST_RESULTS = 20_000
_TYPICAL_ROWS = 1500
_INTERVALS_UNTIL_STALE = 20


@dataclass
class SensorFit:
    training: TrainingData  # with only the tags that the engine takes
    engine: SensorEngine
    influences: list[Influence]
    rejected: Lessons


def fit_engine(every_lesson: Lessons, fitter: Fitter) -> SensorFit:
    lessons = every_lesson[worth_keeping(every_lesson.sampled, _MOST_RESULTS)]
    lessons, taps = _without_unused_tags(lessons, fitter.taps(lessons))
    training, count = lessons.training, len(lessons)
    features = Features.learn(training, taps)
    spread = np.linspace(0, len(training.block) - 1, _TYPICAL_ROWS).astype(int)
    delayed, doubts = features.at(training, np.r_[lessons.rows, spread])
    delayed, doubts, typical = delayed[:count], doubts[:count], delayed[count:]

    # Until the model says how much each tag matters, they share the variance equally.
    doubt = doubts.mean(axis=1) * lessons.values.var()
    times = (lessons.sampled - lessons.sampled[0]) / lessons.interval
    learner, distrust = fitter.fit(lessons, Samples(delayed, times, lessons.values, doubt), typical)
    kept = worth_keeping(lessons.sampled, CAPACITY * 9 // 10)
    book = _book(lessons[kept], learner, delayed[kept], doubt[kept], distrust[kept])

    probe = Probe(features, learner, book, typical)
    sensitivity = probe.sensitivity()
    shares = sensitivity / (sensitivity.sum() or 1)
    influences = [
        probe.influence(tag, name, float(shares[tag]), lessons.period)
        for tag, name in enumerate(training.tags)
    ]
    memories = np.array([(each.dead_time + each.lag) / lessons.period for each in influences])
    engine = SensorEngine(
        features=replace(features, fading=np.exp(-1 / (memories + 0.5))),
        learner=learner,
        book=_with_expectations(replace(book, doubt=doubts[kept] @ sensitivity), probe),
        learned=every_lesson.sampled,
        sensitivity=sensitivity,
        period=lessons.period,
        stride=_stride(every_lesson),
        stale_after=_stale_after(every_lesson),
    )
    influences.sort(key=lambda each: -each.share)
    return SensorFit(training, engine, influences, lessons[distrust >= REJECTED])


def _without_unused_tags(lessons: Lessons, taps: Chain | Lags) -> tuple[Lessons, Chain | Lags]:
    if isinstance(taps, Chain):
        return lessons, taps
    used, renumbered = np.unique(taps.tags, return_inverse=True)
    return replace(lessons, training=lessons.training.keep(used)), Lags(renumbered, taps.lags)


def _book(
    lessons: Lessons, learner: Learner, delayed: np.ndarray, doubt: np.ndarray, distrust: np.ndarray
) -> Book:
    """With each distrusted result muted, by an expectation far from it."""
    values, count = lessons.values, len(lessons)
    expected = values + 10 * values.std() * (distrust > 0)
    unknown, eras = np.full(count, np.nan), np.zeros(count, np.int64)
    codes = learner.encode(delayed)
    return Book(lessons.sampled, values, codes, doubt, expected, distrust, unknown, unknown, eras)


def _with_expectations(book: Book, probe: Probe) -> Book:
    expected, doubted = book.values.copy(), book.distrust > 0
    if doubted.any():
        expected[doubted] = probe.belief.predict(book.sampled[doubted], book.codes[doubted])[0]
    return replace(book, expected=expected)


def _stride(lessons: Lessons) -> int:
    """So that the history outlasts a result that is very late."""
    lateness = 3 * max(np.quantile(lessons.reported - lessons.sampled, 0.95), lessons.interval)
    return int(np.ceil(lateness / lessons.period / ROWS))


def _stale_after(lessons: Lessons) -> int:
    delay = np.quantile(lessons.reported - lessons.sampled, 0.95)
    return int(_INTERVALS_UNTIL_STALE * lessons.interval + 2 * delay)
