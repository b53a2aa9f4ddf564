import numpy as np
import polars as pl
import pytest

from plantsense import load
from plantsense.data.table import micros
from plantsense.fleet import champion_challenger

MONITOR = {"job": "monitor", "files": "plant.csv", "tags": ["a", "b", "c"]}
CLASSIFIER = {"job": "classifier", "files": "plant.csv", "label": "grade", "tags": ["a", "b"]}
LOOP = {
    "job": "controller",
    "files": "steps.csv",
    "controlled": "level",
    "manipulated": "valve",
    "limits": [0, 100],
    "method": "linear",
}


@pytest.fixture
def fitted(site):
    """Fit one model, and give the bytes of its file."""

    def fit(options):
        site.describe(m=options)
        assert site.run().outcomes == {"m": "fitted"}
        return site.models()["m.psm"]

    return fit


def test_after_a_change_the_refit_takes_over_with_all_the_data(site, fitted, sensor, monkeypatch):
    old, met, compare = fitted(sensor | {"lab_delay": "1h"}), [], champion_challenger.compare
    monkeypatch.setattr(
        champion_challenger, "compare", lambda *a, **k: met.append(a) or compare(*a, **k)
    )
    site.plant(6000, flipped=slice(1200, None))
    assert site.run().outcomes == {"m": "replaced"}
    assert [*site.models("previous").values()] == [old]
    times = micros(pl.Series([site.time(row) for row in (1199, 4499, 5999)]))
    ((current, challenger, _),) = met
    models = current, challenger, load(site.out / "m.psm")
    assert [model.fitted_.preprocessor.trained[1] for model in models] == times.tolist()
    assert challenger.fitted_.engine.lab.sampled.max() + 3_600_000_000 <= times[1]


def test_a_refit_that_learns_from_a_bad_spell_is_not_taken(site, fitted, sensor):
    old = fitted(sensor)
    site.plant(2400, flipped=slice(1300, 1500))
    done = site.run()
    assert (done.code, done.outcomes) == (0, {"m": "kept"})
    assert (site.models(), site.models("previous")) == ({"m.psm": old}, {})
    candidate = site.models("candidates")["m.psm"]
    again = site.run()
    assert (again.worked_on, again.out) == ([], done.out)
    assert site.run("--replace", "m").outcomes == {"m": "replaced"}
    assert (site.models(), site.models("candidates")) == ({"m.psm": candidate}, {})


def test_a_few_new_rows_prove_nothing(site, fitted, sensor):
    fitted(sensor)
    site.plant(1240)
    assert site.run().outcomes == {"m": "kept"}


@pytest.mark.parametrize(
    ("old", "new", "outcome"), [(["a"], ["a", "b"], "replaced"), (["a", "b"], ["a"], "kept")]
)
def test_without_new_rows_the_settings_meet_on_the_last_ones(
    site, fitted, sensor, old, new, outcome
):
    fitted(sensor | {"tags": old})
    site.describe(m=sensor | {"tags": new})
    done = site.run()
    assert done.outcomes == {"m": outcome}
    assert ("still has its earlier tags" in done.out) == (outcome == "kept")
    assert load(site.out / "m.psm").tags_ == ("a", "b")


def test_a_tag_missing_from_the_export_does_not_cost_the_model_that_uses_it(site, fitted, sensor):
    fitted(sensor | {"tags": [], "exclude": ["c", "grade"]})
    site.plant(2400)
    pl.read_csv(site.folder / "plant.csv").drop("b").write_csv(site.folder / "plant.csv")
    done = site.run()
    assert (done.outcomes, "could not be compared" in done.out) == ({"m": "kept"}, True)


def test_a_model_for_another_purpose_gives_way_unless_the_refit_fails(site, fitted, sensor):
    fitted(LOOP)
    site.describe(m=LOOP | {"limits": [10, 90]})
    assert "another limits" in site.run().out
    assert load(site.out / "m.psm").limits == (10, 90)
    site.write("lab.csv", quality=[k % 2 + k / 9 if k % 15 == 0 else None for k in range(1200)])
    site.describe(m=sensor | {"tags": ["idle"]})
    site.run()
    assert load(site.out / "m.psm").job == "controller"


def test_a_monitor_does_not_learn_a_lasting_fault_as_normal(site, fitted):
    old = fitted(MONITOR)
    site.plant(6000, fault=slice(1300, None))
    done = site.run()
    assert (done.outcomes, site.models()["m.psm"]) == ({"m": "kept"}, old)
    assert "would learn as normal" in done.out
    site.describe(m=MONITOR | {"skip": f"{site.time(1300)}.."})
    assert "would learn as normal" not in site.run().out


def test_a_controller_is_replaced_when_the_gain_has_changed(site, fitted):
    fitted(LOOP)
    site.steps(2400, doubled=slice(None))
    site.describe(m=LOOP | {"from": str(site.time(900))})
    assert site.run().outcomes == {"m": "replaced"}
    gain = load(site.out / "m.psm").fitted_.evaluation.responses[0].gain.value
    assert gain == pytest.approx(2, rel=0.05)


def test_a_classifier_is_replaced_when_the_classes_have_moved(site, fitted):
    classifier = CLASSIFIER | {
        "independent": False
    }  # Trying both ways takes several times as long.
    fitted(classifier)
    site.plant(3600, flipped=slice(1200, None))
    site.describe(m=classifier | {"from": str(site.time(1200))})
    assert site.run().outcomes == {"m": "replaced"}


@pytest.mark.parametrize(("order", "outcome"), [(1, "replaced"), (-1, "kept")])
def test_samples_without_times_are_new_only_if_added_at_the_end(site, fitted, order, outcome):
    a, b = site.noise(800, 1), site.noise(800, 2)
    a[:100] = abs(a[:100])
    samples = pl.DataFrame({"a": a, "b": b, "grade": np.where(a * b > 0, "high", "low")})
    samples[:100].write_csv(site.folder / "plant.csv")
    fitted(CLASSIFIER | {"method": "prototypes"})
    samples[::order].write_csv(site.folder / "plant.csv")
    assert site.run().outcomes == {"m": outcome}
