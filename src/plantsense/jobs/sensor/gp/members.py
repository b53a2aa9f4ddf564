"""The Gaussian processes of the ensemble, different enough that their errors partly cancel."""

from functools import partial

import numpy as np

from plantsense.jobs.sensor.gp.projections import FilterBank, RelevanceWeights
from plantsense.jobs.sensor.gp.tuning import MOSTLY_LINEAR, NOISY, GPTuner
from plantsense.jobs.sensor.lab_samples import SampleData
from plantsense.jobs.sensor.screening import change_correlations


def tuners_for_many(taps: int, tags: int) -> list[GPTuner]:
    equal = np.ones(taps), np.ones(tags)
    narrow = RelevanceWeights(*equal, size=0.3, tag_std=1.0)
    wide = RelevanceWeights(*equal, size=1.0, tag_std=1.5)
    return [
        GPTuner(narrow, smoothness=1.0, warps=True, uncertainty=0.3),
        GPTuner(FilterBank(taps, np.ones(tags), filters=2), smoothness=1.0, warps=True),
        GPTuner(wide, smoothness=0.0, warps=False),
    ]


def tuners_for_few(data: SampleData, recent: np.ndarray) -> list[GPTuner]:
    """They start from the tags whose changes go with those of the results, at short delays.

    `recent` is the prior weight of each tap.
    """
    promise = np.exp(1.2 * change_correlations(data.delayed[:, :2].mean(axis=1), data.values))
    broad = RelevanceWeights(recent, promise, size=0.35, tag_std=1.2, delay_std=0.5)
    sparse = RelevanceWeights(recent**1.5, promise**3, size=0.35, tag_std=1.5, delay_std=0.5)
    tuner = partial(GPTuner, warps=True, uncertainty=0.3, likelihood_power=0.7)
    return [
        tuner(broad, smoothness=1.0, kernel_prior=NOISY),
        tuner(sparse, smoothness=0.0, kernel_prior=MOSTLY_LINEAR),
        tuner(FilterBank(len(recent), promise, filters=2), smoothness=0.0, kernel_prior=NOISY),
    ]
