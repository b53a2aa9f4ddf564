"""Files come in unchanged, stay inside the folder, and are shown truly."""

import subprocess
import sys
from base64 import b64decode
from datetime import datetime, timedelta

import httpx
import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.errors import PlantsenseError
from plantsense.io.reading import read_events
from plantsense.workbench.server import opened
from tests.workbench.serving import TIMEOUT

START, MINUTE = datetime(2024, 3, 30), 60_000
AMBIGUOUS = b"time,A\n01/02/2024 10:00,1\n01/02/2024 10:01,2\n"


def on_clock(time):
    return (time - datetime(1970, 1, 1)) / timedelta(milliseconds=1)


def with_table(served, rows, zone=None, **tags):
    times = pl.datetime_range(START, START + timedelta(days=400), "1m", eager=True, time_zone=zone)
    pl.DataFrame({"time": times[:rows], **tags}).write_parquet(served.folder / "a.parquet")
    return served.new_model("m", files="a.parquet")


def unpacked(packed):
    return np.frombuffer(b64decode(packed["bytes"]), f"<f{packed['size']}")


def traces(served, *tags, layout="stack", period=None):
    start, end = period or served.get("models/m/tags")["span"]
    size = {"width": 500, "height": 400}
    answer = served.get("models/m/trend", tag=tags, layout=layout, start=start, end=end, **size)
    return [(unpacked(t["x"]), unpacked(t["y"])) for t in answer["figure"]["data"]]


def test_a_dropped_file_replaces_none(empty):
    names = [empty.upload("a.csv", content).json()["name"] for content in (b"1", b"2", b"1", b"2")]
    assert names == ["a.csv", "a (2).csv", "a.csv", "a (2).csv"]
    assert [(empty.folder / name).read_bytes() for name in names[:2]] == [b"1", b"2"]
    assert empty.get("state")["files"] == {"a (2).csv": 1, "a.csv": 1}


@pytest.mark.parametrize("name", ["../a.csv", "..\\a.csv", "/tmp/a.csv", "C:a.csv", "workbench/a"])
def test_a_dropped_file_stays_in_the_folder(empty, name):
    saved = empty.upload(name, b"1").json()["name"]
    assert [p for p in empty.folder.parent.rglob("*a*") if p.is_file()] == [empty.folder / saved]


@pytest.mark.parametrize("name", ["NUL.csv", "..", "Workbench.toml", "x" * 300])
def test_a_name_that_no_file_may_have(empty, name):
    assert "rename it" in empty.upload(name, b"1").json()["detail"]


def test_nothing_outside_the_folder_is_read(empty):
    (outside := empty.folder.parent / "secret.csv").write_text("time,A\n2024-01-13 10:00,1\n")
    names = ["../secret.csv", str(outside), "../*.csv"]
    try:
        (empty.folder / "link.csv").symlink_to(outside)
        names += ["link.csv", "l*.csv"]
    except OSError:
        pass  # Windows allows links only to some users.
    empty.new_model("m")
    for name in names:
        assert "outside the workbench's folder" in empty.refusal("models/m", set={"files": name})
    assert empty.get("state")["files"] == {}
    (empty.folder / "workbench.toml").write_text('[workbench.m]\nfiles = "../secret.csv"')
    assert "outside the workbench's folder" in empty.get("models/m/preview/files")["question"]


def test_other_sites_are_refused(empty):
    http, body = empty.http, {"name": "m"}
    assert http.get("/health").json() == {"ok": True}
    assert http.get("/api/state", headers={"host": "plant.example"}).status_code == 403
    for header in ({"origin": "http://plant.example"}, {"sec-fetch-site": "cross-site"}):
        assert http.post("/api/models", json=body, headers=header).status_code == 403
    assert http.post("/api/models", data=body).status_code == 415
    assert http.put("/api/files?name=a.csv", content=b"1").status_code == 415
    assert "frame-ancestors 'none'" in http.get("/").headers["content-security-policy"]
    assert empty.get("state") == {
        "folder": str(empty.folder),
        "files": {},
        "models": [],
        "runs": [],
    }


