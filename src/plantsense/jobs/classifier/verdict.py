"""The verdict on a classifier."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plantsense.text import counted, listed, percent
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.classifier.evaluation import ClassifierEvaluation

_MOST_FALSE_ALARMS = 0.05


def judge(result: ClassifierEvaluation) -> Verdict:
    """The first case that holds decides the level and the words."""
    if not result.rows.any():
        unscored = f"Not scored: no row outside the training data has a {result.label!r} label."
        return Verdict("doubtful", unscored)
    score = f"{result.label} is right on {result.score:.1%} of {result.tested_on}{_how(result)}"
    baseline = f"the nearest class mean gets {result.baseline_score:.1%}"
    figures = f"{score}; {baseline}, and guessing {result.guess_score:.1%}."
    # These doubts are about single classes, and the rows that they concern are marked.
    tests = (_too_few_found, _mostly_missed, _lookalikes, _unsure_of_normal, _seen_once)
    facts, doubts = _facts(result), [doubt for test in tests if (doubt := test(result))]
    reasons = [*facts, *(f"{doubt}." for doubt in doubts)]

    if np.count_nonzero(result.rows) > 1 and not _beats_guessing(result):
        return Verdict("bad", f"No better than guessing: {figures}", reasons)
    if _has_false_alarms(result):
        called = f"Only {_normal_recall(result):.1%} of normal rows are called {result.normal}"
        return Verdict("bad", f"{called}: {score}; {baseline}.", reasons)
    if result.states is not None:
        # Any method can follow states that were chosen for lying apart, so none is compared.
        found = f"Found {counted(result.known, 'state')}, and recognises them on {result.score:.1%}"
        figures = f"{found} of {result.tested_on}."
    elif result.score <= result.baseline_score:
        headline = f"No better than the plain alternative: {score}, and {baseline}."
        return Verdict("doubtful", headline, reasons, passed=True)
    if doubts:
        reasons.remove(f"{doubts[0]}.")
        return Verdict("doubtful", f"{doubts[0]}: {figures}", reasons, passed=True)
    return Verdict("good", figures, facts)


def _how(result: ClassifierEvaluation) -> str:
    words = ", averaged over the classes" if result.over_time else ""
    if costs := result.costs:
        words += ", weighted by the costs" if np.ptp(costs.misses) else ""
        words += "" if costs.ranks is None else ", with a near miss partly right"
    return words


def _beats_guessing(result: ClassifierEvaluation) -> bool:
    """A one-sided test at 5%. Rows of one episode are far from independent trials."""
    trials, episodes = float(result.samples), result.episodes.sum()
    if result.over_time:
        trials = max(episodes, min(trials / 20, 10 * episodes))
    margin = 1.645 * np.sqrt(result.guess_variance / max(trials, 1))
    return bool(result.score > result.guess_score + margin)


def _normal_rows(result: ClassifierEvaluation) -> int:
    return 0 if result.normal is None else int(result.rows[result.classes.index(result.normal)])


def _normal_recall(result: ClassifierEvaluation) -> float:
    """1 if no normal row was tested."""
    if result.normal is None or not (rows := _normal_rows(result)):
        return 1.0
    return float(result.right[result.classes.index(result.normal)] / rows)


def _has_false_alarms(result: ClassifierEvaluation) -> bool:
    return result.false_alarms > _MOST_FALSE_ALARMS * _normal_rows(result)


def _unsure_of_normal(result: ClassifierEvaluation) -> str:
    missed = 1 - _normal_recall(result)
    is_unsure = missed > _MOST_FALSE_ALARMS and not _has_false_alarms(result)
    return f"Unsure of {missed:.1%} of normal rows" if is_unsure else ""


def _too_few_found(result: ClassifierEvaluation) -> str:
    """Only where chance would not explain the shortfall."""
    short = []
    for name, share in result.wanted.items():
        rows, found = (each[result.classes.index(name)] for each in (result.rows, result.right))
        if found < share * rows - 1.645 * np.sqrt(rows * share * (1 - share)):
            short.append(f"{found / rows:.1%} of {name}, not {percent(share)}")
    return f"Finds only {', and '.join(short)}" if short else ""


def _mostly_missed(result: ClassifierEvaluation) -> str:
    missed = result.mostly_missed
    noun = "class" if len(missed) == 1 else "classes"
    return f"Mostly misses {noun} {listed(missed)}" if missed else ""


def _lookalikes(result: ClassifierEvaluation) -> str:
    by_other: dict[str, list[str]] = {}
    for name, other in result.lookalikes.items():
        if name not in by_other or other not in by_other[name]:
            by_other.setdefault(other, []).append(name)
    parts = [f"{listed(names, 30)} from {other}" for other, names in by_other.items()]
    return f"Cannot tell {'; '.join(parts)}" if parts else ""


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
    if result.costs is not None and (ranks := result.costs.ranks) is not None:
        near = np.abs(ranks - ranks[:, None]) <= 1
        within = result.confusion[: result.known, : result.known][near].sum() / result.rows.sum()
        facts.append(f"{result.accuracy:.1%} are exactly right, and {within:.1%} within one grade.")
    if new := result.classes[result.known :]:
        facts.append(f"Not in the training data, so unknown is right: {listed([*new])}.")
    return facts
