"""What the worker process does for a run. Each task makes the calls that its command makes."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from plantsense.fleet.settings import FILES
from plantsense.jobs import model_class
from plantsense.jobs.loading import load
from plantsense.reports.rendering import write_page
from plantsense.text import listed
from plantsense.workbench.abilities import abilities_of, changes_in
from plantsense.workbench.folder import Folder
from plantsense.workbench.goals import TUNE
from plantsense.workbench.previews import verdict_facts
from plantsense.workbench.runs import MODEL, PROGRESS, REPORT, TUNING, Run, run_file
from plantsense.workbench.tables import read_role

log = logging.getLogger(__name__)


def do_run(folder: Folder, run: Run) -> dict[str, Any]:
    """Write the run's files, and return what the page shows of the result."""

    def own(name: str) -> Path:
        return folder.path(run_file(run.number, name))

    with _progress_to(own(PROGRESS)):
        parent = load(folder.path(run_file(run.parent, MODEL))) if run.parent else None
        subject = _TASKS[run.task](folder, run, parent)
        log.info("Writing the report")
        page = subject.page()
        write_page(page, own(REPORT))
        if run.task != "check":
            subject.save(own(TUNING if run.goal.job == TUNE else MODEL))
    tiles = [[tile.label, tile.value, tile.note] for tile in page.tiles]
    more = changes_in(subject) if run.task == "check" else abilities_of(subject)
    return {"verdict": verdict_facts(page.verdict), "tiles": tiles} | more


def _fit(folder: Folder, run: Run, _: None) -> Any:
    from plantsense.jobs.controller.pid.tuner import PidTuner

    cls: Any = PidTuner if run.goal.job == TUNE else model_class(run.goal.job)
    table, extras = _read(folder, run)
    log.info("Fitting")
    return cls(**run.goal.unfitted(run.choices).get_params()).fit(table, **extras)


def _check(folder: Folder, run: Run, model: Any) -> Any:
    table, extras = _read(folder, run)
    log.info("Running the model on %s rows", f"{table.height:,}")
    return model.review(table, **extras)


def _accept(folder: Folder, run: Run, monitor: Any) -> Any:
    return monitor.accept(_read(folder, run)[0], **run.arguments)


def _rename(folder: Folder, run: Run, classifier: Any) -> Any:
    return classifier.edit_states(**run.arguments)


_TASKS: dict[str, Any] = {"fit": _fit, "check": _check, "accept": _accept, "states": _rename}


def _read(folder: Folder, run: Run) -> tuple[Any, dict[str, Any]]:
    choices = run.choices
    log.info("Reading %s", listed([*choices[FILES.key]], 3))
    roles = [table.name for table in run.goal.extra_tables if table.name in choices]
    extras = {role: read_role(folder, choices, role) for role in roles}
    return read_role(folder, choices, FILES.key), extras


@contextmanager
def _progress_to(path: Path) -> Iterator[None]:
    """The lines that the command would print go to a file, of which the page shows the last."""
    product = logging.getLogger("plantsense")
    with closing(logging.FileHandler(path, encoding="utf-8")) as handler:
        product.handlers, product.propagate = [handler], False
        product.setLevel(logging.INFO)
        yield
        product.handlers = []
