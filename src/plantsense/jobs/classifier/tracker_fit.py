"""Learning a tracker, with every setting taken from rows that its witnesses did not see."""

import numpy as np

from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.importance import tag_weights
from plantsense.jobs.classifier.panel import Learner
from plantsense.jobs.classifier.recursions import own_errors, running_squares
from plantsense.jobs.classifier.tracker import Tracker
from plantsense.jobs.classifier.tuning import Hearing, Tuning
from plantsense.jobs.classifier.witnesses import LEVELS, LOOKS, MOVES, Witnesses

_ROWS_PER_CLASS = 10_000
_FAULT_TO_FAULT = 0.01  # the share of a fault's ends that lead straight to another fault
_LEAST_LIMIT = 6.0
_LIMIT_MARGIN = 1.5


def learn_tracker(examples: Examples, learner: Learner, alone: bool = False) -> Tracker:
    """`learner` adds evidence from each row by itself, and names the class `alone` if asked."""
    (first_belief, switches), counts = _habits(examples), examples.counts
    examples = examples.thinned(_ROWS_PER_CLASS)
    hearings = [
        hearing
        for train, test in examples.splits()
        for hearing in _hearings(Witnesses.learn(train, learner), test)
    ]
    normal = -1 if examples.normal is None else examples.normal
    tuning = Tuning(hearings, first_belief, switches, normal)
    free = [LOOKS] if alone else [LEVELS, LOOKS, MOVES]
    trust = tuning.best(np.eye(3)[free[-1]], free)
    return Tracker(
        examples.classes,
        Witnesses.learn(examples, learner if trust.weights[LOOKS] else None),
        trust,
        first_belief,
        switches,
        tuning.reliability(trust, counts),
        *_limits(hearings, examples),
        tag_weights(examples),
    )


def _habits(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The belief after a break, and how often each class gives way to each other."""
    count, normal = len(examples.classes), examples.normal
    starts = examples.spell_starts
    spells = np.bincount(examples.codes[starts[examples.used[starts]]], minlength=count)
    leaving = np.minimum(np.maximum(spells, 1) / examples.counts, 0.5)
    onward, first_belief = 1 - np.eye(count), np.ones(count)
    if normal is not None:
        onward[:, normal] *= max(count - 2, 1) / _FAULT_TO_FAULT
        first_belief[normal] = 10 * (count - 1)
    onward *= (leaving / onward.sum(axis=1))[:, None]
    return first_belief / first_belief.sum(), onward + np.diag(1 - leaving)


def _hearings(witnesses: Witnesses, test: Examples) -> list[Hearing]:
    hearings = []
    for rows in test.stretches():
        recent, truth, used = witnesses.start(), test.codes[rows], test.used[rows]
        logs, own, done = [], [], 0
        for piece in witnesses.pieces(test.block[rows]):
            heard = witnesses.hear(recent, piece)
            own.append(own_errors(*heard, truth[done : done + len(piece)], -1))
            logs.append(heard.logs)
            done += len(piece)
        misfit = running_squares(np.where(used[:, None], np.vstack(own), 1.0))
        hearings.append(Hearing(np.where(used, truth, -1), np.concatenate(logs, axis=1), misfit))
    return hearings


def _limits(hearings: list[Hearing], examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """How badly each class may fit each tag, and which faults outgrow their own examples."""
    own: list[list[np.ndarray]] = [[] for _ in examples.classes]
    for hearing in hearings:
        cuts = np.flatnonzero(np.diff(hearing.codes)) + 1
        for code, spell in zip(
            hearing.codes[np.r_[0, cuts]], np.split(hearing.misfit, cuts), strict=True
        ):
            if code >= 0:
                own[code].append(spell)
    limits = np.maximum(_LIMIT_MARGIN * np.array([*map(_usual_high, own)]), _LEAST_LIMIT)
    if examples.normal is None:
        return limits, np.zeros(len(own), bool)
    usual = limits[examples.normal]
    late = [each[len(each) // 2 :] for each in map(np.vstack, own)]
    return np.maximum(limits, usual), np.array([(m > usual).any(axis=1).mean() > 0.1 for m in late])


def _usual_high(spells: list[np.ndarray]) -> np.ndarray:
    """What the misfit reaches on a few rows, or in most spells, as with a jolt at each start."""
    peaks = np.quantile([spell.max(axis=0) for spell in spells], 0.5, axis=0, method="lower")
    return np.maximum(np.quantile(np.vstack(spells), 0.98, axis=0), peaks)
