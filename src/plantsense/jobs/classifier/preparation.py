"""The user's table as examples to learn from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plantsense.data.grid import is_regular
from plantsense.data.leaks import refuse_leaks
from plantsense.data.options import Selection
from plantsense.data.table import TIME, Table, tags_of
from plantsense.errors import PlantsenseError, unknown_name
from plantsense.evaluation.replicates import find_id_column, replicate_groups
from plantsense.jobs.classifier.discovery.search import find_states
from plantsense.jobs.classifier.examples import TEST_PARTS, Examples
from plantsense.jobs.classifier.importance import tag_contrasts
from plantsense.jobs.classifier.labels import choose_classes, codes_of, persistence
from plantsense.jobs.classifier.options import ClassifierOptions
from plantsense.runtime.training_data import TrainingData
from plantsense.text import counted

_MOST_TAGS = 120
_LEAK_ROWS = 50_000
_FEW_REPLICATES = 0.75  # samples per row, above which they are not worth a note
_LOW_PERSISTENCE, _HIGH_PERSISTENCE = 0.3, 0.9


@dataclass(frozen=True)
class LabelledData:
    """The training rows, taken either over time or as independent samples."""

    training: TrainingData
    label: str
    examples: Examples


def prepare(
    table: Table, label: str, normal: str | None, selection: Selection, options: ClassifierOptions
) -> list[LabelledData]:
    """Each way to take the rows that is possible. Where there are two, a test must decide."""
    if options.sample_id is not None:
        ways = [False]
    elif options.independent is not None:
        ways = [not options.independent]
    else:
        ways = [True] if selection.every else _over_time_or_not(table, label)
    candidates, errors = [], []
    for over_time in ways:
        try:
            ids = None if over_time else _id_column(table, label, options)
            candidates.append(_prepare(table, label, normal, selection, over_time, ids))
        except PlantsenseError as error:
            errors.append(error)
    if not candidates:
        raise errors[-1]
    return candidates


def _id_column(table: Table, label: str, options: ClassifierOptions) -> str | None:
    if options.sample_id is None:
        return find_id_column(table.drop(set(options.tags) - {label}, strict=False), label)
    if options.sample_id not in (others := [tag for tag in tags_of(table) if tag != label]):
        raise unknown_name("column of sample IDs", options.sample_id, others)
    return options.sample_id


def _prepare(
    table: Table,
    label: str,
    normal: str | None,
    selection: Selection,
    over_time: bool,
    ids: str | None,
) -> LabelledData:
    roles = [label] if ids is None else [label, ids]
    training = TrainingData.choose(table, selection, roles=roles, ordered=over_time)
    if over_time and training.selected.period is None:
        raise PlantsenseError("To follow classes over time, the rows need different times.")
    classes = choose_classes(training.table[label], normal, over_time, training.notes)
    if not over_time:
        training = training.rows(codes_of(training.table[label], classes) >= 0)
    if not selection.allow_leaks:
        _refuse_leaks(training, label)
    examples = _examples(training, label, classes, normal)
    if not over_time:
        examples = replace(examples, groups=_groups(examples, training, ids))
    return _with_informative_tags(training, label, examples)


def discover(table: Table, selection: Selection, count: int | None) -> LabelledData:
    """The rows over time, labelled with the states that they show."""
    training = TrainingData.choose(table, selection)
    if training.selected.period is None:
        raise PlantsenseError("To find states, the rows need different times.")
    codes = find_states(training.block.values, training.runs, count)
    found = int(codes.max()) + 1
    if count is None and found < 2:
        raise PlantsenseError(
            "The plant has only one state in these rows: it moves by load swings and drift, and "
            "not between separate ways of running; to watch it, use `fit monitor`."
        )
    if count is not None and found != count:
        raise PlantsenseError(
            f"These rows do not divide into {count} states that last; leave out --states."
        )
    if outside := int(np.sum(codes < 0)):
        training.notes.append(
            f"Left out {counted(outside, 'row')} in conditions too rare or short to be states."
        )
    classes = tuple(f"state-{code + 1}" for code in range(found))
    starts = np.array([run.start for run in training.runs])
    examples = Examples(training.block, codes, codes >= 0, classes, None, starts, in_order=True)
    return _with_informative_tags(training, "state", examples)


def _with_informative_tags(training: TrainingData, label: str, examples: Examples) -> LabelledData:
    if len(kept := _informative_tags(examples, training.notes)) < len(training.tags):
        training = training.keep(kept)
        examples = replace(examples, block=training.block)
    return LabelledData(training, label, examples)


def _groups(examples: Examples, training: TrainingData, ids: str | None) -> np.ndarray:
    column = None if ids is None else training.table[ids]
    groups = replicate_groups(examples.block.values, examples.codes, column)
    if ids is not None:
        training.notes.append(f"Took {ids} as the ID of each row's sample, and not as an input.")
    if (samples := groups.max() + 1) < _FEW_REPLICATES * len(groups):
        training.notes.append(
            f"The {len(groups):,} rows are replicates of about {counted(samples, 'sample')}. "
            "The test keeps the rows of each sample together."
        )
    return groups


def _over_time_or_not(table: Table, label: str) -> list[bool]:
    """Over time (True), as independent samples (False), or both.

    Earlier rows can help only as far as a label lasts.
    """
    if TIME not in table.columns or table[TIME].n_unique() <= table.height / 2:
        return [False]
    regular = is_regular(table)
    if not regular and not _has_whole_rows(table, label):
        return [True]
    lasting = persistence(table[label])
    if lasting <= _LOW_PERSISTENCE:
        return [False]
    return [True] if regular and lasting >= _HIGH_PERSISTENCE else [True, False]


def _has_whole_rows(table: Table, label: str) -> bool:
    """Whether a label comes with readings of its own, as a sample's does."""
    labelled = table.filter(pl.col(label).is_not_null()).select(tags_of(table)).drop(label)
    return 2 * sum(labelled.null_count().row(0)) < labelled.height * labelled.width


