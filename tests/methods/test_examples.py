"""The examples run. Those that need public data get made-up files of the same layout."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example; the result gives the numbers after a label in what it printed."""

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        printed = capsys.readouterr().out

        def after(label):
            rest = printed.split(label)[1].splitlines()[0]
            return [float(number) for number in re.findall(r"\d+\.?\d*", rest)]

        return after

    return run


def write(path, table, **layout):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, table, **layout)


def test_subclasses_succeed_where_one_centre_fails(run):
    after = run("furnace_states.py")
    assert after("one centre per class")[1] < 0.8 < 0.9 < after("subclasses")[1]


def test_titration_reaches_neutral_from_below(run):
    after = run("titration.py")
    assert after("r = 2.5 s")[:2] == [16, 0.086]
    assert after("inverse of the forward network")[0] == pytest.approx(24.56, abs=0.1)
    for demand in ("80%", "100%", "120%"):
        assert 6.95 <= after(demand)[0] <= 7.05


def test_the_mill_is_modelled_as_well_as_the_paper_claims(run):
    assert run("mill_fineness.py", "--runs", 1)("overlapping clusters")[0] < 0.183


def test_margins(run, tmp_path):
    grades = np.repeat([4, 5, 6], 10)
    table = np.column_stack([np.random.default_rng(0).normal(grades, 0.1, (11, 30)).T, grades])
    write(tmp_path / "wine-quality/winequality-red.csv", table, delimiter=";", header="names")
    inputs, accuracy, _ = run("wine_margins.py", tmp_path, "--draws", 1)("yes")
    assert (inputs, accuracy) == (1, 1)


def test_fault_table_and_curves(run, tmp_path):
    normal, faulty, test = np.random.default_rng(0).normal(size=(3, 320, 4))
    test[160:] += 9
    for stem, table in {"d00": normal.T, "d01": faulty + 9, "d01_te": test}.items():
        write(tmp_path / f"tep-braatz/{stem}.dat", table)
    after = run("tennessee_eastman_pnn.py", tmp_path, "--faults", 1, "--plot", tmp_path / "c.html")
    assert after("mean") == [100] * 6
    assert "cosine" in (tmp_path / "c.html").read_text(encoding="utf-8")
