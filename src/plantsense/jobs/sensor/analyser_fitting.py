"""How many of an analyser's results the model gets, in the fit and afterwards.

More would be more accurate. With these, 100 times the results take under 4 times as long.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from plantsense.data.lab import LabResults
from plantsense.durations import MICROSECOND
from plantsense.jobs.sensor.analyser import AnalyserRule
from plantsense.jobs.sensor.engine import SensorEngine
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.jobs.sensor.lab_buffer import thin_older
from plantsense.jobs.sensor.lab_rules import FallbackRule
from plantsense.jobs.sensor.lab_samples import LabSamples, are_many_and_frequent

_TRAINING_SPACING = 40
_FEWEST_RESULTS, _MOST_RESULTS = 300, 600
_SHIFT = timedelta(hours=8) / MICROSECOND


def training_results(samples: LabSamples) -> LabSamples:
    count = min(max(len(samples) // _TRAINING_SPACING, _FEWEST_RESULTS), _MOST_RESULTS)
    return samples[thin_older(samples.sampled, count, 1)]


def following_analyser(engine: SensorEngine, samples: LabSamples, rows_needed: int) -> SensorEngine:
    last = LabResults(samples.sampled[-1:], samples.sampled[-1:], samples.values[-1:])
    # At least once a shift, or a slow analyser would teach the model less than a lab does.
    spacing = min(AnalyserRule.widest_spacing, int(_SHIFT / samples.interval))
    return replace(
        engine,
        analyser=AnalyserRule(
            len(samples), last, engine.stale_after, rows_needed + 100, widest_spacing=spacing
        ),
        lab_capacity=_MOST_RESULTS * 6 // 5,
        lab_thinned_to=_MOST_RESULTS,
        lab_newest_kept=_MOST_RESULTS // 3,
        fallback_rule=FallbackRule(fewest_results=np.inf),  # The correction does its work.
    )


def needs_analyser_fit(engine: SensorEngine, results: LabResults) -> bool:
    """Whether the engine would learn from each of results that a new fit would thin."""
    if engine.analyser or isinstance(engine, EquationEngine):
        return False
    return are_many_and_frequent(np.setdiff1d(results.sampled, engine.learned), engine.period)
