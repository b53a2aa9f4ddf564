"""A monitor's page."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from plantsense.jobs.monitor.episodes import Episode, condense
from plantsense.jobs.monitor.evaluation import MonitorEvaluation, Trend
from plantsense.jobs.monitor.findings import Acceptance
from plantsense.jobs.monitor.summary import EPISODE_HEADER, episode_cells
from plantsense.jobs.monitor.verdict import BLIND_STEP
from plantsense.reports.chart import BLUE, GREY, ORANGE, RED, Chart
from plantsense.reports.page import Bar, Cell, Content, Listing, Name, Page, Section, Tile
from plantsense.reports.wording import ON_NEW_ROWS, capital, labelled
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.text import lasting, listed, number, percent
from plantsense.times import format_time

_EPISODES_LISTED = 25
_LOWEST_SCORE = 0.01


def monitor_page(
    result: MonitorEvaluation, preprocessor: Preprocessor, acceptances: Sequence[Acceptance]
) -> Page:
    tested = (
        "A monitor fitted on the first three quarters of the history was run over the last. If "
        "the plant was normal then, these alarms are false."
    )
    accepted = [each.describe(preprocessor.zone) for each in acceptances]
    return Page(
        "Monitor",
        listed([*preprocessor.tags], 3),
        result.verdict,
        tiles=_tiles(result),
        sections=[
            Section("Accepted as normal since the fit", "", accepted),
            Section(
                "On rows that it had not seen",
                tested,
                [_score(result, preprocessor), _rivals(result)],
            ),
            _episodes(result, preprocessor),
            _sensitivity(result, preprocessor),
            _suspicious(result),
        ],
    )


def evidence(result: MonitorEvaluation, preprocessor: Preprocessor) -> list[Section]:
    """What a review shows of newer rows."""
    rows = [
        (
            Name(each.tag, preprocessor.descriptions.get(each.tag, "")),
            each.amount,
            format_time(each.since, result.zone),
        )
        for each in result.changes
    ]
    text = "These no longer alarm. If a change is harmless, accept it with plantsense accept."
    return [
        Section(ON_NEW_ROWS, "", [_score(result, preprocessor)]),
        Section("Changed", text, [Listing(("Tag", "Change", "Since"), rows)] if rows else []),
        _episodes(result, preprocessor),
    ]


def _score(result: MonitorEvaluation, preprocessor: Preprocessor) -> Chart:
    alarms, chart = result.alarms, Chart("Score and limit", zone=preprocessor.zone)
    panel = chart.panel("Score", 240)
    towering = (alarms.scores > 10).any()
    panel.y_axis |= {"type": "log", "dtick": 1} if towering else {"rangemode": "tozero"}
    panel.line("Score", alarms.times, alarms.scores.clip(min=_LOWEST_SCORE), BLUE, width=1)
    panel.level("Limit", 1, RED)
    panel.spans("Alarm", [(each.start, each.end) for each in alarms.episodes], RED)
    return chart


def _episodes(result: MonitorEvaluation, preprocessor: Preprocessor) -> Section:
    alarms = result.alarms
    text = "For the longest, each suspect is drawn beside what the other tags say it should read."
    blocks: list[Content] = [_listing(alarms.episodes, preprocessor.zone)] if alarms.count else []
    groups = [list(group) for _, group in groupby(result.trends, lambda trend: trend.episode)]
    blocks += [_closeup(group, preprocessor, min(len(groups), 2)) for group in groups]
    return Section("Alarm episodes", text, blocks)


def _tiles(result: MonitorEvaluation) -> list[Tile]:
    alarms, asked = result.alarms, percent(result.false_alarms)
    weekly = (
        f", so about {number(alarms.episodes_per_week, digits=2)} a week" if alarms.count else ""
    )
    step = number(result.sensitivity.typical, digits=2)
    return [
        Tile("Time in alarm", percent(alarms.share), f"on unseen rows; {asked} asked for"),
        Tile("Episodes", f"{alarms.count:,}", f"in {lasting(alarms.watched)}{weekly}"),
        Tile("Smallest step caught", step, "standard deviations, typical tag"),
        Tile("Tags", f"{len(result.sensitivity.tags):,}", f"method: {result.method}"),
    ]


def _rivals(result: MonitorEvaluation) -> Listing:
    figures = [(e.method, e.alarms.share, e.sensitivity.typical) for e in (result, *result.rivals)]
    figures[0] = (f"this monitor ({result.method})", *figures[0][1:])
    figures.append(("fixed limits on each tag", result.baseline.share, result.baseline.step))
    widest = max([step for *_, step in figures if np.isfinite(step)], default=0) or 1
    rows = [
        (name, percent(share), Bar(number(step, digits=2), step / widest, strong=not place))
        for place, (name, share, step) in enumerate(figures)
    ]
    header = ("", "Time in alarm", "Smallest step caught, in standard deviations")
    return Listing(header, rows, "Against the alternatives")


def _listing(episodes: list[Episode], zone: str | None) -> Listing:
    rows = [episode_cells(each, zone) for each in condense(episodes, _EPISODES_LISTED)]
    is_joined = len(rows) < sum(each.count for each in episodes)
    caption = "Episodes that follow each other closely share a row." if is_joined else ""
    return Listing([*map(capital, EPISODE_HEADER)], rows, "", caption)


def _closeup(trends: list[Trend], preprocessor: Preprocessor, columns: int) -> Chart:
    episode, zone = trends[0].episode, preprocessor.zone
    title = f"Episode of {format_time(episode.start, zone)}"
    chart = Chart(title, zone=zone, columns=columns, points=1000)
    for trend in trends:
        names = labelled(trend.tag, trend.unit), preprocessor.descriptions.get(trend.tag)
        panel = chart.panel(" · ".join(filter(None, names)), 100 if len(trends) > 1 else 160)
        limits, position = preprocessor.limits, preprocessor.tags.index(trend.tag)
        low, high = (np.full(2, edge[position]) for edge in (limits.low, limits.high))
        panel.band("Usual range", trend.times[[0, -1]], low, high, GREY)
        panel.line("Reading", trend.times, trend.readings, ORANGE)
        panel.line("Expected", trend.times, trend.expected, BLUE)
        panel.spans("Alarm", [(episode.start, episode.end)], RED)
    return chart


def _sensitivity(result: MonitorEvaluation, preprocessor: Preprocessor) -> Section:
    found = result.sensitivity
    order = np.argsort(np.where(found.spreads > 0, found.in_spreads, np.inf), kind="stable")
    widest = min(
        np.max(found.in_spreads, where=np.isfinite(found.in_spreads), initial=1e-9), BLIND_STEP
    )
    rows = [_sensitivity_row(result, preprocessor, tag, widest) for tag in order]
    text = "The smallest lasting step on one tag that would raise an alarm. Smaller is better."
    return Section(
        "Sensitivity", text, [Listing(("Tag", "Step", "In standard deviations", ""), rows)]
    )


def _sensitivity_row(
    result: MonitorEvaluation, preprocessor: Preprocessor, tag: int, widest: float
) -> list[Cell]:
    found = result.sensitivity
    name, step = found.tags[tag], found.steps[tag]
    cell = Name(name, preprocessor.descriptions.get(name, ""))
    if not (found.spreads[tag] and np.isfinite(step)):
        return [cell, "-", "", "not watched" if found.spreads[tag] else "constant in training"]
    size = step / found.spreads[tag]
    remark = "drifts, so slow change is followed" if name in result.drifting_tags else ""
    return [
        cell,
        number(step, found.units[tag]),
        Bar(number(size, digits=2), size / widest),
        remark,
    ]


def _suspicious(result: MonitorEvaluation) -> Section:
    text = "These stand out from the rest of the history. " + (
        "They were left out of the fit."
        if result.suspicious_left_out
        else "If they were real faults, leave them out with --skip and fit again."
    )
    listing = _listing(result.suspicious, result.zone)
    return Section("Suspicious periods in the history", text, [listing] if listing.rows else [])
