"""Soft sensors, fault monitors, classifiers and learned controllers for process plants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plantsense.errors import PlantsenseError

if TYPE_CHECKING:
    from plantsense.data.inspection import inspect
    from plantsense.data.reading import read
    from plantsense.models.classifier import Classifier
    from plantsense.models.controller import BatchDoser, Controller
    from plantsense.models.loading import load
    from plantsense.models.monitor import Monitor
    from plantsense.models.sensor import SoftSensor

__all__ = [
    "BatchDoser",
    "Classifier",
    "Controller",
    "Monitor",
    "PlantsenseError",
    "SoftSensor",
    "inspect",
    "load",
    "read",
]
__version__ = "0.1.0"

# Imported on first use, so that `plantsense --help` does not wait for the numerical libraries.
_HOMES = {
    "read": "data.reading",
    "inspect": "data.inspection",
    "BatchDoser": "models.controller",
    "load": "models.loading",
    "SoftSensor": "models.sensor",
    "Monitor": "models.monitor",
    "Classifier": "models.classifier",
    "Controller": "models.controller",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plantsense' has no attribute {name!r}")
    return getattr(import_module(f"plantsense.{_HOMES[name]}"), name)
