"""Every step from the files of an earlier release to today's stored forms.

A step works on plain data and imports nothing from the jobs. It writes out any value that its
release held as a constant, so that an old model goes on answering as it did.
"""

from plantsense.modelfile.migrations import (
    classifier,
    controller,
    estimators,
    monitor,
    runtime,
    sensor,
)
from plantsense.modelfile.migrations.format_1 import from_format_1
from plantsense.modelfile.migrations.steps import migrate

__all__ = [
    "classifier",
    "controller",
    "estimators",
    "from_format_1",
    "migrate",
    "monitor",
    "runtime",
    "sensor",
]
