"""What every estimator promises."""

import doctest
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import check_estimator

from plantsense import methods
from plantsense.errors import PlantsenseError
from plantsense.jobs.stored_estimator import StoredEstimator
from plantsense.modelfile import archive

every = pytest.mark.parametrize("name", methods.__all__)
supervised = pytest.mark.parametrize("name", [n for n in methods.__all__ if n != "FuzzyCMeans"])
CLASSIFIERS = ["PCABackprop", "PNN", "SubclassPrototypes", "SwarmPNN"]


def make(name, **settings):
    return getattr(methods, name)(**settings)


def data(name, rows=60):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    X[:, 0] += 5 * (np.arange(rows) % 3)
    return X, np.arange(rows) % 3 if name in CLASSIFIERS else X[:, 0] + np.sin(X[:, 1])


def answer(model, X):
    if is_classifier(model):
        return model.predict_proba(X)
    return model.predict(X) if is_regressor(model) else model.transform(X)


def assert_sound(model, X):
    values = answer(model, X)
    assert np.isfinite(values).all()
    if values.ndim == 2:
        assert values.min() >= 0
        assert_allclose(values.sum(axis=1), 1)


@every
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks(name):
    results = check_estimator(make(name), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@every
def test_docstring_example(name):
    failed, tried = doctest.testmod(sys.modules[getattr(methods, name).__module__])
    assert tried and not failed


@pytest.mark.parametrize(
    ("name", "setting", "poor", "good"),
    [
        ("ClusteringRBF", "radius", 100, 0.5),
        ("FuzzyLSSVR", "C", 1e-6, 100),
        ("LSSVR", "sigma", 1e-3, 3),
        ("PCABackprop", "decay", 1e4, 0.01),
        ("PNN", "sigma", 100, 0.5),
        ("SubclassPrototypes", "radius", 100, 0.3),
    ],
)
def test_grid_search_over_a_pipeline_finds_the_good_setting(name, setting, poor, good):
    X, y = data(name, 90)
    X, y = (X[:, :1], y % 2) if name in CLASSIFIERS else (X, y)
    key = f"{name.lower()}__{setting}"
    search = GridSearchCV(make_pipeline(RobustScaler(), make(name)), {key: [poor, good]}, cv=2)
    assert search.fit(X, y).best_params_ == {key: good}
    assert search.best_score_ > 0.85


def test_clusters_and_swarms_work_in_a_searched_pipeline():
    pipeline = make_pipeline(methods.FuzzyCMeans(), methods.SwarmPNN())
    grid = {"fuzzycmeans__n_clusters": [1, 3], "swarmpnn__inertia": ["lei"]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(*data("PNN"))
    assert search.best_params_["fuzzycmeans__n_clusters"] == 3


@every
def test_plain_public_attributes_restore_the_model(name):
    X, y = data(name)
    model, restored = make(name).fit(X, y), make(name)
    for key in vars(model).keys() - model.get_params().keys():
        value = getattr(model, key)
        assert key.endswith("_") and not key.startswith("_")
        for part in value if isinstance(value, list) else [value]:
            assert np.asarray(part).dtype.kind in "iuf"
        setattr(restored, key, value)
    assert_array_equal(answer(restored, X), answer(model, X))


def saved_and_loaded(model):
    packed = archive.pack("", StoredEstimator.of(model))
    return archive.unpack(packed, "", str, StoredEstimator).estimator


@every
def test_a_stored_estimator_keeps_every_attribute(name, monkeypatch):
    X, y = data(name)
    frame = pd.DataFrame(X, columns=["a", "b", "$c"])
    model = make(name).fit(frame, y.astype(str) if name in CLASSIFIERS else y)
    expected = answer(model, 3 * frame)
    monkeypatch.setattr("plantsense.methods.clustering_rbf.TARGET_MARGIN", 0.0)
    monkeypatch.setattr("plantsense.methods.fuzzy_lssvr.FUZZINESS", 3.0)
    loaded = saved_and_loaded(model)
    np.testing.assert_equal(vars(loaded), vars(model))
    assert_array_equal(answer(loaded, 3 * frame), expected)


def test_a_stored_estimator_tells_tuples_from_lists():
    loaded = saved_and_loaded(methods.LSSVR((1.0, 2.0), [1.0, 10.0]).fit(*data("LSSVR")))
    assert (loaded.sigma, loaded.C) == ((1.0, 2.0), [1.0, 10.0])


@every
def test_the_docstring_lists_every_argument(name):
    section = re.search(r"Args:(.*?)Attributes:", getattr(methods, name).__doc__, re.DOTALL)[1]
    listed = ", ".join(re.findall(r"^ +([\w, ]+):", section, re.MULTILINE)).split(", ")
    assert make(name).get_params().keys() <= set(listed)


@every
def test_a_row_does_not_depend_on_the_others(name):
    X, y = data(name)
    model = make(name).fit(X + 1e5, y)
    queries = np.vstack([X, X + 0.3, 30 * X, [[1e12, 0, 0]]]) + 1e5
    alone = np.concatenate([answer(model, row[None]) for row in queries[:-1]])
    assert_allclose(answer(model, queries)[:-1], alone, atol=1e-9, rtol=1e-9)


@supervised
def test_units_do_not_matter(name):
    X, y = data(name)
    other = X * [2.0**-30, 1, 2.0**20]
    expected = answer(make(name).fit(X, y), X)
    assert_allclose(answer(make(name).fit(other, y), other), expected, atol=1e-6)


AWKWARD = {
    "constant column": lambda X, y: (np.column_stack([X, np.full(len(X), 0.1)]), y),
    "all columns constant": lambda X, y: (np.full(X.shape, 0.1), y),
    "duplicate rows": lambda X, y: (np.tile(X[:4], (15, 1)), np.tile(y[:4], 15)),
    "duplicates that disagree": lambda X, y: (np.tile(X[:2], (30, 1)), y),
    "one-sample class": lambda X, y: (X, np.r_[7, y[1:]]),
    "only one-sample classes": lambda X, y: (X[:3], y[:3]),
    "constant target": lambda X, y: (X, 0 * y),
    "one row": lambda X, y: (X[:1], y[:1]),
    "two rows": lambda X, y: (X[:2], y[:2]),
    "more inputs than rows": lambda X, y: (X.reshape(6, 30), y[:6]),
    "wild reading": lambda X, y: (np.vstack([X[1:], [[3e38, 0, 0]]]), np.roll(y, -1)),
}


@every
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.filterwarnings("error")
def test_awkward_rows_and_far_queries_get_sound_answers(name, kind):
    X, y = AWKWARD[kind](*data(name))
    model = make(name).fit(X, y)
    assert_sound(model, X)
    for far in (1e3, -1e30, 1e300):
        assert_sound(model, X + far)
        assert_sound(model, X[:1] + far)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_one_sample_class_is_learned(name):
    X, y = data(name)
    X[0], y[0] = [5, 12, 12], 9
    assert make(name).fit(X, y).predict(X[:1]) == [9]


@every
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_missing_values_are_refused(name, bad, word):
    X, y = data(name, 12)
    model = make(name).fit(X, y)
    X[3, 1] = bad
    for call in (lambda: model.predict(X), lambda: model.fit(X, y)):
        with pytest.raises(ValueError, match=word):
            call()


@every
def test_reordered_columns_are_refused(name):
    X, y = data(name, 12)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        make(name).fit(frame, y).predict(frame[["c", "b", "a"]])


@supervised
@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3, gap=2)])
def test_cv_takes_a_splitter_or_its_pairs(name, splitter):
    X, y = data(name)
    pairs = [(train.tolist(), test.tolist()) for train, test in splitter.split(X)]
    first, second = (make(name, cv=cv).fit(X, y) for cv in (splitter, pairs))
    assert_array_equal(answer(first, X), answer(second, X))
    assert first.score(X, y) > 0.9


