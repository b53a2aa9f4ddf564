"""Fitting a hidden Markov classifier. Its weights and limits come from cross-validation."""

import numpy as np

from plantsense.jobs.classifier.ensemble.members import SMOOTHING, FitMember
from plantsense.jobs.classifier.ensemble.pooling import ClassifierEnsemble
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.importance import tag_weights
from plantsense.jobs.classifier.outputs import ClassStatusRule
from plantsense.jobs.classifier.over_time.autoregression_fitting import fit_autoregression
from plantsense.jobs.classifier.over_time.calibration import calibrated
from plantsense.jobs.classifier.over_time.emissions import EmissionModels
from plantsense.jobs.classifier.over_time.engine import ForwardFilter, HMMClassifier
from plantsense.jobs.classifier.over_time.recursions import (
    DYNAMIC,
    NONE,
    ROW_CLASSIFIER,
    STATIC,
    running_mean_squares,
)
from plantsense.jobs.classifier.over_time.settings import HMMSettings
from plantsense.jobs.classifier.over_time.tuning import FilterTuner, HeldOutRun
from plantsense.runtime.limits import FROZEN

_LAGS = 3
_ROWS_PER_CLASS = 10_000
_FAULT_TO_FAULT = 0.01  # the share of a fault's ends that lead straight to another fault
_ENOUGH_NORMAL_RUNS = 4
_SHORT_LEADS = (2.0, 0.6)
_LEAST_LIMIT = 6.0
_LIMIT_MARGIN = 1.5


def fit_hmm(examples: Examples, row_classifier: FitMember, alone: bool = False) -> HMMClassifier:
    """With `alone`, the autoregressions serve only the goodness-of-fit test."""
    settings, thinned = HMMSettings(), examples.thinned(_ROWS_PER_CLASS)
    count, normal = len(examples.classes), NONE if examples.normal is None else examples.normal
    faults = np.flatnonzero((np.arange(count) != normal) & (normal != NONE))
    seen_once = faults[examples.occasions[faults] == 1]
    has_normal_runs = examples.occasions[normal] >= _ENOUGH_NORMAL_RUNS
    few_runs = seen_once if has_normal_runs else faults
    # Of a single run, trees learn the level of every tag on that day.
    row_classes = np.arange(count, dtype=np.int64)
    if not alone:
        row_classes[seen_once] = normal
    folds = [
        (_fit_emissions(train, row_classifier, row_classes), test)
        for train, test in thinned.splits()
    ]
    runs = [run for emissions, test in folds for run in _held_out_runs(emissions, test, settings)]
    untuned = ForwardFilter(
        *_markov_chain(examples),
        weights=np.eye(3)[ROW_CLASSIFIER if alone else DYNAMIC],
        penalties=np.zeros(count),
        normal=normal,
        normal_lead=settings.most_evidence,
    )
    tuner = FilterTuner(runs, settings, normal, few_runs)
    models = [ROW_CLASSIFIER] if alone else [STATIC, ROW_CLASSIFIER, DYNAMIC]
    # A short lead turns noise into evidence, and it takes several normal runs to show how much.
    tuned = tuner.tune(untuned, models, _SHORT_LEADS if has_normal_runs else ())
    limits, grows = _limits(runs, thinned)
    engine = HMMClassifier(
        examples.classes,
        _fit_emissions(
            thinned, row_classifier if tuned.weights[ROW_CLASSIFIER] else None, row_classes
        ),
        tuned,
        np.eye(count),
        limits,
        grows,
        tag_weights(thinned),
        settings,
        status_rule=ClassStatusRule(
            lookalikes={
                examples.classes[k]: examples.classes[normal] for k in tuner.within_chance(tuned)
            }
        ),
    )
    return calibrated(engine, folds, examples.counts)


def _markov_chain(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The initial probabilities, and transitions that match the lengths of the episodes."""
    count, normal = len(examples.classes), examples.normal
    starts = examples.episode_starts
    episodes = np.bincount(examples.codes[starts[examples.used[starts]]], minlength=count)
    leaving = np.minimum(np.maximum(episodes, 1) / examples.counts, 0.5)
    changes, initial = 1 - np.eye(count), np.ones(count)
    if normal is not None:
        changes[:, normal] *= max(count - 2, 1) / _FAULT_TO_FAULT
        initial[normal] = 10 * (count - 1)
    changes *= (leaving / changes.sum(axis=1))[:, None]
    return initial / initial.sum(), changes + np.diag(1 - leaving)


def _fit_emissions(
    examples: Examples, row_classifier: FitMember | None, row_classes: np.ndarray
) -> EmissionModels:
    quality, codes = examples.block.quality, range(len(examples.classes))
    frozen = [(quality[examples.of_class(code)] == FROZEN).mean(axis=0) for code in codes]
    return EmissionModels(
        dynamic=fit_autoregression(examples, _LAGS),
        static=fit_autoregression(examples, 0),
        row_classifier=ClassifierEnsemble.fit(examples, [row_classifier])
        if row_classifier
        else None,
        log_priors=np.log(examples.counts / examples.counts.sum() + SMOOTHING),
        row_classes=row_classes,
        example_rows=examples.counts.astype(float),
        frozen_is_symptom=np.max(frozen, axis=0) > 0.2,
    )


def _held_out_runs(
    emissions: EmissionModels, test: Examples, settings: HMMSettings
) -> list[HeldOutRun]:
    runs = []
    for rows in test.runs():
        previous, truth, used = emissions.start(), test.codes[rows], test.used[rows]
        logs, residuals, normal_squares, done = [], [], [], 0
        for piece in emissions.pieces(test.block[rows]):
            scores = emissions.score(previous, piece, settings)
            logs.append(scores.logs)
            residuals.append(scores.residuals_under(truth[done:][: len(piece)], NONE, settings))
            normal_squares.append(np.square(scores.dynamic[:, test.normal or 0]).mean(axis=1))
            done += len(piece)
        own = np.where(used[:, None], np.vstack(residuals), 1.0)
        squares = running_mean_squares(own, settings.smoothing_rate, settings.largest_square)
        codes = np.where(used, truth, NONE)
        runs.append(HeldOutRun(codes, np.hstack(logs), squares, np.hstack(normal_squares)))
    return runs


def _limits(runs: list[HeldOutRun], examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The limits of the goodness-of-fit test, and which faults grow beyond their examples."""
    episodes: list[list[np.ndarray]] = [[] for _ in examples.classes]
    for run in runs:
        cuts = np.flatnonzero(np.diff(run.codes)) + 1
        codes = run.codes[np.r_[0, cuts]]
        for code, episode in zip(codes, np.split(run.mean_squares, cuts), strict=True):
            if code != NONE:
                episodes[code].append(episode)
    limits = np.maximum(_LIMIT_MARGIN * np.array([*map(_usual_high, episodes)]), _LEAST_LIMIT)
    if examples.normal is None:
        return limits, np.zeros(len(episodes), bool)
    normal_limits = limits[examples.normal]
    later_halves = [rows[len(rows) // 2 :] for rows in map(np.vstack, episodes)]
    grows = [(rows > normal_limits).any(axis=1).mean() > 0.1 for rows in later_halves]
    return np.maximum(limits, normal_limits), np.array(grows)


def _usual_high(episodes: list[np.ndarray]) -> np.ndarray:
    """What each mean square reaches on 2% of the rows, or briefly in most episodes."""
    peaks = np.quantile([episode.max(axis=0) for episode in episodes], 0.5, axis=0, method="lower")
    return np.maximum(np.quantile(np.vstack(episodes), 0.98, axis=0), peaks)
