"""Pulling history from real servers on loopback, beside the libraries' own plain calls."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from asyncua.sync import ThreadLoop

from benchmarks.harness import Race, command, process
from tests.history.servers import PASSWORD, Historian, minute, postgres, postgres_programs, stored

_QUERY = "SELECT * FROM history WHERE stamp >= :start AND stamp < :end"
_PANDAS = """
import os, sys, pandas, sqlalchemy
url = sqlalchemy.make_url(sys.argv[1]).set(username="plant", password=os.environ["PLANT_PASSWORD"])
query = f"SELECT * FROM history WHERE stamp < '{sys.argv[2]}Z'"
pandas.read_sql(query, sqlalchemy.create_engine(url)).to_csv(sys.argv[3])
"""
_ASYNCUA = """
import csv, sys
from asyncua import ua
from asyncua.sync import Client
with Client(sys.argv[1], timeout=120) as client, open(sys.argv[2], "w") as file:
    for tag in range(20):
        values = client.get_node(ua.NodeId(f"T{tag}", 2)).read_raw_history()
        rows = ((v.SourceTimestamp, tag, v.Value.Value, v.StatusCode.name) for v in values)
        csv.writer(file).writerows(rows)
"""


def speed(data: Path) -> Iterator[Race]:
    with TemporaryDirectory() as folder:
        yield from _sql(Path(folder, "out.csv"))
        yield _opcua(Path(folder, "out.csv"))


def _sql(output: Path) -> Iterator[Race]:
    os.environ["PLANT_PASSWORD"] = PASSWORD
    with postgres(postgres_programs()) as port:
        url = f"postgresql://127.0.0.1:{port}/postgres"
        with psycopg.connect(url, user="plant", password=PASSWORD) as db:
            db.execute(
                "CREATE TABLE history AS SELECT timestamptz '2024-01-01Z' + n * interval '1 min' "
                "AS stamp, 'T' || tag AS tag, random() AS value, 192 AS opcquality "
                "FROM generate_series(0, 121 * 1440) n, generate_series(1, 50) tag;"
                "CREATE INDEX ON history (stamp); ANALYZE"
            )
        pull = "history", url, "--username", "plant", "--password-env", "PLANT_PASSWORD"
        pull += "--query", _QUERY, "--timezone", "UTC", "--from", "2024-01-01", "-o", output
        for days, end in (30, "2024-01-31 00:00"), (120, "2024-04-30 00:00"):
            seconds, memory = command(*pull, "--to", end)
            peer_seconds, peer_memory = process("-c", _PANDAS, url, end, output)
            yield Race(
                f"`history`, PostgreSQL, {days} days of minutes × 50 tags",
                seconds,
                "pandas read_sql, to_csv",
                peer_seconds,
                f"{memory:.2f} GB against {peer_memory:.2f} GB",
            )


def _opcua(output: Path) -> Race:
    with ThreadLoop() as thread:
        thread.post((server := Historian()).prepare())
        server.forget()
        for tag in range(20):
            thread.post(server.record(f"T{tag}", [stored(minute(n), n / 7) for n in range(20_160)]))
        thread.post(server.start())
        period = "--from", "2024-03-30", "--to", "2024-04-12"
        seconds, _ = command("history", server.url, "--tags", "*", *period, "-o", output)
        peer_seconds, _ = process("-c", _ASYNCUA, server.url, output)
        thread.post(server.stop())
    work = "`history`, OPC UA, 14 days of minutes × 20 tags"
    return Race(work, seconds, "asyncua read_raw_history, csv", peer_seconds, "includes the server")
