"""All that a worker does for one model. It is given everything, and hands everything back."""

from dataclasses import dataclass, replace
from typing import Any, Self

from threadpoolctl import threadpool_limits

from plantsense.errors import PlantsenseError
from plantsense.fleet.champion_challenger import ChampionChallenger, Decision
from plantsense.fleet.dataset import Dataset
from plantsense.fleet.records import ModelRecord, Outcome, TaskResult, TrainingEnd, digest
from plantsense.fleet.shared_table import SharedTable
from plantsense.fleet.specs import ModelSpec
from plantsense.jobs import model_class
from plantsense.jobs.loading import loads
from plantsense.jobs.model import AnyModel


@dataclass(frozen=True)
class FitTask:
    """It holds no path, since a worker may run on another kind of system."""

    name: str
    job: str
    arguments: dict[str, Any]
    extra_names: list[str]  # of the tables that follow the exports
    files: list[tuple[str, str]]
    key: str
    current: bytes | None  # the model file that is there now
    training_end: TrainingEnd | None
    forced: bool

    @classmethod
    def of(
        cls, spec: ModelSpec, current: bytes | None, training_end: TrainingEnd | None, forced: bool
    ) -> Self:
        return cls(
            name=spec.name,
            job=spec.job,
            arguments=spec.arguments,
            extra_names=[source.extra.name for source in spec.sources if source.extra],
            files=spec.files,
            key=spec.key,
            current=current,
            training_end=training_end,
            forced=forced,
        )

    def do(self, exports: SharedTable, *extras: SharedTable) -> TaskResult:
        named = zip(self.extra_names, extras, strict=True)
        dataset = Dataset(exports.table(), {name: extra.table() for name, extra in named})
        model_class(self.job)  # Loads its libraries, so that the limit reaches them.
        # One thread rounds alike on any number of cores, and leaves the others to other models.
        with threadpool_limits(1):
            return self._refit(dataset)

    def _refit(self, dataset: Dataset) -> TaskResult:
        current = None if self.forced else self._current_model()
        refit = self._fit(dataset)
        if current is None:
            forced = Decision(Outcome.REPLACED, "Not compared, as --replace asked.")
            decision = Decision(Outcome.FITTED) if self.current is None else forced
        else:
            decision = ChampionChallenger(current, refit, dataset, self.training_end).decide()
        if current is None or self.current is None or decision.outcome == Outcome.REPLACED:
            return self._result(decision, refit, refit.to_bytes(), dataset.training_end_of(refit))
        if decision.outcome == Outcome.UP_TO_DATE:
            return self._result(decision, current, self.current, dataset.training_end_of(refit))
        kept = self._result(decision, current, self.current, self.training_end)
        return replace(kept, candidate=refit.to_bytes())

    def _current_model(self) -> AnyModel | None:
        try:
            return None if self.current is None else loads(self.current, f"{self.name}.psm")
        except PlantsenseError as fault:
            raise PlantsenseError(f"{fault} --replace {self.name} sets it aside.") from None

    def _fit(self, dataset: Dataset) -> AnyModel:
        model = dataset.fit(self.job, self.arguments)
        model.name_sources(self.files)
        return model

    def _result(
        self, decision: Decision, model: AnyModel, packed: bytes, training_end: TrainingEnd | None
    ) -> TaskResult:
        record = ModelRecord(
            model.job,
            *decision,
            verdict=str(model.verdict_),
            level=model.verdict_.level,
            reasons=model.verdict_.reasons,
            key=self.key,
            model_digest=digest(packed),
            training_end=training_end,
        )
        return TaskResult(record, packed)
