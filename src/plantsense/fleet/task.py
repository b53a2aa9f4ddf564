"""All that a worker does for one model. It is given everything, and hands everything back."""

from dataclasses import dataclass, replace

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

    spec: ModelSpec  # without its `sources`
    key: str  # of the whole spec
    extra_names: list[str]  # of the tables that follow the exports
    current: bytes | None  # the model file that is there now
    training_end: TrainingEnd | None
    forced: bool

    def do(self, exports: SharedTable, *extras: SharedTable) -> TaskResult:
        named = zip(self.extra_names, extras, strict=True)
        dataset = Dataset(exports.table(), {name: extra.table() for name, extra in named})
        model_class(self.spec.job)  # Loads its libraries, so that the limit reaches them.
        # One thread rounds alike on any number of cores, and leaves the others to other models.
        with threadpool_limits(1):
            return self._refit(dataset)

    def _refit(self, dataset: Dataset) -> TaskResult:
        current = None if self.forced else self._current_model()
        refit = dataset.fit(self.spec.job, self.spec.arguments)
        refit.name_sources(self.spec.files)
        if current is None:
            forced = Decision(Outcome.REPLACED, "Not compared, as --replace asked.")
            decision = Decision(Outcome.FITTED) if self.current is None else forced
        else:
            decision = ChampionChallenger(current, refit, dataset, self.training_end).decide()
        end = dataset.training_end_of(refit)
        if current is None or self.current is None or decision.outcome == Outcome.REPLACED:
            return self._result(decision, refit, refit.to_bytes(), end)
        if decision.outcome == Outcome.UP_TO_DATE:
            return self._result(decision, current, self.current, end)
        kept = self._result(decision, current, self.current, self.training_end)
        return replace(kept, candidate=refit.to_bytes())

    def _current_model(self) -> AnyModel | None:
        try:
            return None if self.current is None else loads(self.current, f"{self.spec.name}.psm")
        except PlantsenseError as fault:
            raise PlantsenseError(f"{fault} --replace {self.spec.name} sets it aside.") from None

    def _result(
        self, decision: Decision, model: AnyModel, packed: bytes, end: TrainingEnd | None
    ) -> TaskResult:
        record = ModelRecord(
            model.job,
            *decision,
            verdict=str(model.verdict_),
            level=model.verdict_.level,
            reasons=model.verdict_.reasons,
            key=self.key,
            model_digest=digest(packed),
            training_end=end,
        )
        return TaskResult(record, packed)
