"""The engine for states and faults over time."""

from dataclasses import dataclass

import numpy as np

from plantsense.core.answers import UNCERTAIN, Answers
from plantsense.core.block import Block
from plantsense.core.degrading import degrade
from plantsense.core.storage import stored
from plantsense.dynamics.holding import FROZEN, MISSING
from plantsense.dynamics.tracking import find_misfits, follow, keep_names
from plantsense.evaluation.classifier import UNKNOWN_LABEL
from plantsense.models.classifier.answering import log_probabilities, name_classes
from plantsense.models.classifier.behaviours import Behaviours, windows_of
from plantsense.models.classifier.scorers import Scorer

_CELLS_AT_ONCE = 400_000
_LEVEL_WEIGHT = (
    0.6  # Errors of a row by itself last for many rows, so they must be larger to count.
)


@stored("tracker state")
@dataclass
class TrackerState:
    recent: np.ndarray  # the last few rows, less the centre
    gaps: np.ndarray  # which of their cells were not read
    belief: np.ndarray
    misfit: np.ndarray
    credit: np.ndarray
    named: int = -1
    worst: int = -1


@stored("class witnesses")
@dataclass(frozen=True)
class Witnesses:
    """What gives evidence about the class of a row.

    `opening` judges the first rows after a break, which have too few rows before them.
    """

    running: Behaviours
    opening: Behaviours
    scorer: Scorer | None
    log_shares: np.ndarray  # of the classes in the scorer's training rows
    freezes: np.ndarray  # the tags whose standing still is a symptom of some class

    def start(self) -> TrackerState:
        classes, tags = self.running.offsets.shape
        recent, belief = np.empty((0, tags)), np.full(classes, 1 / classes)
        credit = np.zeros(classes + 1, np.int64)
        return TrackerState(recent, recent.astype(bool), belief, np.ones(2 * tags), credit)

    def pieces(self, block: Block) -> list[Block]:
        """The block in pieces whose errors, for every class and tag, take little memory."""
        size = max(_CELLS_AT_ONCE // self.running.offsets.size, 1)
        if len(block) <= size:
            return [block]
        return [block[first : first + size] for first in range(0, len(block), size)]

    def behaviour(self, state: TrackerState, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The errors and log likelihoods of each class."""
        lags, known = self.running.lags, len(state.recent)
        rows = np.concatenate([state.recent, block.values - self.running.centre])
        gaps = np.concatenate([state.gaps, self._gaps(block.quality)])
        state.recent, state.gaps = rows[-lags:].copy(), gaps[-lags:].copy()
        if known == lags:
            return self._running(rows, gaps)
        errors, logs = self.opening.judge(rows[known:lags], gaps[known:lags])
        logs /= lags  # These rows are much alike, so together they count as one.
        if len(rows) <= lags:
            return errors, logs
        later_errors, later_logs = self._running(rows, gaps)
        return np.concatenate([errors, later_errors]), np.concatenate([logs, later_logs])

    def own_errors(self, errors: np.ndarray, block: Block, codes: np.ndarray) -> np.ndarray:
        """Each row's errors under one class: given the rows before it, and then by itself.

        The second kind shows a drift so slow that the rows before have drifted too.
        """
        gaps = self._gaps(block.quality) if np.count_nonzero(block.quality) else None
        alone = self.opening.judge(block.values - self.opening.centre, gaps)[0]
        rows = np.arange(len(block))
        return np.concatenate([errors[rows, codes], _LEVEL_WEIGHT * alone[rows, codes]], axis=1)

    def appearance(self, block: Block) -> np.ndarray:
        """The scorer's evidence from each row alone."""
        if self.scorer is None:
            return np.zeros((len(block), len(self.log_shares)))
        return log_probabilities(self.scorer, block.values) - self.log_shares

    def _gaps(self, quality: np.ndarray) -> np.ndarray:
        if not np.count_nonzero(quality):
            return np.zeros(quality.shape, bool)
        return (quality == MISSING) | ((quality == FROZEN) & ~self.freezes)

    def _running(self, rows: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lags = self.running.lags
        unread = windows_of(gaps, lags) if np.count_nonzero(gaps) else None
        return self.running.judge(windows_of(rows, lags), unread)


@stored("class trust")
@dataclass(frozen=True)
class Trust:
    """How much each witness counts, and how faults compete with the `normal` class.

    A fault must show more than its handicap per row. Since many come and go, one row counts at
    most `clearing` for normal against them.
    """

    behaviour: float
    appearance: float
    handicaps: np.ndarray
    normal: int | None
    clearing: float

    def evidence(self, behaviour: np.ndarray, appearance: np.ndarray) -> np.ndarray:
        evidence = self.behaviour * behaviour + self.appearance * appearance - self.handicaps
        if self.normal is None:
            return evidence
        return np.maximum(evidence, evidence[:, self.normal, None] - self.clearing)


@stored("tracker")
@dataclass(frozen=True)
class Tracker:
    """Accumulates evidence for each class, and checks that the best one really fits."""

    classes: tuple[str, ...]
    witnesses: Witnesses
    trust: Trust
    first_belief: np.ndarray
    switches: np.ndarray  # the chance per row of going from one class to another
    limits: np.ndarray  # classes × tags: the running squared error above which a class misfits
    grows: np.ndarray  # the faults that were still changing where their examples ended
    tag_weights: np.ndarray

    def start(self) -> TrackerState:
        state = self.witnesses.start()
        state.belief = self.first_belief.copy()
        return state

    def restart(self, state: TrackerState) -> None:
        vars(state).update(vars(self.start()))

    def run(self, state: TrackerState, block: Block) -> Answers:
        return Answers.joined([self._run(state, piece) for piece in self.witnesses.pieces(block)])

    def _run(self, state: TrackerState, block: Block) -> Answers:
        opening = self.witnesses.running.lags - len(state.recent)
        errors, behaviour = self.witnesses.behaviour(state, block)
        evidence = self.trust.evidence(behaviour, self.witnesses.appearance(block))
        beliefs, named = follow(evidence, self.switches, state.belief, state.named)
        judged, normal = named, self.trust.normal
        rows = np.arange(len(block))
        if normal is not None:
            # While a fault clears, its name stays on rows that normal explains.
            judged = np.where(behaviour[:, normal] > behaviour[rows, named], normal, named)
        errors = self.witnesses.own_errors(errors, block, judged)
        worst = find_misfits(errors, named, self.limits, state.misfit, state.worst)
        state.named, state.worst = int(named[-1]), int(worst[-1])
        named = keep_names(named, worst, self.grows, state.credit)
        answers = name_classes(self.classes, beliefs, named)
        if np.count_nonzero(misfits := worst >= 0):
            _admit_misfit(answers, misfits, named < 0, np.array(block.tags * 2, object)[worst])
        if opening:
            answers.flag(np.arange(len(block)) < opening, UNCERTAIN, "warming up")
        degrade(answers, block, self.tag_weights, bad_above=0.6)
        return answers


def _admit_misfit(
    answers: Answers, misfits: np.ndarray, unknown: np.ndarray, worst_tags: np.ndarray
) -> None:
    """Probabilities compare the known classes, and mean nothing where none of them fits."""
    outgrown = misfits & ~unknown
    answers.reason[misfits] = ""
    answers.flag(unknown, UNCERTAIN, "no known class explains " + worst_tags[unknown])
    answers.flag(outgrown, UNCERTAIN, worst_tags[outgrown] + " is beyond this fault's examples")
    answers.columns["label"][unknown] = UNKNOWN_LABEL
    answers.columns["confidence"][misfits] = 0.0
    answers.columns["margin"][misfits] = 0.0
