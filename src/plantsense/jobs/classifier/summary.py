"""A classifier's evaluation in words."""

from __future__ import annotations

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from plantsense.durations import format_duration
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.classifier.discovery.report import states_text
from plantsense.jobs.classifier.outputs import NO_ANSWER
from plantsense.text import listed, number, text_table

if TYPE_CHECKING:
    from plantsense.jobs.classifier.evaluation import ClassifierEvaluation

SELECTION_BIAS = "The best method was chosen on these rows, so its score is a little too high."
TRADE_OFF_ADVICE = "To find more of a class, give --miss-cost CLASS=COST or --find CLASS=SHARE."


class LabelCounts:
    """How often each of `names` was the answer, over batches of outputs."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self._rows: Counter[str] = Counter()
        self._uncertain: Counter[str] = Counter()

    def add(self, outputs: pl.DataFrame) -> None:
        labels = outputs["label"].fill_null(NO_ANSWER)
        self._rows.update(dict(labels.value_counts().rows()))
        uncertain = labels.filter(outputs["status"] == "uncertain")
        self._uncertain.update(dict(uncertain.value_counts().rows()))

    def text(self) -> str:
        total = self._rows.total()
        lines = [
            (name, f"{rows:,}", _share(rows, total), f"{self._uncertain[name]:,}")
            for name in dict.fromkeys(self._names)
            if (rows := self._rows[name])
        ]
        return text_table(("label", "rows", "share", "uncertain"), lines)


def summarise(result: ClassifierEvaluation) -> str:
    if not result.rows.any():
        return result.verdict.in_full()
    lines = [result.verdict.in_full(), ""]
    if result.states is not None:
        lines += [states_text(result.states, result.classes), ""]
    lines.append(text_table(*class_table(result)))
    if result.trade_offs:
        lines += ["", text_table(*trade_off_table(result)), TRADE_OFF_ADVICE]
    if result.ranking:
        rows = [(method, f"{score:.1%}") for method, score in result.ranking]
        lines += ["", text_table(("method", "right"), rows)]
        lines.append(SELECTION_BIAS)
    return "\n".join(lines)


def performance_of(result: ClassifierEvaluation) -> Performance:
    known, new = result.classes[: result.known], list(result.classes[result.known :])
    absent = [name for name, rows in zip(known, result.rows, strict=False) if not rows]
    return Performance(
        Metric("error rate", None, 1.5, slack=0.03, largest_rise=0.1),
        result.losses,
        plain_name="nearest class mean",
        plain=result.baseline_losses,
        cautions=[f"it was never taught {listed(new)}"] if new else [],
        remarks=[f"Not tested, because no new row has the class: {listed(absent)}."]
        if absent
        else [],
        why_unscored=(
            "no new row has a label to score it against; add the label column, or --events."
        ),
    )


def class_table(result: ClassifierEvaluation) -> tuple[list[str], list[list[str]]]:
    header = ["class", "rows", "found", "right when said", "mistaken for"]
    lines = [_class_line(result, code) for code in range(len(result.classes))]
    return [*header, "episodes found", "after"] if result.over_time else header, lines


def trade_off_table(result: ClassifierEvaluation) -> tuple[list[str], list[list[str]]]:
    header = ["class", "cost of a miss", "found", "right when said", "other rows given its label"]
    return header, [
        [
            line.name,
            number(line.cost) + (" (used)" if line.cost == _used_cost(result, line.name) else ""),
            _share(line.found, line.rows),
            _share(line.found, line.found + line.false_alarms),
            _share(line.false_alarms, line.other_rows),
        ]
        for line in result.trade_offs
    ]


def _used_cost(result: ClassifierEvaluation, name: str) -> float:
    return 1.0 if result.costs is None else float(result.costs.misses[result.classes.index(name)])


def _class_line(result: ClassifierEvaluation, code: int) -> list[str]:
    rows, right, mistakes = result.rows[code], result.right[code], result.confusion[code].copy()
    mistakes[result.right_code(code)] = 0
    line = [
        result.classes[code],
        f"{rows:,}",
        _share(right, rows),
        _share(right, result.confusion[:, code].sum()),
        result.names[mistakes.argmax()] if mistakes.any() else "-",
    ]
    if result.over_time:
        delays = result.delays[code]
        line += [f"{len(delays)} of {result.episodes[code]}", _median_time(delays)]
    return line


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _median_time(seconds: np.ndarray) -> str:
    if not len(seconds):
        return "-"
    median = float(np.quantile(seconds, 0.5, method="higher"))
    return format_duration(timedelta(seconds=median)) if median else "at once"
