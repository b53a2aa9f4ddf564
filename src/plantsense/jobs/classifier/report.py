"""A classifier's page."""

import numpy as np

from plantsense.jobs.classifier.discovery.report import states_sections
from plantsense.jobs.classifier.evaluation import ClassifierEvaluation
from plantsense.jobs.classifier.summary import (
    SELECTION_BIAS,
    TRADE_OFF_ADVICE,
    class_table,
    trade_off_table,
)
from plantsense.reports.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, faded
from plantsense.reports.page import Bar, Cell, Content, Listing, Page, Section, Shade, Tile
from plantsense.reports.wording import capital, time_unit
from plantsense.text import percent

_TENTHS = np.linspace(0.05, 0.95, 10)


def classifier_page(result: ClassifierEvaluation) -> Page:
    tested = f"Tested on {result.tested_on}, by a classifier that had learned from the rest."
    states = states_sections(result.states, result.classes, result.zone) if result.states else []
    return Page(
        "Classifier",
        result.label,
        result.verdict,
        tiles=_tiles(result),
        sections=[
            *states,
            Section(
                "On rows that it had not seen", tested, [*results(result), _alternatives(result)]
            ),
            Section("Misses against false alarms", TRADE_OFF_ADVICE, _trade_offs(result)),
            Section("How sure it is", "", [_margins(result), _calibration(result)]),
            Section("Time to diagnosis", "", _delays(result)),
        ],
    )


def results(result: ClassifierEvaluation) -> list[Content]:
    blocks: list[Content] = [_timeline(result)] if result.over_time else []
    if result.rows.any():
        header, rows = class_table(result)
        blocks += [_confusion(result), Listing([*map(capital, header)], rows, "Class by class")]
    return blocks


def _tiles(result: ClassifierEvaluation) -> list[Tile]:
    averaged = "averaged over the classes" if result.over_time else "of the unseen samples"
    return [
        Tile("Right", f"{result.score:.1%}", averaged),
        Tile("Without it", f"{result.baseline_score:.1%}", "by the nearest class mean"),
        Tile("Classes", f"{result.known:,}", f"guessing gets {result.guess_score:.1%}"),
        Tile("Tested on", f"{result.rows.sum():,}", "rows it had not seen"),
    ]


def _timeline(result: ClassifierEvaluation) -> Chart:
    trace = result.trace[np.argsort(result.trace.times, kind="stable")]
    shown = np.union1d(np.arange(len(result.classes)), trace.predicted)
    caption = "Where the thin line leaves the broad one, the answer was wrong, late or unknown."
    chart = Chart("Timeline", caption if result.rows.any() else "", zone=result.zone)
    panel = chart.panel(result.label, max(160, 20 * len(shown)))
    panel.name_levels([result.names[code] for code in shown])
    breaks = np.flatnonzero(trace.after_break[1:]) + 1
    starts, ends = trace.times[breaks - 1], trace.times[breaks]
    if (ends - starts).sum() > np.ptp(trace.times) / 2:
        chart.close_gaps(starts, ends)
        chart.caption += " The time between the runs is cut out."
    for name, codes, colour, width in (
        ("True class", trace.truth, faded(ORANGE, 0.45), 9),
        ("Answer", trace.predicted, BLUE, 2),
    ):
        levels = np.where(codes < 0, np.nan, np.searchsorted(shown, codes))
        panel.steps(name, trace.times, levels, breaks, colour, width)
    panel = chart.panel("Confidence", 70)
    panel.y_axis |= {"range": [0, 1.05], "tickformat": ".0%", "dtick": 0.5}
    panel.steps("", trace.times, trace.confidence, breaks, GREY, 1)
    return chart


def _confusion(result: ClassifierEvaluation) -> Listing:
    count = len(result.classes)
    predicted = [k for k in range(count + 2) if k < result.known or result.confusion[:, k].any()]
    rows = [
        [result.classes[true], *(_confusion_cell(result, true, answer) for answer in predicted)]
        for true in range(count)
    ]
    caption = "Each row is a true class, and shows where its rows went."
    return Listing(["", *(result.names[k] for k in predicted)], rows, "Confusion matrix", caption)


