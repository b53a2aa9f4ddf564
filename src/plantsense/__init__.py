"""Soft sensors, fault monitors, classifiers and learned controllers for process plants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plantsense.errors import PlantsenseError

if TYPE_CHECKING:
    from plantsense.history.pulling import list_tags, pull_history
    from plantsense.inspection.result import inspect
    from plantsense.io.reading import read
    from plantsense.jobs.classifier.discovery.episodes import group_episodes
    from plantsense.jobs.classifier.model import Classifier
    from plantsense.jobs.controller.dosing import BatchDoser
    from plantsense.jobs.controller.model import Controller
    from plantsense.jobs.controller.pid.tuner import PidTuner
    from plantsense.jobs.loading import load
    from plantsense.jobs.monitor.model import Monitor
    from plantsense.jobs.sensor.model import SoftSensor
    from plantsense.workbench.server import open_workbench

__all__ = [
    "BatchDoser",
    "Classifier",
    "Controller",
    "Monitor",
    "PidTuner",
    "PlantsenseError",
    "SoftSensor",
    "group_episodes",
    "inspect",
    "list_tags",
    "load",
    "open_workbench",
    "pull_history",
    "read",
]
__version__ = "0.5.0"

# Imported on first use, so that `plantsense --help` does not wait for the numerical libraries.
_MODULES = {
    "read": "io.reading",
    "pull_history": "history.pulling",
    "list_tags": "history.pulling",
    "inspect": "inspection.result",
    "BatchDoser": "jobs.controller.dosing",
    "PidTuner": "jobs.controller.pid.tuner",
    "open_workbench": "workbench.server",
    "load": "jobs.loading",
    "SoftSensor": "jobs.sensor.model",
    "Monitor": "jobs.monitor.model",
    "Classifier": "jobs.classifier.model",
    "group_episodes": "jobs.classifier.discovery.episodes",
    "Controller": "jobs.controller.model",
}


if not TYPE_CHECKING:  # A type checker would take every misspelt name for one of these.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'plantsense' has no attribute {name!r}")
        return getattr(import_module(f"plantsense.{_MODULES[name]}"), name)
