"""How a classifier did on rows that it had not seen."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.classifier.summary import NO_ANSWER, judge, summarise
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.thinning import thin
from plantsense.text import listed
from plantsense.verdict import Verdict

UNKNOWN_LABEL = "unknown"
_BINS = np.linspace(0, 1, 11)


@stored_form("nearest class mean", version=1)
@dataclass(frozen=True)
class NearestMean:
    """The plain alternative: the class whose mean is nearest, with tags on a common scale."""

    means: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, codes: np.ndarray) -> Self:
        means = np.array([values[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
        return cls(means, np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0))

    def name(self, values: np.ndarray) -> np.ndarray:
        """A value that is not a number is left out of the distances."""
        distances = [np.nansum(((values - mean) / self.scale) ** 2, axis=1) for mean in self.means]
        return np.argmin(distances, axis=0)


@stored_form("class outcomes", version=1)
@dataclass(frozen=True)
class Outcomes:
    """Row by row, with classes as positions in an evaluation's `names`."""

    times: np.ndarray  # microseconds, or row numbers if the rows have no order in time
    truth: np.ndarray  # -1 where the row has no label
    said: np.ndarray
    plain: np.ndarray  # what the plain alternative said
    confidence: np.ndarray
    margin: np.ndarray
    fresh: np.ndarray  # true where a row does not follow on from the one before

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@stored_form("classifier evaluation", version=1)
@dataclass(frozen=True)
class ClassifierEvaluation(Evaluation):
    """`confusion` counts rows by true class (`classes`) and by answer (`names`).

    `classes` begins with the `known` ones that the model can name. Any others appear only in the
    tested rows, and for those `unknown` is the right answer.
    """

    label: str
    method: str
    classes: tuple[str, ...]
    known: int
    normal: str | None
    over_time: bool
    tested_on: str
    confusion: np.ndarray
    plain_right: np.ndarray  # rows of each class that the plain alternative got right
    spells: np.ndarray  # of each class
    delays: list[np.ndarray]  # for each class, the seconds until each spell was named, if it was
    changes: tuple[int, int]  # of the answer, and of the true class
    calibration: np.ndarray  # for tenths of confidence: rows, mean confidence, share right
    margins: np.ndarray  # right and wrong rows, counted by tenths of margin
    trace: Outcomes  # thinned
    plain: NearestMean
    tally: LossSeries  # of the mistakes
    plain_tally: LossSeries
    zone: str | None = None
    ranking: list[tuple[str, float]] = field(default_factory=list)  # methods and their scores

    @classmethod
    def of(
        cls,
        outcomes: Outcomes,
        classes: tuple[str, ...],
        known: int,
        *,
        label: str,
        method: str,
        normal: str | None,
        over_time: bool,
        tested_on: str,
        plain: NearestMean,
        zone: str | None,
    ) -> Self:
        count, scored = len(classes), outcomes[outcomes.truth >= 0]
        pairs = np.bincount(scored.truth * (count + 2) + scored.said, minlength=count * (count + 2))
        right = _is_right(scored, known, count)
        named, groups = scored.confidence > 0, scored.truth if over_time else None
        return cls(
            *(label, method, classes, known, normal, over_time, tested_on),
            pairs.reshape(count, count + 2),
            np.bincount(scored.truth[scored.truth == scored.plain], minlength=count),
            *_spells(outcomes, known, count) if over_time else (np.zeros(count, int), []),
            (_changes(outcomes.said, outcomes.fresh), _changes(outcomes.truth, outcomes.fresh)),
            _calibration(scored.confidence[named], right[named]),
            np.array([np.histogram(scored.margin[named & r], _BINS)[0] for r in (right, ~right)]),
            _thinned(outcomes, count),
            plain,
            LossSeries.of(scored.times, 1.0 * ~right, groups),
            LossSeries.of(scored.times, 1.0 * (scored.plain != scored.truth), groups),
            zone,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN_LABEL, NO_ANSWER)

    @cached_property
    def rows(self) -> np.ndarray:
        """Tested rows of each class."""
        return self.confusion.sum(axis=1)

    @cached_property
    def right(self) -> np.ndarray:
        """Rows of each class that got the right answer."""
        return np.r_[self.confusion.diagonal()[: self.known], self.confusion[self.known :, -2]]

    @property
    def score(self) -> float:
        """The share right. Over time every class counts equally, or normal would drown the rest."""
        return self._share(self.right)

    @property
    def share_of_rows(self) -> float:
        """The share right with every row counting equally, whether over time or not."""
        return float(self.right.sum() / self.rows.sum())

    @property
    def plain_score(self) -> float:
        return self._share(self.plain_right)

    @property
    def guess_score(self) -> float:
        """Of always naming the commonest class."""
        return self._share(self.rows * (np.arange(len(self.rows)) == self.rows.argmax()))

    @property
    def beats_guessing(self) -> bool:
        """By more than luck would, where over time a spell is about as telling as a sample."""
        trials = self.rows.sum()
        if self.over_time:
            trials = max(self.spells.sum(), min(trials / 20, 10 * self.spells.sum()))
        guess = self.guess_score
        return bool(self.score > guess + 1.645 * np.sqrt(guess * (1 - guess) / max(trials, 1)))

    @property
    def verdict(self) -> Verdict:
        return judge(self)

    def summary(self) -> str:
        return summarise(self)

    @property
    def performance(self) -> Performance:
        known, new = self.classes[: self.known], list(self.classes[self.known :])
        absent = [name for name, rows in zip(known, self.rows, strict=False) if not rows]
        return Performance(
            Metric("error rate", None, 1.5, slack=0.03, largest_rise=0.1),
            self.tally,
            "nearest class mean",
            self.plain_tally,
            cautions=[f"it was never taught {listed(new)}"] if new else [],
            remarks=[f"Not tested, for want of new rows: {listed(absent)}."] if absent else [],
            why_unscored=(
                "no new row has a label to score it against; add the label column, or --events."
            ),
        )

    def why_not_comparable(self, losses: LossSeries) -> str:
        classes = np.unique(losses.groups) if self.over_time else np.flatnonzero(self.rows)
        return "the rows that could be scored are all of one class" if len(classes) < 2 else ""

    def is_beaten_by(self, candidate: Self, own: LossSeries, other: LossSeries) -> tuple[bool, str]:
        if lost := set(self.classes[: self.known]) - set(candidate.classes[: candidate.known]):
            return False, f"no longer knows {min(lost)}"
        return super().is_beaten_by(candidate, own, other)

    def _share(self, right: np.ndarray) -> float:
        tested = self.rows > 0
        if not tested.any():
            return float("nan")
        weights = None if self.over_time else self.rows[tested]
        return float(np.average(right[tested] / self.rows[tested], weights=weights))


