"""Fit on the earlier results, replay the later rows as they happened, then fit on everything."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.errors import PlantsenseError
from plantsense.jobs.sensor.book import Book
from plantsense.jobs.sensor.evaluation import Replay
from plantsense.jobs.sensor.fitting import SensorFit, fit_engine
from plantsense.jobs.sensor.lessons import Lessons
from plantsense.jobs.sensor.methods import METHODS
from plantsense.jobs.sensor.screening import promising_tags
from plantsense.runtime.frames import replay
from plantsense.runtime.outputs import Columns

log = logging.getLogger(__name__)

COLUMNS: Columns = {"estimate": float, "lower": float, "upper": float}
FEWEST_RESULTS = 20
_FEWEST_TO_LEARN_FROM = 10
_SHARE_HELD_OUT = 0.3
_MOST_HELD_OUT = 1000


@dataclass
class Trial:
    """One split of the lessons in time, on which any method can be tried."""

    lessons: Lessons
    results: LabResults

    def __post_init__(self) -> None:
        lessons, training = self.lessons, self.lessons.training
        held_out = min(round(_SHARE_HELD_OUT * len(lessons)), _MOST_HELD_OUT)
        self.cut = (
            int(training.times[np.searchsorted(training.times, lessons.sampled[-held_out - 1])]) + 1
        )
        self.later = lessons[lessons.sampled >= self.cut]
        end = int(np.searchsorted(training.times, self.cut))
        early = Lessons.of(training.rows(slice(end)), self.results[self._in_time])
        if len(early) < _FEWEST_TO_LEARN_FROM or not len(self.later):
            raise PlantsenseError(
                f"Only {len(early)} results were reported before the last {held_out} were "
                "sampled, too few to test on; check --lab-delay and the reported times."
            )
        self.early = _screened(early)
        self._fitters = {name: make() for name, make in METHODS.items()}
        self._books: dict[str, Book] = {}

    def replay(self, method: str) -> Replay:
        """How the method does on the later rows, having learned from the earlier ones."""
        log.info("Testing %s on the last %d results, unseen", method, len(self.later))
        fit = fit_engine(self.early, self._fitters[method])
        training = self.lessons.training
        waiting = self.results[~self._in_time]
        unanswered = min(self.cut, waiting.sampled.min())
        warm_up = 3 * int(fit.engine.features.taps.longest) + 1
        first = max(int(np.searchsorted(training.times, unanswered)) - warm_up, 0)
        rows = training.rows(slice(first, None))
        driver = fit.training.driver(fit.engine, COLUMNS)
        driver.expect(waiting)
        answers = replay(driver, rows.table)
        self._books[method] = driver.state.engine.book
        unseen = rows.times >= self.cut
        return Replay(rows.times[unseen], answers[unseen])

    def final_fit(self, method: str) -> SensorFit:
        """Learn from every result. The errors of the replay set the first intervals."""
        log.info("Learning from all %d results", len(self.lessons))
        fit = fit_engine(_screened(self.lessons), self._fitters[method])
        book, tried = fit.engine.book, self._books[method]
        _, here, there = np.intersect1d(book.sampled, tried.sampled, return_indices=True)
        errors = book.errors.copy()
        errors[here] = tried.errors[there]
        fit.engine = replace(fit.engine, book=replace(book, errors=errors))
        return fit

    @property
    def _in_time(self) -> np.ndarray:
        """The results known at the cut."""
        return self.results.reported < self.cut


def _screened(lessons: Lessons) -> Lessons:
    tags = promising_tags(lessons)
    if not len(tags):
        raise PlantsenseError("No input tag varies while there are lab results to learn from.")
    return replace(lessons, training=lessons.training.keep(tags))
