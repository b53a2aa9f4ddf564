"""Real servers with history, on loopback."""

import glob
import os
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from asyncua import ua
from asyncua.server.history import HistoryDict

from plantsense.demo.live.server import PlantServer
from tests.live.rig import free_port

START = datetime(2024, 3, 30, tzinfo=UTC)  # the day before Europe's clocks go forward
PASSWORD = "pa55-w@rd/%"


def minute(number):
    return START + timedelta(minutes=number)


def stored(time, value, status="Good"):
    code = ua.StatusCode(getattr(ua.StatusCodes, status) if isinstance(status, str) else status)
    answer = ua.DataValue.from_python(value, source_timestamp=time)
    answer.StatusCode = code
    return answer


class Archive(HistoryDict):
    """asyncua's own store, which keeps each request and can be told to fail."""

    def __init__(self):
        super().__init__()
        self.requests, self.before_answer = [], None

    async def read_node_history(self, node_id, start, end, nb_values):
        self.requests.append((node_id.Identifier, start, end))
        if self.before_answer:
            await self.before_answer(start)
        return await super().read_node_history(node_id, start, end, nb_values)


class Historian(PlantServer):
    def forget(self):
        self.archive = Archive()
        self.server.iserver.history_manager.set_storage(self.archive)

    async def record(self, tag, values, node_id=None):
        """Give a tag this history. The tag is added if the server lacks it."""
        node = self.server.get_node(node_id or self.node_id(tag))
        if node.nodeid not in self.server.iserver.aspace:
            await self.add({tag: 0.0})
        await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
        self.archive._datachanges[node.nodeid] = values
        return node


def postgres_programs():
    """The folder of initdb, which Debian keeps off the PATH."""
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]  # noqa: PTH207
    return next((Path(program).parent for program in found if program), None)


@contextmanager
def postgres(programs):
    """Gives the port of a new server, whose user is `plant`. PostgreSQL refuses to run as root."""
    user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    with TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)

        def run(program, *words):
            command = [programs / program, "-D", folder / "data", *words]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **user)

        run("initdb", "-U", "plant", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        with (folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                "fsync = off\ntimezone = 'America/Denver'\n"
            )
        run("pg_ctl", "-w", "-l", "log", "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
