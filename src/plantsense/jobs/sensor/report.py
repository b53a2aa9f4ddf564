"""A soft sensor's page."""

from typing import TYPE_CHECKING

import numpy as np

from plantsense.jobs.sensor.evaluation import SensorEvaluation
from plantsense.jobs.sensor.explanation.gains import collinearity_warning, interval_text
from plantsense.jobs.sensor.influence import TagInfluence
from plantsense.jobs.sensor.summary import grade_table
from plantsense.numerics.thinning import thin
from plantsense.reports.chart import BLUE, GREY, ORANGE, RED, Chart, Panel
from plantsense.reports.page import Bar, Content, Listing, Name, Page, Printed, Section, Tile
from plantsense.reports.wording import labelled, time_unit
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import counted, lasting, number, percent, signed
from plantsense.times import format_time

if TYPE_CHECKING:
    from plantsense.jobs.model import Fitted

_MOST_RESPONSES = 6
_MOST_REJECTED = 50


def sensor_page(result: SensorEvaluation, fitted: "Fitted", equation: str) -> Page:
    preprocessor = fitted.preprocessor
    tested = (
        "It learned from the earlier lab results. The later rows were replayed as they happened: "
        "each estimate came before its lab result."
        if result.is_timed
        else "It learned from the first samples of the table, and was tested on the others."
    )
    evidence: list[Content] = [
        estimates(result, preprocessor),
        _history(result, fitted),
        _parity(result),
        _histogram(result),
        _baselines(result),
        *grades(result),
    ]
    return Page(
        "Soft sensor",
        result.target,
        result.verdict,
        preprocessor.descriptions.get(result.target, ""),
        _tiles(result),
        [
            Section("Against the lab", tested, evidence),
            Section("Drift", "", [drift(result, preprocessor)]),
            _tags(result, preprocessor, equation),
            rejected(result, preprocessor),
        ],
    )


def estimates(result: SensorEvaluation, preprocessor: Preprocessor) -> Chart:
    chart = _over_time("Estimates on unseen rows", "", preprocessor)
    panel, kept = chart.panel(labelled(result.target, result.unit), 300), _kept(result)
    panel.band("90% interval", result.times, result.lower, result.upper, BLUE)
    crowded = len(result.values) > 300
    panel.line("Estimate", result.times, result.estimate, BLUE, width=0.5 if crowded else 1.5)
    panel.dots("Lab result", result.sampled[kept], result.values[kept], ORANGE)
    _mark_rejected(panel, result, result.sampled[0], np.r_[result.values[kept], result.estimate])
    return chart


def drift(result: SensorEvaluation, preprocessor: Preprocessor) -> Chart:
    caption = (
        "A running mean that stays away from zero is a change that the sensor has not followed."
    )
    chart, kept = _over_time("Residuals over time", caption, preprocessor), _kept(result)
    panel = chart.panel(labelled("Estimate less lab result", result.unit), 170)
    times, errors = result.sampled[kept], result.errors[kept]
    panel.level("", 0, GREY)
    panel.dots("Residual", times, errors, GREY)
    panel.line("Running mean", times, running_mean(errors), BLUE, width=2.5)
    return chart


def grades(result: SensorEvaluation) -> list[Content]:
    caption = "The bias is the mean of the estimate less the lab result."
    return [Listing(*grade_table(result), "By grade", caption)] if result.grades else []


def rejected(result: SensorEvaluation, preprocessor: Preprocessor) -> Section:
    pairs = zip(result.rejected_times, result.rejected_values, strict=True)
    rows = [
        (
            format_time(time, preprocessor.zone) if result.is_timed else f"sample {time:,}",
            number(value, result.unit, 4),
        )
        for time, value in pairs
    ]
    text = (
        f"The sensor set aside {counted(len(rows), 'result')} as probably wrong. "
        "Parity and residuals leave out any that fell in the test. The scores leave out only gross "
        "errors, which are also far from the results before and after them."
    )
    caption = f"The latest {_MOST_REJECTED}." if len(rows) > _MOST_REJECTED else ""
    listing = Listing(("Sampled", "Lab result"), rows[-_MOST_REJECTED:], caption=caption)
    return Section("Rejected lab results", text, [listing] if rows else [])


