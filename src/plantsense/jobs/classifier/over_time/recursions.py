"""The compiled loops of the hidden Markov classifier. `HMMSettings` explains their constants."""

import numpy as np

from plantsense.numerics.compiled import compiled

DYNAMIC, STATIC, ROW_CLASSIFIER = range(3)  # the emission models, in the order of their arrays
NONE = -1  # in place of a class or a residual


@compiled
def student_log_likelihoods(
    residuals: np.ndarray,
    log_scales: np.ndarray,
    degrees_of_freedom: float,
    outlier_residual: float,
    outlier_evidence: float,
) -> np.ndarray:
    """Of standardised residuals (rows × classes × tags) under Student's t, less a constant.

    An outlier in every class, such as a spike and the rows predicted from it, counts little.
    """
    rows, classes, tags = residuals.shape
    logs, per_degree = np.empty((rows, classes)), 1 / degrees_of_freedom
    for row in range(rows):
        top, is_outlier = -np.inf, True
        for k in range(classes):
            total, product, largest = 0.0, 1.0, 0.0
            for tag in range(tags):
                square = min(residuals[row, k, tag] ** 2, 1e30)
                product, largest = product * (1 + square * per_degree), max(largest, square)
                if product > 1e250:  # One logarithm serves many tags, short of overflow.
                    total, product = total + np.log(product), 1.0
            logs[row, k] = -(degrees_of_freedom + 1) / 2 * (total + np.log(product)) - log_scales[k]
            top, is_outlier = max(top, logs[row, k]), is_outlier and largest > outlier_residual**2
        if is_outlier:
            for k in range(classes):
                logs[row, k] = max(logs[row, k], top - outlier_evidence)
    return logs


@compiled
def weighted_evidence(
    logs: np.ndarray, weights: np.ndarray, penalties: np.ndarray, normal: int, normal_lead: float
) -> np.ndarray:
    """Sum `logs` (models × rows × classes). No class falls more than `normal_lead` below normal."""
    models, rows, classes = logs.shape
    evidence = np.empty((rows, classes))
    for row in range(rows):
        for k in range(classes):
            total = -penalties[k]
            for model in range(models):
                total += weights[model] * logs[model, row, k]
            evidence[row, k] = total
        if normal != NONE:
            for k in range(classes):
                evidence[row, k] = max(evidence[row, k], evidence[row, normal] - normal_lead)
    return evidence


