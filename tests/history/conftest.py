import psycopg
import pytest
from asyncua.sync import ThreadLoop

from tests.history.servers import PASSWORD, Historian, postgres, postgres_programs


@pytest.fixture(scope="session")
def _historian():
    with ThreadLoop() as thread:
        (server := Historian()).call = thread.post
        server.call(server.prepare())
        server.call(server.start())
        yield server
        server.call(server.stop())


@pytest.fixture
def historian(_historian):
    """An OPC UA server without tags. Its `call` runs a coroutine in the server's thread."""

    async def renew():
        server = _historian.server
        own = [server.get_node(n) for n in server.iserver.aspace.keys() if n.NamespaceIndex]  # noqa: SIM118
        await server.delete_nodes(own)
        _historian.forget()

    _historian.call(renew())
    return _historian


@pytest.fixture(scope="session")
def _postgres():
    if not (programs := postgres_programs()):
        pytest.skip("PostgreSQL is not installed")
    with postgres(programs) as port:
        yield port


@pytest.fixture
def database(_postgres, monkeypatch):
    """A connection to an empty database, with the `url` and the `login` options for a pull."""
    monkeypatch.setenv("PLANT_PASSWORD", PASSWORD)
    address = {"host": "127.0.0.1", "port": _postgres, "dbname": "postgres"}
    with psycopg.connect(**address, user="plant", password=PASSWORD, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.url = f"postgresql://127.0.0.1:{_postgres}/postgres"
        connection.login = {"username": "plant", "password_env": "PLANT_PASSWORD"}
        yield connection


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
