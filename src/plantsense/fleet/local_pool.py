"""Workers on this machine."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Thread
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from plantsense.fleet.table_cache import load_cached

_BLAS_THREADS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
)  # fmt: skip


class LocalPool:
    """One of joblib's executors for each worker: when a shared one loses a worker, it loses all."""

    lost: tuple[type[BaseException], ...] = (BrokenProcessPool,)

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._busy: dict[ProcessPoolExecutor, Future[Any]] = {}
        self._parent_pipe = Pipe(duplex=False)

    def capacity(self) -> int:
        return self._workers

    def submit(self, work: Callable[..., Any], tables: Sequence[Path]) -> Future[Any]:
        executor = next((e for e, future in self._busy.items() if future.done()), None)
        if executor is not None:
            with suppress(BrokenProcessPool):
                self._busy[executor] = executor.submit(_on_tables, work, tables)
                return self._busy[executor]
            del self._busy[executor]
        executor = self._new_executor()
        self._busy[executor] = executor.submit(_on_tables, work, tables)
        return self._busy[executor]

    def stop(self, future: Future[Any]) -> None:
        executor = next(executor for executor, own in self._busy.items() if own is future)
        del self._busy[executor]
        executor.shutdown(kill_workers=True)

    def close(self) -> None:
        for executor in self._busy:
            executor.shutdown(kill_workers=True)
        for end in self._parent_pipe:
            end.close()

    def _new_executor(self) -> ProcessPoolExecutor:
        share = str(max(cpu_count() // self._workers, 1))
        return ProcessPoolExecutor(
            max_workers=1,
            initializer=_start_worker,
            initargs=(self._parent_pipe[0],),
            env=dict.fromkeys(_BLAS_THREADS, "1") | {"POLARS_MAX_THREADS": share},
        )


def _on_tables(work: Callable[..., Any], tables: Sequence[Path]) -> Any:
    return work(*map(load_cached, tables))


def _start_worker(parent_pipe: Any) -> None:
    """A worker leaves Ctrl-C to the command, and ends with it even if that is killed."""

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=follow_parent, daemon=True).start()
