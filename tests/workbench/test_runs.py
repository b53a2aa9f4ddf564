"""The page, its command and the fleet make the same model, and nothing is lost on the way."""

import io
import json
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.side_by_side import side_by_side
from plantsense.live.model_config import ModelConfig
from plantsense.live.site import load_site
from tests.workbench.serving import serving

MILL = {"files": "mill-plant.csv", "lab": "mill-lab.csv", "target": "fineness"}
LOOP = {"files": "ph-steps.csv", "controlled": "pH", "manipulated": "base"}
CHOICES = {
    "sensor": MILL
    | {"method": "pls", "skip": "2025-03-03 19:15..2025-03-04", "derive": "d T = TI102 - TI104"}
    | {"sign": "TI104=-", "quality_range": ["0", "50,5"], "lab_reading.date_format": "ymd"},
    "monitor": {"files": "furnace.csv", "exclude": "state", "to": "2025-03-05", "day_first": False},
    "classifier": {"files": "furnace-later.csv", "label": "state", "independent": False},
    "discover": {"files": "furnace-later.csv", "exclude": "state", "states": "3"},
    "controller": LOOP | {"limits": ["-0,5", "30"], "adapt": False, "method": "linear"},
}


@pytest.fixture
def command(bench, cli, monkeypatch):
    def run(line):
        monkeypatch.chdir(bench.folder)
        result = cli(*shlex.split(line)[1:])
        assert result.code == 0, result.err
        return result.out

    return run


@pytest.fixture(scope="module")
def attempts(bench):
    """One for each goal that makes a model."""
    names = [bench.new_model(goal, goal, **choices) for goal, choices in CHOICES.items()]
    return {name: bench.done(f"models/{name}/fit") for name in names}


def fingerprint(path):
    return ps.load(path).fitted_.fingerprint


def test_the_command_and_the_fleet_make_the_same_models(bench, attempts, command):
    command("plantsense fleet workbench.toml --jobs 1")
    for name, run in attempts.items():
        command(run["command"])
        made = bench.file_of(run), bench.folder / f"{name}.psm", bench.folder / f"models/{name}.psm"
        assert len({*map(fingerprint, made)}) == 1, name
        assert run["result"]["verdict"]["headline"] == ps.load(made[0]).verdict_


def test_a_tuning(bench, command):
    run = bench.done(f"models/{bench.new_model('loop', 'tune', **LOOP, speed='calm')}/fit")
    command(run["command"])
    download = bench.http.get(f"/runs/{run['number']}/file/json")
    assert 'filename="loop.json"' in download.headers["content-disposition"]
    assert download.json() == json.loads((bench.folder / "loop.json").read_text())


def test_gains_and_what_if(bench, attempts, command):
    path, sensor = (
        f"runs/{attempts['sensor']['number']}",
        ps.load(bench.file_of(attempts["sensor"])),
    )
    assert [row["cells"][0] for row in bench.get(f"{path}/gains")["gains"]] == [
        *sensor.gains()["tag"]
    ]
    answer = bench.post(f"{path}/what-if", changes={"TI104": "80,5"}, at={"TI104": "70"})
    assert answer["headline"] in str(sensor.what_if({"TI104": 80.5}, {"TI104": 70}))
    assert answer["headline"] in command(answer["command"])
    assert "needs a number" in bench.refusal(f"{path}/what-if", changes={"TI104": "x"}, at={})
    assert "Only an equation" in bench.refusal(f"{path}/export/st")


