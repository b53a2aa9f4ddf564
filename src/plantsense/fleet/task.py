"""All that a worker does for one model. It is given everything, and hands everything back."""

from dataclasses import dataclass, replace
from typing import Any, Self

from threadpoolctl import threadpool_limits

from plantsense.errors import PlantsenseError
from plantsense.fleet.material import Material
from plantsense.fleet.parcels import Parcel
from plantsense.fleet.recipes import Recipe
from plantsense.fleet.records import Learned, Outcome, Record, Result, digest
from plantsense.fleet.succession import Decision, Succession
from plantsense.jobs import model_class
from plantsense.jobs.loading import loads
from plantsense.jobs.model import AnyModel


@dataclass(frozen=True)
class Task:
    """It holds no path, since a worker may run on another kind of system."""

    name: str
    job: str
    arguments: dict[str, Any]
    files: list[tuple[str, str]]
    key: str
    current: bytes | None  # the model file that is there now
    learned: Learned | None
    forced: bool

    @classmethod
    def of(
        cls, recipe: Recipe, current: bytes | None, learned: Learned | None, forced: bool
    ) -> Self:
        return cls(
            recipe.name,
            recipe.job,
            recipe.arguments,
            recipe.files,
            recipe.key,
            current,
            learned,
            forced,
        )

    def do(self, exports: Parcel, extra: Parcel | None = None) -> Result:
        """`extra` is a sensor's lab sheet, or a classifier's events."""
        role = "lab" if self.job == "sensor" else "events"
        material = Material(exports.table(), **({role: extra.table()} if extra else {}))
        model_class(self.job)  # Loads its libraries, so that the limit reaches them.
        # One thread rounds alike on any number of cores, and leaves the others to other models.
        with threadpool_limits(1):
            return self._refit(material)

    def _refit(self, material: Material) -> Result:
        current = None if self.forced else self._current_model()
        refit = self._fit(material)
        if current is None:
            forced = Decision(Outcome.REPLACED, "Not compared, as --replace asked.")
            decision = Decision(Outcome.FITTED) if self.current is None else forced
        else:
            decision = Succession(current, refit, material, self.learned).decide()
        if current is None or self.current is None or decision.outcome == Outcome.REPLACED:
            return self._result(decision, refit, refit.to_bytes(), material.learned_by(refit))
        if decision.outcome == Outcome.UP_TO_DATE:
            return self._result(decision, current, self.current, material.learned_by(refit))
        kept = self._result(decision, current, self.current, self.learned)
        return replace(kept, candidate=refit.to_bytes())

    def _current_model(self) -> AnyModel | None:
        try:
            return None if self.current is None else loads(self.current, f"{self.name}.psm")
        except PlantsenseError as fault:
            raise PlantsenseError(f"{fault} --replace {self.name} sets it aside.") from None

    def _fit(self, material: Material) -> AnyModel:
        model = material.fit(self.job, self.arguments)
        model.name_sources(self.files)
        return model

    def _result(
        self, decision: Decision, model: AnyModel, packed: bytes, learned: Learned | None
    ) -> Result:
        record = Record(
            model.job,
            *decision,
            verdict=str(model.verdict_),
            standing=model.verdict_.level,
            key=self.key,
            model_digest=digest(packed),
            learned=learned,
        )
        return Result(record, packed)