def test_the_command_serves_on_loopback_and_stops_quietly(tmp_path):
    words = [sys.executable, "-m", "plantsense", "workbench", tmp_path, "--port=0", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            address = run.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            assert httpx.get(f"{address}health", trust_env=False, timeout=TIMEOUT).is_success
        finally:
            run.terminate()
        assert run.communicate()[1] == ""


def test_one_folder_has_one_workbench(empty):
    with pytest.raises(PlantsenseError, match="already open"), opened(empty.folder):
        pass


@pytest.mark.parametrize("role", ["files", "lab"])
def test_each_answer_of_the_reader_has_a_preview(empty, role):
    empty.upload("a.csv", AMBIGUOUS)
    path = f"models/{empty.new_model('m', **{role: 'a.csv'})}/preview/{role}"
    asked = empty.get(path)
    assert asked["question"].startswith("Cannot read a.csv: dates such as")
    previews = [empty.get(path, answer=number)["rows"][0][0] for number in range(2)]
    assert previews == ["2024-02-01 10:00:00", "2024-01-02 10:00:00"]
    empty.post("models/m", set=asked["answers"][1]["set"])
    assert empty.get(path)["rows"][0] == ["2024-01-02 10:00:00", "1.0"]


def test_a_changed_file_is_read_again(empty):
    empty.upload("a.csv", AMBIGUOUS)
    empty.new_model("m", files="a.csv", day_first=True)
    assert empty.get("models/m/preview/files")["size"] == "2 rows of 1 tag"
    (empty.folder / "a.csv").write_bytes(AMBIGUOUS + b"01/02/2024 10:02,3\n")
    assert empty.get("models/m/preview/files")["size"] == "3 rows of 1 tag"


def test_a_spike_is_in_every_view_and_a_zoom_ends_at_single_rows(empty):
    values = np.random.default_rng(0).normal(size=200_000)
    values[123_457], values[50_001], values[7] = 40, -30, -9999
    with_table(empty, len(values), A=values)
    ((x, y),) = traces(empty, "tag:A")
    spike = on_clock(START) + 123_457 * MINUTE
    assert (len(y) < 1100, np.nanmax(y), np.nanmin(y), x[np.nanargmax(y)]) == (True, 40, -30, spike)
    _, (x, y) = traces(empty, "tag:A", period=(spike - 2 * MINUTE, spike + 2 * MINUTE))
    assert y == pytest.approx(values[123_454:123_461])
    ((across, up),) = traces(empty, "tag:A", "tag:A", layout="scatter")
    assert (len(up) < 200, up.max(), across.min()) == (True, 40, -30)


def test_a_lab_result_is_plotted_against_the_reading_at_its_sample_time(empty):
    with_table(empty, 100, A=np.arange(100.0) ** 2)
    empty.upload(
        "lab.csv", b"time,y\n2024-03-29 23:00,1\n2024-03-30 00:10:30,2\n2024-03-30 00:20,3\n"
    )
    empty.post("models/m", set={"lab": "lab.csv"})
    ((x, y),) = traces(empty, "lab:y", "tag:A", layout="scatter")
    assert (x.tolist(), y.tolist()) == ([100, 400], [2, 3])


def test_times_are_on_the_plants_clock(empty):
    """Berlin's clocks went forward on the second day."""
    with_table(empty, 4000, "Europe/Berlin", A=np.arange(4000.0) % 977)
    noon = datetime(2024, 3, 31, 12)
    _, (x, y) = traces(empty, "tag:A", period=(on_clock(noon), on_clock(noon) + MINUTE))
    assert (x[1], y[1]) == (on_clock(noon), 35 * 60 % 977)
    empty.post("models/m", add={"skip": "2024-03-31 12:00..2024-03-31 13:00"})
    empty.post("models/m/label", period="2024-03-31 12:00..2024-03-31 14:00", label="leak")
    marks = empty.get("models/m/tags")
    assert [marks[kind][0]["start"] for kind in ("skipped", "labels")] == [on_clock(noon)] * 2


def test_a_condition_and_a_derived_tag_show_their_effect(empty):
    flow = np.where(np.arange(100) // 10 == 3, 0.5, 4.0)
    with_table(empty, 100, A=flow, B=np.arange(100.0) % 7)
    empty.post("models/m", add={"derive": "ratio = B / A"}, set={"when": "A > 1,5"})
    assert empty.get("models/m/tags")["effect"] == "Left out 10 rows where A > 1.5 does not hold."
    assert traces(empty, "tag:ratio")[0][1] == pytest.approx(np.arange(100) % 7 / flow)


def test_ticks_are_saved_in_the_shorter_way(empty):
    tags = {name: np.random.default_rng(0).normal(size=50) for name in "ABCDE"}
    with_table(empty, 50, **tags)

    def tick(names, used):
        choices = empty.post("models/m/ticks", tags=[*names], used=used)
        ticked = [tag["name"] for tag in empty.get("models/m/tags")["tags"] if tag["is_used"]]
        return "".join(ticked), choices.get("tags"), choices.get("exclude")

    assert tick("B", False) == ("ACDE", None, ["B"])
    assert tick("CD", False) == ("AE", ["A", "E"], None)
    assert tick("AE", False) == ("", None, ["*"])
    assert tick("C", True) == ("C", ["C"], None)
    assert tick("ABDE", True) == ("ABCDE", None, None)


def test_labels_add_to_a_copy_of_the_users_events(empty):
    with_table(empty, 500, A=np.arange(500.0) % 7)
    own = b"start,end,fault\n2024-03-30 01:00,2024-03-30 02:00,trip\n"
    empty.upload("events.csv", own)
    empty.post("models/m", set={"events": "events.csv", "decimal": ",", "day_first": True})
    period = "2024-03-30 03:00..2024-03-30 04:00"
    saved = empty.post("models/m/label", period=period, label="=leak")["events"]
    assert read_events(empty.folder / saved)["label"].to_list() == ["trip", "=leak"]
    assert (empty.folder / "events.csv").read_bytes() == own
    first = empty.get("models/m/tags")["labels"][0]
    saved = empty.post("models/m/unlabel", start=first["start"], label="trip")["events"]
    assert read_events(empty.folder / saved).rows() == [
        (datetime(2024, 3, 30, 3), datetime(2024, 3, 30, 4), "=leak")
    ]


def test_the_findings_are_those_of_inspect(bench):
    found = bench.get(f"models/{bench.new_model('m', files='mill-plant.csv')}/findings")
    assert found["verdict"]["headline"] == ps.inspect(bench.folder / "mill-plant.csv").verdict
    assert {tag["name"] for tag in found["tags"] if "frozen" in tag["faults"]} == {"TI102"}
