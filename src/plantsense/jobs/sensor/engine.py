"""The sensor at work: estimates with intervals, and what it does with each lab result."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from plantsense.data.lab import reach
from plantsense.jobs.sensor.book import (
    CAPACITY,
    NORMAL_WIDTH,
    Book,
    distrust_of,
    worth_keeping,
)
from plantsense.jobs.sensor.features import Features, FeaturesState
from plantsense.jobs.sensor.history import History
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2000
_SAY_WORTH_TELLING = 0.25


class Belief(Protocol):
    """What a learner makes of a book. It is rebuilt from the book, and never saved."""

    def predict(self, times: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The estimate, and a variance that need only be right up to a factor."""

    def extend(self, book: Book) -> None:
        """Take in the last row of a book that is otherwise the one already known."""


class Learner(Protocol):
    def encode(self, delayed: np.ndarray) -> np.ndarray:
        """As much of the delayed inputs as the learner needs."""

    def believe(self, book: Book) -> Belief: ...


class Outlook:
    """All that follows from a book."""

    def __init__(self, belief: Belief, book: Book) -> None:
        self.belief, self.width, self.bounds = belief, book.width(), book.bounds(margin=1.0)
        self.fallback = book.fallback()
        newest = book.newest(1)[0]
        self.newest, self.disputed = int(book.sampled[newest]), book.rejected[newest]


@stored_form("sensor state", version=1)
@dataclass
class SensorState:
    features: FeaturesState
    history: History
    book: Book

    def __post_init__(self) -> None:
        self.outlook: Any = None


