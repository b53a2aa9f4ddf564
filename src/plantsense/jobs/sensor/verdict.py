"""Whether a soft sensor passed its test."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from plantsense.jobs.sensor.baselines import rmse
from plantsense.text import counted, lasting, listed, number
from plantsense.verdict import Verdict

if TYPE_CHECKING:
    from plantsense.jobs.sensor.evaluation import SensorEvaluation

_FEWEST_FOR_A_GRADE = 5


def judge(result: "SensorEvaluation") -> Verdict:
    test, reasons = result.baseline_test, _reasons(result)
    own, other = number(test.rmse, result.unit), number(test.baseline_rmse, result.unit)
    noun = "later lab result" if result.is_timed else "unseen sample"
    tested = f"on {counted(len(result.values), noun)}"
    if result.assumed_delay:
        tested += f" with an assumed lab delay of {lasting(result.assumed_delay)}"
    if test.level == "bad":
        words = f"no better than the {test.baseline} {tested} (RMSE {own} against {other})"
        return Verdict("bad", f"Do not use: the sensor is {words}.", reasons)
    gain = f"RMSE {own}, {1 - test.rmse / test.baseline_rmse:.0%} less than the {test.baseline}"
    if test.level == "doubtful":
        headline = f"Unproven: {gain}, but {tested} that is too little to rely on."
        return Verdict("doubtful", headline, reasons)
    # A delay harms the baseline too, so a gain that needs the assumed delay may not be real.
    if result.without_delay and result.without_delay.level != "good":
        headline = f"Unproven: {gain}, {tested}, but with a faster lab the gain is not clear."
        return Verdict("doubtful", headline, reasons)
    headline = f"The sensor estimates {result.target} with {gain}, {tested}."
    return Verdict("good", headline, reasons)


def _compared(result: "SensorEvaluation", other_rmse: float, other: str) -> str:
    ratio, unit = result.rmse / other_rmse, result.unit
    change = f"{abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'} than"
    figures = f"{number(result.rmse, unit)} against {number(other_rmse, unit)}"
    return f"{change if abs(ratio - 1) >= 0.01 else 'the same as'} {other} ({figures})"


def _reasons(result: "SensorEvaluation") -> Iterator[str]:
    unit = result.unit
    if fast := result.without_delay:
        yield (
            "The lab delay is not known; give it with --lab-delay. With no delay, the RMSE is "
            f"{number(fast.rmse, unit)}, against {number(fast.baseline_rmse, unit)} for the "
            f"{fast.baseline}."
        )
    auto = next((score.rmse for score in result.scores if score.name == "auto"), None)
    if result.method == "equation" and auto:
        yield f"As an equation, the RMSE is {_compared(result, auto, 'with --method auto')}."
    if result.constraints:
        comparison = _compared(result, result.unconstrained_rmse, "without")
        yield f"With {listed([*result.constraints])}, the RMSE is {comparison}."
    judged = [each for each in result.grades if each.count >= _FEWEST_FOR_A_GRADE]
    if worse := [each.grade for each in judged if each.rmse >= each.baseline_rmse]:
        yield f"It is no better than the {result.baseline.name} for grade {listed(worse)}."
    if untested := [each.grade for each in result.grades if each not in judged]:
        yield f"The test has too few results to judge grade {listed(untested)}."
    if count := len(result.gross_errors):
        yield (
            f"The test leaves out {counted(count, 'lab result')} with a gross error, for the "
            "sensor and the baselines alike. With every result, the RMSE is "
            f"{number(rmse(np.r_[result.errors, result.gross_errors]), unit)}."
        )
    if result.beyond_limits:
        yield (
            f"Took {counted(result.beyond_limits, 'lab result')} beyond a detection limit (written "
            "with < or >) as the limit itself. Near that limit, the true value can be further out "
            "than the estimate, and the error larger than the test shows."
        )
