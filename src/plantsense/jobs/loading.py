"""Opening a model file of any job."""

from typing import Any, Protocol

from plantsense.errors import PlantsenseError
from plantsense.files import PathLike
from plantsense.jobs import JOBS, model_class
from plantsense.jobs.model import AnyModel, Fitted, Model
from plantsense.modelfile import archive


class AnyOutput(Protocol):
    """The output of a model whose job is not known: `time`, `status`, `reason` and its own."""

    def __getattr__(self, name: str) -> Any: ...


def load(path: PathLike) -> Model[Any, Any, AnyOutput]:
    """Open a model that `save` or `plantsense fit` wrote. Nothing in the file is ever run.

    Example:
        >>> estimates = load("fineness.psm").predict("today.csv")
    """
    return loads(archive.read_bytes(path), str(path))


def loads(packed: bytes, name: str) -> AnyModel:
    """`load` for the bytes of a file; `name` is for messages."""
    classes: list[type[AnyModel]] = []

    def import_job(kind: str) -> None:
        if kind == "doser":
            raise PlantsenseError(f"{name} holds a doser; use BatchDoser.load or plantsense dose.")
        if kind not in JOBS:
            raise PlantsenseError(f"{name} holds a {kind!r}, not a model of one of the four jobs.")
        classes.append(model_class(kind))

    fitted = archive.unpack(packed, name, import_job, Fitted)
    return classes[0].restore(fitted, name)
