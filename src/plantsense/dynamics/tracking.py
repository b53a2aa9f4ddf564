"""Following which class a plant is in, row after row."""

import numpy as np

from plantsense.dynamics.compiled import compiled

TAILS = 8.0  # degrees of freedom of the errors
MOST_EVIDENCE = 6.0  # per row, in nats, so that no single row decides
SWITCH_ABOVE = 0.75
MISFIT_RATE = 0.05
MOST_MISFIT = 25.0
SETTLED_ROWS = 20
KEPT_PER_FITTED = 4  # rows of misfit that each fitting row of a growing fault pays for


@compiled
def log_likelihoods(errors: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """Of standardised errors (rows × classes × tags) under Student's t, less a constant."""
    rows, classes, tags = errors.shape
    logs = np.empty((rows, classes))
    for row in range(rows):
        for k in range(classes):
            total, product = 0.0, 1.0
            for tag in range(tags):
                product *= 1 + min(errors[row, k, tag] ** 2, 1e30) / TAILS
                if product > 1e250:  # One logarithm serves many tags.
                    total, product = total + np.log(product), 1.0
            logs[row, k] = -(TAILS + 1) / 2 * (total + np.log(product)) - log_scales[k]
    return logs


@compiled
def follow(
    evidence: np.ndarray, switches: np.ndarray, belief: np.ndarray, named: int
) -> tuple[np.ndarray, np.ndarray]:
    """A hidden-Markov filter: each row's class probabilities, and the class it is given.

    `belief` is the probabilities before the next row, and is updated. The class `named` so far
    (-1 for none) stays until another is clearly likelier.
    """
    rows, classes = evidence.shape
    beliefs, names = np.empty((rows, classes)), np.empty(rows, np.int64)
    for row in range(rows):
        top, total, best = -np.inf, 0.0, 0
        for k in range(classes):
            top = max(top, evidence[row, k])
        for k in range(classes):
            belief[k] *= np.exp(max(evidence[row, k] - top, -MOST_EVIDENCE))
            total += belief[k]
            best = k if belief[k] > belief[best] else best
        if named < 0 or belief[best] > SWITCH_ABOVE * (belief[best] + belief[named]):
            named = best
        names[row] = named
        for k in range(classes):
            beliefs[row, k] = belief[k] / total
        for k in range(classes):
            belief[k] = 0.0
            for before in range(classes):
                belief[k] += beliefs[row, before] * switches[before, k]
    return beliefs, names


@compiled
def find_misfits(
    errors: np.ndarray, names: np.ndarray, limits: np.ndarray, misfit: np.ndarray, worst: int
) -> np.ndarray:
    """For each row, the tag that its class explains worst, or -1 if the class fits them all.

    `misfit` is each tag's running squared error, and is updated. `worst` is the last result.
    """
    worsts = np.empty(len(names), np.int64)
    for row in range(len(names)):
        named, ratio, worst = names[row], 1.0 if worst < 0 else 0.7, -1
        for tag in range(len(misfit)):
            square, limit = min(errors[row, tag] ** 2, MOST_MISFIT), limits[named, tag]
            # Bounded, so that a long upset is forgotten soon after it ends.
            misfit[tag] = min(misfit[tag] + MISFIT_RATE * (square - misfit[tag]), 2 * limit)
            if misfit[tag] > ratio * limit:
                ratio, worst = misfit[tag] / limit, tag
        worsts[row] = worst
    return worsts


@compiled
def keep_names(
    names: np.ndarray, worsts: np.ndarray, grows: np.ndarray, credit: np.ndarray
) -> np.ndarray:
    """The class of each row, or -1 for none. A fault that `grows` keeps a name it has earned.

    `credit` counts the rows that each class has fitted in this upset, and last the rows of none.
    An upset ends when a class that does not grow has fitted for a while.
    """
    kept = names.copy()
    for row in range(len(names)):
        named = names[row]
        if worsts[row] < 0:
            credit[named] += 1
            if credit[named] >= SETTLED_ROWS and not grows[named]:
                for k in range(len(credit)):
                    credit[k] = 0
            continue
        credit[-1] += 1
        kept[row], most = -1, max(SETTLED_ROWS - 1, credit[-1] // KEPT_PER_FITTED)
        for k in range(len(grows)):
            if credit[k] > most and (kept[row] < 0 or credit[k] > credit[kept[row]]):
                kept[row] = k
        if credit[named] > most:
            kept[row] = named
    return kept
