"""Opening a model file of any job."""

from datetime import datetime

import plantsense
from plantsense.core import archive
from plantsense.errors import PlantsenseError
from plantsense.files import PathLike
from plantsense.models.base import Model

JOBS = {
    "sensor": "SoftSensor",
    "monitor": "Monitor",
    "classifier": "Classifier",
    "controller": "Controller",
}


def load(path: PathLike) -> Model:
    """Open a model that `save` or `plantsense fit` wrote. Nothing in the file is ever run."""
    return loads(archive.read_bytes(path), str(path))


def loads(packed: bytes, name: str) -> Model:
    """`load` for the bytes of a file; `name` is for messages."""
    classes: list[type[Model]] = []

    def import_job(kind: str) -> None:
        if kind not in JOBS:
            raise PlantsenseError(f"{name} holds a {kind!r}, not a model.")
        classes.append(model_class(kind))

    with archive.refusing_damage(name):
        settings, fitted = archive.unpack(packed, name, import_job)
        model = classes[0].restore(settings, fitted)
        _try_a_row(model)
    return model


def model_class(job: str) -> type[Model]:
    return getattr(plantsense, JOBS[job])


def _try_a_row(model: Model) -> None:
    """Arrays that do not fit each other fail here, rather than later on the plant."""
    intake = model.fitted_.intake
    readings = dict.fromkeys(model.tags_, 0.0) | dict(
        zip(intake.tags, intake.guard.usual, strict=True)
    )
    model.start().step(datetime(2000, 1, 1), readings, setpoint=0.0)
    model.summary()
