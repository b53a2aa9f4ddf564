"""Opening a workbench on a folder."""

import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import uvicorn

from plantsense.errors import PlantsenseError
from plantsense.files import PathLike, make_folder
from plantsense.locks import holding_lock
from plantsense.web.serving import listen, server_config
from plantsense.workbench.folder import Folder
from plantsense.workbench.routes import make_app
from plantsense.workbench.state import Workbench

_LOOPBACK, _USUAL_PORT = "127.0.0.1", 8700


def open_workbench(
    folder: PathLike = ".", *, port: int | None = None, browser: bool = True
) -> None:
    """Serve the workbench for a folder on this computer, until Ctrl-C.

    Without a `port`, it is 8700, or any free one if that is in use.
    """
    with opened(folder) as workbench, _listener(port) as listener:
        server = uvicorn.Server(server_config(make_app(workbench)))
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"The workbench for {workbench.folder.root} is at {address}", flush=True)
        print("Keep this window open while you work. Ctrl-C stops it.", flush=True)
        if browser:  # In a thread, since some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run([listener])


@contextmanager
def opened(path: PathLike) -> Iterator[Workbench]:
    folder = Folder(Path(path).resolve())
    if folder.root.is_file():
        raise PlantsenseError(f"{path} is a file; give the folder that it is in.")
    make_folder(folder.own)
    refusal = f"A workbench is already open on {folder.root}; use its page, or stop it first."
    with holding_lock(folder.own / ".lock", refusal), closing(Workbench(folder)) as workbench:
        yield workbench


def _listener(port: int | None) -> socket.socket:
    if port is None:
        with suppress(PlantsenseError):
            return listen(_LOOPBACK, _USUAL_PORT)
    return listen(_LOOPBACK, port or 0)
