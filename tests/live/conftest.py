import asyncio
import inspect
import multiprocessing
import shutil
import threading
from functools import cache
from itertools import count

import pytest

from plantsense.demo.live.server import PlantServer
from tests.live import launching, models
from tests.live.rig import TIMEOUT
from tests.live.servers import Broker


@cache
def _loop():
    """In a thread of its own, since Playwright keeps a loop in the main one."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _call(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result(5 * TIMEOUT)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    _call(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True


@pytest.fixture(scope="session")
def call():
    """Run a coroutine on the loop that the `async` tests and the servers use."""
    return _call


@pytest.fixture(scope="session")
def _server():
    _call((server := PlantServer()).prepare())
    _call(server.start())
    yield server
    _call(server.stop())


@pytest.fixture
def server(_server):
    """A real OPC UA server, which has the mill's and the furnace's tags and no others."""

    async def renew():
        nodes = await _server.server.nodes.objects.get_children()
        await _server.server.delete_nodes([node for node in nodes if node.nodeid.NamespaceIndex])
        await _server.add(models.readings(0))

    _call(renew())
    return _server


@pytest.fixture
def broker(tmp_path):
    """Not started yet."""
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    if program is None:
        pytest.skip("mosquitto is not installed")
    yield (broker := Broker(program, tmp_path))
    broker.stop()


@pytest.fixture
def launch(tmp_path):
    """Start the command, or other `work`, as a process. Its `log` is the file of all it prints."""
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    context.set_forkserver_preload([launching.__name__])
    processes, numbers = [], count()

    def start(*words, work=None):
        (log := tmp_path / f"{next(numbers)}.log").touch()
        job = (work, *words) if work else (launching.command, *map(str, words))
        processes.append(process := context.Process(target=launching.logged, args=(log, *job)))
        process.start()
        process.log = log
        return process

    yield start
    for process in processes:
        process.kill()
        process.join()


@pytest.fixture
def finish(launch):
    """Run the command to its end, giving its exit code and all that it printed."""

    def run(*words):
        (process := launch(*words)).join(TIMEOUT)
        return process.exitcode, process.log.read_text("utf-8")

    return run
