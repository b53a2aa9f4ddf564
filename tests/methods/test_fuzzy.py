import numpy as np
import pytest
import skfuzzy
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs

from plantsense.methods import LSSVR, FuzzyCMeans, FuzzyLSSVR, messy_ga
from plantsense.methods.cmeans import memberships

CORNERS = np.array([[0, 0], [10, 10], [10, 0], [0, 10], [5, 5.0]])


@pytest.mark.parametrize("fuzziness", [1.3, 2, 3])
def test_cmeans_agrees_with_scikit_fuzzy(fuzziness):
    X = make_blobs(5000, centers=CORNERS[:3], random_state=0)[0]
    model = FuzzyCMeans(3, fuzziness=fuzziness, tol=1e-10).fit(X)
    centres, shares, _, _, objectives, *_ = skfuzzy.cmeans(X.T, 3, fuzziness, 1e-9, 200, seed=0)
    order = model.predict(centres)
    assert_allclose(model.cluster_centers_[order], centres, atol=1e-6)
    assert_allclose(model.transform(X)[:, order], shares.T, atol=1e-6)
    assert model.objective_ == pytest.approx(objectives[-1])


def test_memberships_go_as_the_inverse_squared_distance():
    shares = memberships(np.array([[1.0], [0.0]]), np.array([[0.0], [3.0]]))
    assert_allclose(shares, [[0.8, 0.2], [1, 0]], atol=1e-12)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_the_number_of_clusters_is_found(count):
    X = make_blobs(250, centers=CORNERS[:count], cluster_std=0.6, random_state=0)[0]
    assert len(FuzzyCMeans().fit(X).cluster_centers_) == count
    model = FuzzyLSSVR(1, 1).fit(X, X[:, 0])
    assert len(model.centres_) == count
    assert np.all(np.diff(model.history_) >= 0)


def test_a_few_outliers_get_no_cluster_of_their_own():
    X = make_blobs([100, 100, 3], centers=[[0, 0], [10, 10], [25, -15]], random_state=0)[0]
    assert len(FuzzyLSSVR(1, 1).fit(X, X[:, 0]).centres_) == 2


def test_one_cluster_is_one_lssvr():
    X = np.random.default_rng(0).normal(size=(50, 2))
    y = np.sin(X).sum(axis=1)
    expected = LSSVR().fit(X, y).predict(X)
    assert_allclose(FuzzyLSSVR(max_clusters=1).fit(X, y).predict(X), expected, atol=1e-8)


def test_local_models_win_where_regimes_need_different_widths():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 700) + 20 * rng.integers(2, size=700)
    truth = np.where(x < 10, np.sin(15 * x), x - 20)
    y = truth + 0.1 * rng.normal(size=700)
    many, one = (m.fit(x[:200, None], y[:200]) for m in (FuzzyLSSVR(), LSSVR()))
    assert many.score(x[200:, None], truth[200:]) > max(0.99, one.score(x[200:, None], truth[200:]))


def test_rank_roulette_is_geometric():
    drawn = messy_ga.rank_roulette(np.array([0.2, 0.9, 0.5]), 50_000, np.random.default_rng(0))
    chances = 0.85 ** np.array([2, 0, 1])
    assert_allclose(np.bincount(drawn) / 50_000, chances / chances.sum(), atol=0.01)


def test_splicing_changes_lengths_and_keeps_whole_centres():
    rng, centres, lengths = np.random.default_rng(0), np.arange(16.0).reshape(8, 2), set()
    for _ in range(100):
        children = messy_ga.cut_and_splice(centres[:5], centres[5:], 5, rng)
        assert sorted(np.vstack(children).tolist()) == centres.tolist()
        lengths.add(len(children[0]))
    assert lengths == {3, 4, 5}


def test_mutation_rate_falls_from_the_mean_to_the_best():
    rates = messy_ga.mutation_rates(np.arange(5.0))
    assert_allclose(rates, [0.1, 0.1, 0.1, 0.0505, 0.001])


def test_mutation_stays_in_bounds_and_dies_down():
    rng, genes, bounds = np.random.default_rng(0), np.zeros((5000, 1)), (-np.ones(1), np.ones(1))
    for progress in (0, 0.5, 1):
        moves, power = abs(messy_ga.mutate(genes, 1, progress, bounds, rng)), (1 - progress) ** 2
        assert moves.max() <= 1
        assert moves.mean() == pytest.approx(power / (1 + power), abs=0.01)
