"""The verdict on a classifier."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plantsense.text import counted, listed
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.classifier.evaluation import ClassifierEvaluation

_LEAST_NORMAL_RECALL = 0.95


def judge(result: ClassifierEvaluation) -> Verdict:
    """The first case that holds decides the level and the words."""
    if not result.rows.any():
        unscored = f"Not scored: no row outside the training data has a {result.label!r} label."
        return Verdict("doubtful", unscored)
    averaged = ", averaged over the classes" if result.over_time else ""
    score = f"{result.label} is right on {result.score:.1%} of {result.tested_on}{averaged}"
    baseline = f"the nearest class mean gets {result.baseline_score:.1%}"
    figures = f"{score}; {baseline}, and guessing {result.guess_score:.1%}."
    facts, missed = _facts(result), _mostly_missed(result)
    doubts = [doubt for doubt in (missed, _seen_once(result)) if doubt]
    reasons = [*facts, *(f"{doubt}." for doubt in doubts)]

    if np.count_nonzero(result.rows) > 1 and not _beats_guessing(result):
        return Verdict("bad", f"No better than guessing: {figures}", reasons)
    if (recall := _normal_recall(result)) < _LEAST_NORMAL_RECALL:
        called = f"Only {recall:.1%} of normal rows are called {result.normal}"
        return Verdict("bad", f"{called}: {score}; {baseline}.", reasons)
    if result.score <= result.baseline_score:
        headline = f"No better than the plain alternative: {score}, and {baseline}."
        return Verdict("doubtful", headline, reasons, only_no_better=not doubts)
    if doubts:
        reasons.remove(f"{doubts[0]}.")
        return Verdict("doubtful", f"{doubts[0]}: {figures}", reasons)
    return Verdict("good", figures, facts)


def _beats_guessing(result: ClassifierEvaluation) -> bool:
    """A one-sided binomial test at 5%. Rows of one episode are far from independent trials."""
    trials, episodes, guess = float(result.samples), result.episodes.sum(), result.guess_score
    if result.over_time:
        trials = max(episodes, min(trials / 20, 10 * episodes))
    return bool(result.score > guess + 1.645 * np.sqrt(guess * (1 - guess) / max(trials, 1)))


def _normal_recall(result: ClassifierEvaluation) -> float:
    """1 if no normal row was tested."""
    if result.normal is None or not result.rows[code := result.classes.index(result.normal)]:
        return 1.0
    return float(result.right[code] / result.rows[code])


def _mostly_missed(result: ClassifierEvaluation) -> str:
    """Words for the known classes with a recall under one half, if there are any."""
    known = range(result.known)
    missed = [result.classes[k] for k in known if 2 * result.right[k] < result.rows[k]]
    noun = "class" if len(missed) == 1 else "classes"
    return f"Mostly misses {noun} {listed(missed)}" if missed else ""


def _seen_once(result: ClassifierEvaluation) -> str:
    """What looks like the mark of such a class may be chance, such as the load on that day."""
    once = list(result.seen_once)
    return f"Unproven for {listed(once)}, seen only once" if once else ""


def _facts(result: ClassifierEvaluation) -> list[str]:
    how = "over time" if result.over_time else "on independent samples"
    facts = [f"Method: {result.method}, {how}. Tested on {counted(result.rows.sum(), 'row')}."]
    curve = result.calibration
    if curve.rows.any():
        mean, right = np.average([curve.confidence, curve.accuracy], axis=1, weights=curve.rows)
        facts.append(f"Mean confidence is {mean:.1%}, and {right:.1%} of those answers are right.")
    if result.over_time:
        facts.append(
            f"The answer changed {counted(result.predicted_changes, 'time')}, "
            f"and the true class {counted(result.true_changes, 'time')}."
        )
    if new := result.classes[result.known :]:
        facts.append(f"Not in the training data, so unknown is right: {listed([*new])}.")
    return facts
