"""Runs, one at a time, in another process, so that the page never waits and can cancel."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from plantsense.fleet.local_pool import LocalPool
from plantsense.fleet.running import cause_of
from plantsense.workbench.folder import Folder
from plantsense.workbench.runs import Run, Runs
from plantsense.workbench.tasks import do_run

log = logging.getLogger(__name__)
_LOST = "The fit stopped without a message, perhaps for lack of memory; use fewer tags or rows."
_CHECK_EVERY = 0.1  # seconds


class Worker:
    def __init__(self, folder: Folder, runs: Runs) -> None:
        self._folder, self._runs = folder, runs
        self._pool, self._queue = LocalPool(1), ThreadPoolExecutor(1)
        self._is_closing = threading.Event()

    def start(self, run: Run) -> Run:
        self._runs.put(run)
        self._queue.submit(self._see_through, run.number).add_done_callback(_log_fault)
        return run

    def cancel(self, number: int) -> None:
        self._advance(number, state="cancelled")

    def close(self) -> None:
        self._is_closing.set()
        self._queue.shutdown(cancel_futures=True)
        self._pool.close()

    def _see_through(self, number: int) -> None:
        if not self._advance(number, state="running"):
            return
        try:
            work = self._pool.submit(partial(do_run, self._folder, self._runs[number]), [])
            while not wait([work], _CHECK_EVERY).done:
                if self._is_closing.is_set() or not self._runs[number].is_active:
                    return self._pool.stop(work)
            self._advance(number, state="done", result=work.result())
        except Exception as fault:
            cause = _LOST if isinstance(fault, self._pool.lost) else cause_of(fault)
            self._advance(number, state="failed", problem=self._folder.shortened(cause))

    def _advance(self, number: int, **changes: Any) -> bool:
        """A run that has ended, as by cancelling, stays as it is."""
        with self._runs.lock:
            return self._runs[number].is_active and bool(self._runs.change(number, **changes))


def _log_fault(done: Future[None]) -> None:
    """Such as a full disk, on which not even the failure can be recorded."""
    if not done.cancelled() and (fault := done.exception()):
        log.error("%s", fault)
