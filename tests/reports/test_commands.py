import hashlib
import re

import polars as pl
import pytest


@pytest.fixture
def folder(monitor, furnace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monitor.save("unit.psm")
    furnace.leaking.write_csv("new.csv")
    return tmp_path


def test_report_needs_only_the_model_file(cli, folder, monitor):
    done = cli("report", "unit.psm", "-o", "unit.html")
    assert done.out == f"{monitor.summary()}\n\nWrote unit.html\n"
    assert monitor.fitted_.fingerprint in (folder / "unit.html").read_text("utf-8")


def test_report_on_newer_files_prints_the_review_and_names_them(cli, folder):
    assert cli("report", "unit.psm", "new.csv").out.startswith("Look into it: an alarm is on")
    assert not list(folder.glob("*.html"))
    cli("report", "unit.psm", "new.csv", "-o", "review.html")
    digest = hashlib.sha256((folder / "new.csv").read_bytes()).hexdigest()
    assert f"new.csv (SHA-256 {digest})" in (folder / "review.html").read_text("utf-8")


def test_report_takes_a_lab_sheet(cli, folder, sensor):
    sensor.model.save("mill.psm")
    sensor.new.write_parquet("plant.parquet")
    sensor.lab.write_parquet("lab.parquet")
    assert (
        cli("report", "mill.psm", "plant.parquet", "--lab", "lab.parquet").out[:10] == "Still good"
    )


def test_report_takes_events_on_the_plants_clock(cli, folder, classifier, furnace):
    classifier.save("states.psm")
    spells = furnace.new.group_by(spell=pl.col("state").rle_id(), maintain_order=True)
    ends = {"start": pl.first("time"), "end": pl.last("time"), "label": pl.first("state")}
    spells.agg(**ends).drop("spell").write_csv("events.csv")
    furnace.new.drop("state").write_csv("new.csv")
    words = "report states.psm new.csv --events events.csv --timezone Asia/Kolkata -o a.html"
    printed = cli(*words.split()).out
    assert printed.startswith("Still good")
    assert re.findall(r"(\d\d) Mar 2025 +1,440", printed) == ["10", "11", "12"]


def test_inspect_fit_and_simulate_write_reports(cli, folder, controller):
    controller.model.save("ph.psm")
    for kind, words in {
        "Data": "inspect new.csv",
        "Monitor": "fit monitor new.csv --exclude state -o again.psm",
        "Closed-loop trial": "simulate ph.psm",
    }.items():
        assert cli(*words.split(), "--report", "out.html").out.endswith("Wrote out.html\n")
        assert f" · {kind}</title>" in (folder / "out.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("report unit.psm -o new.csv", ".html"),
        ("inspect new.csv --report unit.psm", ".html"),
        ("report unit.psm -o nowhere/a.html", "Cannot write"),
        ("report unit.psm --lab new.csv", "need the plant data"),
        ("report unit.psm new.csv --lab new.csv", "takes no lab results"),
    ],
)
def test_a_slip_gets_one_sentence_and_loses_nothing(cli, folder, words, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = cli(*words.split())
    assert done.code == 1 and message in done.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
