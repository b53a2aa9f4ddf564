import subprocess
import sys

import polars as pl
import pytest

from plantsense.demo import furnace


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furnace")
    return folder, furnace.write(folder)


def test_the_demo_recognises_states_and_explains_the_leak(demo, cli, monkeypatch):
    monkeypatch.chdir(demo[0])
    fitted, counted, _, alarms = (cli(*command) for command in demo[1])
    assert fitted.out.startswith("state is right on 9")
    assert "overheated" in counted.out and "unknown" in counted.out
    assert "2025-03-10 20:0" in alarms.out
    assert pl.read_csv("furnace-alarms.csv")["suspects"][-1].split(";")[0] in ("AI206", "PI207")
    assert set(pl.read_csv("furnace-states.csv")["label"][-200:]) == {"unknown"}


def test_faults_are_learned_from_a_list_of_events(demo, cli, monkeypatch):
    monkeypatch.chdir(demo[0])
    words = "furnace-upsets.csv --events furnace-events.csv --normal normal -o faults.psm"
    assert cli("fit", "classifier", *words.split()).code == 0
    assert cli("predict", "faults.psm", "furnace-today.csv", "-o", "out.csv").code == 0
    predicted = pl.read_csv("out.csv")["label"]
    assert (predicted[:1200] == "normal").mean() > 0.98
    assert (predicted[1200:] == "air-leak").mean() > 0.9


def test_a_refusal_is_one_line_and_writes_nothing(samples, cli, tmp_path):
    samples(50).with_columns(grade=pl.lit("x")).write_csv(tmp_path / "a.csv")
    done = cli("fit", "classifier", tmp_path / "a.csv", "--label", "grade", "-o", tmp_path / "m")
    assert done.code == 1 and "only the class 'x'" in done.err
    assert not (tmp_path / "m").exists()


def test_running_a_model_does_not_import_scikit_learn(states, grades, tmp_path):
    paths = [tmp_path / "states.psm", tmp_path / "grades.psm"]
    states.save(paths[0])
    grades.save(paths[1])
    # Loading runs a row through the model.
    code = "import sys, plantsense; [*map(plantsense.load, sys.argv[1:])]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, *paths], text=True).split()
    assert "plantsense.jobs.classifier.samples" in modules and "sklearn" not in modules
