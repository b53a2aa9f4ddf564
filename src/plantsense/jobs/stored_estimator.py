"""Any estimator of `methods` as data that a model file can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from plantsense import methods
from plantsense.modelfile.codec import stored_form


@stored_form("estimator", version=1)
@dataclass(frozen=True)
class StoredEstimator:
    """The class's name, its arguments, and the attributes ending in `_` that it learned."""

    name: str
    parameters: dict[str, Any]
    learned: dict[str, Any]

    @classmethod
    def of(cls, estimator: Any) -> Self:
        # The folds have done their work, and may be as large as the data.
        parameters = {name: v for name, v in estimator.get_params().items() if name != "cv"}
        learned = {name: value for name, value in vars(estimator).items() if _is_learned(name)}
        return cls(type(estimator).__name__, parameters, learned)

    @cached_property
    def estimator(self) -> Any:
        """The working estimator. Treat it as frozen."""
        if self.name not in methods.__all__ or not all(map(_is_learned, self.learned)):
            raise ValueError(f"{self.name} is not one of the methods")
        estimator = getattr(methods, self.name)(**self.parameters)
        vars(estimator).update(self.learned)
        return estimator


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
