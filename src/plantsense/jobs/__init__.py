"""The four jobs, each in a package of its own, and what they share.

Importing this loads only the declarations of their options, which is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from plantsense.jobs.classifier.options import ClassifierOptions
from plantsense.jobs.controller.options import ControllerOptions
from plantsense.jobs.monitor.options import MonitorOptions
from plantsense.jobs.options import JobOptions
from plantsense.jobs.sensor.options import SensorOptions

if TYPE_CHECKING:
    from plantsense.jobs.model import AnyModel

JOBS: dict[str, type[JobOptions]] = {
    options.job: options
    for options in (SensorOptions, MonitorOptions, ClassifierOptions, ControllerOptions)
}


def model_class(job: str) -> "type[AnyModel]":
    return getattr(import_module(f"{__name__}.{job}.model"), JOBS[job].class_name)
