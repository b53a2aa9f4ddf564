"""Renaming, merging and dropping discovered states. The learned model stays as it is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.jobs.classifier.evaluation import ClassifierEvaluation
from plantsense.jobs.classifier.options import ClassNames, label_text
from plantsense.jobs.classifier.outputs import NO_ANSWER, UNKNOWN_LABEL
from plantsense.jobs.classifier.over_time.engine import HMMClassifier


def new_names(
    states: Sequence[str],
    rename: Mapping[str, str],
    merge: Iterable[str | Sequence[str]],
    drop: Iterable[str],
) -> dict[str, str]:
    """For each state its new name, or `unknown`. Merged states take the name of the first."""
    groups, dropped = [ClassNames().check(group) for group in merge], ClassNames().check(drop)
    for name in [*rename, *dropped, *(name for group in groups for name in group)]:
        if name not in states:
            raise unknown_name("state", name, states)
    given = {old: label_text(new) for old, new in rename.items()}
    for name in {"", UNKNOWN_LABEL, NO_ANSWER} & {*given.values()}:
        raise PlantsenseError(f"A state cannot be called {name!r}; give another name, or drop it.")
    names = {state: state for state in states} | given
    for group in groups:
        if len(group) < 2:
            raise PlantsenseError(f"Merging takes two states or more, like {','.join(states[:2])}.")
        merged = {names[state] for state in group}
        name = names[next((state for state in group if state in given), group[0])]
        names = {old: name if new in merged else new for old, new in names.items()}
    names |= dict.fromkeys(dropped, UNKNOWN_LABEL)
    if len({*names.values()} - {UNKNOWN_LABEL}) < 2:
        raise PlantsenseError("At least two states must remain.")
    return names


def edited(
    engine: HMMClassifier, old: ClassifierEvaluation, names: Mapping[str, str]
) -> tuple[HMMClassifier, ClassifierEvaluation]:
    """The engine with these names, and its test scored again with them."""
    assert old.states is not None and old.tested is not None
    classes = tuple(name for name in dict.fromkeys(names.values()) if name != UNKNOWN_LABEL)
    codes = np.array([classes.index(new) if new in classes else -1 for new in names.values()])
    labels = np.r_[np.where(codes < 0, len(classes), codes), len(classes), len(classes) + 1]
    rows, states = old.tested, old.states.recoded(codes)
    rows = replace(
        rows,
        truth=codes[rows.truth],
        predicted=labels[rows.predicted],
        baseline=labels[rows.baseline],
    )
    seen_once = tuple(name for k, name in enumerate(classes) if len(states.stays(k)) == 1)
    evaluation = ClassifierEvaluation.of(
        rows[rows.truth >= 0],
        classes,
        known=len(classes),
        label=old.label,
        method=old.method,
        normal=None,
        over_time=True,
        tested_on=old.tested_on,
        baseline=replace(old.baseline, means=states.means),
        zone=old.zone,
        seen_once=seen_once,
    )
    pairs = ((names[name], names[other]) for name, other in old.lookalikes.items())
    lookalikes = {
        name: other for name, other in pairs if name != other and {name, other} <= {*classes}
    }
    rule = replace(engine.status_rule, lookalikes=lookalikes, unproven=seen_once)
    renamed = tuple(names.get(name, name) for name in engine.classes)
    return (
        replace(engine, classes=renamed, status_rule=rule),
        replace(evaluation, lookalikes=lookalikes, states=states, tested=rows[rows.truth >= 0]),
    )
