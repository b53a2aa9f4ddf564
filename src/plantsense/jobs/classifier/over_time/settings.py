"""The constants with which a fitted hidden Markov classifier runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HMMSettings:
    """They are stored with each model, so a new default does not change an old model."""

    # Log likelihoods
    degrees_of_freedom: float = 8.0  # of the residuals, which follow Student's t
    outlier_residual: float = 10.0  # A row is an outlier if every class has a larger residual,
    outlier_evidence: float = 0.5  # and then no class leads by more than this many nats.

    # The filter
    most_evidence: float = 6.0  # nats per row, so that no single row decides
    switch_above: float = 0.75  # a new class's share of its own and the current one's probability

    # The goodness-of-fit test, on an exponentially weighted mean square of each residual
    smoothing_rate: float = 0.05
    largest_square: float = 25.0
    static_weight: float = 0.6  # Static residuals last for many rows, so they count less.
    relative_error: float = 1.0  # A fault's model may miss by this / √examples of what it explains,
    largest_explained: float = 50.0  # counting each residual up to this size.
    few_examples: float = 8.0  # for each tag; with fewer, a fault's own regressions may be wrong
    clears_below: float = 0.7  # of its limit: a failed test passes again
    saturates_at: float = 2.0  # of its limit, so that a long upset is forgotten soon after it ends

    # Faults that grow beyond their examples
    settled_rows: int = 20  # that a class must fit before it counts as established
    kept_per_fitted: int = 4  # rows for which such a fault keeps its label, per row that it fitted
