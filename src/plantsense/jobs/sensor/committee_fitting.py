"""Fitting the default learner."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plantsense.jobs.sensor.book import REJECTED, distrust_among, first_distrust, worth_keeping
from plantsense.jobs.sensor.committee import Committee
from plantsense.jobs.sensor.kernel import Kernel
from plantsense.jobs.sensor.lessons import Lessons, Samples
from plantsense.jobs.sensor.posterior import Member
from plantsense.jobs.sensor.taps import Chain
from plantsense.jobs.sensor.tuning import Tuner
from plantsense.jobs.sensor.views import Filtered, Weighted

_RESULTS_TO_TUNE_ON = 1200
_EVALUATIONS = 24
_MOST_DIMENSIONS = 24


class CommitteeFitter:
    """Keeps its tuners, so that a second fit on more results starts from the first."""

    def __init__(self) -> None:
        self._tuners: list[Tuner] = []
        self._inputs: object = None

    def taps(self, lessons: Lessons) -> Chain:
        return Chain.reaching(lessons.horizon)

    def fit(
        self, lessons: Lessons, samples: Samples, typical: np.ndarray
    ) -> tuple[Committee, np.ndarray]:
        tags = lessons.training.tags
        samples = samples._replace(delayed=samples.delayed.reshape(len(lessons), -1, len(tags)))
        inputs, evaluations = (tags, samples.delayed.shape[1]), _EVALUATIONS // 2
        if inputs != self._inputs:
            self._tuners, self._inputs = _tuners(*samples.delayed.shape[1:]), inputs
            evaluations = _EVALUATIONS
        judge, *others = self._tuners
        distrust = first_distrust(samples.values)
        for _ in range(2):
            judge.tune(_trusted(samples, distrust), evaluations // 2)
            distrust = distrust_among(judge.surprises(samples, distrust < REJECTED))
        trusted = _trusted(samples, distrust)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda tuner: tuner.tune(trusted, evaluations), others))
        fitted = [_member(tuner, trusted, typical) for tuner in self._tuners]
        width = max(projection.shape[1] for _, projection in fitted)
        projection = np.hstack([np.pad(p, [(0, 0), (0, width - p.shape[1])]) for _, p in fitted])
        members = [member for member, _ in fitted]
        return Committee(members, projection, lessons.interval), distrust


def _tuners(taps: int, tags: int) -> list[Tuner]:
    """Unlike enough that their errors partly cancel."""
    return [
        Tuner(Weighted(taps, tags, size=0.3, leeway=1.0), smooth=1.0, warps=True),
        Tuner(Filtered(taps, tags, filters=2), smooth=1.0, warps=True),
        Tuner(Weighted(taps, tags, size=1.0, leeway=1.5), smooth=0.0, warps=False),
    ]


def _trusted(samples: Samples, distrust: np.ndarray) -> Samples:
    samples = samples.take(distrust < REJECTED)
    return samples.take(worth_keeping(samples.times, _RESULTS_TO_TUNE_ON))


def _member(tuner: Tuner, samples: Samples, typical: np.ndarray) -> tuple[Member, np.ndarray]:
    """The tuned process, and a projection onto the directions in which its points vary most."""
    taps, tags = samples.delayed.shape[1:]
    projection = tuner.points(tuner.x, np.eye(taps * tags).reshape(-1, taps, tags))
    points = typical @ projection
    directions = np.linalg.eigh(points.T @ points)[1][:, ::-1]
    projection = projection @ directions[:, :_MOST_DIMENSIONS]
    points = samples.delayed.reshape(len(samples.values), -1) @ projection
    likeness = Kernel.likeness(points, points)
    np.fill_diagonal(likeness, 0)
    novelty = max(float(np.median(1 - likeness.max(axis=1))), 1e-4)
    return Member(tuner.kernel(tuner.x), tuner.warp(tuner.x, samples.values), novelty), projection
