import polars as pl
import pytest

from plantsense.demo import ph
from plantsense.plants.ph_tank import PhTank


@pytest.fixture
def saved(ph_model, tmp_path):
    ph_model.save(tmp_path / "ph.psm")
    return tmp_path / "ph.psm"


def test_the_demo_fits_a_controller_that_beats_the_pid(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted, simulated = (cli(*words) for words in ph.write(tmp_path))
    assert fitted.out.startswith("The controller beats a tuned PID: on the learned model, it has")
    assert "The model predicts unseen pH within 0.0" in fitted.out
    assert simulated.out.startswith("The controller beats a tuned PID: on the simulated pH tank")
    assert "only on the model" not in simulated.out
    options = ["--seconds", "dosed_seconds", "--controlled", "pH", "--target", "7", "--now"]
    advice = cli("dose", "ph-batch.csv", *options, 3).out
    assert advice.startswith("Dose for ") and " s, let the batch mix, then measure" in advice
    assert cli("dose", "ph-batch.csv", *options, 9).out == "Do not dose: pH is past the target.\n"


def test_simulate_says_that_it_is_only_the_model_and_writes_the_traces(cli, saved, tmp_path):
    options = ["--setpoint", "6", "--setpoint", "9", "--gain-factor", "2", "-o"]
    done = cli("simulate", saved, *options, tmp_path / "trial.csv")
    assert "only on the model" in done.out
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


@pytest.fixture
def titration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PhTank().titration().write_csv("batch.csv")
    return ["batch.csv", "--seconds", "dosed_seconds", "--controlled", "pH"]


def test_dose_saves_a_doser_that_gives_the_same_advice(cli, titration):
    batch = ["--now", "3", "--target", "7"]
    assert cli("dose", *titration, "-o", "doser.psm").out == "Saved doser.psm\n"
    advice = cli("dose", "doser.psm", *batch).out
    assert advice.startswith("Dose for ")
    assert advice == cli("dose", *titration, *batch).out


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("batch.csv --controlled pH --now 3 --target 7", "--seconds: this option is required"),
        ("batch.csv --now 3", "both --now and --target"),
        ("batch.csv", "both --now and --target"),
        ("batch.csv -o other.csv", "name a .psm file"),
        ("doser.psm --tolerance 1 --now 3 --target 7", "holds its own options"),
    ],
)
def test_dose_refuses_what_makes_no_sense(cli, titration, command, words):
    done = cli("dose", *command.split())
    assert done.code == 1
    assert words in done.err