def _over_time(title: str, caption: str, preprocessor: Preprocessor) -> Chart:
    if preprocessor.period is None:
        return Chart(title.replace("over time", "in order"), caption, "Sample")
    return Chart(title, caption, zone=preprocessor.zone)


def _tiles(result: SensorEvaluation) -> list[Tile]:
    own, baseline = result.scores[0], result.baseline
    unanswered = f"no estimate at {result.unanswered:,} more" if result.unanswered else ""
    return [
        Tile("Error of the sensor", number(own.rmse, result.unit), "root mean square (RMSE)"),
        Tile(
            "Error without it", number(baseline.rmse, result.unit), f"going by the {baseline.name}"
        ),
        Tile("Inside the interval", percent(own.coverage), "of lab results; 90% intended"),
        Tile("Tested on", f"{len(result.values):,}", unanswered or "lab results it had not seen"),
    ]


def _history(result: SensorEvaluation, fitted: "Fitted") -> Chart:
    caption = "After the test, the saved sensor learned from the held-out part too."
    chart = _over_time("All lab results", caption, fitted.preprocessor)
    times = np.r_[result.earlier_times, result.sampled]
    values = np.r_[result.earlier_values, result.values]
    panel, kept = chart.panel(labelled(result.target, result.unit), 110), _kept(result, times)
    panel.dots("Lab result", times[kept], values[kept], ORANGE, size=4)
    _mark_rejected(panel, result, times[0], values[kept])
    panel.spans("Held out", [(result.times[0], result.times[-1])], BLUE)
    panel.spans("Left out", [period[:2] for period in fitted.provenance.left_out], GREY)
    return chart


def _mark_rejected(panel: Panel, result: SensorEvaluation, since: int, others: np.ndarray) -> None:
    """An extreme one is drawn at the edge, or it would flatten the trend."""
    shown = result.rejected_times >= since
    low, high = np.nanmin(others), np.nanmax(others)
    values, room = result.rejected_values[shown], 0.15 * (high - low)
    places = values.clip(low - room, high + room)
    name = "Rejected" if np.array_equal(places, values) else "Rejected (off the scale)"
    texts = [number(value, result.unit, 4) for value in values]
    panel.dots(name, result.rejected_times[shown], places, RED, texts, symbol="x", size=8)


