"""Choosing the tags and rows that a model learns from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from plantsense.data.expressions import Expression, parse_derived
from plantsense.data.grid import (
    is_regular,
    is_stored_on_change,
    on_grid,
    one_row_per_stamp,
    period_of,
)
from plantsense.data.options import Selection
from plantsense.data.periods import Period, mask_of, periods_of, runs_of
from plantsense.data.ramps import ramp_runs
from plantsense.data.sentinels import blank_sentinels, find_sentinels
from plantsense.data.shutdowns import shutdown_rows
from plantsense.data.spacing import exact_period, spacing_of
from plantsense.data.stretches import frozen_runs
from plantsense.data.table import REPORTED, TIME, Table, micros, tags_of, zone_of
from plantsense.data.tags import match_tags, why_unusable
from plantsense.durations import MICROSECOND, format_duration, parse_duration
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.numerics.resampling import UnevenRows
from plantsense.text import counted, listed
from plantsense.times import ALWAYS, NEVER, parse_period, parse_time

_LONG_OUTAGE = 50


@dataclass
class Selected:
    """The rows to learn from. `table` keeps every column; `tags` are the inputs among them."""

    table: Table
    tags: list[str]
    period: timedelta | None
    sentinels: dict[str, tuple[float, ...]] = field(default_factory=dict)
    left_out: list[Period] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    uneven: UnevenRows | None = None


def select(
    table: Table,
    selection: Selection,
    *,
    roles: Sequence[str] = (),
    ordered: bool = True,
    exact_steps: bool = False,
    own_shutdowns_only: bool = False,
) -> Selected:
    """Apply a selection. Columns in `roles` have a job, such as target, and are not inputs.

    Rows that are not `ordered` are independent samples, whatever times they have. With
    `own_shutdowns_only`, a shutdown stays in unless the chosen tags show it.
    """
    sentinels = find_sentinels(table)
    chosen = Selected(blank_sentinels(table, sentinels), [], None, sentinels)
    if ordered:
        # A formula may need any tag.
        used = tags_of(table) if selection.derive else wanted_tags(selection, tags_of(table), [])
        _choose_period(chosen, [*used, *roles], selection.every, exact_steps)
    derived = [_derive(chosen, text) for text in selection.derive]
    _keep_periods(chosen, selection)
    if selection.when:
        holds = _evaluate(Expression(selection.when), chosen.table)
        _leave_out(chosen, np.nan_to_num(holds) == 0, f"where {selection.when} does not hold")
    if chosen.table.is_empty():
        raise PlantsenseError("No rows are left; check --from, --to, --skip and --when.")
    late = [tag for tag in reported_late(table) if tag not in roles]
    if late:
        chosen.notes.append(f"Left out as lab results, known only later: {listed(late)}.")
    _choose_tags(chosen, selection, derived, [*roles, *late])
    if chosen.period and not selection.keep_shutdowns:
        measured = [t for t in chosen.tags if t not in derived and table[t].dtype == pl.Float64]
        known = tags_of(chosen.table)
        ignored = known if own_shutdowns_only else match_tags(selection.exclude, known)
        _leave_out_shutdowns(chosen, measured, {*ignored, *derived, *roles, *late})
        _leave_out_outages(chosen, measured)
    if marked := [
        f"{tag} ({sentinels[tag][0]:g})" for tag in (*chosen.tags, *roles) if tag in sentinels
    ]:
        chosen.notes.append(f"Took sentinel values as bad readings in {listed(marked)}.")
    return chosen


def reported_late(table: Table) -> list[str]:
    """The analyses of a lab sheet that was given among the plant's files."""
    if REPORTED not in table.columns:
        return []
    reported = table.filter(pl.col(REPORTED) > pl.col(TIME))
    late = [tag for tag in tags_of(table) if 2 * reported[tag].count() > table[tag].count()]
    return late if 2 * reported.height < table.height else []


def wanted_tags(selection: Selection, known: list[str], derived: list[str]) -> list[str]:
    """Those that --tags and --exclude leave."""
    wanted = match_tags([*selection.tags, *derived], known) if selection.tags else known
    excluded = set(match_tags(selection.exclude, known))
    return [tag for tag in wanted if tag not in excluded]


def _choose_period(
    chosen: Selected, used: list[str], every: str | timedelta | None, exact_steps: bool
) -> None:
    table = chosen.table
    spans_time = TIME in table.columns and table.height and table[TIME][0] != table[TIME][-1]
    if not (every or spans_time):
        return
    own = table.drop({*tags_of(table)} - {*used})
    on_change = bool(spans_time) and is_stored_on_change(own)
    if every or on_change:
        chosen.period = parse_duration(every) if every else period_of(table)
        chosen.table = on_grid(table, chosen.period, samples=not (on_change or is_regular(own)))
        chosen.notes += chosen.table.about.notes[-1:]
        return
    chosen.table = one_row_per_stamp(table)
    if shared := table.height - chosen.table.height:
        chosen.notes.append(f"Averaged {counted(shared, 'row')} with others of the same time.")
    times = micros(chosen.table[TIME])
    period, chosen.uneven = (exact_period(times), None) if exact_steps else spacing_of(times)
    chosen.period = period * MICROSECOND
    if chosen.uneven:
        about = format_duration(chosen.period)
        chosen.notes.append(f"The rows are uneven; took each as one step of about {about}.")


