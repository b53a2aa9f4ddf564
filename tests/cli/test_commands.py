"""The command, on the demo's files."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from plantsense.cli.options import spread_lists
from plantsense.demo import examples
from plantsense.plants.mill import simulate_mill

FIT = "fit sensor mill-plant.csv --lab mill-lab.csv"


def test_the_demo_shows_its_commands_and_ends_on_its_reports(demo):
    assert f"$ plantsense {FIT} --target fineness" in demo.out
    assert "Set aside 1 lab result" in demo.out
    assert demo.out.rstrip().endswith(".html")


def test_the_demos_estimates_are_near_the_simulated_truth(demo):
    estimates = pl.read_csv(demo.folder / "mill-estimates.csv")["estimate"].to_numpy()
    truth = simulate_mill(18 * 1440)["fineness"][14 * 1440 :]
    assert np.sqrt(np.mean((estimates - truth) ** 2)) < 0.2 * truth.std()


def test_the_demo_leaves_other_files_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "EXAMPLES", ())
    (tmp_path / "mill.psm").write_text("mine")
    assert str(tmp_path.resolve() / "plantsense-demo") in cli("demo", tmp_path).out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --target finenes -o mill.psm", "no tag 'finenes'; nearest: 'fineness'"),
        (f"{FIT} --target fineness --tags TI103 -o mill.psm", "nearest: 'TI10"),
        (f"{FIT} --target fineness --to 2025-03-01 -o mill.psm", "Too few results"),
        (f"{FIT} --target fineness --lab-delay soon -o mill.psm", "soon"),
        (f"{FIT} --target fineness --method psl -o mill.psm", "nearest: 'pls'"),
        (f"{FIT} --target fineness -o mill-lab.csv", "name a .psm file"),
        (f"{FIT} --target fineness -o mill-lab.ods", "name a .psm file"),
        (f"{FIT} --target fineness -o x.psm --report furnace.psm", "name an .html file"),
        ("predict mill.psm mill-later.csv -o mill-later.csv", "named twice"),
        ("predict mill.psm mill-l*er.csv -o mill-later.csv", "named twice"),
        ("predict mill.psm mill-later.csv -o furnace.psm", "name a .csv or .parquet"),
        ("predict mill.psm .", "it is a folder"),
        ("inspect mill.psm", "it is a model"),
        (f"{FIT} --target fineness -o nowhere/mill.psm", "no such folder"),
        ("fit sensor mill-later.csv --lab mill-lab.csv --target fineness -o mill.psm", "overlap"),
        ("predict mill-later.csv mill.psm", "the model file comes first"),
        ("predict mill.html mill-later.csv -o mill-estimates.csv", "not a plantsense file"),
        ("predict mill.psm furnace.csv -o mill-estimates.csv", "none of the model's tags (SI101"),
        ("predict furnace.psm furnace.csv --lab mill-lab.csv", "takes no lab results"),
        ("fit sensor mill-lab.csv --lab mill-plant.csv --target fineness -o x", "export as FILE"),
        ("fit sensor mill-plant.csv --target fineness -o x", "give that with --lab"),
        ("predict gone.psm furnace.csv", "Cannot read gone.psm"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(cli, in_demo, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*command.split())
    assert (result.code, result.out) == (1, "")
    assert message in result.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_predict_keeps_its_table_apart_from_the_list_of_episodes(cli, in_demo):
    result = cli("predict", "furnace.psm", "furnace-today.csv")
    assert result.out.splitlines() == Path("furnace-alarms.csv").read_text("utf-8").splitlines()
    assert "episode" in result.err


def test_a_list_option_takes_words_up_to_the_next_option_or_file():
    words = ["--tags", "A", "B", __file__, "--exclude", "C", "-o", "x"]
    assert spread_lists(words) == ["--tags", "A", "--tags", "B", *words[3:]]


def test_wildcards_that_the_shell_left(cli, in_demo):
    assert cli("inspect", "furnace-[lt]*.csv").out == (
        cli("inspect", "furnace-later.csv", "furnace-today.csv").out
    )


def test_newer_rows_without_times_do_not_pass_for_the_training_rows(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = np.split(np.random.default_rng(0).normal(size=(1920, 3)), [1440])
    new[100:103] = np.nan
    np.savetxt("old.csv", old, delimiter=",")
    np.savetxt("new.csv", new, delimiter=",")
    assert cli("fit", "monitor", "old.csv", "--rows-every", "1h", "-o", "m.psm").code == 0
    newer = ["m.psm", "new.csv", "--rows-every", "1h"]
    for command in ("predict", "report"):
        assert "--rows-from 2000-03-01T00:00:00 if they came later" in cli(command, *newer).err
    said = cli("predict", *newer, "--rows-from", "2000-03-01T00:00:00", "-o", "x.csv").out
    good = (pl.read_csv("x.csv")["status"] == "good").sum()
    assert good > 400
    assert f"480 rows: {good} good" in said
    assert "3 bad (" in said
