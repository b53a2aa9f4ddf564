"""Following which class a plant is in, row after row."""

import numpy as np

from plantsense.numerics.compiled import compiled

TAILS = 8.0  # degrees of freedom of the errors
MOST_EVIDENCE = 6.0  # per row, in nats, so that no single row decides
WILD_ERROR, WILD_EVIDENCE = 10.0, 0.5
SWITCH_ABOVE = 0.75
MISFIT_RATE = 0.05
MOST_MISFIT = 25.0
LEVEL_WEIGHT = 0.6  # Errors of a row by itself last for many rows, so they must be larger to count.
SETTLED_ROWS = 20
KEPT_PER_FITTED = 4  # rows of misfit that each fitting row of a growing fault pays for


@compiled
def log_likelihoods(errors: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """Of standardised errors (rows × classes × tags) under Student's t, less a constant.

    A row that is wild in every class, such as a spike and the rows predicted from it, says little.
    """
    rows, classes, tags = errors.shape
    logs = np.empty((rows, classes))
    for row in range(rows):
        top, wild = -np.inf, True
        for k in range(classes):
            total, product, largest = 0.0, 1.0, 0.0
            for tag in range(tags):
                square = min(errors[row, k, tag] ** 2, 1e30)
                product, largest = product * (1 + square / TAILS), max(largest, square)
                if product > 1e250:  # One logarithm serves many tags.
                    total, product = total + np.log(product), 1.0
            logs[row, k] = -(TAILS + 1) / 2 * (total + np.log(product)) - log_scales[k]
            top, wild = max(top, logs[row, k]), wild and largest > WILD_ERROR**2
        for k in range(classes if wild else 0):
            logs[row, k] = max(logs[row, k], top - WILD_EVIDENCE)
    return logs


@compiled
def weigh(
    logs: np.ndarray, weights: np.ndarray, handicaps: np.ndarray, normal: int, clearing: float
) -> np.ndarray:
    """Sum `logs` (witnesses × rows × classes). No class falls more than `clearing` below normal."""
    witnesses, rows, classes = logs.shape
    evidence = np.empty((rows, classes))
    for row in range(rows):
        for k in range(classes):
            total = -handicaps[k]
            for witness in range(witnesses):
                total += weights[witness] * logs[witness, row, k]
            evidence[row, k] = total
        if normal >= 0:
            for k in range(classes):
                evidence[row, k] = max(evidence[row, k], evidence[row, normal] - clearing)
    return evidence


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
def leads(
    probabilities: np.ndarray, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's probability of its class, its lead over the best other class, and that class."""
    rows, classes = probabilities.shape
    own, lead, rivals = np.empty(rows), np.empty(rows), np.empty(rows, np.int64)
    for row in range(rows):
        rival = 1 if names[row] == 0 else 0
        for k in range(classes):
            if k != names[row] and probabilities[row, k] > probabilities[row, rival]:
                rival = k
        own[row], rivals[row] = min(probabilities[row, names[row]], 1.0), rival
        lead[row] = max(own[row] - probabilities[row, rival], 0.0)
    return own, lead, rivals


@compiled
def own_errors(
    logs: np.ndarray, moves: np.ndarray, levels: np.ndarray, names: np.ndarray, normal: int
) -> np.ndarray:
    """Each row's two kinds of error under its class, side by side. Their `logs` come first.

    While a fault clears, its name stays on rows that `normal` explains better, and judges.
    """
    rows, _, tags = moves.shape
    errors = np.empty((rows, 2 * tags))
    for row in range(rows):
        k = names[row]
        if normal >= 0 and (
            logs[0, row, normal] + logs[1, row, normal] > logs[0, row, k] + logs[1, row, k]
        ):
            k = normal
        for tag in range(tags):
            errors[row, tag] = moves[row, k, tag]
            errors[row, tags + tag] = LEVEL_WEIGHT * levels[row, k, tag]
    return errors


@compiled
def running_squares(errors: np.ndarray) -> np.ndarray:
    """What `find_misfits` would hold after each row, if it had no limits."""
    squares = np.empty_like(errors)
    for row in range(len(errors)):
        for tag in range(errors.shape[1]):
            before = squares[row - 1, tag] if row else 1.0
            square = min(errors[row, tag] ** 2, MOST_MISFIT)
            squares[row, tag] = before + MISFIT_RATE * (square - before)
    return squares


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
