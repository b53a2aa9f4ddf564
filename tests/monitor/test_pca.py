"""The classic statistics against scikit-learn's PCA."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from plantsense import Monitor


def test_the_score_is_the_larger_of_t2_and_spe_over_their_limits(frame, steady, watch):
    rows = steady(2300)
    rows[2200:, 3] += 4
    monitor = Monitor(method="pca").fit(frame(rows[:2000]))
    scaled = StandardScaler().fit(rows[:2000]).transform(rows)
    pca = PCA(0.9).fit(scaled[:2000])
    scores = pca.transform(scaled[2000:])
    t2 = (scores**2 / (pca.explained_variance_ * 1999 / 2000)).sum(axis=1)
    errors = scaled[2000:] - pca.inverse_transform(scores)
    statistics = np.column_stack([t2, (errors**2).sum(axis=1)])

    outputs = watch(monitor, rows[2000:])
    limits = monitor.fitted_.engine.limits
    np.testing.assert_allclose(outputs["score"], (statistics / limits).max(axis=1), rtol=1e-6)
    assert outputs["suspects"][205:].str.starts_with("T3").all()