def _refuse_leaks(training: TrainingData, label: str) -> None:
    labelled = training.table.filter(pl.col(label).is_not_null())
    labelled = labelled.gather_every(1 + labelled.height // _LEAK_ROWS)
    inputs = {tag: labelled[tag].to_numpy() for tag in training.selected.tags}
    refuse_leaks(inputs, labelled[label].to_numpy(), label)


def _examples(
    training: TrainingData, label: str, classes: tuple[str, ...], normal: str | None
) -> Examples:
    block, over_time = training.block, training.selected.period is not None
    codes = codes_of(training.table[label], classes)[training.source]
    starts = np.array([run.start for run in training.runs]) if over_time else None
    in_order = TIME in training.table.columns or _neighbours_are_alike(block.values, codes)
    normal_code = None if normal is None else classes.index(normal)
    return Examples(block, codes, codes >= 0, classes, normal_code, starts, in_order)


def _neighbours_are_alike(values: np.ndarray, codes: np.ndarray) -> bool:
    """Whether rows without times are serially correlated, so that random folds would leak."""
    pairs = np.flatnonzero(np.diff(codes) == 0)[:20_000]
    if len(pairs) < max(30, min(len(codes) / 2, 10_000)):
        return False
    pairs = pairs[np.argsort(codes[pairs], kind="stable")]
    shuffled = pairs[np.lexsort((np.random.default_rng(0).random(len(pairs)), codes[pairs]))]
    near, far = (np.abs(values[pairs] - values[rows]).mean(0) for rows in (pairs + 1, shuffled))
    return bool(np.mean(near < far / 2) > 0.5)


def _informative_tags(examples: Examples, notes: list[str]) -> np.ndarray:
    """The work grows with the cube of the tags, so of very many only the most informative stay."""
    if len(examples.block.tags) <= _MOST_TAGS:
        return np.arange(len(examples.block.tags))
    # Judged without the rows that the model will be tested on.
    contrasts = tag_contrasts(examples.splits(TEST_PARTS)[-1][0])
    ranks = np.argsort(np.argsort(-contrasts, axis=1), axis=1).min(axis=0)
    kept = np.sort(np.lexsort((-contrasts.max(axis=0), ranks))[:_MOST_TAGS])
    notes.append(f"Kept the {_MOST_TAGS} most informative of {counted(len(ranks), 'tag')}.")
    return kept
