"""Furnace states: one centre per class against subclasses, on the simulated furnace."""

import numpy as np

from plantsense.methods import SubclassPrototypes
from plantsense.plants.furnace import UNITS, simulate_furnace

TRAINING_ROWS = 3 * 1440

furnace = simulate_furnace(5 * 1440)
X, states = np.column_stack([furnace[tag] for tag in UNITS]), furnace["state"]

print(f"{'model':22}{'centres':>8}{'accuracy':>10}")
for name, radius in [("one centre per class", 1e6), ("subclasses", None)]:
    model = SubclassPrototypes(radius).fit(X[:TRAINING_ROWS], states[:TRAINING_ROWS])
    accuracy = model.score(X[TRAINING_ROWS:], states[TRAINING_ROWS:])
    print(f"{name:22}{len(model.prototypes_):8}{accuracy:10.3f}")
