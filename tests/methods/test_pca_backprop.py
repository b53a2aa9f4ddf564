import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from plantsense.methods import PCABackprop
from plantsense.methods.pca_backprop import _forward, _gradients


@pytest.mark.parametrize("variance", [0.5, 0.85, 0.99])
def test_components_are_those_of_scikit_learn(variance):
    X, y = load_wine(return_X_y=True)
    ours = PCABackprop(variance, epochs=1).fit(X, y).components_
    assert_allclose(abs(ours), abs(PCA(variance).fit(scale(X)).components_), atol=1e-9)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=shape) for shape in [(2, 4), (1, 4), (4, 3), (1, 3)]]
    rows, targets, shares = rng.normal(size=(6, 2)), np.eye(3)[[0, 1, 2] * 2], rng.random((6, 1))

    def loss():
        logits = _forward(layers, rows)[1]
        return np.sum(shares * (np.logaddexp(0, logits) - targets * logits))

    for layer, slope in zip(layers, _gradients(layers, rows, targets, shares), strict=True):
        for cell in np.ndindex(layer.shape):
            before = loss()
            layer[cell] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[cell], abs=1e-5)


def test_learns_exclusive_or_with_small_margins_on_the_border():
    X = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    y = X[:, 0] * X[:, 1] > 0
    model = PCABackprop().fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.93
    margins, right = model.margin(X[300:]), model.predict(X[300:]) == y[300:]
    assert margins[~right].mean() < 0.6 < 0.85 < margins[right].mean() <= 1


def test_validation_regularises_noise_more_than_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4))
    signal, noise = (PCABackprop().fit(X, y) for y in (X[:, 0] > 0, rng.integers(2, size=120)))
    assert signal.decay_ < noise.decay_
    assert noise.predict_proba(X).max(axis=1).mean() < 0.65
