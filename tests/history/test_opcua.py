import asyncio
import random
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from asyncua import ua

import plantsense as ps
from plantsense.demo.live.server import NAMESPACE
from plantsense.history import opcua_source, pulling
from tests.history.servers import minute, stored
from tests.live.rig import TIMEOUT, free_port

DAY = {"start": "2024-03-30", "end": "2024-03-30"}


def ramp(count):
    return [stored(minute(n), n / 2) for n in range(count)]


@pytest.mark.parametrize("server_page, own_page", [(7, 5000), (10_000, 7), (7, 7)])
def test_every_reading_comes_once_however_the_server_pages(
    historian, monkeypatch, server_page, own_page
):
    """This server gives a continuation point for its own limit, and none for the client's."""
    rng = random.Random(server_page + own_page)
    minutes = sorted({0, 60, 300, 1440, *(rng.uniform(0, 1500) for _ in range(150))})
    historian.call(historian.record("FI101", [stored(minute(n), float(n)) for n in minutes]))
    historian.archive.max_history_data_response_size = server_page
    monkeypatch.setattr(opcua_source, "PAGE_SIZE", own_page)
    summary = ps.pull_history(historian.url, "out.parquet", tags="FI101", **DAY)
    table, within = pl.read_parquet("out.parquet"), [n for n in minutes if n < 1440]
    assert table["value"].to_list() == within
    assert table["time"].to_list() == [minute(n) for n in within]
    assert summary.readings == {"FI101": len(within)}
    assert [path.name for path in Path().iterdir()] == ["out.parquet"]


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_quality_text_and_units_reach_the_reader(historian, cli, output):
    statuses = ["Good", "BadSensorFailure", "UncertainLastUsableValue", "GoodLocalOverride", 0x0402]
    flow = [stored(minute(n), 40.5 + n, status) for n, status in enumerate(statuses)]
    node = historian.call(historian.record("FI101", [*flow, stored(minute(5), float("nan"))]))
    unit = ua.EUInformation(DisplayName=ua.LocalizedText("t/h"))
    name, held = ua.QualifiedName("EngineeringUnits"), ua.Variant.from_python(unit)
    historian.call(node.add_property_with_id(historian.node_id("unit"), name, held))
    modes = [stored(minute(0), "Auto"), stored(minute(3), "=Manual")]
    historian.call(historian.record("Mode", modes))
    historian.call(historian.record("Pump", [stored(minute(0), True), stored(minute(1), False)]))
    period = "--from", "2024-03-30", "--to", "2024-03-31", "--timezone", "Europe/Berlin"
    result = cli("history", historian.url, "--tags", "*", *period, "-o", output)
    assert result.err == "Wrote 10 readings of 3 tags; 3 bad or uncertain.\n"
    written = (pl.read_csv if output == "out.csv" else pl.read_parquet)(output)
    assert written.filter(tag="FI101")["quality"].to_list() == [*statuses[:4], "Good", "Bad"]
    table = ps.read(output)
    np.testing.assert_array_equal(table["FI101"], [40.5, np.nan, np.nan, 43.5, 44.5, np.nan])
    assert table["Mode"].drop_nulls().to_list() == ["Auto", "=Manual"]
    assert table["Pump"].drop_nulls().to_list() == [1, 0]
    assert table["time"][0] == minute(0) and table["time"][0].hour == 1
    assert table.about.units == {"FI101": "t/h"}


def test_a_set_point_that_last_changed_before_the_period_has_its_value(historian, cli):
    changes = [stored(minute(n), value) for n, value in [(-900, 6.0), (-500, 7.0), (2000, 8.0)]]
    historian.call(historian.record("SP", changes))
    historian.call(historian.record("New", [stored(minute(2000), 1.0)]))
    day = "--from", "2024-03-30", "--to", "2024-03-30"
    result = cli("history", historian.url, "--tags", "SP", "New", *day, "-o", "out.csv")
    assert ps.read("out.csv").rows() == [(minute(0), 7.0)]
    assert "no readings of New from 2024-03-30 00:00 to 2024-03-31 00:00 (UTC)" in result.err


@pytest.fixture
def two_lines(historian):
    index, objects = historian.node_id("").NamespaceIndex, historian.server.nodes.objects

    async def add(folder, identifier, name, value):
        names = ua.NodeId(identifier, index), ua.QualifiedName(name, index)
        return await folder.add_variable_with_id(*names, ua.Variant.from_python(value))

    async def build():
        for number, line in enumerate(["A", "B"]):
            folder = await objects.add_folder_with_id(
                historian.node_id(line), ua.QualifiedName(line)
            )
            flow = await add(folder, f"{line}.FI101", "FI101", 0.0)
            await historian.record("", [stored(minute(1), float(number))], flow.nodeid)
        level = await add(folder, 1042, "LI7", 0.0)
        await historian.record("", [stored(minute(1), 7.0)], level.nodeid)
        await add(folder, "B.Lamp", "Lamp", True)
        await level.add_reference(
            folder.nodeid, ua.NodeIds.Organizes, bidirectional=False
        )  # a loop

    historian.call(build())
    return historian


def test_the_list_has_each_tag_with_its_address(two_lines, cli):
    assert ps.list_tags(two_lines.url)["tag", "name", "address", "history"].rows() == [
        ("A.FI101", "FI101", f"nsu={NAMESPACE};s=A.FI101", True),
        ("B.FI101", "FI101", f"nsu={NAMESPACE};s=B.FI101", True),
        ("B.LI7", "LI7", f"nsu={NAMESPACE};i=1042", True),
        ("B.Lamp", "Lamp", f"nsu={NAMESPACE};s=B.Lamp", False),
    ]
    assert len(cli("history", two_lines.url, "--list").out.splitlines()) == 5


