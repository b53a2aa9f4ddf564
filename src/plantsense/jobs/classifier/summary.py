"""A classifier's evaluation in words."""

from __future__ import annotations

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from plantsense.durations import format_duration
from plantsense.text import counted, listed, text_table
from plantsense.verdict import Level, Verdict

if TYPE_CHECKING:
    from plantsense.jobs.classifier.evaluation import ClassifierEvaluation

NO_ANSWER = "no answer"
_NORMAL_KEPT = 0.95


class LabelCounts:
    """How often each of `names` was the answer, over batches of outputs."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self._rows: Counter[str] = Counter()
        self._doubtful: Counter[str] = Counter()

    def add(self, outputs: pl.DataFrame) -> None:
        labels = outputs["label"].fill_null(NO_ANSWER)
        self._rows.update(dict(labels.value_counts().rows()))
        doubtful = labels.filter(outputs["status"] == "uncertain")
        self._doubtful.update(dict(doubtful.value_counts().rows()))

    def text(self) -> str:
        total = self._rows.total()
        lines = [
            (name, f"{rows:,}", _share(rows, total), f"{self._doubtful[name]:,}")
            for name in dict.fromkeys(self._names)
            if (rows := self._rows[name])
        ]
        return text_table(("label", "rows", "share", "uncertain"), lines)


def summarise(result: ClassifierEvaluation) -> str:
    if not result.rows.any():
        return judge(result)
    lines = [judge(result).in_full(), "", text_table(*class_table(result))]
    if result.ranking:
        rows = [(method, f"{score:.1%}") for method, score in result.ranking]
        lines += ["", text_table(("method", "right"), rows)]
        lines.append("The best was chosen on these rows, so its score flatters it a little.")
    return "\n".join(lines)


def judge(result: ClassifierEvaluation) -> Verdict:
    if not result.rows.any():
        unscored = f"Not scored: no row outside the training period has a {result.label!r} label."
        return Verdict("doubtful", unscored)
    return Verdict(*_headline(result), _remarks(result))


def _headline(result: ClassifierEvaluation) -> tuple[Level, str]:
    averaged = ", averaged over the classes" if result.over_time else ""
    score = f"{result.label} is right on {result.score:.1%} of {result.tested_on}{averaged}"
    plain = f"the nearest class mean gets {result.plain_score:.1%}"
    guess = f"guessing {result.guess_score:.1%}"
    if np.count_nonzero(result.rows) > 1 and not result.beats_guessing:
        return "bad", f"No better than guessing: {score}; {plain}, and {guess}."
    if result.normal is not None:
        normal = result.classes.index(result.normal)
        kept = result.right[normal] / max(result.rows[normal], 1)
        if result.rows[normal] and kept < _NORMAL_KEPT:
            called = f"Only {kept:.1%} of normal rows are called {result.normal}"
            return "bad", f"{called}: {score}; {plain}."
    if result.score <= result.plain_score:
        return "doubtful", f"No better than the plain alternative: {score}, and {plain}."
    if missed := _mostly_missed(result):
        return "doubtful", f"Mostly misses {missed}: {score}; {plain}, and {guess}."
    return "good", f"{score}; {plain}, and {guess}."


def _mostly_missed(result: ClassifierEvaluation) -> str:
    """The taught classes that get their name on under half of their rows."""
    missed = [
        result.classes[k] for k in range(result.known) if 2 * result.right[k] < result.rows[k]
    ]
    return f"{'class' if len(missed) == 1 else 'classes'} {listed(missed)}" if missed else ""


def _remarks(result: ClassifierEvaluation) -> list[str]:
    how = "over time" if result.over_time else "on independent samples"
    remarks = [f"Method: {result.method}, {how}. Tested on {counted(result.rows.sum(), 'row')}."]
    rows, confidence, right = result.calibration.T
    if rows.any():
        said, true = (np.average(each, weights=rows) for each in (confidence, right))
        remarks.append(f"Mean confidence is {said:.1%}, and {true:.1%} of those answers are right.")
    if result.over_time:
        said, true = (counted(count, "time") for count in result.changes)
        remarks.append(f"The answer changed {said}, and the true class {true}.")
    if (missed := _mostly_missed(result)) and missed not in _headline(result)[1]:
        remarks.append(f"Mostly misses {missed}.")
    if new := result.classes[result.known :]:
        remarks.append(f"Never shown, so that unknown is right: {listed([*new])}.")
    return remarks


def class_table(result: ClassifierEvaluation) -> tuple[list[str], list[list[str]]]:
    header = ["class", "rows", "found", "right when said", "mistaken for"]
    lines = [_class_line(result, code) for code in range(len(result.classes))]
    return [*header, "spells named", "after"] if result.over_time else header, lines


def _class_line(result: ClassifierEvaluation, code: int) -> list[str]:
    rows, right, mistakes = result.rows[code], result.right[code], result.confusion[code].copy()
    mistakes[code if code < result.known else -2] = 0
    line = [
        result.classes[code],
        f"{rows:,}",
        _share(right, rows),
        _share(right, result.confusion[:, code].sum()),
        result.names[mistakes.argmax()] if mistakes.any() else "-",
    ]
    if result.over_time:
        delays = result.delays[code]
        line += [f"{len(delays)} of {result.spells[code]}", _median_time(delays)]
    return line


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _median_time(seconds: np.ndarray) -> str:
    if not len(seconds):
        return "-"
    median = float(np.quantile(seconds, 0.5, method="higher"))
    return format_duration(timedelta(seconds=median)) if median else "at once"
