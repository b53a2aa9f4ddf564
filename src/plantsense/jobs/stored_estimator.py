"""Any estimator of `methods` as data that a model file can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from plantsense import methods
from plantsense.modelfile.codec import NewerFormError, stored_form


@stored_form("estimator", version=2)
@dataclass(frozen=True)
class StoredEstimator:
    """The class's name, its arguments, and the attributes ending in `_` that it learned."""

    name: str
    parameters: dict[str, Any]
    learned: dict[str, Any]
    tuples: list[str]  # the names of those that are tuples, which a file holds as lists

    @classmethod
    def of(cls, estimator: Any) -> Self:
        # Only `fit` needs the folds, and they may be as large as the data.
        parameters = {name: v for name, v in estimator.get_params().items() if name != "cv"}
        learned = {name: _storable(v) for name, v in vars(estimator).items() if _is_learned(name)}
        tuples = [name for name, value in (parameters | learned).items() if type(value) is tuple]
        return cls(type(estimator).__name__, parameters, learned, tuples)

    @cached_property
    def estimator(self) -> Any:
        """The fitted estimator. Do not change it."""
        if self.name not in methods.__all__:
            raise NewerFormError(f"estimator {self.name:.40}")
        if not all(map(_is_learned, self.learned)):
            raise ValueError("only learned attributes may be set")
        estimator = getattr(methods, self.name)(**self.parameters)
        values = self.parameters | self.learned
        vars(estimator).update(values | {name: tuple(values[name]) for name in self.tuples})
        return estimator


def _storable(value: Any) -> Any:
    """A file holds texts, such as the names of classes, only as arrays of objects."""
    is_text = isinstance(value, np.ndarray) and value.dtype.kind == "U"
    return value.astype(object) if is_text else value


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
