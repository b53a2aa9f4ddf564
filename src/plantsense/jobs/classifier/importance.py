"""How much each tag says about the class."""

import numpy as np

from plantsense.jobs.classifier.examples import Examples


def tag_contrasts(examples: Examples) -> np.ndarray:
    """For each class and tag, how unusual its mean, variance and rate of change are."""
    block, classes = examples.block, range(len(examples.classes))
    rows = [examples.of_class(code) for code in classes]
    rows = [each[:: 1 + len(each) // 2000] for each in rows]
    means = np.array([block.values[each].mean(axis=0) for each in rows])
    variances = np.array([block.values[each].var(axis=0) for each in rows])
    floor = 1e-3 * (variances.mean(axis=0) + means.var(axis=0)) + 1e-300
    usual = np.median(variances, axis=0) + floor
    contrasts = np.log1p((means - np.median(means, axis=0)) ** 2 / usual)
    contrasts += _variance_contrasts(variances + floor)
    if examples.over_time:
        steps = [block.values[each] - block.values[np.maximum(each - 1, 0)] for each in rows]
        contrasts += _variance_contrasts(
            np.array([np.abs(s).mean(axis=0) ** 2 for s in steps]) + floor
        )
    return contrasts


def tag_weights(examples: Examples) -> np.ndarray:
    """Shares that sum to one. Half is spread evenly, since any tag helps to predict the others."""
    contrasts = tag_contrasts(examples) + 1e-9
    shares = (contrasts / contrasts.sum(axis=1, keepdims=True)).max(axis=0)
    return (shares / shares.sum() + 1 / len(shares)) / 2


def _variance_contrasts(variances: np.ndarray) -> np.ndarray:
    return np.log1p(np.log(variances / np.median(variances, axis=0)) ** 2 / 2)
