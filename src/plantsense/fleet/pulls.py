"""The `[history.NAME]` tables of a fleet file: files that are pulled afresh before each run."""

import logging
from pathlib import Path
from typing import Any

from plantsense.errors import PlantsenseError
from plantsense.files import make_folder
from plantsense.history.options import HistoryOptions
from plantsense.history.pulling import Pull
from plantsense.options import Option, options_of
from plantsense.options.declaration import REQUIRED
from plantsense.options.kinds import Text
from plantsense.settings import FilePath, by_key

log = logging.getLogger(__name__)
URL = Option("The server.", Text(), name="url", default=REQUIRED)
OUTPUT = Option("The file to write.", FilePath(), name="output", default=REQUIRED)
PULL_OPTIONS = by_key({URL.name: URL, OUTPUT.name: OUTPUT} | options_of(HistoryOptions))


def make_pull(given: dict[str, Any], folder: Path) -> Pull:
    options: Any = {name: given[name] for name in options_of(HistoryOptions) if name in given}
    return Pull(given[URL.name], folder / given[OUTPUT.name], options, folder)


def pull_all(pulls: dict[str, Pull]) -> dict[Path, str]:
    """Gives the files that could not be pulled, each with the cause."""
    failures = {}
    for name, pull in pulls.items():
        log.info("Pulling %s", name)
        try:
            make_folder(pull.output.parent)
            log.info("Pulled %s.", pull.run())
        except PlantsenseError as fault:
            failures[pull.output] = f"history.{name}: {fault}"
            log.warning("%s", failures[pull.output])
    return failures
