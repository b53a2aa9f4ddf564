import numpy as np
from sklearn.model_selection import KFold

from plantsense.methods.calibration import best_temperature
from plantsense.methods.validation import make_folds, sample


def test_a_count_gives_consecutive_blocks_within_each_class():
    y = np.array([0, 0, 0, 0, 1, 1, 2])
    folds = make_folds(2, y[:, None], y, np.arange(7), by_class=True)
    assert [test.tolist() for _, test in folds] == [[0, 1, 4], [2, 3, 5]]
    assert all(6 in train for train, _ in folds)


def test_given_folds_follow_the_rows_into_a_sample():
    y, kept = np.zeros(1000), sample(1000, 100)
    first, second = make_folds(KFold(2), y[:, None], y, kept, by_class=False)
    assert kept[first[1]].max() < 500 <= kept[first[0]].min()
    assert len(first[1]) + len(second[1]) == 100


def test_the_temperature_of_overconfident_scores_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert 17 < best_temperature(20 * logits, codes) < 23
