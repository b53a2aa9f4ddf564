"""How far a fitted hidden Markov classifier can be trusted, by its answers on held-out rows."""

from dataclasses import replace

import numpy as np

from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.over_time.emissions import EmissionModels
from plantsense.jobs.classifier.over_time.engine import HMMClassifier
from plantsense.jobs.classifier.over_time.recursions import NONE

_SURE = 0.9
_PSEUDO_COUNT = 10  # rows that every class is taken to have got right
_LEAST_RECALL = 0.1
_FEW_MISTAKES = 0.05  # of the rows of another class
_LEAST_LIKELIHOOD_RATIO = 4.0  # of getting a label, for its own class against any other


def calibrated(
    engine: HMMClassifier, folds: list[tuple[EmissionModels, Examples]], counts: np.ndarray
) -> HMMClassifier:
    """`folds` are emission models with the rows held out from them; `counts` are of all rows.

    The filter assumes that its emission models are right, so it is sure even of classes that
    look alike. The calibration gives the shares of the true classes when it is sure of each.
    """
    answers, sure = np.zeros((2, len(counts), len(counts)))  # labels × true classes
    tested = np.sum([test.counts for _, test in folds], axis=0).clip(1)
    for emissions, test in folds:
        fold = replace(engine, emissions=emissions)
        for rows in test.runs():
            probabilities = fold.classify(fold.start(), test.block[rows]).probabilities
            for table, least in ((answers, 0.0), (sure, _SURE)):
                kept = test.used[rows] & (probabilities.max(axis=1) > least)
                np.add.at(table, (probabilities[kept].argmax(axis=1), test.codes[rows][kept]), 1)
    shares = (sure + _PSEUDO_COUNT * np.eye(len(counts))) * counts / tested
    others = _lookalikes(answers / tested, engine.filter.normal)
    found = {engine.classes[k]: engine.classes[j] for k, j in enumerate(others) if j != NONE}
    rule = replace(engine.status_rule, lookalikes=engine.status_rule.lookalikes | found)
    return replace(engine, calibration=shares / shares.sum(axis=1, keepdims=True), status_rule=rule)


def _lookalikes(rates: np.ndarray, normal: int) -> np.ndarray:
    """For each class, one that it cannot be told from, or NONE. `rates` are labels × classes."""
    recall, mistakes = rates.diagonal(), rates - np.diag(rates.diagonal())
    is_missed = (recall < _LEAST_RECALL) & (mistakes.max(axis=0) > 0.5)
    is_shared = mistakes.max(axis=1) > np.maximum(recall / _LEAST_LIKELIHOOD_RATIO, _FEW_MISTAKES)
    found = np.select(
        [is_missed, is_shared], [mistakes.argmax(axis=0), mistakes.argmax(axis=1)], NONE
    )
    return np.where(np.arange(len(found)) == normal, NONE, found)
