"""Workers on a Dask cluster. They get their tables over the network, and touch no shared file."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from plantsense import __version__
from plantsense.errors import PlantsenseError
from plantsense.fleet.table_cache import load_cached

try:
    from distributed import Client, KilledWorker
except ImportError:
    raise PlantsenseError('--scheduler needs Dask: pip install "plantsense[dask]".') from None

TIMEOUT = 120  # seconds without any worker
_RESENDS = 5


class DaskPool:
    lost: tuple[type[BaseException], ...] = (KilledWorker, CancelledError)

    def __init__(self, address: str) -> None:
        # It logs a traceback for each fault that is also raised, and reported in one line.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._address = address
        self._sent: dict[Path, Any] = {}
        self._keys: WeakKeyDictionary[Future[Any], str] = WeakKeyDictionary()
        with self._explaining_errors():
            self._client = Client(address, set_as_default=False)
        self._executor = self._client.get_executor(pure=False)
        try:
            self._check_versions()
        except BaseException:
            self.close()
            raise

    def capacity(self) -> int:
        """Asked again and again, since workers come and go."""
        with self._explaining_errors():
            if not (threads := sum(self._client.nthreads().values())):
                self._await_worker()
        return max(threads, 1)

    def submit(self, work: Callable[..., Any], tables: Sequence[Path]) -> Future[Any]:
        with self._explaining_errors():
            # Models come grouped by table, so the cluster may drop all but the latest.
            self._sent = {path: self._send(path) for path in tables}
            key = f"plantsense-{uuid4().hex}"
            future = self._executor.submit(work, *(self._sent[path] for path in tables), key=key)
            self._keys[future] = key
            return future

    def stop(self, future: Future[Any]) -> None:
        """Dask cannot stop a thread, so the worker restarts, and its other work is sent again."""
        with self._explaining_errors():
            at_work = self._client.processing().items()
            workers = [worker for worker, keys in at_work if self._keys[future] in keys]
            future.cancel()
            with suppress(ValueError):  # It has no nanny to restart it.
                self._client.restart_workers(workers, TIMEOUT, raise_for_error=False)

    def close(self) -> None:
        self._client.close()

    def _send(self, path: Path) -> Any:
        """Once, or again if the table went down with the only worker that had it."""
        if path in self._sent and self._sent[path].status == "finished":
            return self._sent[path]
        for _ in range(_RESENDS):
            with suppress(OSError):  # The worker that was to get it has died.
                return self._scatter(path)
            time.sleep(1)
        return self._scatter(path)

    def _scatter(self, path: Path) -> Any:
        self.capacity()
        return self._client.scatter([load_cached(path)], hash=False, timeout=TIMEOUT)[0]

    def _check_versions(self) -> None:
        self.capacity()
        with self._explaining_errors():
            versions = self._client.run(resolve_name, "plantsense:__version__", on_error="return")
        for worker, found in versions.items():
            if found != __version__:
                raise PlantsenseError(
                    f"The Dask worker at {worker} does not have plantsense {__version__}; "
                    "install that version on the scheduler and every worker."
                )

    def _await_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=TIMEOUT)
        except TimeoutError:
            raise PlantsenseError(
                f"The Dask cluster at {self._address} has had no worker for {TIMEOUT} s."
            ) from None

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except PlantsenseError:
            raise
        except Exception as fault:  # Dask raises many kinds, a bare Exception among them.
            cause = str(fault).partition("\n")[0].rstrip(".") or type(fault).__name__
            raise PlantsenseError(
                f"Cannot use the Dask scheduler at {self._address}: {cause}."
            ) from fault