@pytest.mark.parametrize(
    "tags, values",
    [
        (["B.*"], {"B.FI101": 1, "B.LI7": 7}),
        (["LI7", "a.fi101"], {"LI7": 7, "A.FI101": 0}),
        ([f"level=nsu={NAMESPACE};i=1042", "s=A.FI101"], {"level": 7, "A.FI101": 0}),
        ([f"nsu={NAMESPACE};s=B.FI101", "s=A.FI101"], {"B.FI101": 1, "A.FI101": 0}),
    ],
)
def test_ways_to_name_tags(two_lines, tags, values):
    ps.pull_history(two_lines.url, "out.csv", tags=tags, namespace=NAMESPACE, **DAY)
    assert ps.read("out.csv").drop("time").row(0, named=True) == values


@pytest.mark.parametrize(
    "options, message",
    [
        ({"tags": "FI101"}, "FI101 could be .*A.FI101 or .*B.FI101"),
        ({"tags": "LI8"}, "no tag 'LI8'; nearest: 'LI7'"),
        ({"tags": "Lamp"}, "no history of Lamp: BadHistoryOperationUnsupported"),
        ({"tags": "*Lamp"}, "No tag that matches .* has history"),
        ({"tags": "ns=2;s=A.FI101"}, "namespace as a URI"),
        ({"namespace": "urn:other"}, f"has no urn:other; it has .*{NAMESPACE}"),
        ({"tags": None}, "name the tags"),
        ({"last": "1d"}, "either"),
        ({"end": "2024-03-01"}, "must start before it ends"),
        ({"start": "2020-01-01", "end": "2020-01-02"}, "no readings from 2020-01-01"),
        ({"query": "SELECT 1"}, "for a database"),
        ({"policy": "Weak"}, "Basic256Sha256"),
        ({"username": "me", "password_env": "NOT_SET_ANYWHERE"}, "is not set"),
    ],
)
def test_a_wrong_request_gets_one_sentence_and_leaves_no_file(two_lines, options, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        ps.pull_history(two_lines.url, "out.csv", **{"tags": "LI7", **DAY, **options})
    assert not [*Path().iterdir()]


def test_a_server_that_is_not_there(cli):
    url = f"opc.tcp://127.0.0.1:{free_port()}"
    result = cli("history", url, "--list")
    assert result.err == f"Error: Cannot read {url}: the connection was refused.\n"
    result = cli("history", url.replace("//", "//me:hunter2@"), "--list")
    assert result.code == 1 and "hunter2" not in result.err


def test_it_works_inside_an_event_loop_as_in_a_notebook(two_lines):
    async def cell():
        return ps.list_tags(two_lines.url).height

    assert two_lines.call(asyncio.to_thread(asyncio.run, cell())) == 4


def test_a_killed_pull_continues_where_it_stopped(historian, cli):
    historian.call(historian.record("FI101", ramp(1440)))
    reached, killed = threading.Event(), threading.Event()

    async def hang(start):
        if start >= minute(300):
            reached.set()
            await asyncio.to_thread(killed.wait, TIMEOUT)

    historian.archive.before_answer = hang
    words = ["history", historian.url, "--tags", "FI101", "-o", "out.csv"]
    words += ["--from", "2024-03-30", "--to", "2024-03-30"]
    with subprocess.Popen([sys.executable, "-m", "plantsense", *words]) as process:
        assert reached.wait(TIMEOUT)
        assert "Another pull is writing" in cli(*words).err
        process.kill()
    killed.set()
    assert not Path("out.csv").exists()
    historian.archive.requests.clear()
    assert "Continuing from 2024-03-30 05:00." in cli(*words).err
    assert min(start for _, start, _ in historian.archive.requests) == minute(300)
    assert pl.read_csv("out.csv")["value"].to_list() == [n / 2 for n in range(1440)]
    assert [path.name for path in Path().iterdir()] == ["out.csv"]


def test_rows_of_another_request_are_not_used(historian):
    historian.call(historian.record("A", ramp(600)))
    historian.call(historian.record("B", ramp(600)))

    async def fail(start):
        if start >= minute(300):
            raise ua.uaerrors.BadTooManyOperations

    historian.archive.before_answer = fail
    with pytest.raises(ps.PlantsenseError, match="BadTooManyOperations"):
        ps.pull_history(historian.url, "out.csv", tags="A", **DAY)
    historian.archive.before_answer = None
    assert ps.pull_history(historian.url, "out.csv", tags="B", **DAY).readings == {"B": 600}


def test_windows_follow_the_rate_of_the_readings_and_progress_shows(historian, cli, monkeypatch):
    historian.call(historian.record("A", ramp(300)))
    monkeypatch.setattr(pulling, "ROWS_IN_A_WINDOW", 30)
    monkeypatch.setattr(pulling, "_SECONDS_BETWEEN_PROGRESS", -1)
    period = "--last", "5h", "--to", "2024-03-30 05:00"
    lines = cli("history", historian.url, "--tags", "A", *period, "-o", "out.csv").err.splitlines()
    assert lines[:2] == [
        " 20%  60 rows, until 2024-03-30 01:00",
        " 30%  90 rows, until 2024-03-30 01:30",
    ]
    assert lines[-1] == "Wrote 300 readings of 1 tag; 0 bad or uncertain."
