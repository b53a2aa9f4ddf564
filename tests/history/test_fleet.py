from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import plantsense as ps
from plantsense.fleet import running
from tests.fleet.conftest import Site, ThisProcess
from tests.history.servers import stored
from tests.live.rig import free_port, write_toml

SENSOR = {"job": "sensor", "files": "pulled/plant.*", "lab": "lab.csv", "target": "quality"}


@pytest.fixture
def fleet(cli, monkeypatch):
    monkeypatch.setattr(running, "LocalPool", lambda workers: ThisProcess())
    Path("site").mkdir()

    def run(history, **models):
        settings = {"defaults": {"timezone": "Europe/Berlin"}, "history": history, "models": models}
        return cli("fleet", write_toml(Path("site/fleet.toml"), settings))

    return run


def test_a_site_fits_itself_from_opc_ua_and_a_lab_database(historian, database, fleet):
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    times = [now - timedelta(minutes=n) for n in range(1800, 0, -1)]
    a, b = Site.noise(1800, 1, lag=10), Site.noise(1800, 2, lag=10)
    for tag, values in {"a": a, "b": b}.items():
        historian.call(historian.record(tag, [*map(stored, times, values.tolist())]))
    database.execute("CREATE TABLE lims (sampled timestamptz, quality float8)")
    results = [*zip(times, (2 * a + b + 0.1 * Site.noise(1800, 3)).tolist(), strict=True)]
    database.cursor().executemany("INSERT INTO lims VALUES (%s, %s)", results[::15])
    Path("site/lab.sql").write_text("SELECT * FROM lims WHERE sampled >= :start AND sampled < :end")
    history = {
        "plant": {
            "url": historian.url,
            "tags": "*",
            "last": "1d",
            "output": "pulled/plant.parquet",
        },
        "lab": {"url": database.url, "query": "lab.sql", "last": "1d", "output": "lab.csv"},
    }
    history["lab"] |= database.login
    sensor = SENSOR | {"method": "pls"}
    assert fleet(history, quality=sensor).code == 0
    model = ps.load("site/models/quality.psm")
    first, last = (time / 1e6 for time in model.fitted_.preprocessor.trained)
    assert model.verdict_.level == "good" and model.fitted_.preprocessor.zone == "Europe/Berlin"
    assert last == times[-1].timestamp() and np.isclose(last - first, 86_400, atol=300)

    # Yesterday's file is still there, and must not be taken for today's.
    history["plant"]["url"] = f"opc.tcp://127.0.0.1:{free_port()}"
    ps.read("site/pulled/plant.parquet").write_csv("site/export.csv")
    result = fleet(history, quality=sensor, other=sensor | {"files": "export.csv"})
    assert result.code == 1 and "1 of 2 models failed" in result.err
    assert "history.plant: Cannot read" in result.out
    assert ps.load("site/models/quality.psm").to_bytes() == model.to_bytes()
    assert Path("site/models/other.psm").exists()


@pytest.mark.parametrize(
    "change, message",
    [
        ({"output": ""}, "history.plant.output: this setting is required"),
        ({"last": ""}, "history.plant.from: give either"),
        ({"last": "a month"}, "history.plant.last: 'a month' is not a duration"),
        ({"password": "hunter2"}, "history.plant.password: secrets stay out"),
        ({"url": "opc.tcp://me:hunter2@127.0.0.1"}, "history.plant: Keep credentials out"),
        ({"output": "a.xlsx"}, "name a .csv or .parquet file"),
        ({"output": "b.csv"}, "history.second.output: another pull writes this file"),
    ],
)
def test_a_wrong_source_stops_the_run_before_any_work(fleet, change, message):
    usual = {"url": f"opc.tcp://127.0.0.1:{free_port()}", "tags": "*", "last": "1d"}
    history = {"plant": usual | {"output": "a.csv"} | change, "second": usual | {"output": "b.csv"}}
    result = fleet(history, quality=SENSOR)
    assert result.code == 1 and message in result.err and "hunter2" not in result.err
    assert not Path("site/models").exists()
