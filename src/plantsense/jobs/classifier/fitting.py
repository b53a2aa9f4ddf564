"""Testing each method on held-out rows, and fitting the best one to all rows."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plantsense.data.table import TIME
from plantsense.errors import PlantsenseError
from plantsense.jobs.classifier.costs import Costs, HeldOutProbabilities, TradeOff
from plantsense.jobs.classifier.discovery.states import DiscoveredStates
from plantsense.jobs.classifier.ensemble.logistic import LogisticClassifier
from plantsense.jobs.classifier.ensemble.lssvm import LSSVMClassifier
from plantsense.jobs.classifier.ensemble.members import FitMember
from plantsense.jobs.classifier.ensemble.pooling import (
    ClassifierEnsemble,
    HeldOutScores,
    cross_validate,
    member_weights,
)
from plantsense.jobs.classifier.ensemble.published import PUBLISHED, PublishedClassifier
from plantsense.jobs.classifier.ensemble.trees import BoostedTrees, ExtraTrees
from plantsense.jobs.classifier.evaluation import ClassifiedRows, ClassifierEvaluation, NearestMean
from plantsense.jobs.classifier.examples import TEST_PARTS, Examples
from plantsense.jobs.classifier.labels import predicted_codes
from plantsense.jobs.classifier.options import METHODS, ClassifierOptions, by_class
from plantsense.jobs.classifier.over_time.engine import HMMClassifier
from plantsense.jobs.classifier.over_time.fitting import fit_hmm
from plantsense.jobs.classifier.preparation import LabelledData
from plantsense.jobs.classifier.samples import SampleClassifier
from plantsense.text import counted

log = logging.getLogger(__name__)
_FEW_SAMPLES = 400  # Below this every part is held out in turn.
_MOST_TRADE_OFFS = 2
_KEPT_ROWS = 20_000

ClassifierEngine = HMMClassifier | SampleClassifier


class Tested(NamedTuple):
    data: LabelledData
    evaluation: ClassifierEvaluation
    rows: ClassifiedRows
    folds: list[HeldOutScores]  # of samples; they spare the last fit a cross-validation of its own


def fit_best(
    candidates: list[LabelledData], options: ClassifierOptions
) -> tuple[LabelledData, ClassifierEngine, ClassifierEvaluation]:
    """The better way to take the rows, and the best method on it with its evaluation."""
    first, *others = METHODS if options.method == "compare" else [options.method]
    tested = [_test(data, first, options) for data in candidates]
    best = max(tested, key=lambda each: each.evaluation.accuracy)
    results = [best, *(_test(best.data, other, options) for other in others)]
    results.sort(key=lambda each: -each.evaluation.score)
    data, evaluation, rows, folds = results[0]
    if others:
        ranking = [(each.evaluation.method, each.evaluation.score) for each in results]
        evaluation = replace(evaluation, ranking=ranking)
    examples, method = data.examples, evaluation.method
    log.info("Fitting %s to %s", method, counted(examples.counts.sum(), "row"))
    engine = replace(_fit(examples, method, folds), costs=_costs(examples, method, options))
    # Over time, a fault is tested against the plant's wandering, which needs no second episode.
    unproven = () if examples.over_time and examples.normal is not None else evaluation.seen_once
    rule = replace(engine.status_rule, unproven=unproven)
    evaluation = replace(evaluation, lookalikes=rule.lookalikes)
    if options.discover:
        states = DiscoveredStates.of(examples, data.training.preprocessor)
        evaluation = replace(evaluation, states=states, tested=rows.at_most(_KEPT_ROWS))
    return data, replace(engine, status_rule=rule), evaluation


def _members(method: str) -> list[FitMember]:
    if method in PUBLISHED:
        return [partial(PublishedClassifier.fit, method=method)]
    return [ExtraTrees.fit, BoostedTrees.fit, LSSVMClassifier.fit, LogisticClassifier.fit]


def _fit(examples: Examples, method: str, folds: list[HeldOutScores]) -> ClassifierEngine:
    members = _members(method)
    if not examples.over_time:
        weights = member_weights(folds, len(members))
        ensemble = ClassifierEnsemble.fit(examples, [*compress(members, weights)])
        return SampleClassifier.of(ensemble.pruned(weights[weights > 0]), examples)
    if method in PUBLISHED:
        return fit_hmm(examples, members[0], alone=True)
    return fit_hmm(examples, partial(ExtraTrees.fit, trees=30, rows_per_tree=1000))


def _fit_without(
    train: Examples, test: Examples, method: str
) -> tuple[ClassifierEngine, list[HeldOutScores]]:
    """An engine that has not seen `test`, and its members' scores on held-out rows."""
    if train.over_time:
        return _fit(train, method, []), []
    members = _members(method)
    folds, ensemble = cross_validate(train, members), ClassifierEnsemble.fit(train, members)
    engine = SampleClassifier.of(ensemble.pruned(member_weights(folds, len(members))), train)
    return engine, [*folds, ensemble.held_out_scores(test)]


