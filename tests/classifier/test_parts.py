"""Each piece of arithmetic against a library or a closed form."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from plantsense.jobs.classifier.ensemble.lssvm import LSSVMClassifier
from plantsense.jobs.classifier.ensemble.members import LabelledFeatures
from plantsense.jobs.classifier.ensemble.trees import BoostedTrees, ExtraTrees, TreeArrays
from plantsense.jobs.classifier.examples import Examples
from plantsense.jobs.classifier.outputs import margins
from plantsense.jobs.classifier.over_time import nested_ridge
from plantsense.jobs.classifier.over_time.recursions import (
    NONE,
    forward_filter,
    student_log_likelihoods,
)
from plantsense.runtime.block import Block


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("degrees", [3.0, 8.0])
def test_likelihoods_are_those_of_students_t(rng, degrees):
    residuals, scales = rng.uniform(-9, 9, (4, 3, 900)), rng.normal(size=3)
    expected = (stats.t(degrees).logpdf(residuals) - stats.t(degrees).logpdf(0)).sum(
        axis=2
    ) - scales
    assert student_log_likelihoods(residuals, scales, degrees, 10.0, 0.5) == pytest.approx(expected)


def test_the_filter_sums_over_every_path(rng):
    evidence, transitions = rng.uniform(-2, 2, (5, 3)), rng.dirichlet(np.ones(3), 3)
    first, totals = rng.dirichlet(np.ones(3)), np.zeros(3)
    for path in map(np.array, product(range(3), repeat=5)):
        chance = first[path[0]] * transitions[path[:-1], path[1:]].prod()
        totals[path[-1]] += chance * np.exp(evidence[range(5), path].sum())
    posteriors, _ = forward_filter(evidence, transitions, first, NONE, 6.0, 0.75)
    assert posteriors[-1] == pytest.approx(totals / totals.sum())


def test_the_margin_is_the_lead_over_the_best_other_class():
    own, lead, runner_up = margins(np.array([[0.6, 0.1, 0.3], [0.5, 0.4, 0.1]]), np.array([0, 1]))
    assert (own.tolist(), lead.tolist(), runner_up.tolist()) == ([0.6, 0.4], [0.3, 0.0], [2, 0])


def test_nested_ridge_is_one_ridge_regression_for_each_target(rng, monkeypatch):
    monkeypatch.setattr(nested_ridge, "_PENALTIES", [0.1])
    rows = rng.normal(size=(400, 5)).cumsum(axis=1)
    fitted = nested_ridge.fit_nested_ridge(np.cov(rows.T, bias=True), np.eye(5)[:, 3:], 400, 1e-9)
    for target, column in enumerate((3, 4)):
        expected = Ridge(0.1 * 400).fit(rows[:, :column], rows[:, column]).coef_
        assert fitted.coefficients[:, target] == pytest.approx(np.pad(expected, (0, 5 - column)))


def test_a_stored_forest_says_what_scikit_learn_does(rng):
    rows = rng.normal(size=(600, 4)).round(1).astype(np.float32)
    forest = ExtraTreesClassifier(8, min_samples_leaf=2, random_state=0)
    forest.fit(rows[:300], rng.integers(3, size=300))
    assert ExtraTrees.of(forest).trees.sums(rows) == pytest.approx(forest.predict_proba(rows))


@pytest.mark.parametrize("child", [0, 1, -3])
def test_a_tree_that_loops_or_leads_nowhere_is_refused(child):
    with pytest.raises(ValueError, match="loops"):
        TreeArrays(np.array([0]), np.array([0]), np.zeros(1), np.array([[-1, child]]), np.eye(2))


def test_boosting_finds_a_sharp_limit(rng):
    rows = rng.uniform(size=(1500, 4)).astype(np.float32)
    codes = (rows[:, 1] > 0.3) * (1 + (rows[:, 2] > 0.6))
    predicted = (
        BoostedTrees.fit(LabelledFeatures(rows[:500], codes[:500], 4))
        .scores(rows[500:])
        .argmax(axis=1)
    )
    assert np.mean(predicted == codes[500:]) > 0.98


def test_the_lssvm_is_kernel_ridge_on_the_directions_that_matter(rng):
    rows = rng.normal(size=(300, 6)).astype(np.float32)
    codes = (rows[:, 0] * rows[:, 1] > 0).astype(int)
    machine = LSSVMClassifier.fit(LabelledFeatures(rows, codes, 6))
    stretch = np.linalg.norm(machine.metric, axis=1)
    assert stretch[:2].min() > 1.5 * stretch[2:].max()
    kernel, targets = Matern(np.sqrt(3))(machine.points), 4 * np.eye(2)[codes]
    ridge = KernelRidge(0.01, kernel="precomputed").fit(kernel, targets - targets.mean(axis=0))
    expected = ridge.predict(kernel) + targets.mean(axis=0)
    assert softmax(machine.scores(rows), 1) == pytest.approx(softmax(expected, 1), abs=1e-5)


@given(st.lists(st.integers(2, 40), min_size=2, max_size=4), st.integers(1, 30), st.booleans())
def test_every_split_can_learn_every_class_and_tests_on_other_rows(counts, distinct, in_order):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    values = rng.integers(distinct, size=(len(codes), 1)).astype(float)
    block = Block(("a",), np.arange(len(codes)), values, np.zeros(values.shape, np.int8))
    names = tuple("pqrs"[: len(counts)])
    for train, test in Examples(block, codes, codes >= 0, names, None, None, in_order).splits(4):
        assert not (train.used & test.used).any()
        assert all(inner.counts.all() for inner, _ in [(train, test), *train.splits()])