@stored_form("sensor engine", version=1)
@dataclass(frozen=True)
class SensorEngine:
    """Times are in microseconds."""

    features: Features
    learner: Learner
    book: Book
    learned: np.ndarray  # the sample time of every training result, remembered or not
    sensitivity: np.ndarray  # the variance of the estimate that is due to each tag
    period: int
    stride: int  # of the history
    stale_after: int

    def start(self) -> SensorState:
        history = History(self.stride, np.empty((0, 3 + self.book.codes.shape[1])))
        return SensorState(self.features.start(), history, self.book)

    def prepare(self, state: SensorState) -> None:
        self._outlook(state)

    def restart(self, state: SensorState) -> None:
        state.features = self.features.start()

    def run(self, state: SensorState, block: Block) -> Outputs:
        if len(block) > _ROWS_AT_ONCE:
            firsts = range(0, len(block), _ROWS_AT_ONCE)
            return Outputs.joined([self.run(state, block[i : i + _ROWS_AT_ONCE]) for i in firsts])
        outlook = self._outlook(state)
        delayed, doubts = self.features.run(state.features, block)
        codes, doubt = self.learner.encode(delayed), doubts @ self.sensitivity
        wanted, variance = outlook.belief.predict(block.times, codes)
        if outlook.fallback:
            wanted += outlook.fallback.pull(wanted)
        low, high = outlook.bounds
        estimate, spread = np.minimum(np.maximum(wanted, low), high), np.sqrt(variance + doubt)
        record = np.concatenate([np.array([estimate, spread, doubt]).T, codes], axis=1)
        state.history.add(block.times, record)

        half = outlook.width * spread
        lower = estimate - half if low else np.maximum(estimate - half, 0)
        answers = Outputs.of(estimate=estimate, lower=lower, upper=estimate + half)
        StatusRule().apply(answers, block, self.shares)
        if np.count_nonzero(unsettled := doubt > variance):
            unsettled &= answers.status != UNCERTAIN
            answers.flag(unsettled, UNCERTAIN, "settling after a break or bad readings")
        answers.flag(np.abs(wanted - estimate) > half, UNCERTAIN, "far beyond any lab result")
        self._flag_the_lab(answers, block.times, outlook)
        return answers

    def learn(self, state: SensorState, sampled: int, value: float) -> None:
        book = state.book
        known = np.flatnonzero(book.sampled == sampled)
        if len(known):
            if book.values[known[0]] != value:
                self._correct(state, int(known[0]), value)
        elif not self._was_learned(sampled):
            record = state.history.find(sampled, self.period, reach(self.period))
            if record is not None:
                (estimate, spread, doubt), code = record[:3], record[3:]
                self._enter(state, sampled, value, code, doubt, (value - estimate) / spread)
            elif state.history.has_forgotten(sampled):
                log.warning("The lab result %g came too late to learn from.", value)

    @cached_property
    def forgotten(self) -> np.ndarray:
        """The sample times of results that were learned from, and can no longer be corrected."""
        return np.setdiff1d(self.learned, self.book.sampled)

    @cached_property
    def shares(self) -> np.ndarray:
        """How much the estimate leans on each tag."""
        leaning = np.sqrt(self.sensitivity)
        return leaning / (leaning.sum() or 1)

    def _outlook(self, state: SensorState) -> Outlook:
        if state.outlook is None:
            state.outlook = Outlook(self.learner.believe(state.book), state.book)
        return state.outlook

    def _flag_the_lab(self, answers: Outputs, times: np.ndarray, outlook: Outlook) -> None:
        if outlook.disputed:
            reason = "the last lab result disagrees and is set aside"
            answers.flag(times > outlook.newest, UNCERTAIN, reason)
        if outlook.fallback and outlook.fallback.say > _SAY_WORTH_TELLING:
            reason = "the model has lately done worse than the last lab result"
            answers.flag(np.ones(len(times), bool), UNCERTAIN, reason)
        if times[-1] > (stale := outlook.newest + self.stale_after):
            answers.flag(times > stale, UNCERTAIN, "no recent lab result")

    def _was_learned(self, sampled: int) -> bool:
        place = np.searchsorted(self.learned, sampled)
        return sampled in self.learned[place : place + 1]

    def _correct(self, state: SensorState, row: int, value: float) -> None:
        book = state.book
        record = state.history.find(book.sampled[row], self.period, reach(self.period))
        scored = record is not None and np.isfinite(book.errors[row])
        error = (value - record[0]) / record[1] if scored and record is not None else np.nan
        state.book, state.outlook = book[np.arange(len(book)) != row], None
        self._enter(state, book.sampled[row], value, book.codes[row], book.doubt[row], error)

    def _enter(
        self,
        state: SensorState,
        sampled: int,
        value: float,
        code: np.ndarray,
        doubt: float,
        error: float,
    ) -> None:
        outlook, book, when = self._outlook(state), state.book, np.array([sampled])
        expected, variance = outlook.belief.predict(when, code[None])
        standard_error = np.sqrt(variance + doubt) * outlook.width / NORMAL_WIDTH
        standard_error = np.minimum(standard_error, book.widest_error(expected[0]))
        distrust = distrust_of((value - expected) / standard_error)
        era = book.eras[book.sampled < sampled].max(initial=0)
        missed = np.heaviside(abs(error) - outlook.width, 0)
        entry = sampled, value, code, doubt, expected[0], distrust[0], error, missed, era
        book += Book(*(np.array([cell]) for cell in entry))

        state.book = _with_shift_confirmed(book) if distrust[0] else book
        if len(book) > CAPACITY:
            state.book = state.book[worth_keeping(book.sampled, CAPACITY * 9 // 10)]
        state.outlook = None
        if state.book is book:
            outlook.belief.extend(book)
            state.outlook = Outlook(outlook.belief, book)


def _with_shift_confirmed(book: Book) -> Book:
    """If the latest results all stray alike, the plant has moved: trust them, in a new era."""
    low, high = book.bounds(margin=0.2)
    rows = book.newest(3)
    # Two results suffice for a level that the plant has been near before.
    if np.all((low <= book.values[rows[1:]]) & (book.values[rows[1:]] <= high)):
        rows = rows[1:]
    surprises = book.values[rows] - book.expected[rows]
    ratios = surprises / np.abs(surprises).max() * np.sign(surprises[0])
    if not (book.distrust[rows].all() and ratios.min() > 0.3):
        return book
    distrust, eras = book.distrust.copy(), book.eras.copy()
    distrust[rows], eras[rows] = 0, eras.max() + 1
    return replace(book, distrust=distrust, eras=eras)
