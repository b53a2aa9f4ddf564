"""A linear sensor written out in engineering units, ready for a control system."""

from plantsense.durations import MICROSECOND, format_duration
from plantsense.jobs.sensor.bias_update import BiasUpdate, Line
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.taps import Lags
from plantsense.runtime.preprocessing import Preprocessor


def equation(target: str, preprocessor: Preprocessor, engine: SensorEngine) -> str:
    """Empty unless the sensor is linear."""
    learner, features, taps = engine.learner, engine.features, engine.features.taps
    if not (isinstance(learner, BiasUpdate) and isinstance(learner.model, Line)):
        return ""
    assert isinstance(taps, Lags)
    slopes = learner.model.slopes / features.scale[taps.tags]
    lines = [f"{target} = {learner.model.intercept - slopes @ features.centre[taps.tags]:.8g}"]
    for slope, tag, lag in zip(slopes, taps.tags, taps.lags.tolist(), strict=True):
        ago = f"{format_duration(lag * engine.period * MICROSECOND)} ago" if lag else "now"
        lines.append(
            f"    {'-' if slope < 0 else '+'} {abs(slope):.8g} * {preprocessor.tags[tag]} ({ago})"
        )
    lines.append(f"    + bias, which moves by {learner.gain:g} of each lab result's error")
    return "\n".join(lines)
