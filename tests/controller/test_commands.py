import polars as pl
import pytest

from plantsense.demo import ph


@pytest.fixture
def saved(ph_model, tmp_path):
    ph_model.save(tmp_path / "ph.psm")
    return tmp_path / "ph.psm"


def test_the_demo_fits_a_controller_that_beats_the_pid(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted, simulated = (cli(*words) for words in ph.write(tmp_path))
    assert fitted.out.startswith("The model foretells unseen pH within 0.0")
    assert simulated.out.startswith("On the simulated pH tank, the controller has 0.")
    assert "only the model" not in simulated.out
    options = ["--seconds", "dosed_seconds", "--controlled", "pH", "--target", "7", "--now"]
    assert cli("dose", "ph-batch.csv", *options, 3).out.startswith("Dose for ")
    assert cli("dose", "ph-batch.csv", *options, 9).out == "Do not dose: pH is past the target.\n"


def test_simulate_says_that_it_is_only_the_model_and_writes_the_traces(cli, saved, tmp_path):
    options = ["--setpoint", "6", "--setpoint", "9", "--gain-factor", "2", "-o"]
    done = cli("simulate", saved, *options, tmp_path / "trial.csv")
    assert "only the model" in done.out
    assert "2 times its gain" in done.out
    last = pl.read_csv(tmp_path / "trial.csv").row(-1, named=True)
    assert (last["setpoint"], last["controlled"]) == pytest.approx((9, 9), abs=0.03)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--plant cooler", "far outside the learned range"),
        ("--plant boiler", "no built-in plant"),
        ("--setpoint nan", "far outside"),
        ("--gain-factor 0", "gain factor"),
        ("--plant ph-tank --delay-factor 2", "learned model only"),
    ],
)
def test_simulate_refuses_what_makes_no_sense(cli, saved, options, words):
    done = cli("simulate", saved, *options.split())
    assert done.code == 1
    assert words in done.err
