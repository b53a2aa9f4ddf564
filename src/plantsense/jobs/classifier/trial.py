"""Fitting one method, and testing it on rows that it has not seen."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from plantsense.data.table import TIME
from plantsense.errors import PlantsenseError
from plantsense.jobs.classifier.course import Course
from plantsense.jobs.classifier.evaluation import ClassifierEvaluation, NearestMean, Outcomes
from plantsense.jobs.classifier.examples import TEST_PARTS, Examples
from plantsense.jobs.classifier.grader import Grader
from plantsense.jobs.classifier.kernel_machine import KernelMachine
from plantsense.jobs.classifier.labels import said_codes
from plantsense.jobs.classifier.logistic import Logistic
from plantsense.jobs.classifier.panel import MOST_ROWS, Learner
from plantsense.jobs.classifier.published import PUBLISHED, Published
from plantsense.jobs.classifier.tracker import Tracker
from plantsense.jobs.classifier.tracker_fit import learn_tracker
from plantsense.jobs.classifier.trees import Boosted, Forest
from plantsense.runtime.outputs import Outputs

log = logging.getLogger(__name__)
_FEW_SAMPLES = 400  # Below this every part is held out in turn.


def learn_engine(examples: Examples, method: str) -> Tracker | Grader:
    published = partial(Published.learn, method=method) if method in PUBLISHED else None
    if examples.starts is None:
        blend: list[Learner] = [Forest.learn, Boosted.learn, KernelMachine.learn, Logistic.learn]
        return Grader.learn(examples, [published] if published else blend)
    small_forest = partial(Forest.learn, trees=30, rows=1000)
    return learn_tracker(examples, published or small_forest, alone=published is not None)


@dataclass(frozen=True)
class Trial:
    course: Course
    method: str
    evaluation: ClassifierEvaluation

    @classmethod
    def run(cls, course: Course, method: str, label: str) -> Self:
        examples = course.examples
        log.info("Testing %s %s", method, "over time" if course.over_time else "on samples")
        timed = TIME in course.training.table.columns
        splits = examples.splits(TEST_PARTS)
        if not splits:
            raise PlantsenseError("Too few different rows are left to test a classifier on.")
        if timed or examples.counts.sum() >= _FEW_SAMPLES:
            splits = splits[-1:]
        parts = [part for train, test in splits for part in _tested(train, test, method)]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        evaluation = ClassifierEvaluation.of(
            Outcomes(*map(np.concatenate, columns)),
            examples.classes,
            len(examples.classes),
            label=label,
            method=method,
            normal=None if examples.normal is None else examples.classes[examples.normal],
            over_time=course.over_time,
            tested_on="the latest quarter of each class's rows" if timed else "held-out rows",
            plain=NearestMean.learn(*examples.sample(MOST_ROWS)),
            zone=course.training.preprocessor.zone,
        )
        return cls(course, method, evaluation)


def _tested(train: Examples, test: Examples, method: str) -> list[Outcomes]:
    engine, plain = learn_engine(train, method), NearestMean.learn(*train.sample(MOST_ROWS))
    parts = []
    for rows in test.stretches():
        block, truth = test.block[rows], np.where(test.used[rows], test.codes[rows], -1)
        answers: Outputs = engine.run(engine.start(), block)  # type: ignore[arg-type]
        answers.empty_bad_rows()
        label, confidence, margin = answers.columns.values()
        said = said_codes(pl.Series(label.tolist(), dtype=pl.String), test.classes)
        fresh = np.arange(len(block)) == (truth >= 0).argmax()
        outcomes = Outcomes(
            block.times, truth, said, plain.name(block.values), confidence, margin, fresh
        )
        parts.append(outcomes[truth >= 0])
    return parts
