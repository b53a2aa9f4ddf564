"""Normal or faulty, for each Tennessee Eastman fault: σ = 0.7 against five swarms."""

import argparse
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
from sklearn.preprocessing import StandardScaler

from plantsense.methods import PNN, SwarmPNN
from plantsense.methods.swarm import INERTIA

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds tep-braatz/")
parser.add_argument("--faults", type=int, nargs="+", default=range(1, 22))
parser.add_argument("--plot", type=Path, help="write the convergence curves to this HTML file")
args = parser.parse_args()


def read(stem: str) -> np.ndarray:
    return np.loadtxt(args.data / "tep-braatz" / f"{stem}.dat")


def show(label: object, shares: np.ndarray, digits: int = 1) -> None:
    print(f"{label:>8}" + "".join(f"{100 * share:11.{digits}f}" for share in shares))


normal = read("d00").T
scaled = StandardScaler().fit(normal).transform
swarms = {name: SwarmPNN(name, standardize=False) for name in INERTIA}
models = {"0.7": PNN(0.7, standardize=False), **swarms}
accuracies, histories = [], []

print("Test accuracy, %\n   fault" + "".join(f"{name:>11}" for name in models))
for fault in args.faults:
    faulty, test = read(f"d{fault:02}"), scaled(read(f"d{fault:02}_te")[:320])
    X, y = scaled(np.vstack([normal, faulty])), np.repeat([0, 1], [len(normal), len(faulty)])
    accuracies.append([m.fit(X, y).score(test, np.repeat([0, 1], 160)) for m in models.values()])
    # A search that stopped early keeps its last value.
    histories.append(
        [np.pad(m.history_, (0, 101 - len(m.history_)), "edge") for m in swarms.values()]
    )
    show(fault, accuracies[-1])
show("mean", np.mean(accuracies, axis=0))

curves = np.mean(histories, axis=0)
print("\nBest validated accuracy, %\n    step" + "".join(f"{name:>11}" for name in swarms))
for step in (0, 1, 2, 5, 10, 20, 100):
    show(step, curves[:, step], digits=2)
if args.plot:
    lines = [go.Scatter(y=curve, name=name) for name, curve in zip(swarms, curves, strict=True)]
    axes = {"xaxis_title": "step", "yaxis_title": "best validated accuracy, mean over faults"}
    go.Figure(lines).update_layout(**axes).write_html(args.plot)
