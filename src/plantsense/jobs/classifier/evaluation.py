"""The figures of a classifier on rows that it had not seen."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.table import TIME, Table, micros, zone_of
from plantsense.evaluation.base import Evaluation
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Performance
from plantsense.jobs.classifier.costs import Costs, TradeOff
from plantsense.jobs.classifier.discovery.states import DiscoveredStates
from plantsense.jobs.classifier.labels import MOST_CLASSES, codes_of, predicted_codes
from plantsense.jobs.classifier.outputs import NO_ANSWER, UNKNOWN_LABEL, ClassStatusRule
from plantsense.jobs.classifier.summary import performance_of, summarise
from plantsense.jobs.classifier.verdict import judge
from plantsense.modelfile.codec import stored_form
from plantsense.numerics.scaling import Scaler
from plantsense.numerics.thinning import thin
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.times import NEVER
from plantsense.verdict import Verdict

_TENTHS = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class NearestMean:
    """The baseline: the class whose mean is nearest, with tags on a common scale."""

    means: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, codes: np.ndarray) -> Self:
        means = np.array([values[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
        return cls(means, Scaler.fit(values).scale)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """A value that is not a number is left out of the distances."""
        distances = [np.nansum(((values - mean) / self.scale) ** 2, axis=1) for mean in self.means]
        return np.argmin(distances, axis=0)


@dataclass(frozen=True)
class ClassifiedRows:
    """One entry for each row. Classes are positions in an evaluation's `names`."""

    times: np.ndarray  # microseconds, or row numbers if the rows have no order in time
    truth: np.ndarray  # -1 where the row has no label
    predicted: np.ndarray
    baseline: np.ndarray  # what the baseline predicted
    confidence: np.ndarray
    margin: np.ndarray
    after_break: np.ndarray  # true where a row does not follow on from the one before

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(**{n: np.concatenate([vars(p)[n] for p in parts]) for n in vars(parts[0])})

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def at_most(self, rows: int) -> Self:
        return self.thinned(np.arange(0, len(self.times), 1 + len(self.times) // rows))

    def thinned(self, kept: np.ndarray) -> Self:
        """A break before a dropped row moves to the next row that is kept."""
        thinned = self[kept]
        thinned.after_break[:] = np.diff(np.cumsum(self.after_break)[kept], prepend=0) > 0
        return thinned


@dataclass(frozen=True)
class CalibrationCurve:
    """One entry for each tenth of the range of confidence."""

    rows: np.ndarray
    confidence: np.ndarray  # the mean
    accuracy: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, right: np.ndarray) -> Self:
        bins = np.digitize(confidence, _TENTHS[1:-1])
        rows = np.bincount(bins, minlength=10)
        means = (np.bincount(bins, each, 10) / np.maximum(rows, 1) for each in (confidence, right))
        return cls(rows, *means)


@stored_form("classifier evaluation", version=2)
@dataclass(frozen=True)
class ClassifierEvaluation(Evaluation):
    """`confusion` counts rows by true class (`classes`) and by predicted label (`names`).

    `classes` begins with the `known` ones that the model can predict. Any others appear only in
    the tested rows, and for those `unknown` is the right label.
    """

    label: str
    method: str
    classes: tuple[str, ...]
    known: int
    normal: str | None
    over_time: bool
    tested_on: str
    zone: str | None
    confusion: np.ndarray
    losses: LossSeries  # 1 for each wrong row
    episodes: np.ndarray  # of each class
    delays: list[np.ndarray]  # for each class, the seconds until each episode was found, if it was
    predicted_changes: int
    true_changes: int
    calibration: CalibrationCurve
    right_margins: np.ndarray  # rows, counted by tenths of margin
    wrong_margins: np.ndarray
    trace: ClassifiedRows  # thinned
    baseline: NearestMean
    baseline_right: np.ndarray  # rows of each class; a near miss of a grade counts in part
    baseline_losses: LossSeries
    samples: int  # the tested rows, with the replicates of a sample counted once
    seen_once: tuple[str, ...]  # the classes whose test could not use another episode or sample
    false_alarms: int  # normal rows that got a fault's label with a clear margin
    costs: Costs | None
    wanted: dict[str, float]  # the shares of some classes that were to be found
    lookalikes: dict[str, str] = field(default_factory=dict)  # classes not told from another
    trade_offs: list[TradeOff] = field(default_factory=list)
    states: DiscoveredStates | None = None
    tested: ClassifiedRows | None = None  # of discovered states, to be scored again after an edit
    ranking: list[tuple[str, float]] = field(default_factory=list)  # methods and their scores

    @classmethod
    def of(
        cls,
        rows: ClassifiedRows,
        classes: tuple[str, ...],
        *,
        known: int,
        label: str,
        method: str,
        normal: str | None,
        over_time: bool,
        tested_on: str,
        baseline: NearestMean,
        zone: str | None,
        samples: int | None = None,
        seen_once: tuple[str, ...] = (),
        costs: Costs | None = None,
        wanted: dict[str, float] | None = None,
    ) -> Self:
        count, scored = len(classes), rows[rows.truth >= 0]
        pair_codes = rows.truth * (count + 2) + rows.predicted
        confusion = np.bincount(pair_codes[rows.truth >= 0], minlength=count * (count + 2))
        is_right = rows.predicted == np.where(rows.truth < known, rows.truth, count)
        right, (credit, misses) = is_right[rows.truth >= 0], _credit_and_misses(count, known, costs)
        own, plain = (credit[scored.truth, codes] for codes in (scored.predicted, scored.baseline))
        weights = misses[scored.truth] * len(right) / max(misses[scored.truth].sum(), 1e-300)
        is_normal = scored.truth == (classes.index(normal) if normal else -1)
        is_clear = (scored.predicted < count) & (scored.margin >= ClassStatusRule.least_margin)
        rated, groups = scored.confidence > 0, scored.truth if over_time else None
        episodes, delays = np.zeros(count, int), list[np.ndarray]()
        if over_time:
            episodes, delays = _episodes(rows, is_right, count)
        return cls(
            label=label,
            method=method,
            classes=classes,
            known=known,
            normal=normal,
            over_time=over_time,
            tested_on=tested_on,
            zone=zone,
            confusion=confusion.reshape(count, count + 2),
            losses=LossSeries.of(scored.times, weights * (1 - own), groups),
            episodes=episodes,
            delays=delays,
            predicted_changes=_changes(rows.predicted, rows.after_break),
            true_changes=_changes(rows.truth, rows.after_break),
            calibration=CalibrationCurve.of(scored.confidence[rated], right[rated]),
            right_margins=np.histogram(scored.margin[rated & right], _TENTHS)[0],
            wrong_margins=np.histogram(scored.margin[rated & ~right], _TENTHS)[0],
            trace=rows.thinned(thin(pair_codes)),
            baseline=baseline,
            baseline_right=np.bincount(scored.truth, plain, count),
            baseline_losses=LossSeries.of(scored.times, weights * (1 - plain), groups),
            samples=len(right) if samples is None else samples,
            seen_once=seen_once,
            false_alarms=int(np.sum(is_normal & is_clear & ~right)),
            costs=costs,
            wanted=wanted or {},
        )

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN_LABEL, NO_ANSWER)

    def right_code(self, code: int) -> int:
        """The position in `names` of the right label for a class."""
        return code if code < self.known else len(self.classes)

    @cached_property
    def rows(self) -> np.ndarray:
        """Tested rows of each class."""
        return self.confusion.sum(axis=1)

    @cached_property
    def right(self) -> np.ndarray:
        """Rows of each class that got the right label."""
        return np.array([row[self.right_code(code)] for code, row in enumerate(self.confusion)])

    @property
    def accuracy(self) -> float:
        """The share of the rows that are right."""
        return float(self.right.sum() / self.rows.sum())

    @property
    def score(self) -> float:
        """The accuracy, with any costs. Over time it is balanced, or normal would decide alone."""
        return self._score((self.confusion * self._credit).sum(axis=1))

    @property
    def baseline_score(self) -> float:
        return self._score(self.baseline_right)

    @property
    def guess_score(self) -> float:
        """Of always giving the one label that scores best."""
        return self._score(self.rows * self._guess_credit)

    @property
    def guess_variance(self) -> float:
        """Of the score of guessing on a single row; costs that differ make it larger."""
        deviations, misses = (self._guess_credit - self.guess_score) ** 2, self._misses
        return self._score(self.rows * deviations * misses) / np.average(misses, None, self._shares)

    @property
    def mostly_missed(self) -> list[str]:
        """The known classes with a recall under one half."""
        return [self.classes[k] for k in range(self.known) if 2 * self.right[k] < self.rows[k]]

    @property
    def verdict(self) -> Verdict:
        return judge(self)

    def summary(self) -> str:
        return summarise(self)

    @property
    def performance(self) -> Performance:
        return performance_of(self)

    def why_not_comparable(self, losses: LossSeries) -> str:
        classes = np.unique(losses.groups) if self.over_time else np.flatnonzero(self.rows)
        return "the rows that could be scored are all of one class" if len(classes) < 2 else ""

    def is_beaten_by(self, candidate: Self, own: LossSeries, other: LossSeries) -> tuple[bool, str]:
        if lost := set(self.classes[: self.known]) - set(candidate.classes[: candidate.known]):
            return False, f"no longer knows {min(lost)}"
        return super().is_beaten_by(candidate, own, other)

    def _score(self, right: np.ndarray) -> float:
        tested = self.rows > 0
        if not tested.any():
            return float("nan")
        weights = (self._shares * self._misses)[tested]
        return float(np.average(right[tested] / self.rows[tested], weights=weights))

    @property
    def _shares(self) -> np.ndarray:
        return self.rows.clip(max=1) if self.over_time else self.rows

    @cached_property
    def _credit(self) -> np.ndarray:
        return _credit_and_misses(len(self.classes), self.known, self.costs)[0]

    @cached_property
    def _misses(self) -> np.ndarray:
        return _credit_and_misses(len(self.classes), self.known, self.costs)[1]

    @property
    def _guess_credit(self) -> np.ndarray:
        return self._credit[:, ((self._shares * self._misses) @ self._credit).argmax()]


