"""The public interface: its types, its fit with scikit-learn, and its checks of options."""

import ast
import copy
import inspect
import os
import pickle
import re
import subprocess
import sys
import zipfile
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import plantsense as ps
from plantsense.jobs import JOBS, model_class
from plantsense.jobs.loading import loads

ROOT = Path(__file__).parent.parent
SOURCE = Path(ps.__file__).parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
MANUAL = {
    page.relative_to(ROOT).as_posix(): "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}
MISTAKES = {
    "ps.SoftSensor('y', exclud=3)": "exclud",
    "ps.Monitor(exclude=3)": "exclude",
    "ps.read('a.csv', timezon='UTC')": "timezon",
    "ps.SoftSensr('y')": "SoftSensr",
    "ps.SoftSensor('y').start().step('2025-01-01', {}).estimat": "estimat",
    "ps.SoftSensor('y').review('a.csv').advise": "advise",
}
TYPES = {
    f"{model}.{call}": expected
    for model, output in {
        "ps.SoftSensor('y')": "SensorOutput",
        "ps.Monitor()": "MonitorOutput",
        "ps.Classifier('y')": "ClassifierOutput",
        "ps.Controller('y', 'u', (0, 1))": "ControllerOutput",
        "ps.load('a.psm')": "AnyOutput",
    }.items()
    for call, expected in {
        "predict('a.csv')": "DataFrame",
        "predict(ps.read('a.csv'))": "DataFrame",
        "start().step('2025-01-01', {})": output,
        "verdict_": "Verdict",
    }.items()
}


@pytest.fixture(scope="module")
def mypy_says(tmp_path_factory):
    """The messages of one run of mypy, for each page, mistake and expression."""
    pytest.importorskip("mypy", reason="mypy is not installed; it is in the lint extra")
    folder, start = tmp_path_factory.mktemp("typed"), "import plantsense as ps\n"
    programs = MANUAL | {code: start + code for code in MISTAKES}
    programs |= {code: f"{start}reveal_type({code})" for code in TYPES}
    names = {f"program_{number}.py": name for number, name in enumerate(programs)}
    for file, name in names.items():
        (folder / file).write_text(programs[name], "utf-8")
    options = ["--ignore-missing-imports", "--check-untyped-defs", "--follow-imports=silent"]
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            *options,
            f"--cache-dir={ROOT / '.mypy_cache/docs'}",
            *names,
        ],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(ROOT / "src"), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert (result.returncode, result.stderr) == (1, ""), result.stdout
    messages = dict.fromkeys(programs, "")
    for file, message in re.findall(r"^(program_\d+\.py):(.*\n)", result.stdout, re.MULTILINE):
        messages[names[file]] += message
    return messages


@pytest.mark.parametrize("page", MANUAL)
def test_mypy_accepts_the_manual(mypy_says, page):
    assert mypy_says[page] == ""


@pytest.mark.parametrize(("code", "word"), MISTAKES.items())
def test_mypy_rejects_a_mistake(mypy_says, code, word):
    assert re.search(f'error: .*"{word}"', mypy_says[code])


@pytest.mark.parametrize(("code", "expected"), TYPES.items())
def test_results_have_a_type(mypy_says, code, expected):
    assert re.fullmatch(rf'.* Revealed type is ".*\.{expected}\]?"\n', mypy_says[code])


@pytest.fixture(scope="module", params=JOBS)
def model(request):
    """A released model of each job."""
    released = zipfile.Path(ROOT / "tests/contract/released/format-1.zip")
    return loads((released / f"{request.param}-auto/model.psm").read_bytes(), request.param)


def first_output(model):
    return model.start().step("2030-03-15 08:00", dict.fromkeys(model.tags_, 1.0), setpoint=7)


def test_a_clone_has_the_options_and_is_not_fitted(model):
    fresh = clone(model)
    assert (type(fresh), fresh.get_params()) == (type(model), model.get_params())
    with pytest.raises(ps.PlantsenseError, match="not been fitted"):
        fresh.summary()


def test_set_params_checks_and_changes_options(model):
    fresh = clone(model)
    assert fresh.set_params(exclude=["PI*"], start="2025-03-02") is fresh
    expected = model.get_params() | {"exclude": ("PI*",), "start": "2025-03-02"}
    assert clone(fresh).get_params() == expected
    for wrong, message in (({"exclud": 3}, "nearest: 'exclude'"), ({"every": "soon"}, "soon")):
        with pytest.raises(ps.PlantsenseError, match=message):
            fresh.set_params(**wrong)
    assert fresh.get_params() == expected


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_is_the_same_model(model, copied):
    expected, other = first_output(model), copied(model)
    assert other.to_bytes() == model.to_bytes()
    assert first_output(other) == expected
    assert copied(clone(model)).get_params() == model.get_params()


