"""The verdict on a PID tuning. Each opening of a headline has one level."""

from plantsense.jobs.controller.identification.screening import MAX_UNCERTAINTY
from plantsense.jobs.controller.pid.result import TuningResult
from plantsense.text import number
from plantsense.verdict import Verdict


def judge_tuning(result: TuningResult) -> Verdict:
    best, doubts, reasons = result.recommended, result.loop.doubts, _reasons(result)
    if doubts:
        return Verdict("doubtful", doubts[0], doubts[1:] + reasons)
    headline = (
        f"The test supports a tuning: the {best.name} keeps the peak sensitivity at most "
        f"{best.worst_sensitivity:.2f} within the model's uncertainty."
    )
    return Verdict("good", headline, reasons)


def _reasons(result: TuningResult) -> list[str]:
    test, gain, reasons = result.loop.test, result.responses[0].gain, []
    if present := result.present:
        ratio = result.recommended.load_error / present.load_error
        if not present.margins.is_stable:
            reasons.append(
                "The present settings are unstable on the model. If the loop does not oscillate, "
                "check --form, --time-unit and the spans before you use the new settings."
            )
        elif ratio:
            reasons.append(
                f"The {result.recommended.name} has {ratio:.2f} times the load error of the "
                "present settings, "
                f"whose peak sensitivity is {present.margins.peak_sensitivity:.2f}."
            )
    if table := result.characteriser:
        reasons.append(
            f"The gain changes by a factor of {number(table.gain_schedule.max(), digits=2)} over "
            "the test. The settings are for its steepest part, and are slower elsewhere."
        )
    if result.loop.fit.is_integrating:
        reasons.append(
            f"{test.controlled} does not settle in this test, so it is treated as integrating."
        )
    elif gain.margin > MAX_UNCERTAINTY * abs(gain.value):
        reasons.append(
            "The test is too short to show the settled gain. The settings depend on the first "
            "part of the response, which it does show."
        )
    reasons.append(
        f"The test covers {test.manipulated} from {number(test.valve.min())} to "
        f"{number(test.valve.max())}. The gain may be different outside that range."
    )
    return reasons
