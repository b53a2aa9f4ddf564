"""The engine for states and faults over time."""

from dataclasses import dataclass

import numpy as np

from plantsense.jobs.classifier.answering import BAD_ABOVE, name_classes
from plantsense.jobs.classifier.evaluation import UNKNOWN_LABEL
from plantsense.jobs.classifier.recursions import (
    find_misfits,
    follow,
    keep_names,
    own_errors,
    weigh,
)
from plantsense.jobs.classifier.shapes import require_array
from plantsense.jobs.classifier.witnesses import Recent, Witnesses
from plantsense.modelfile.codec import stored_form
from plantsense.runtime.block import Block
from plantsense.runtime.outputs import UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule


@stored_form("tracker state", version=1)
@dataclass
class TrackerState:
    recent: Recent
    belief: np.ndarray
    misfit: np.ndarray
    credit: np.ndarray
    named: int = -1
    worst: int = -1


@stored_form("class trust", version=1)
@dataclass(frozen=True)
class Trust:
    """How much each witness counts, and how faults compete with the `normal` class (-1 if none).

    A fault must show more than its handicap per row. Since many come and go, one row counts at
    most `clearing` for normal against them.
    """

    weights: np.ndarray
    handicaps: np.ndarray
    normal: int
    clearing: float

    def evidence(self, logs: np.ndarray) -> np.ndarray:
        return weigh(logs, self.weights, self.handicaps, self.normal, self.clearing)


@stored_form("tracker", version=1)
@dataclass(frozen=True)
class Tracker:
    """Accumulates evidence for each class, and checks that the best one really fits."""

    classes: tuple[str, ...]
    witnesses: Witnesses
    trust: Trust
    first_belief: np.ndarray
    switches: np.ndarray  # the chance per row of going from one class to another
    reliability: np.ndarray  # for a firm belief in one class, how often each was the true one
    limits: np.ndarray  # classes × errors: the running square above which a class misfits
    grows: np.ndarray  # the faults that were still changing where their examples ended
    tag_weights: np.ndarray

    def __post_init__(self) -> None:
        classes, tags = len(self.classes), len(self.witnesses.freezes)
        require_array(self.limits, classes, 2 * tags)
        require_array(self.grows, classes, kind=bool)
        require_array(self.tag_weights, tags)

    def start(self) -> TrackerState:
        misfit, credit = np.ones(self.limits.shape[1]), np.zeros(len(self.classes) + 1, np.int64)
        return TrackerState(self.witnesses.start(), self.first_belief.copy(), misfit, credit)

    def restart(self, state: TrackerState) -> None:
        vars(state).update(vars(self.start()))

    def run(self, state: TrackerState, block: Block) -> Outputs:
        return Outputs.joined([self._run(state, piece) for piece in self.witnesses.pieces(block)])

    def _run(self, state: TrackerState, block: Block) -> Outputs:
        opening = self.witnesses.moves.lags - len(state.recent.rows)
        heard = self.witnesses.hear(state.recent, block)
        evidence = self.trust.evidence(heard.logs)
        beliefs, named = follow(evidence, self.switches, state.belief, state.named)
        errors = own_errors(*heard, named, self.trust.normal)
        worst = find_misfits(errors, named, self.limits, state.misfit, state.worst)
        state.named, state.worst = named.item(-1), worst.item(-1)
        kept = keep_names(named, worst, self.grows, state.credit)
        answers = name_classes(self.classes, beliefs @ self.reliability, kept)
        if np.count_nonzero(misfits := worst >= 0):
            _admit_misfit(answers, misfits, kept < 0, np.array(block.tags * 2, object)[worst])
        if opening:
            answers.flag(np.arange(len(block)) < opening, UNCERTAIN, "warming up")
        StatusRule(bad_above=BAD_ABOVE).apply(answers, block, self.tag_weights)
        return answers


def _admit_misfit(
    answers: Outputs, misfits: np.ndarray, unknown: np.ndarray, worst_tags: np.ndarray
) -> None:
    """Probabilities compare the known classes, and mean nothing where none of them fits."""
    outgrown = misfits & ~unknown
    answers.reason[misfits] = ""
    answers.flag(unknown, UNCERTAIN, "no known class explains " + worst_tags[unknown])
    answers.flag(outgrown, UNCERTAIN, worst_tags[outgrown] + " is beyond this fault's examples")
    answers.columns["label"][unknown] = UNKNOWN_LABEL
    answers.columns["confidence"][misfits] = 0.0
    answers.columns["margin"][misfits] = 0.0
