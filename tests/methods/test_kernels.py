import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from plantsense.methods import kernels
from plantsense.methods.log_sum_exp import log_sum_exp


@pytest.mark.parametrize("queries", [0, 1, 2, 700])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_against_direct_differences(queries, offset):
    rng = np.random.default_rng(0)
    a, b = rng.normal(offset, 1, (queries, 4)), rng.normal(offset, 1, (300, 4))
    weights, truth = rng.normal(size=(300, 2)), cdist(a, b, "sqeuclidean")
    assert_allclose(kernels.squared_distances(a, b), truth, atol=1e-12)
    index, distance = kernels.nearest(a, b)
    assert_array_equal(index, truth.argmin(axis=1))
    assert_allclose(distance, truth.min(axis=1), atol=1e-12)
    assert_allclose(kernels.gaussian_sums(a, b, weights, 0.3), np.exp(-0.3 * truth) @ weights)
    averages = kernels.gaussian_averages(a, b, weights, 900)
    assert_allclose(averages, softmax(-900 * truth, axis=1) @ weights, atol=1e-9)


def test_prepared_points_take_stacks():
    a, b = np.split(np.random.default_rng(0).normal(size=(3, 9, 4)), [2], axis=1)
    truth = [-2 * cdist(*pair, "sqeuclidean") for pair in zip(a, b, strict=True)]
    assert_allclose(kernels.Points(b, -2).distances(a), truth)


def test_distances_are_never_negative():
    rows = np.random.default_rng(0).normal(size=(200, 9))
    assert kernels.squared_distances(rows, rows).min() == 0


def test_memory_does_not_grow_with_the_queries():
    queries, points = np.ones((20_000, 3)), np.ones((500, 3))
    tracemalloc.start()
    kernels.gaussian_sums(queries, points, np.ones(500), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6  # the whole kernel would take 80 MB


@pytest.mark.parametrize("spread", [0.01, 1, 10, 1e4])
def test_log_sum_exp_is_right_to_rounding(spread):
    logs = np.random.default_rng(0).normal(0, spread, (50, 333))
    assert_allclose(log_sum_exp(logs), logsumexp(logs, axis=1), rtol=1e-15, atol=5e-14)
