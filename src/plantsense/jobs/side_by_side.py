"""The tests of several fitted models, scored again on the rows that all of them were tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.evaluation.losses import on_shared_rows
from plantsense.evaluation.performance import Metric
from plantsense.jobs.model import AnyModel
from plantsense.options import options_of
from plantsense.options.kinds import Tag
from plantsense.text import counted


@dataclass(frozen=True)
class SideBySide:
    """A figure for each model, and for each after the first, how it compares with the first."""

    metric: Metric
    count: int
    figures: list[float]
    remarks: list[str]

    def basis(self) -> str:
        return f"On the {counted(self.count, self.metric.item)} that all were tested on."


def side_by_side(models: Sequence[AnyModel]) -> SideBySide:
    """Raises PlantsenseError if the figures of these models would not mean the same."""
    if len(models) < 2 or any(_subject(each) != _subject(models[0]) for each in models):
        raise PlantsenseError("Only models that answer the same question can be compared.")
    if any(model.fitted_.preprocessor.trained is None for model in models):
        _require_same_samples(models)
    first, *_ = tests = [model.evaluation_ for model in models]
    losses = on_shared_rows([test.losses_beside(tests) for test in tests])
    metric, count = first.performance.metric, losses[0].count
    if count < metric.fewest:
        raise PlantsenseError(
            f"Their tests have only {counted(count, metric.item)} in common; fit them on the same "
            "period and at the same rate."
        )
    if reason := first.why_not_comparable(losses[0]):
        raise PlantsenseError(f"They cannot be compared, as {reason}.")
    remarks = [
        first.is_beaten_by(test, losses[0], own)[1]
        for test, own in zip(tests[1:], losses[1:], strict=True)
    ]
    return SideBySide(metric, count, [*map(metric.of, losses)], ["", *remarks])


def _subject(model: AnyModel) -> tuple[Any, ...]:
    """Such as the target and its unit, or the classes with their costs."""
    declaration: Any = type(model)
    options, given = options_of(declaration).values(), model.get_params()
    tags = [given[o.name] for o in options if o.is_purpose and isinstance(o.kind, Tag)]
    metric = model.evaluation_.performance.metric
    return model.job, tags, metric.name, metric.unit, model.output_choices, model.loss_definition


def _require_same_samples(models: Sequence[AnyModel]) -> None:
    """Samples are known by their place in the table, so all must have had the same table."""
    origins = [(m.fitted_.provenance.files, m.fitted_.provenance.rows, m.when) for m in models]
    if any(origin != origins[0] for origin in origins):
        raise PlantsenseError("They learned from different samples, so their tests differ too.")
