import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from plantsense.errors import PlantsenseError
from plantsense.methods import SubclassPrototypes


def stripes(rows, spread=0.4, seed=0):
    """Five blobs in a line, in three classes; two of the classes are two blobs."""
    X, blob = make_blobs(
        rows, centers=[[4 * k, 0] for k in range(5)], cluster_std=spread, random_state=seed
    )
    return X, np.array(list("abcba"))[blob]


@pytest.mark.parametrize(
    ("radius", "peer"), [(1e6, NearestCentroid()), (1e-6, KNeighborsClassifier(1))]
)
def test_extreme_radii_give_the_classic_rules(radius, peer):
    (X, y), (queries, _) = stripes(200, 2), stripes(300, 2, seed=1)
    model = SubclassPrototypes(radius, standardize=False).fit(X, y)
    assert_array_equal(model.predict(queries), peer.fit(X, y).predict(queries))


def test_the_five_subclasses_are_found():
    model = SubclassPrototypes(standardize=False).fit(*stripes(300))
    assert np.bincount(model.prototype_classes_).tolist() == [2, 2, 1]
    assert model.score(*stripes(500, seed=1)) == 1


def test_the_search_outlasts_a_plateau():
    X = np.random.default_rng(0).uniform(0, 8, (3000, 2))
    y = (
        X.astype(int).sum(axis=1) % 2
    )  # a chessboard: any coarse prototypes do no better than chance
    assert SubclassPrototypes(cv=2).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.85


def test_only_confused_classes_shrink():
    X, y = stripes(300)
    X[y == "c", 1] += 30
    radii = SubclassPrototypes(standardize=False).fit(X, y).radii_
    assert max(radii[:2]) < radii[2]


def test_online_learning_keeps_running_means_and_admits_new_classes():
    X, y = stripes(200)
    model = SubclassPrototypes(2.5, standardize=False)
    for row, label in zip(X, y, strict=True):
        model.partial_fit([row], [label])
    blob = np.round(X[:, 0] / 4)
    found = model.prototypes_ + model.mean_
    assert_allclose(found[found[:, 0].argsort()], [X[blob == k].mean(axis=0) for k in range(5)])
    assert model.score(X, y) == 1
    assert model.counts_.sum() == 200


def test_announced_classes_have_no_probability_until_seen():
    model = SubclassPrototypes().partial_fit([[0], [1]], ["b", "c"], classes=["a", "b", "c"])
    assert model.predict_proba([[0]])[0, 0] == 0
    assert model.predict([[0], [1]]).tolist() == ["b", "c"]
    with pytest.raises(PlantsenseError, match="mix"):
        model.partial_fit([[2]], [1])


def test_the_limit_widens_the_radius_so_late_rows_are_covered():
    X = np.linspace(0, 100, 1000)[:, None]
    model = SubclassPrototypes(0.01, max_prototypes=10, standardize=False).fit(X, np.zeros(1000))
    assert len(model.prototypes_) <= 10
    assert model.counts_.max() < 200
    assert len(model.partial_fit(X + 500, np.zeros(1000)).prototypes_) == 10