@supervised
@pytest.mark.parametrize("cv", [1, "five", 2.5, [([0, 1], [999])], [([0, 1], [1, 2])]])
def test_bad_folds_are_refused(name, cv):
    with pytest.raises(PlantsenseError, match="cv"):
        make(name, cv=cv).fit(*data(name, 12))


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("ClusteringRBF", "radius", 0),
        ("ClusteringRBF", "radius", [1, 2]),
        ("ClusteringRBF", "max_centres", 0),
        ("ClusteringRBF", "monotone", True),
        ("FuzzyCMeans", "fuzziness", 1),
        ("FuzzyCMeans", "init", [[0.0]]),
        ("FuzzyLSSVR", "overlap", 2),
        ("LSSVR", "C", [1, np.nan]),
        ("LSSVR", "sigma", "wide"),
        ("PCABackprop", "variance", 85),
        ("PCABackprop", "momentum", 1),
        ("PNN", "priors", "flat"),
        ("SubclassPrototypes", "radius", -1),
        ("SwarmPNN", "inertia", "cosin"),
    ],
)
def test_bad_settings_are_named(name, setting, value):
    with pytest.raises(PlantsenseError, match=setting):
        make(name, **{setting: value}).fit(*data(name))


def test_kernels_load_without_the_heavy_libraries():
    code = "import sys, plantsense.methods.kernels; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