def test_attempts_are_compared_on_the_results_that_both_were_tested_on(bench, attempts):
    name = bench.new_model("shorter", "sensor", **MILL, method="equation", to="2025-03-13")
    runs = [attempts["sensor"], bench.done(f"models/{name}/fit")]
    tests = [ps.load(bench.file_of(run)).evaluation_ for run in runs]
    shared = np.intersect1d(*(test.sampled for test in tests))
    assert 10 < len(shared) < min(len(test.sampled) for test in tests)
    compared = bench.get("comparison", run=[run["number"] for run in runs])
    expected = [np.sqrt(np.mean(t.errors[np.isin(t.sampled, shared)] ** 2)) for t in tests]
    assert compared["figures"] == pytest.approx(expected)
    assert f"On the {len(shared)} lab results" in compared["basis"]
    exported = bench.post(f"runs/{runs[1]['number']}/export/st")["download"]
    assert "FUNCTION_BLOCK" in bench.http.get(exported).text


def test_monitors_are_compared_on_the_same_rows_only(demo):
    furnace = ps.read(demo.folder / "furnace.csv")
    whole, gapped, earlier = (
        ps.Monitor(exclude="state", **options).fit(furnace)
        for options in ({}, {"skip": "2025-03-07 10:02..2025-03-07 12:01"}, {"end": "2025-03-05"})
    )
    assert side_by_side([whole, whole]).count == whole.evaluation_.performance.losses.count
    assert 1600 < side_by_side([whole, gapped]).count <= 1800 - 120
    with pytest.raises(ps.PlantsenseError, match="in common"):
        side_by_side([whole, earlier])
    with pytest.raises(ps.PlantsenseError, match="same question"):
        side_by_side([whole, ps.load(demo.folder / "mill.psm")])


def test_a_check_and_an_acceptance(bench, attempts, command):
    later = pl.DataFrame(ps.read(bench.folder / "furnace-later.csv"))
    step = 3 * later["AI206"].std() * (pl.int_range(pl.len()) > 600)
    later.with_columns(pl.col("AI206") + step).write_csv(bench.folder / "stepped.csv")
    path = f"runs/{attempts['monitor']['number']}/check"
    assert "at least one file" in bench.refusal(path)
    bench.post("models/monitor", set={"newer_files": "stepped.csv"})
    check = bench.done(path)
    assert check["result"]["verdict"]["headline"] in command(check["command"])
    assert "AI206" in [*check["result"]["suspects"], *dict(check["result"]["changes"])]
    accepted = bench.done(f"runs/{check['number']}/accept", tags=["AI206"], note="new probe")
    assert (accepted["attempt"], "new probe" in accepted["result"]["accepted"]) == (2, True)
    again = bench.run(accepted["number"] + 1)["result"]
    assert "AI206" not in [*again["suspects"], *dict(again["changes"])]
    command(accepted["command"])
    assert fingerprint(bench.file_of(accepted)) == fingerprint(bench.folder / "monitor.psm")
    assert not ps.load(bench.file_of(attempts["monitor"])).acceptances_


def test_newer_files_may_need_an_answer_of_their_own(bench, attempts):
    later = pl.DataFrame(ps.read(bench.folder / "mill-later.csv")).head(600)
    later = later.with_columns(pl.col("time").dt.offset_by("18d").dt.to_string("%d/%m/%Y %H:%M"))
    later.write_csv(bench.folder / "april.csv")
    bench.post("models/sensor", set={"newer_files": "april.csv"})
    path = f"runs/{attempts['sensor']['number']}/check"
    assert "--day-first" in bench.run(bench.post(path)["number"])["problem"]
    bench.post("models/sensor", set={"day_first": True})
    assert "2025-04-02" in bench.file_of(bench.done(path), "report.html").read_text("utf-8")


def test_naming_states(bench, attempts, command):
    first, second, third = attempts["discover"]["result"]["states"]
    names = {first: "low", second: "low", third: "high"}
    run = bench.done(f"runs/{attempts['discover']['number']}/states", names=names)
    assert run["result"]["states"] == ["low", "high"]
    command(run["command"])
    assert ps.load(bench.folder / "discover.psm").classes_ == ("low", "high")


