"""Grading margins with and without PCA. Red wine (Cortez et al., 2009) stands in for tea."""

import argparse
from pathlib import Path

import numpy as np

from plantsense.methods import PCABackprop

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds wine-quality/")
parser.add_argument("--draws", type=int, default=50)
args = parser.parse_args()

path = args.data / "wine-quality" / "winequality-red.csv"
table = np.unique(np.loadtxt(path, delimiter=";", skiprows=1), axis=0)
X, grades = table[:, :-1], table[:, -1].astype(int)
rng = np.random.default_rng(0)


def like_the_paper() -> tuple[np.ndarray, np.ndarray]:
    """Four samples of each grade to train on, and one to test."""
    drawn = [rng.choice(np.flatnonzero(grades == k), 5, replace=False) for k in np.unique(grades)]
    return np.ravel([five[:4] for five in drawn]), np.array([five[4] for five in drawn])


def seventy_percent() -> list[np.ndarray]:
    return np.split(rng.permutation(len(X)), [int(0.7 * len(X))])


# The paper's network has no weight decay, so the small trial has next to none.
trials = [
    ([like_the_paper() for _ in range(args.draws)], {"decay": 1e-6, "epochs": 1000}),
    ([seventy_percent() for _ in range(max(1, args.draws // 10))], {}),
]
print("training rows   PCA  inputs  accuracy  margin")
for splits, settings in trials:
    for variance in (None, 0.85):
        results = []
        for train, test in splits:
            model = PCABackprop(variance, **settings).fit(X[train], grades[train])
            accuracy, margin = model.score(X[test], grades[test]), model.margin(X[test]).mean()
            results.append((len(model.components_), accuracy, margin))
        inputs, accuracy, margin = np.mean(results, axis=0)
        used = "yes" if variance else "no"
        print(f"{len(train):13}{used:>6}{inputs:8.1f}{accuracy:10.3f}{margin:8.3f}")