def _costs(examples: Examples, method: str, options: ClassifierOptions) -> Costs | None:
    """The user's costs, and by cross-validation those that find the shares that were asked for."""
    if not options.has_costs:
        return None
    classes, shares = examples.classes, by_class(options.find)
    misses = dict.fromkeys(shares, 1.0) | by_class(options.miss_cost)
    costs = Costs.of(classes, misses, [*map(str, options.order)])
    if not shares or not (splits := examples.splits()):
        return costs
    held_out = HeldOutProbabilities.joined(
        part.held_out
        for train, test in splits
        for part in _classify(_fit_without(train, test, method)[0], train, test)
    )
    return costs.finding({classes.index(name): shares[name] for name in shares}, held_out)


def _test(data: LabelledData, method: str, options: ClassifierOptions) -> Tested:
    examples, has_times = data.examples, TIME in data.training.table.columns
    log.info("Testing %s %s", method, "over time" if examples.over_time else "on samples")
    splits = examples.splits(TEST_PARTS)
    if not splits:
        raise PlantsenseError("Too few different rows are left to test a classifier on.")
    if has_times or examples.independent_count >= _FEW_SAMPLES:
        splits = splits[-1:]
    parts, folds = list[_ClassifiedRun](), list[HeldOutScores]()
    for train, test in splits:
        costs = _costs(train, method, options)
        engine, scores = _fit_without(train, test, method)
        parts += _classify(replace(engine, costs=costs), train, test)
        folds = folds + scores[-1:] if folds else scores
    rows = ClassifiedRows.joined([part.rows for part in parts])
    evaluation = ClassifierEvaluation.of(
        rows,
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
        costs=costs,
        wanted=by_class(options.find),
    )
    held_out = HeldOutProbabilities.joined(part.held_out for part in parts)
    trade_offs = _trade_offs(evaluation, held_out, options)
    return Tested(data, replace(evaluation, trade_offs=trade_offs), rows, folds)


def _trade_offs(
    result: ClassifierEvaluation, held_out: HeldOutProbabilities, options: ClassifierOptions
) -> list[TradeOff]:
    """For the classes that the user gave a cost, or else for the samples that are mostly missed."""
    names = [*by_class(options.miss_cost), *by_class(options.find)]
    if not names and not result.over_time:
        names = result.mostly_missed[:_MOST_TRADE_OFFS]
    costs = result.costs or Costs.of(result.classes, {}, [])
    return [
        line
        for name in names
        for line in costs.trade_offs(name, result.classes.index(name), held_out)
    ]


class _ClassifiedRun(NamedTuple):
    rows: ClassifiedRows
    held_out: HeldOutProbabilities


def _classify(engine: Any, train: Examples, test: Examples) -> Iterator[_ClassifiedRun]:
    baseline = NearestMean.fit(*train.sample())
    for rows in test.runs():
        block, scored = test.block[rows], test.used[rows]
        outputs, probabilities = engine.classify(engine.start(), block)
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
        )[scored]
        yield _ClassifiedRun(
            classified, HeldOutProbabilities(probabilities[scored], classified.truth)
        )
