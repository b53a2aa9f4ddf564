import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KernelDensity, KNeighborsClassifier

from plantsense.methods import PNN, SwarmPNN, swarm
from plantsense.methods.pnn import HeldOutAccuracy


def overlapping(rows, inputs=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    return rng.normal(y[:, None], 1, (rows, inputs)), y


@pytest.mark.parametrize("priors", ["equal", "empirical"])
def test_scores_are_parzen_densities(priors):
    (X, y), (queries, _) = overlapping(90), overlapping(20, seed=1)
    logs = np.column_stack(
        [KernelDensity(bandwidth=0.7).fit(X[y == k]).score_samples(queries) for k in range(3)]
    )
    logs += np.log(np.bincount(y)) if priors == "empirical" else 0
    model = PNN(0.7, priors=priors, standardize=False).fit(X, y)
    assert_allclose(model.predict_proba(queries), softmax(logs, axis=1), atol=1e-9)


def test_where_every_kernel_underflows_the_nearest_row_wins():
    (X, y), (queries, _) = overlapping(90, 52), overlapping(50, 52, seed=1)
    y = np.random.default_rng(0).permutation(y)
    nearest = KNeighborsClassifier(1).fit(X, y).predict(queries)
    assert_array_equal(PNN(0.01, standardize=False).fit(X, y).predict(queries), nearest)


@pytest.mark.parametrize("sigma", [0.01, 0.5, 3])
def test_the_fitness_is_the_cross_validated_accuracy(sigma):
    X, y = overlapping(700)
    said = cross_val_predict(PNN(sigma, standardize=False), X, y, cv=KFold(3))
    fitness = HeldOutAccuracy(X, y, list(KFold(3).split(X)), "equal")
    assert fitness(sigma) == pytest.approx(np.mean(said == y))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("linear", [1, 0.65, 0.3]),
        ("lei", [1, 0.5 / 0.65, 0]),
        ("quadratic", [1, 0.825, 0.3]),
        ("cosine", [1, 0.65, 0.3]),
        ("adaptive", [0.44, 0.44, 0.44]),
    ],
)
def test_each_schedule_has_its_shape_and_finds_a_peak(name, values):
    assert_allclose([swarm.INERTIA[name](time, 0.2) for time in (0, 0.5, 1)], values)
    best, history = swarm.maximise(
        lambda x: np.cos(5 * (x - 1)) - abs(x - 1),
        (-4, 4),
        inertia=name,
        particles=10,
        steps=100,
        target=np.inf,
        rng=np.random.default_rng(0),
    )
    assert best == pytest.approx(1, abs=1e-3)
    assert len(history) == 101 and np.all(np.diff(history) >= 0)


def test_rows_do_not_vouch_for_themselves():
    X, y = overlapping(300)
    assert SwarmPNN().fit(X, np.random.default_rng(0).permutation(y)).history_[-1] < 0.5


@pytest.mark.parametrize("model", [PNN(priors="empirical"), SwarmPNN(priors="empirical")])
def test_a_tuned_network_nears_the_bayes_rule_and_knows_its_odds(model):
    X, y = overlapping(3000, seed=1)
    bayes = np.log([0.5, 0.3, 0.2]) - 0.5 * ((X[:, :, None] - np.arange(3)) ** 2).sum(axis=1)
    accuracy = model.fit(*overlapping(500)).score(X, y)
    assert accuracy > np.mean(bayes.argmax(axis=1) == y) - 0.02
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