def _parity(result: SensorEvaluation) -> Chart:
    x_title = labelled("Lab result", result.unit)
    chart = Chart("Parity", "A perfect sensor would lie on the line.", x_title, columns=2)
    rows = np.flatnonzero(_kept(result))
    # An even sample shows where most results lie, and the worst are added to it.
    rows = np.union1d(rows[:: 1 + len(rows) // 2000], rows[thin(result.errors[rows], 100)])
    lab, estimated = result.values[rows], result.predictions[result.method][rows]
    ends = np.array([min(lab.min(), estimated.min()), max(lab.max(), estimated.max())])
    panel = chart.panel(labelled("Estimate", result.unit), 260)
    panel.line("", ends, ends, GREY, dash="dash")
    panel.dots("", lab, estimated, BLUE)
    return chart


def _histogram(result: SensorEvaluation) -> Chart:
    x_title = labelled("Estimate less lab result", result.unit)
    caption = "They include the lab's own error, which no sensor can remove."
    chart, errors = Chart("Residuals", caption, x_title, columns=2), result.errors[_kept(result)]
    largest, bins = np.abs(errors).max() or 1, 2 * int(len(errors) ** (1 / 3)) + 5
    counts, edges = np.histogram(errors, bins, (-largest, largest))
    chart.panel("Lab results", 260).bars("", (edges[:-1] + edges[1:]) / 2, counts, BLUE)
    return chart


def _baselines(result: SensorEvaluation) -> Listing:
    worst = max(score.rmse for score in result.scores) or 1
    rows = [
        (
            f"this sensor ({score.name})" if score.name == result.method else score.name,
            Bar(number(score.rmse), score.rmse / worst, strong=score.name == result.method),
            number(score.arv, digits=2),
            percent(score.coverage),
        )
        for score in result.scores
    ]
    header = ("", labelled("RMSE", result.unit), "ARV", "90% interval covers")
    caption = "ARV is the share of the lab results' variance that is left unexplained."
    return Listing(header, rows, "Against the alternatives", caption)


def _tags(result: SensorEvaluation, preprocessor: Preprocessor, equation: str) -> Section:
    text = (
        "Each tag was stepped on the model while the others were held. That shows what the sensor "
        "depends on. It is not proof of cause: tags that always move together can replace each "
        "other."
    )
    leading = result.main_influences
    header = ("Tag", "Share", "Direction", "Settled gain", "90%", "Dead time", "Lag")
    rows = [_tag_row(each, result, preprocessor) for each in leading]
    blocks: list[Content] = (
        [Listing(header, rows, caption=collinearity_warning(leading))] if rows else []
    )
    shown = leading[:_MOST_RESPONSES] if result.is_timed else []
    columns = 2 if len(shown) in (2, 4) else 3
    blocks += [_response(each, result, preprocessor, columns) for each in shown]
    blocks += [_curve(each, result, preprocessor, columns) for each in shown if len(each.curve)]
    blocks += [Printed("As an equation", equation)] if equation else []
    return Section("Which tags matter", text, blocks)


def _tag_row(
    each: TagInfluence, result: SensorEvaluation, preprocessor: Preprocessor
) -> list[str | Name | Bar]:
    direction = "▲ raises it" if each.gain > 0 else "▼ lowers it"
    effect = f"{signed(each.gain, result.unit)} per {preprocessor.units.get(each.tag) or 'unit'}"
    return [
        Name(each.tag, preprocessor.descriptions.get(each.tag, "")),
        Bar(percent(each.share), each.share),
        *(
            (direction, effect, interval_text(each))
            if each.is_monotonic
            else ("either way", "varies", "")
        ),
        lasting(each.dead_time),
        lasting(each.lag),
    ]


def _response(
    each: TagInfluence, result: SensorEvaluation, preprocessor: Preprocessor, columns: int
) -> Chart:
    step = f"1 {preprocessor.units.get(each.tag) or 'unit'}"
    settled = max(np.searchsorted(each.after, 5 * (each.dead_time + each.lag)) + 1, 6)
    after, response = each.after[:settled] / 1e6, each.response[:settled]
    unit, seconds = time_unit(after[-1])
    chart = Chart(f"{each.tag} up by {step}", "", f"{unit} after the step", columns=columns)
    panel = chart.panel(labelled("Mean change", result.unit), 110)
    panel.y_axis["rangemode"] = "tozero"
    panel.line("", after / seconds, response, BLUE, width=2)
    return chart


def _curve(
    each: TagInfluence, result: SensorEvaluation, preprocessor: Preprocessor, columns: int
) -> Chart:
    x_title = labelled(each.tag, preprocessor.units.get(each.tag, ""))
    chart = Chart(f"Response curve of {each.tag}", "", x_title, columns=columns)
    panel = chart.panel(labelled("Settled estimate", result.unit), 110)
    panel.line("", each.levels, each.curve, BLUE, width=2)
    return chart


def _kept(result: SensorEvaluation, times: np.ndarray | None = None) -> np.ndarray:
    """The results that were not rejected, or all of them if none is left."""
    kept = ~np.isin(result.sampled if times is None else times, result.rejected_times)
    return kept if kept.any() else ~kept


def running_mean(errors: np.ndarray) -> np.ndarray:
    """Centred, over about a twelfth of the series and at least nine values."""
    half, rows = max(len(errors) // 24, 4), np.arange(len(errors))
    first, end = (rows - half).clip(min=0), (rows + half + 1).clip(max=len(errors))
    sums = np.r_[0, errors.cumsum()]
    return (sums[end] - sums[first]) / (end - first)