@compiled
def forward_filter(
    evidence: np.ndarray,
    transitions: np.ndarray,
    prior: np.ndarray,
    code: int,
    most_evidence: float,
    switch_above: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The forward algorithm: each row's posterior class probabilities, and the class it is given.

    `prior` holds the probabilities before the next row, and is updated. The current class `code`
    stays until another is clearly likelier.
    """
    rows, classes = evidence.shape
    posteriors, codes = np.empty((rows, classes)), np.empty(rows, np.int64)
    for row in range(rows):
        top, total, best = -np.inf, 0.0, 0
        for k in range(classes):
            top = max(top, evidence[row, k])
        for k in range(classes):
            prior[k] *= np.exp(max(evidence[row, k] - top, -most_evidence))
            total += prior[k]
            best = k if prior[k] > prior[best] else best
        if code == NONE or prior[best] > switch_above * (prior[best] + prior[code]):
            code = best
        codes[row] = code
        for k in range(classes):
            posteriors[row, k] = prior[k] / total
        for k in range(classes):
            prior[k] = 0.0
            for before in range(classes):
                prior[k] += posteriors[row, before] * transitions[before, k]
    return posteriors, codes


@compiled
def class_residuals(
    logs: np.ndarray,
    dynamic: np.ndarray,
    static: np.ndarray,
    codes: np.ndarray,
    normal: int,
    static_weight: float,
    relative_errors: np.ndarray,
    has_few_examples: np.ndarray,
    largest_explained: float,
) -> np.ndarray:
    """Each row's dynamic and then static residuals under its class in `codes`.

    A fault's label stays for some rows after it ends. Those that `normal` explains better get
    the residuals under `normal`. The larger a fault is, the less exactly its model fits, so the
    residuals are scaled down by how much of normal's the fault explains: in their tag, and in all.
    A fault that has few examples passes where normal's dynamic residual is the smaller.
    """
    rows, _, tags = dynamic.shape
    residuals, explained = np.empty((rows, 2 * tags)), np.empty(2 * tags)
    for row in range(rows):
        k = codes[row]
        own = logs[DYNAMIC, row, k] + logs[STATIC, row, k]
        if normal != NONE and logs[DYNAMIC, row, normal] + logs[STATIC, row, normal] > own:
            k = normal
        usual, shared = k if normal == NONE else normal, 0.0
        for tag in range(tags):
            residuals[row, tag] = dynamic[row, k, tag]
            residuals[row, tags + tag] = static_weight * static[row, k, tag]
            explained[tag] = abs(dynamic[row, usual, tag]) - abs(dynamic[row, k, tag])
            explained[tags + tag] = static_weight * (
                abs(static[row, usual, tag]) - abs(static[row, k, tag])
            )
            if has_few_examples[k] and explained[tag] < 0:
                residuals[row, tag] = dynamic[row, usual, tag]
        if k == usual:
            continue
        for size in explained:
            shared += min(max(size, 0.0), largest_explained) ** 2 / len(explained)
        for column, size in enumerate(explained):
            residuals[row, column] /= np.sqrt(
                1 + relative_errors[k] ** 2 * (shared + max(size, 0.0) ** 2)
            )
    return residuals


@compiled
def running_mean_squares(residuals: np.ndarray, rate: float, largest_square: float) -> np.ndarray:
    """The mean squares of `worst_residuals` after each row, if there were no limits."""
    means = np.empty_like(residuals)
    for row in range(len(residuals)):
        for k in range(residuals.shape[1]):
            before = means[row - 1, k] if row else 1.0
            means[row, k] = before + rate * (min(residuals[row, k] ** 2, largest_square) - before)
    return means


@compiled
def worst_residuals(
    residuals: np.ndarray,
    codes: np.ndarray,
    limits: np.ndarray,
    mean_squares: np.ndarray,
    worst: int,
    rate: float,
    largest_square: float,
    clears_below: float,
    saturates_at: float,
) -> np.ndarray:
    """The goodness-of-fit test: for each row, the residual farthest over its limit, or NONE.

    `mean_squares` is updated. `worst` is the result for the row before.
    """
    results = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        ratio = 1.0 if worst == NONE else clears_below
        worst = NONE
        for k in range(len(mean_squares)):
            square, limit = min(residuals[row, k] ** 2, largest_square), limits[codes[row], k]
            mean = min(mean_squares[k] + rate * (square - mean_squares[k]), saturates_at * limit)
            mean_squares[k] = mean
            if mean > ratio * limit:
                ratio, worst = mean / limit, k
        results[row] = worst
    return results


@compiled
def accepted_classes(
    codes: np.ndarray,
    worst: np.ndarray,
    grows: np.ndarray,
    fitted_rows: np.ndarray,
    unfitted_rows: int,
    settled_rows: int,
    kept_per_fitted: int,
) -> tuple[np.ndarray, int]:
    """Each row's class or NONE, and the new `unfitted_rows`. A fault that `grows` may stay.

    In the current upset, `fitted_rows` (updated) counts the rows that each class has fitted, and
    `unfitted_rows` the others. An upset ends when a class that does not grow is established.
    """
    accepted = codes.copy()
    for row, code in enumerate(codes):
        if worst[row] == NONE:
            fitted_rows[code] += 1
            if fitted_rows[code] >= settled_rows and not grows[code]:
                fitted_rows.fill(0)
                unfitted_rows = 0
            continue
        unfitted_rows += 1
        too_few = max(settled_rows - 1, unfitted_rows // kept_per_fitted)
        if fitted_rows[code] <= too_few:
            best = fitted_rows.argmax()
            accepted[row] = best if fitted_rows[best] > too_few else NONE
    return accepted, unfitted_rows