def _confusion_cell(result: ClassifierEvaluation, true: int, answer: int) -> Cell:
    rows = result.confusion[true, answer]
    share = rows / max(result.rows[true], 1)
    is_right = answer == result.right_code(true)
    return Shade(f"{rows:,}" if rows else "", np.sqrt(share), "good" if is_right else "bad")


def _alternatives(result: ClassifierEvaluation) -> Listing:
    scores = [(f"this classifier ({result.method})", result.score), *result.ranking[1:]]
    scores += [("nearest class mean", result.baseline_score), ("guessing", result.guess_score)]
    rows = [(name, Bar(f"{score:.1%}", score, not k)) for k, (name, score) in enumerate(scores)]
    caption = SELECTION_BIAS if result.ranking else ""
    return Listing(("", "Right"), rows, "Against the alternatives", caption)


def _trade_offs(result: ClassifierEvaluation) -> list[Content]:
    header, rows = trade_off_table(result)
    return [Listing([*map(capital, header)], rows)] if rows else []


def _margins(result: ClassifierEvaluation) -> Chart:
    caption = "How far the answer led the next class. Mistakes should lie to the left."
    chart = Chart("Margins", caption, "Margin", columns=2, x_axis={"range": [0, 1]})
    panel = chart.panel("Share of answers", 220)
    panel.y_axis["tickformat"] = ".0%"
    for name, counts, colour, offset in (
        ("Right", result.right_margins, GREEN, -0.02),
        ("Wrong", result.wrong_margins, RED, 0.02),
    ):
        shares = counts / max(counts.sum(), 1)
        panel.bars(f"{name} ({counts.sum():,})", _TENTHS + offset, shares, colour, width=0.04)
    return chart


def _calibration(result: ClassifierEvaluation) -> Chart:
    caption = "On the line, answers given with 80% confidence are right 80% of the time."
    percents = {"range": [-0.04, 1.06], "tickformat": ".0%"}
    chart = Chart("Confidence", caption, "Confidence", columns=2, x_axis=percents)
    panel = chart.panel("Right", 220)
    panel.y_axis |= percents
    curve, used = result.calibration, result.calibration.rows > 0
    rows, confidence, right = curve.rows[used], curve.confidence[used], curve.accuracy[used]
    texts = [f"{percent(share)} of {n:,.0f} rows" for share, n in zip(right, rows, strict=True)]
    panel.line("Perfect calibration", np.arange(2), np.arange(2), GREY, dash="dash")
    sizes = 6 + 16 * np.sqrt(rows / max(rows.sum(), 1))
    panel.dots("Answers, sized by number", confidence, right, BLUE, texts, size=sizes.tolist())
    return chart


def _delays(result: ClassifierEvaluation) -> list[Content]:
    codes = [k for k in np.flatnonzero(result.episodes) if result.classes[k] != result.normal]
    if not codes:
        return []
    seconds = np.concatenate([result.delays[k] for k in codes])
    unit, scale = time_unit(seconds.max(initial=0))
    caption = "One dot for each episode, from its first tested row until it was found."
    longest = seconds.max(initial=1) / scale
    x_axis = {"range": [-0.03 * longest, 1.05 * longest]}
    chart = Chart("Time until a class is found", caption, unit, x_axis=x_axis)
    panel = chart.panel("Class, and episodes found", 28 * len(codes))
    found = [len(result.delays[k]) for k in codes]
    names = zip(codes, found, strict=True)
    panel.name_levels([f"{result.classes[k]}: {n} of {result.episodes[k]}" for k, n in names])
    levels = np.repeat(np.arange(len(codes)), found)
    panel.dots("", seconds / scale, levels, BLUE, size=11, opacity=0.6)
    return [chart]
