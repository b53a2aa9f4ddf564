"""The fuzzy multi-model against one LS-SVR, on 500 training rows and the 80 that follow."""

import argparse
from pathlib import Path

import numpy as np

from plantsense.methods import LSSVR, FuzzyLSSVR
from plantsense.plants.mill import simulate_mill

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, nargs="?", help="the folder that holds debutanizer/")
parser.add_argument("--runs", type=int, default=10, help="simulated mills")
args = parser.parse_args()


def mill(seed: int) -> np.ndarray:
    """The paper's four inputs and the fineness, every 20 minutes."""
    tags = simulate_mill(580 * 20, seed)
    return np.column_stack([tags[t] for t in ("SI101", "TI102", "PDI103", "TI104", "fineness")])[
        ::20
    ]


def compare(title: str, tables: list[np.ndarray]) -> None:
    """ARV is 1 - R²: 0 is perfect, and 1 is no better than the test rows' own mean."""
    models = {
        "one LS-SVR": LSSVR(),
        "disjoint clusters": FuzzyLSSVR(overlap=1),
        "overlapping clusters": FuzzyLSSVR(),
    }
    print(f"{title:34}median ARV  wins  clusters")
    single = None
    for name, model in models.items():
        arv, clusters = [], []
        for table in tables:
            model.fit(table[:500, :-1], table[:500, -1])
            arv.append(1 - model.score(table[500:580, :-1], table[500:580, -1]))
            clusters.append(len(model.centres_) if isinstance(model, FuzzyLSSVR) else 1)
        single = single or arv
        wins = "" if arv is single else f"{np.less(arv, single).sum()}/{len(tables)}"
        print(f"  {name:32}{np.median(arv):10.3f}{wins:>6}{np.median(clusters):10g}")


compare("Simulated mill", [mill(seed) for seed in range(args.runs)])
if args.data:
    column = np.loadtxt(args.data / "debutanizer" / "debutanizer_data.txt", skiprows=5)
    starts = range(0, len(column) - 579, 200)
    compare("Debutanizer, later rows", [column[start:] for start in starts])
    rng = np.random.default_rng(0)
    compare("Debutanizer, rows drawn at random", [rng.permutation(column) for _ in starts])
