"""`plantsense demo --live`: the demo's models at work on a simulated plant, over OPC UA."""

from functools import partial
from pathlib import Path

from plantsense.live import require_extra


def serve(folder: Path, port: int) -> None:
    """Run until Ctrl-C or SIGTERM, with the status page on `port`."""
    require_extra()
    from plantsense.demo.live.running import run_demo
    from plantsense.live.service import run_until_signal

    run_until_signal(partial(run_demo, folder, port))
