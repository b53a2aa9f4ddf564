"""A review as a page."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from plantsense.evaluation.accuracy import State
from plantsense.evaluation.calendar import short_label
from plantsense.evaluation.inputs import FAULTS, InputChange
from plantsense.jobs.report import provenance
from plantsense.jobs.review.summary import input_figures, period_table
from plantsense.jobs.review.verdict import expected_name
from plantsense.reports.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, named_ticks
from plantsense.reports.page import Badge, Cell, Content, Listing, Name, Page, Section, Shade, Tile
from plantsense.reports.wording import capital, files_text, hashed, labelled, span_text
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import counted, listed, percent
from plantsense.verdict import Level

if TYPE_CHECKING:
    from plantsense.evaluation.base import Evaluation
    from plantsense.jobs.review.result import Review

_STATES: dict[State, tuple[str, Level | None]] = {
    "holds": (BLUE, "good"),
    "maybe worse": (ORANGE, "doubtful"),
    "worse": (RED, "bad"),
    "too few": (GREY, None),
}
_SMALLEST_SHARE = 0.01
_MOST_TRENDS, _MOST_INPUTS, _MOST_PERIODS = 6, 30, 24


def review_page(review: Review[Evaluation]) -> Page:
    model, fitted = review.model, review.model.fitted_
    at_fit = model.page()
    preprocessor = replace(fitted.preprocessor, zone=review.zone)
    new = counted(review.rows, "new row")
    new += f", {span_text(*review.span, preprocessor.zone)}" if review.span else ""
    new += f", from {listed([path.name for path in review.sources], 3)}" if review.sources else ""
    evidence = [] if review.evaluation is None else model.evidence(review.evaluation, preprocessor)
    facts = [("Reviewed on", files_text(hashed(review.sources))), ("At the fit", at_fit.verdict)]
    return Page(
        f"{at_fit.kind}: is it still good?",
        at_fit.title,
        review.verdict,
        new,
        _tiles(review),
        [
            _accuracy(review),
            *evidence,
            _inputs(review, preprocessor),
            provenance(model, review.summary(), facts),
        ],
    )


def _tiles(review: Review[Evaluation]) -> list[Tile]:
    note = "out of range, frozen or missing"
    faulty = sum(bool(each.fault) for each in review.inputs)
    inputs = Tile("Inputs with trouble", f"{faulty:,} of {len(review.inputs):,}", note)
    if review.accuracy is None:
        return [inputs]
    metric, score, overall = review.metric, review.accuracy.deciding, review.accuracy.overall
    return [
        Tile(f"{capital(metric.name)} now", metric.text(score.figure), f"for {score.label}"),
        Tile(
            capital(expected_name(metric)),
            metric.text(score.expected),
            f"up to {metric.text(score.limit)} is tolerated",
        ),
        Tile("Scored on", f"{overall.count:,}", f"new {metric.item}s in all"),
        inputs,
    ]


def _accuracy(review: Review[Evaluation]) -> Section:
    unit, (header, cells) = review.calendar.unit, period_table(review)
    states = [_state_cell(period.state) for period in review.periods]
    rows = [[*row[:-1], state] for row, state in zip(cells, states, strict=True)]
    blocks: list[Content] = [_accuracy_chart(review)] if len(rows) > 1 else []
    blocks += [Listing([capital(name) for name in header], rows)] if rows else []
    return Section(f"{capital(unit)} by {unit}" if len(rows) > 1 else "Against the fit", "", blocks)


def _state_cell(state: State) -> Cell:
    _, level = _STATES[state]
    return Badge(state, level) if level else state


def _accuracy_chart(review: Review[Evaluation]) -> Chart:
    metric, periods = review.metric, review.periods
    chart = Chart(f"{capital(metric.name)}, lower is better", x_title=capital(review.calendar.unit))
    chart.x_axis = named_ticks([short_label(period.label) for period in periods]) | {
        "showgrid": False
    }
    scale, unit = (100, "%") if metric.unit is None else (1, metric.unit)
    panel, places = chart.panel(labelled(capital(metric.name), unit), 200), np.arange(len(periods))
    figure, expected, plain = scale * np.array([(p.figure, p.expected, p.plain) for p in periods]).T
    for state, (colour, _) in _STATES.items():
        own = np.array([period.state == state for period in periods])
        panel.bars(capital(state), places[own], figure[own], colour, width=0.6)
    steps = np.repeat(places, 2) + np.tile([-0.5, 0.5], len(places))
    panel.line(
        capital(expected_name(metric)), steps, np.repeat(expected, 2), GREEN, dash="dash", width=2
    )
    if name := review.performance.plain_name:
        panel.dots(capital(name), places, plain, GREY, symbol="diamond", size=9)
    return chart


def _inputs(review: Review[Evaluation], preprocessor: Preprocessor) -> Section:
    shown = review.inputs[:_MOST_INPUTS]
    header = ["Input", "Median at the fit", "Now", *map(capital, FAULTS), ""]
    caption = f"The {len(shown)} that changed most." if len(shown) < len(review.inputs) else ""
    rows = [_input_row(each, preprocessor) for each in shown]
    blocks: list[Content] = [Listing(header, rows, caption=caption)] if rows else []
    faulty = [each for each in shown if np.nanmax(each.by_period) >= _SMALLEST_SHARE]
    if faulty and len(review.calendar.labels) > 1:
        blocks.append(_input_calendar(review, faulty))
    if changed := [each for each in shown if each.state != "in range"]:
        blocks.append(_input_trends(review, changed[:_MOST_TRENDS]))
    text = (
        "The latest rows, against what the model learned from. Beyond its usual range a model is "
        "guessing; a shift inside the range does no harm by itself."
    )
    return Section("Have the inputs moved?", text, blocks)


def _input_row(each: InputChange, preprocessor: Preprocessor) -> list[Cell]:
    name = Name(each.tag, preprocessor.descriptions.get(each.tag, ""))
    level: Level = "bad" if each.fault else "good" if each.state == "in range" else "doubtful"
    return [name, *input_figures(each), Badge(each.state, level)]


def _input_calendar(review: Review[Evaluation], inputs: list[InputChange]) -> Listing:
    labels = [short_label(label) for label in review.calendar.labels[-_MOST_PERIODS:]]
    rows: list[list[Cell]] = [
        [
            each.tag,
            *(
                Shade(percent(s) if s >= _SMALLEST_SHARE else "", s, "bad")
                for s in each.by_period[-_MOST_PERIODS:]
            ),
        ]
        for each in inputs
    ]
    return Listing(["", *labels], rows, "Readings out of range, frozen or missing")


def _input_trends(review: Review[Evaluation], inputs: list[InputChange]) -> Chart:
    chart = Chart("Inputs that have changed", "", "" if review.span else "Row", review.zone)
    for each in inputs:
        panel, ends = chart.panel(labelled(each.tag, each.unit), 110), each.times[[0, -1]]
        panel.band("Usual range", ends, np.full(2, each.low), np.full(2, each.high), GREY)
        panel.line("Reading", each.times, each.values, BLUE, width=1)
    return chart
