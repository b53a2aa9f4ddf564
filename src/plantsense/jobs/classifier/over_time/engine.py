"""The engine for states and faults over time."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from plantsense.jobs.classifier.costs import Costs
from plantsense.jobs.classifier.outputs import (
    UNKNOWN_LABEL,
    Classified,
    ClassStatusRule,
    class_outputs,
)
from plantsense.jobs.classifier.over_time.emissions import EmissionModels, PreviousRows
from plantsense.jobs.classifier.over_time.recursions import (
    NONE,
    accepted_classes,
    forward_filter,
    weighted_evidence,
    worst_residuals,
)
from plantsense.jobs.classifier.over_time.settings import HMMSettings
from plantsense.jobs.classifier.shapes import require_array
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import UNCERTAIN, Outputs


@stored_form("hmm state", version=2)
@dataclass
class HMMState:
    """The functions in `recursions` explain the fields."""

    previous: PreviousRows
    prior: np.ndarray
    mean_squares: np.ndarray
    fitted_rows: np.ndarray
    unfitted_rows: int = 0
    code: int = NONE
    worst: int = NONE


@dataclass(frozen=True)
class ForwardFilter:
    """From the log likelihoods of the emission models to class probabilities."""

    initial: np.ndarray  # the class probabilities after a break in time
    transitions: np.ndarray  # the probability per row of going from one class to another
    weights: np.ndarray  # of the emission models
    penalties: np.ndarray  # taken from each class's evidence in every row
    normal: int  # the class, or NONE
    normal_lead: float  # the most that a row counts against a fault, since many come and go

    def run(
        self, logs: np.ndarray, prior: np.ndarray, code: int, settings: HMMSettings
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probabilities and class, following on from `prior` (updated) and `code`."""
        evidence = weighted_evidence(
            logs, self.weights, self.penalties, self.normal, self.normal_lead
        )
        return forward_filter(
            evidence, self.transitions, prior, code, settings.most_evidence, settings.switch_above
        )


@stored_form("hmm classifier", version=2)
@dataclass(frozen=True)
class HMMClassifier:
    """Accumulates evidence for each class, and tests that the best one really fits."""

    classes: tuple[str, ...]  # States that were merged share a name; a dropped one is `unknown`.
    emissions: EmissionModels
    filter: ForwardFilter
    calibration: np.ndarray  # when the filter is sure of a class, how often each was the true one
    limits: np.ndarray  # classes × residuals: the mean square above which a class does not fit
    grows: np.ndarray  # the faults that were still changing where their examples ended
    tag_weights: np.ndarray
    settings: HMMSettings
    costs: Costs | None = None
    status_rule: ClassStatusRule = field(default_factory=ClassStatusRule)

    def __post_init__(self) -> None:
        classes, tags = len(self.classes), len(self.emissions.frozen_is_symptom)
        require_array(self.limits, classes, 2 * tags)
        require_array(self.grows, classes, kind=bool)
        require_array(self.tag_weights, tags)

    @property
    def normal(self) -> str | None:
        return None if self.filter.normal == NONE else self.classes[self.filter.normal]

    def start(self) -> HMMState:
        classes, residuals = self.limits.shape
        prior, fitted_rows = self.filter.initial.copy(), np.zeros(classes, np.int64)
        return HMMState(self.emissions.start(), prior, np.ones(residuals), fitted_rows)

    def restart(self, state: HMMState) -> None:
        vars(state).update(vars(self.start()))

    def run(self, state: HMMState, block: Block) -> Outputs:
        return self.classify(state, block).outputs

    def classify(self, state: HMMState, block: Block) -> Classified:
        parts = [self._classify(state, piece) for piece in self.emissions.pieces(block)]
        outputs, probabilities = zip(*parts, strict=True)
        return Classified(Outputs.joined(outputs), np.concatenate(probabilities))

    def _classify(self, state: HMMState, block: Block) -> Classified:
        settings, rule = self.settings, self.status_rule
        warm_up = self.emissions.dynamic.lags - len(state.previous.rows)
        scores = self.emissions.score(state.previous, block, settings)
        posteriors, codes = self.filter.run(scores.logs, state.prior, state.code, settings)
        state.code = codes.item(-1)
        residuals = scores.residuals_under(codes, self.filter.normal, settings)
        codes, worst = self._test_fit(state, residuals, codes)
        probabilities = posteriors @ self.calibration
        unknown = codes == NONE
        if self.costs is not None:
            codes = np.where(worst == NONE, self.costs.choose(probabilities), codes)
        if len(self._labels) < len(self.classes):
            codes, probabilities = (
                self._merging.argmax(axis=1)[codes],
                probabilities @ self._merging,
            )
        outputs = class_outputs(self._labels, probabilities, codes, rule)
        if np.count_nonzero(failed := worst != NONE):
            worst_tags = np.array(block.tags, object)[worst % len(block.tags)]
            _flag_poor_fit(outputs, failed, unknown, worst_tags)
            probabilities[failed] = 0.0
        if warm_up:
            outputs.flag(np.arange(len(block)) < warm_up, UNCERTAIN, "warming up")
        rule.inputs.apply(outputs, block, self.tag_weights)
        return Classified(outputs, probabilities)

    @cached_property
    def _labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.classes))

    @cached_property
    def _merging(self) -> np.ndarray:
        """Classes × labels."""
        return np.eye(len(self._labels))[[self._labels.index(name) for name in self.classes]]

    def _test_fit(
        self, state: HMMState, residuals: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The class of each row after the goodness-of-fit test, and the residual that failed it."""
        settings = self.settings
        worst = worst_residuals(
            residuals,
            codes,
            self.limits,
            state.mean_squares,
            state.worst,
            settings.smoothing_rate,
            settings.largest_square,
            settings.clears_below,
            settings.saturates_at,
        )
        state.worst = worst.item(-1)
        accepted, state.unfitted_rows = accepted_classes(
            codes,
            worst,
            self.grows,
            state.fitted_rows,
            state.unfitted_rows,
            settings.settled_rows,
            settings.kept_per_fitted,
        )
        return accepted, worst


def _flag_poor_fit(
    outputs: Outputs, failed: np.ndarray, unknown: np.ndarray, worst_tags: np.ndarray
) -> None:
    """Probabilities compare the known classes, and mean nothing where none of them fits."""
    grown = failed & ~unknown
    outputs.reason[failed] = ""
    outputs.flag(unknown, UNCERTAIN, "no known class explains " + worst_tags[unknown])
    outputs.flag(grown, UNCERTAIN, worst_tags[grown] + " is beyond this fault's examples")
    outputs.columns["label"][unknown] = UNKNOWN_LABEL
    outputs.columns["confidence"][failed] = 0.0
    outputs.columns["margin"][failed] = 0.0