def _evaluate(expression: Expression, table: Table) -> np.ndarray:
    known = tags_of(table)
    for tag in expression.tags:
        if tag not in known:
            raise unknown_name("tag", tag, known)
    return expression.evaluate({tag: table[tag].to_numpy() for tag in expression.tags})


def _derive(chosen: Selected, text: str) -> str:
    name, formula = parse_derived(text)
    if name in (*chosen.table.columns, TIME):
        raise PlantsenseError(
            f"There is already a column {name!r}; give the derived tag a new name."
        )
    column = pl.Series(name, _evaluate(formula, chosen.table))
    chosen.table = Table.of(chosen.table.with_columns(column), chosen.table.about)
    return name


def _keep_periods(chosen: Selected, selection: Selection) -> None:
    if not (selection.start_time or selection.end or selection.skip):
        return
    if TIME not in chosen.table.columns:
        raise PlantsenseError("--from, --to and --skip need times, and the table has none.")
    zone, times = zone_of(chosen.table), micros(chosen.table[TIME])
    start = parse_time(selection.start_time, zone) if selection.start_time else NEVER
    end = parse_time(selection.end, zone, end=True) if selection.end else ALWAYS
    outside = (times < start) | (times > end)
    if len(times) and outside.all():
        span = Period(times[0], times[-1], "").describe(zone)
        raise PlantsenseError(f"No rows lie between --from and --to; the data runs from {span}.")
    _leave_out(chosen, outside, "outside the chosen period")
    times = times[~outside]
    skipped = np.zeros(len(times), bool)
    for first, last in (parse_period(text, zone) for text in selection.skip):
        skipped |= (first <= times) & (times <= last)
    _leave_out(chosen, skipped, "in skipped periods")


def _leave_out(chosen: Selected, rows: np.ndarray, why: str, reason: str = "") -> None:
    if not rows.any():
        return
    table, note = chosen.table, f"Left out {counted(int(rows.sum()), 'row')} {why}"
    if TIME in table.columns:
        periods = periods_of(runs_of(rows), micros(table[TIME]), reason or why)
        chosen.left_out += periods
        if reason:
            note += f": {listed([period.describe(zone_of(table)) for period in periods], 3)}"
    chosen.table = Table.of(table.filter(~rows), table.about)
    chosen.notes.append(note + ".")


def _choose_tags(
    chosen: Selected, selection: Selection, derived: list[str], roles: Sequence[str]
) -> None:
    unusable = defaultdict[str, list[str]](list)
    for tag in wanted_tags(selection, tags_of(chosen.table), derived):
        if tag not in roles:
            why = why_unusable(chosen.table[tag])
            named = why == "row counters" and tag in (*selection.tags, *derived)
            (unusable[why] if why and not named else chosen.tags).append(tag)
    chosen.notes += [f"Left out as {why}: {listed(tags)}." for why, tags in unusable.items()]


def _blank_ramps(chosen: Selected, tags: list[str]) -> np.ndarray:
    """Make ramps bad readings, and count them in each row."""
    table = chosen.table
    times = micros(table[TIME])
    found = {tag: ramp_runs(table[tag].to_numpy(), times) for tag in tags}
    masks = {tag: mask_of(runs, table.height) for tag, runs in found.items() if len(runs)}
    if not masks:
        return np.zeros(table.height, np.int16)
    blanked = [table[tag].set(pl.Series(mask), np.nan) for tag, mask in masks.items()]
    chosen.table = Table.of(table.with_columns(blanked), table.about)
    chosen.notes.append(
        f"Took straight lines across outages as bad readings in {listed([*masks])}."
    )
    return sum(masks.values(), np.zeros(table.height, np.int16))


def _leave_out_outages(chosen: Selected, tags: list[str]) -> None:
    """Where the historian was down, nearly every tag is frozen or ramped, however often that is."""
    rows = chosen.table.height
    stuck = _blank_ramps(chosen, tags)
    for values in (chosen.table[tag].to_numpy() for tag in tags):
        if len(frozen := frozen_runs(values, exemptions=False)):
            stuck += mask_of(frozen, rows) & np.isfinite(values)
    varying = (
        sum(chosen.table[tag].min() != chosen.table[tag].max() for tag in tags)
        if stuck.any()
        else 0
    )
    runs = runs_of(stuck > max(0.8 * varying, 1))
    # A model tolerates a short outage, like any run of bad readings.
    long = mask_of(runs[runs[:, 1] - runs[:, 0] >= _LONG_OUTAGE], rows)
    _leave_out(chosen, long, "in outages of the historian", "outage")


def _leave_out_shutdowns(chosen: Selected, tags: list[str], ignored: set[str]) -> None:
    rows = shutdown_rows(chosen.table, ignored, [chosen.table[tag] for tag in tags])
    why = f"in {counted(len(runs_of(rows)), 'likely shutdown')} (--keep-shutdowns keeps them)"
    _leave_out(chosen, rows, why, "shutdown")
