"""Testing each method on held-out rows, and fitting the best one to all rows."""

import logging
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from plantsense.data.table import TIME
from plantsense.errors import PlantsenseError
from plantsense.jobs.classifier.ensemble.logistic import LogisticClassifier
from plantsense.jobs.classifier.ensemble.lssvm import LSSVMClassifier
from plantsense.jobs.classifier.ensemble.published import PUBLISHED, PublishedClassifier
from plantsense.jobs.classifier.ensemble.trees import BoostedTrees, ExtraTrees
from plantsense.jobs.classifier.evaluation import ClassifiedRows, ClassifierEvaluation, NearestMean
from plantsense.jobs.classifier.examples import TEST_PARTS, Examples
from plantsense.jobs.classifier.labels import predicted_codes
from plantsense.jobs.classifier.options import METHODS
from plantsense.jobs.classifier.over_time.engine import HMMClassifier
from plantsense.jobs.classifier.over_time.fitting import fit_hmm
from plantsense.jobs.classifier.preparation import LabelledData
from plantsense.jobs.classifier.samples import SampleClassifier
from plantsense.runtime.block import Engine

log = logging.getLogger(__name__)
_FEW_SAMPLES = 400  # Below this every part is held out in turn.


def select_model(
    candidates: list[LabelledData], method: str
) -> tuple[LabelledData, ClassifierEvaluation]:
    """The better way to take the rows, and the evaluation of the best method on it."""
    first, *others = METHODS if method == "compare" else [method]
    tested = [(data, _test(data, first)) for data in candidates]
    data, evaluation = max(tested, key=lambda pair: pair[1].accuracy)
    if not others:
        return data, evaluation
    results = [evaluation, *(_test(data, other) for other in others)]
    results.sort(key=lambda result: -result.score)
    return data, replace(results[0], ranking=[(each.method, each.score) for each in results])


def fit_engine(examples: Examples, method: str) -> HMMClassifier | SampleClassifier:
    if method in PUBLISHED:
        published = partial(PublishedClassifier.fit, method=method)
        if examples.over_time:
            return fit_hmm(examples, published, alone=True)
        return SampleClassifier.fit(examples, [published])
    if examples.over_time:
        return fit_hmm(examples, partial(ExtraTrees.fit, trees=30, rows_per_tree=1000))
    return SampleClassifier.fit(
        examples, [ExtraTrees.fit, BoostedTrees.fit, LSSVMClassifier.fit, LogisticClassifier.fit]
    )


def _test(data: LabelledData, method: str) -> ClassifierEvaluation:
    examples, has_times = data.examples, TIME in data.training.table.columns
    log.info("Testing %s %s", method, "over time" if examples.over_time else "on samples")
    splits = examples.splits(TEST_PARTS)
    if not splits:
        raise PlantsenseError("Too few different rows are left to test a classifier on.")
    if has_times or examples.independent_count >= _FEW_SAMPLES:
        splits = splits[-1:]
    parts = [part for train, test in splits for part in _classify_held_out(train, test, method)]
    return ClassifierEvaluation.of(
        ClassifiedRows.joined(parts),
        examples.classes,
        known=len(examples.classes),
        label=data.label,
        method=method,
        normal=examples.normal_name,
        over_time=examples.over_time,
        tested_on="the latest quarter of each class's rows" if has_times else "held-out rows",
        baseline=NearestMean.fit(*examples.sample()),
        zone=data.training.preprocessor.zone,
        samples=sum(test.independent_count for _, test in splits),
        seen_once=tuple(compress(examples.classes, examples.occasions == 1)),
    )


def _classify_held_out(train: Examples, test: Examples, method: str) -> list[ClassifiedRows]:
    engine: Engine = fit_engine(train, method)
    baseline, parts = NearestMean.fit(*train.sample()), []
    for rows in test.runs():
        block, scored = test.block[rows], test.used[rows]
        outputs = engine.run(engine.start(), block)
        outputs.empty_bad_rows()
        labels = pl.Series(outputs.columns["label"].tolist(), dtype=pl.String)
        classified = ClassifiedRows(
            times=block.times,
            truth=test.codes[rows],
            predicted=predicted_codes(labels, test.classes),
            baseline=baseline.predict(block.values),
            confidence=outputs.columns["confidence"],
            margin=outputs.columns["margin"],
            after_break=np.arange(len(block)) == scored.argmax(),
        )
        parts.append(classified[scored])
    return parts
