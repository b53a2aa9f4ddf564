"""The command in a process of its own. A fork server imports this once, so each start is cheap."""

import logging
import os
import sys
from importlib import import_module

import numpy as np

from plantsense.cli.main import main
from plantsense.demo.live import serve
from plantsense.live.database import for_reading
from plantsense.numerics.resampling import Resampler


def warm_up():
    for name in ("live.service", "live.links.opcua", "live.page.app", "jobs.sensor.model"):
        import_module(f"plantsense.{name}")
    for name in ("pydantic.v1", "uvicorn.protocols.http.auto"):
        import_module(name)
    # The first compiled call of a process sets numba up.
    Resampler.start(1).run(np.zeros(1, np.int64), np.zeros((1, 1)), 1, 1, None)


def command(*words):
    main(list(words))


def command_with_a_broken_log(*words):
    reading, writing = os.pipe()
    os.close(reading)
    sys.stderr = os.fdopen(writing, "w")
    main(list(words))


def count_cycles_without_rights(journal):
    if os.geteuid() == 0:
        os.setuid(65534)  # No folder is read-only to root.
    with for_reading(journal) as db:
        print(*db.execute("SELECT count(*) FROM cycles").fetchone(), flush=True)


def demo(folder):
    logging.basicConfig(level="INFO", format="%(message)s")
    serve(folder, 0)


def logged(log, work, *arguments):
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    work(*arguments)


warm_up()
