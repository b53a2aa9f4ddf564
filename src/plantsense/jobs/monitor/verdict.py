"""What a monitor's figures mean: the level and the words, decided together."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.monitor.findings import describe_changes
from plantsense.text import counted, lasting, listed, number, percent
from plantsense.times import format_time
from plantsense.verdict import Level, Verdict

if TYPE_CHECKING:
    from plantsense.jobs.monitor.evaluation import MonitorEvaluation

BLIND_STEP = 10.0  # standard deviations
_FEWEST_ROWS_COUNTED = 100
_FEWEST_TEST_ROWS = 250  # Monitors of shorter histories often pass the test and then miss the rate.
_FEWEST_SETTLING_TIMES = 10  # in a test; the wider limits of the start last about so long
_SHARPER = 0.9


def judge(result: MonitorEvaluation) -> Verdict:
    """The first rule that applies decides."""
    alarms, typical = result.alarms, result.sensitivity.typical
    step = f"{number(typical, digits=2)} standard deviations"
    rate = f"{percent(alarms.share)} of {'later' if result.is_test else 'the new'} rows"
    asked = f"{percent(result.false_alarms)} asked for"

    def decide(level: Level, headline: str) -> Verdict:
        return Verdict(level, headline, _reasons(result))

    if is_blind(result):
        return decide(
            "bad",
            f"Blind: on most tags this monitor would miss a step of {BLIND_STEP:.0f} standard "
            "deviations; give it a longer history, or leave out abnormal periods with --skip.",
        )
    if not alarms.rows:
        return decide(
            "doubtful",
            f"Not tested: no later row could be scored. It would catch a step of {step}.",
        )
    if is_flood(result, alarms.losses):
        upset = alarms.worst_upset if result.is_test else None
        if upset and not is_flood(result, upset.others):
            return decide(
                "doubtful",
                f"One upset in the test: alarms on {rate} ({asked}), but on "
                f"{percent(upset.others.mean)} outside one period of {lasting(upset.lasted)}. That "
                "is too little to tell the rate; if it was a fault, leave it out with --skip.",
            )
        cause = "Either those rows are not normal, or the history is too short to show all that is."
        return decide("bad", f"Too many alarms: on {rate} ({asked}). {cause}")
    if alarms.rows < (_FEWEST_TEST_ROWS if result.is_test else _FEWEST_ROWS_COUNTED):
        return decide(
            "doubtful", f"Barely tested, on {alarms.rows} rows: alarms on {rate} ({asked})."
        )
    baseline_floods = result.baseline.share > max(2 * result.false_alarms, alarms.share)
    if result.is_test and not (typical < _SHARPER * result.baseline.step or baseline_floods):
        headline = f"No better than fixed limits: it catches a step of {step} and alarms on {rate}."
        return Verdict("doubtful", headline, _reasons(result), passed=True)
    if result.is_test and alarms.watched < _FEWEST_SETTLING_TIMES * result.settling_time:
        headline = (
            f"Short test for a plant that drifts: alarms on {rate} ({asked}), but "
            f"{lasting(alarms.watched)} is too short to show how often it changes. "
            f"It catches a step of {step}."
        )
        return Verdict("doubtful", headline, _reasons(result), passed=True)
    if result.is_test and alarms.share > 2 * result.false_alarms:
        asked += ", which so short a test does not rule out"
    return decide("good", f"Alarms on {rate} ({asked}); catches a step of {step} on a typical tag.")


def _reasons(result: MonitorEvaluation) -> list[str]:
    reasons = []
    if result.settling_time and result.is_test:
        reasons.append(
            "The plant drifts, so the monitor follows it. A deviation that has been steady for "
            f"{lasting(result.settling_time)} stops alarming and is listed as changed."
        )
    for each in result.other_levels if result.is_test else ():
        start, end = (format_time(time, result.zone) for time in (each.start, each.end))
        reasons.append(
            f"{each.suspects[0]} was at quite another level from {start} to {end}, as after a "
            "change of unit or instrument. Those readings were left out."
        )
    if result.suspicious and result.is_test:
        longest = max(result.suspicious, key=lambda episode: episode.end - episode.start)
        periods = counted(sum(each.count for each in result.suspicious), "suspicious period")
        reasons.append(
            f"The history has {periods}; the longest began "
            f"{format_time(longest.start, result.zone)}, on {listed([*longest.suspects], 3)}."
        )
    return reasons


def is_blind(result: MonitorEvaluation) -> bool:
    return not result.sensitivity.typical <= BLIND_STEP


def is_flood(result: MonitorEvaluation, alarms: LossSeries) -> bool:
    """Well over the rate, and by more than one episode explains."""
    episode = 20 / max(alarms.count, _FEWEST_ROWS_COUNTED)
    return alarms.mean > 2 * result.false_alarms + episode


def rank(result: MonitorEvaluation) -> tuple[bool, bool, float]:
    """Lower is better: the most sensitive of those that keep to the rate."""
    return is_blind(result), is_flood(result, result.alarms.losses), result.sensitivity.typical


def performance(result: MonitorEvaluation) -> Performance:
    cause = "If the plant was running normally, refit; if not, a refit would learn the fault."
    quiet = "Few alarms do not show that the monitor would still catch a fault."
    changed = f"{counted(len(result.changes), 'tag')} changed: "
    changed += describe_changes(result.changes, len(result.changes), result.zone)
    return Performance(
        Metric("time in alarm", None, 2, aim=result.false_alarms, other_cause=cause),
        result.alarms.losses,
        minor_tags=frozenset(result.drifting_tags),
        cautions=[changed] if result.changes else [],
        remarks=[] if is_flood(result, result.alarms.losses) else [quiet],
        urgent=_alarm_still_on(result),
    )


def _alarm_still_on(result: MonitorEvaluation) -> str:
    if not (ongoing := result.alarms.ongoing):
        return ""
    tags = listed(result.alarms.ongoing_suspects, 5)
    since = format_time(ongoing[0].start, result.zone)
    return f"an alarm is on at the end of the data, since {since}, on {tags}."


def why_not_refit(result: MonitorEvaluation, alarms: LossSeries) -> str:
    """A lasting fault and a new normal look alike, and a refit goes quiet on either."""
    if not is_flood(result, alarms):
        return ""
    return (
        f"The current monitor alarms on {alarms.mean:.1%} of the new rows, which a refit "
        "would learn as normal. If they are, use --replace; if not, list them in skip."
    )


def compare(
    current: MonitorEvaluation, candidate: MonitorEvaluation, old: LossSeries, new: LossSeries
) -> tuple[bool, str]:
    """Fewer alarms alone are no merit, as a blind monitor has none."""
    if is_blind(candidate):
        return False, "is blind"
    if is_flood(candidate, new):
        return False, "gives too many alarms"
    if is_flood(current, old):
        return True, "ends a flood of alarms"
    then, now = current.sensitivity.typical, candidate.sensitivity.typical
    steps = f"a step of {number(now, '', 2)} standard deviations against {number(then, '', 2)}"
    sharper = now < _SHARPER * then
    return sharper, f"is {'sharper' if sharper else 'no sharper'} ({steps})"