def _credit_and_misses(
    count: int, known: int, costs: Costs | None
) -> tuple[np.ndarray, np.ndarray]:
    """How right each of `names` is for each true class, from 0 to 1, and what each miss costs."""
    credit, misses = np.zeros((count, count + 2)), np.ones(count)
    credit[:known, :known] = np.eye(known) if costs is None else 1 - costs.errors
    credit[known:, count] = 1
    misses[:known] = 1 if costs is None else costs.misses
    return credit, misses


def evaluate_outputs(
    fit: ClassifierEvaluation,
    preprocessor: Preprocessor,
    table: Table,
    label: str | None,
    outputs: pl.DataFrame,
    is_trained: np.ndarray,
) -> ClassifierEvaluation:
    """Compare the `outputs` for newer rows with the table's `label` column, if it has one."""
    times = micros(table[TIME]) if TIME in table.columns else np.arange(table.height)
    truth = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    if label is not None and label in table.columns:
        stopped = outputs["reason"].str.starts_with("not running")
        truth = table[label].set(stopped | pl.Series(is_trained), None)
    new = sorted(set(truth.drop_nulls().unique()) - {*fit.classes, UNKNOWN_LABEL})
    classes = (*fit.classes, *new[:MOST_CLASSES])
    values, _ = preprocessor.binding.matrix(preprocessor.binding.from_frame(table))
    rows = ClassifiedRows(
        times=times,
        truth=codes_of(truth, classes),
        predicted=predicted_codes(outputs["label"], classes),
        baseline=fit.baseline.predict(values),
        confidence=outputs["confidence"].to_numpy(),
        margin=outputs["margin"].to_numpy(),
        after_break=np.diff(times, prepend=NEVER) > preprocessor.gap_micros,
    )
    return ClassifierEvaluation.of(
        rows,
        classes,
        known=fit.known,
        label=fit.label,
        method=fit.method,
        normal=fit.normal,
        over_time=fit.over_time,
        tested_on="the new rows",
        baseline=fit.baseline,
        zone=zone_of(table),
        costs=fit.costs,
        wanted=fit.wanted,
    )


def _episodes(
    rows: ClassifiedRows, right: np.ndarray, count: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """How many episodes each class has, and the delay of each that was found."""
    firsts = np.flatnonzero(rows.after_break | (np.diff(rows.truth, prepend=-2) != 0))
    delays: list[list[float]] = [[] for _ in range(count)]
    for first, end in pairwise([*firsts.tolist(), len(right)]):
        if rows.truth[first] >= 0 and right[first:end].any():
            found = first + right[first:end].argmax()
            delays[rows.truth[first]].append((rows.times[found] - rows.times[first]) / 1e6)
    episodes = np.bincount(rows.truth[firsts] + 1, minlength=count + 1)[1:]
    return episodes, [np.array(each) for each in delays]


def _changes(codes: np.ndarray, after_break: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(codes)[~after_break[1:]]))
