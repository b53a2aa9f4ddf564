import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from plantsense import PlantsenseError, load
from plantsense.jobs.controller.dosing import BatchDoser
from plantsense.plants.ph_tank import PhTank

# Table 1 of Chen Xianzhong et al.: pH after each second of dosing.
PUBLISHED = [
    *[2.36, 2.38, 2.39, 2.41, 2.41, 2.42, 2.45, 2.48, 2.50, 2.56, 2.58, 2.63, 2.67, 2.73, 2.74],
    *[2.76, 2.87, 2.93, 3.04, 3.18, 3.40, 3.71, 4.06, 5.48, 6.21, 7.62, 8.16, 8.51, 8.68, 8.98],
    *[9.20, 9.34, 9.64, 9.80, 10.10, 10.32, 10.42, 10.59, 10.73, 10.81, 10.94, 10.99, 11.02],
    *[11.07, 11.08, 11.10, 11.11],
]
SECONDS = np.arange(47.0)


def doser_of(ph):
    return BatchDoser("s", "pH").fit(pl.DataFrame({"s": SECONDS, "pH": ph}))


@pytest.fixture(scope="module")
def doser():
    return doser_of(PUBLISHED)


def dose_until_done(doser, read, target):
    doses = []
    while seconds := doser.dose(read(sum(doses)), target):
        doses.append(seconds)
        assert len(doses) < 40
    return doses, read(sum(doses))


def test_the_whole_dose_is_that_of_the_published_table(doser):
    assert doser.remaining(2.93, 7.62) == pytest.approx(25 - 17, abs=0.4)


@pytest.mark.parametrize("target", [4, 7, 8.5, 10.5])
@pytest.mark.parametrize("need", [0.5, 1, 2])
def test_no_batch_needing_half_to_twice_the_reagent_is_overshot(doser, target, need):
    doses, end = dose_until_done(doser, lambda s: np.interp(s / need, SECONDS, PUBLISHED), target)
    assert target - doser.fitted_.tolerance <= end <= target
    assert doses[-1] < doses[0] / 3


def test_planned_doses_shrink(doser):
    assert (np.diff(doser.plan(2.5, 7)["seconds"]) < 0).all()


def test_dosing_with_acid_is_the_mirror_image(doser):
    acid = doser_of(14 - np.array(PUBLISHED))
    assert acid.dose(11, 7) == pytest.approx(doser.dose(3, 7), rel=1e-3)
    assert acid.dose(6, 7) == doser.dose(8, 7) == 0


def test_a_simulated_batch_reaches_its_target():
    doser = BatchDoser("dosed_seconds", "pH").fit(PhTank().titration())
    truth = PhTank(noise=0).titration().to_numpy().T
    assert 7.9 < dose_until_done(doser, lambda s: np.interp(s, *truth), 8)[1] <= 8


def test_what_the_titration_does_not_show_is_refused(doser):
    with pytest.raises(PlantsenseError, match="outside the logged range"):
        doser.dose(3, 12)
    with pytest.raises(PlantsenseError, match="must be a number"):
        doser.dose(np.nan, 7)
    for ph in (np.sin(SECONDS / 4), np.full(47, 7.0)):
        with pytest.raises(PlantsenseError, match="steadily"):
            doser_of(ph)


def test_a_saved_doser_gives_the_same_doses(doser, tmp_path):
    doser.save(tmp_path / "doser.psm")
    loaded = BatchDoser.load(tmp_path / "doser.psm")
    assert loaded.plan(2.5, 7).equals(doser.plan(2.5, 7))
    assert loaded.get_params() == {"seconds": "s", "controlled": "pH", "tolerance": None}
    assert loaded.to_bytes() == (tmp_path / "doser.psm").read_bytes()


def test_a_file_of_the_wrong_kind_is_named(doser, ph_model, tmp_path):
    doser.save(tmp_path / "doser.psm")
    ph_model.save(tmp_path / "loop.psm")
    (tmp_path / "cut.psm").write_bytes(doser.to_bytes()[:-40])
    with pytest.raises(PlantsenseError, match=r"use BatchDoser\.load"):
        load(tmp_path / "doser.psm")
    with pytest.raises(PlantsenseError, match="holds a controller, not a doser"):
        BatchDoser.load(tmp_path / "loop.psm")
    with pytest.raises(PlantsenseError, match="damaged"):
        BatchDoser.load(tmp_path / "cut.psm")


def test_a_clone_has_the_options_but_not_the_fit(doser):
    copy = clone(doser)
    assert copy.get_params() == doser.get_params()
    with pytest.raises(PlantsenseError, match="not been fitted"):
        copy.dose(3, 7)


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf])
def test_a_bad_tolerance_is_refused_before_the_fit(tolerance):
    with pytest.raises(PlantsenseError, match="tolerance"):
        BatchDoser("s", "pH", tolerance)
