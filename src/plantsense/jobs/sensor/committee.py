"""The default learner: a few Gaussian processes that see the inputs differently, averaged."""

from dataclasses import dataclass

import numpy as np

from plantsense.jobs.sensor.blending import blend, traits, weigh
from plantsense.jobs.sensor.book import Book
from plantsense.jobs.sensor.posterior import Member, Posterior
from plantsense.methods.kernels import Points
from plantsense.modelfile.codec import stored_form

_ROWS_AT_ONCE = 32


@stored_form("sensor committee", version=1)
@dataclass(frozen=True)
class Committee:
    """`projection` takes delayed inputs to every member's points, side by side."""

    members: list[Member]
    projection: np.ndarray
    interval: float

    def encode(self, delayed: np.ndarray) -> np.ndarray:
        return delayed @ self.projection

    def believe(self, book: Book) -> "Consensus":
        return Consensus(self, book)


class Consensus:
    """The members' posteriors, each with a say that follows its recent errors."""

    def __init__(self, committee: Committee, book: Book) -> None:
        self._interval = committee.interval
        self._anchor: int | None = None
        width = book.codes.shape[1] // len(committee.members)
        self._posteriors = [
            Posterior(member, slice(k * width, (k + 1) * width), committee.interval, book)
            for k, member in enumerate(committee.members)
        ]
        self._gather(book)

    def extend(self, book: Book) -> None:
        for posterior in self._posteriors:
            posterior.extend(book)
        self._gather(book)

    def predict(self, times: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if times[0] >= self._sampled[-1]:
            return self._predict_from(self._sampled[-1], times, codes)
        # Rows among the samples, as when the training period is replayed, go by the one before.
        anchors = self._sampled[(np.searchsorted(self._sampled, times, "right") - 1).clip(min=0)]
        estimates, variances = np.empty((2, len(times)))
        for anchor in np.unique(anchors):
            rows = anchors == anchor
            estimates[rows], variances[rows] = self._predict_from(anchor, times[rows], codes[rows])
        return estimates, variances

    def _predict_from(
        self, anchor: int, times: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if anchor != self._anchor:
            parts = zip(
                *(posterior.seen_from(anchor) for posterior in self._posteriors), strict=True
            )
            self._anchor, (self._curve, self._line, self._biases) = anchor, map(np.array, parts)
        points = codes.reshape(len(codes), len(self._posteriors), -1).transpose(1, 0, 2)
        curves = np.empty((*points.shape[:2], 3))
        for first in range(0, len(codes), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            curves[:, rows] = weigh(self._points.distances(points[:, rows]), self._curve)
        ages = np.abs(times - anchor) / self._interval
        return blend(ages, curves, points @ self._line, self._biases, self._traits)

    def _gather(self, book: Book) -> None:
        claims, misses = np.array([posterior.track_record() for posterior in self._posteriors]).T
        says = (misses.min() / misses) ** 2 if misses.all() else np.ones(len(misses))
        members = [posterior.member for posterior in self._posteriors]
        self._traits = np.array(list(map(traits, members, claims, says / says.sum())))
        self._points = Points(np.array([posterior.points for posterior in self._posteriors]))
        self._sampled, self._anchor = np.sort(book.sampled), None