def test_every_job_offers_the_same_calls_and_attributes(model, tmp_path):
    def arguments(name):
        return list(inspect.signature(getattr(model, name)).parameters)

    assert arguments("fit")[0] == "data"
    assert arguments("predict")[:2] == ["data", "lab"]
    assert arguments("evaluate") == arguments("review") == ["data", "lab", "events"]
    assert model.verdict_ == model.evaluation_.verdict == model.page().verdict
    assert model.verdict_.level in ("good", "doubtful", "bad")
    assert model.summary().startswith(model.verdict_)
    assert model.plot().data
    fields = first_output(model)._fields
    assert (fields[0], *fields[-2:]) == ("time", "status", "reason")
    model.save(tmp_path / "model.psm")
    assert type(model).load(tmp_path / "model.psm").tags_ == model.tags_


REQUIRED = {
    "sensor": {"target": "y"},
    "monitor": {},
    "classifier": {"label": "y"},
    "controller": {"controlled": "y", "manipulated": "u", "limits": (0, 1)},
}
every_job = pytest.mark.parametrize("job", JOBS)


@every_job
@pytest.mark.parametrize(
    ("name", "value"),
    [("start", "soon"), ("when", "A >"), ("every", "often"), ("method", "best"), ("exclud", 3)],
)
def test_a_wrong_option_fails_in_the_constructor(job, name, value):
    with pytest.raises(ps.PlantsenseError, match=name):
        model_class(job)(**REQUIRED[job], **{name: value})


@pytest.mark.parametrize("name", ["timezone", "timezon", "rows_every", "rows_from", "encoding"])
def test_a_wrong_reading_option_fails_before_the_file_is_read(name):
    with pytest.raises(ps.PlantsenseError, match=name):
        ps.read("absent.csv", **{name: "soon"})


@every_job
@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--report", "x.pdf", "name an .html file"),
        ("--from", "soon", "--from: "),
        ("--when", "A >", "--when: "),
        ("--every", "often", "--every: "),
        ("--timezone", "Mars", "--timezone: "),
    ],
)
def test_a_wrong_option_of_fit_fails_before_the_file_is_read(cli, job, flag, value, message):
    required = [w for name, given in REQUIRED[job].items() for w in (f"--{name}", *np.ravel(given))]
    result = cli("fit", job, "absent.csv", *required, "-o", "absent.psm", flag, value)
    assert result.code == 1 and message in result.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect absent.csv --report x.pdf", "name an .html file"),
        ("report absent.psm -o x.pdf", "name an .html file"),
        ("convert absent.csv --every often", "often"),
        ("convert absent.csv -o x.html", "name a .csv"),
        ("predict absent.psm absent.csv -o x.html", "name a .csv"),
        ("predict absent.psm absent.csv --rows-every often", "--rows-every: "),
    ],
)
def test_a_wrong_option_of_another_command_fails_before_the_file_is_read(cli, command, message):
    result = cli(*command.split())
    assert result.code == 1 and message in result.err


def test_rows_that_would_reuse_the_training_times_are_refused():
    old, new = map(pl.DataFrame, np.random.default_rng(0).normal(size=(2, 480, 3)))
    monitor = ps.Monitor().fit(ps.read(old, rows_every="1h"))
    for call in (monitor.predict, monitor.evaluate, monitor.review):
        with pytest.raises(ps.PlantsenseError, match="the times of the training rows"):
            call(ps.read(new, rows_every="1h"))
    later = monitor.predict(ps.read(new, rows_every="1h", rows_from="2000/01/21"))
    assert later["alarm"].null_count() == 0


def test_a_time_with_slashes_is_taken_everywhere(cli, in_demo):
    def state_after(time):
        stream = sensor.start()
        stream.step(time, dict.fromkeys(sensor.tags_, 1.0))
        stream.add_lab(time, 12.0, reported_at=time)
        return stream.snapshot()

    sensor = ps.load("mill.psm")
    assert state_after("2030/03/15 08:00") == state_after(datetime(2030, 3, 15, 8))
    result = cli("fit", "monitor", "mill-plant.csv", "--from", "2030/03/15 08:00", "-o", "x.psm")
    assert "No rows lie between --from and --to" in result.err


@pytest.mark.parametrize("command", [[], ["fit", "sensor"]])
def test_help_loads_no_numerical_library(command):
    run = [sys.executable, "-X", "importtime", "-m", "plantsense", *command, "--help"]
    result = subprocess.run(run, capture_output=True, encoding="utf-8", check=True)
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "sklearn", "numba", "polars", "pandas", "plotly"}


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(file.relative_to(SOURCE).as_posix())
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