def test_a_replay_gives_what_predict_gives(bench, attempts, command):
    lines = (bench.folder / "mill-later.csv").read_text("utf-8").splitlines(keepends=True)
    (bench.folder / "short.csv").write_text("".join(lines[:304]), "utf-8")
    newer = {"newer_files": "short.csv", "newer_lab": "mill-lab-later.csv", "replay_speed": "1e9"}
    bench.post("models/sensor", set=newer)
    run = attempts["sensor"]
    line = bench.post(f"runs/{run['number']}/site")["command"]
    with bench.file_of(run, "replay.toml").open("a") as site:
        site.write("\n[page]\nenabled = false\n")
    subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=bench.folder, check=True)
    command(f"{line} --export journal")
    live = pl.read_csv(bench.folder / "journal/sensor-outputs.csv")["estimate"]
    files = (bench.folder / name for name in ("short.csv", "mill-lab-later.csv"))
    assert live.to_list() == pytest.approx(ps.load(bench.file_of(run)).predict(*files)["estimate"])


def test_a_live_site_runs_elsewhere_and_only_reads(bench, attempts, tmp_path):
    path = f"runs/{attempts['controller']['number']}/site"
    link = {"link": "opcua", "server": "opc.tcp://dcs.example:4840", "tag_address": "s={tag}"}
    bench.post("models/controller", set=link | {"plant_timezone": "Europe/Berlin"})
    assert "needs server_certificate" in bench.refusal(path)
    bench.post("models/controller", set={"insecure": True})
    assert "needs setpoint" in bench.refusal(path)
    bench.post("models/controller", set={"setpoint": "7"})
    zipfile.ZipFile(io.BytesIO(bench.http.get(bench.post(path)["download"]).content)).extractall(
        tmp_path
    )
    site = load_site(tmp_path / "site.toml")
    assert (site.settings.read_only, ModelConfig.load(site, "controller").setpoint) == (True, 7)


def test_a_failed_fit_says_why_and_a_cancelled_one_frees_the_worker(bench):
    name = bench.new_model("trouble", "sensor", files="mill-plant.csv")
    assert bench.http.post(f"/api/models/{name}/fit", json={}).json()["field"] == "target"
    bench.post(
        f"models/{name}", set={"lab": "mill-lab.csv", "target": "fineness", "method": "compare"}
    )
    slow, waiting = (bench.post(f"models/{name}/fit")["number"] for _ in range(2))
    bench.run(slow, until=["running"])
    for number in (waiting, slow):
        assert bench.post(f"runs/{number}/cancel")["state"] == "cancelled"
    bench.post(f"models/{name}", set={"target": "finess"})
    failed = bench.run(bench.post(f"models/{name}/fit")["number"])
    assert (failed["state"], "nearest: 'fineness'" in failed["problem"]) == ("failed", True)
    assert [bench.run(number)["state"] for number in (slow, waiting)] == ["cancelled"] * 2
    assert bench.http.get(f"/runs/{slow}/file/psm").status_code == 400


def test_attempts_outlast_a_crash_a_new_name_and_deleting(bench, attempts, tmp_path):
    """A copy of the folder, taken during a fit, is what a crash would leave."""
    number = bench.post("models/sensor/fit")["number"]
    skipped = shutil.ignore_patterns(".lock", "*.part")
    shutil.copytree(bench.folder, tmp_path / "copy", ignore=skipped)
    bench.run(number)
    with serving(tmp_path / "copy") as served:
        assert "was stopped" in served.run(number)["problem"]
        first = attempts["sensor"]["number"]
        served.post("models/sensor/rename", name="R 90")
        assert served.post(f"runs/{first}/delete", deleted=True)["deleted"]
        served.post(f"runs/{first}/delete", deleted=False)
        assert served.run(first) == attempts["sensor"] | {"model": "R-90"}
        report = served.http.get(f"/runs/{first}/report")
        assert report.headers["content-security-policy"].startswith("sandbox")
        assert report.content == bench.file_of(attempts["sensor"], "report.html").read_bytes()