def _is_right(outcomes: Outcomes, known: int, count: int) -> np.ndarray:
    return outcomes.said == np.where(outcomes.truth < known, outcomes.truth, count)


def _spells(outcomes: Outcomes, known: int, count: int) -> tuple[np.ndarray, list[np.ndarray]]:
    truth, times, right = outcomes.truth, outcomes.times, _is_right(outcomes, known, count)
    firsts = np.flatnonzero(outcomes.fresh | (np.diff(truth, prepend=-2) != 0))
    delays: list[list[float]] = [[] for _ in range(count)]
    for first, end in pairwise([*firsts.tolist(), len(truth)]):
        if truth[first] >= 0 and right[first:end].any():
            named = first + right[first:end].argmax()
            delays[truth[first]].append((times[named] - times[first]) / 1e6)
    spells = np.bincount(truth[firsts] + 1, minlength=count + 1)[1:]
    return spells, [np.array(each) for each in delays]


def _changes(codes: np.ndarray, fresh: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(codes)[~fresh[1:]]))


def _calibration(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    bins = np.digitize(confidence, _BINS[1:-1])
    rows, *sums = (np.bincount(bins, each, 10) for each in (None, confidence, right))
    return np.column_stack([rows, *(each / np.maximum(rows, 1) for each in sums)])


def _thinned(outcomes: Outcomes, count: int) -> Outcomes:
    """Both the truth and the answer keep their excursions, and the breaks stay breaks."""
    rows = thin(outcomes.truth * (count + 2) + outcomes.said)
    kept = outcomes[rows]
    kept.fresh[:] = np.diff(np.cumsum(outcomes.fresh)[rows], prepend=0) > 0
    return kept
