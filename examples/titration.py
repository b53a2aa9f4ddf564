"""Forward and inverse networks for the titration in Table 1 of Chen Xianzhong et al."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from plantsense.methods import ClusteringRBF

SETPOINT = 7.0

seconds, ph = np.loadtxt(Path(__file__).with_name("titration.csv"), delimiter=",", skiprows=1).T
# The table is sorted, so consecutive blocks would hide whole stretches of the curve.
folds = KFold(10, shuffle=True, random_state=0)
forward, inverse = (ClusteringRBF(monotone=True, standardize=False, cv=folds) for _ in range(2))
fixed = ClusteringRBF(2.5, width=2.5, ridge=1e-9, standardize=False)

print("network             centres  fit RMSE  left-out RMSE  monotone")
for name, network, x, y in [
    ("forward, r = 2.5 s", fixed, seconds[:, None], ph),
    ("forward, validated", forward, seconds[:, None], ph),
    ("inverse, validated", inverse, ph[:, None], seconds),
]:
    fit = np.sqrt(np.mean((network.fit(x, y).predict(x) - y) ** 2))
    # The radius is the one chosen on the whole table, so this error is a little optimistic.
    chosen = {"radius": network.radius_, "width": network.width_, "ridge": network.ridge_}
    again = ClusteringRBF(**chosen, monotone=network.monotone, standardize=False)
    left_out = np.sqrt(np.mean((cross_val_predict(again, x, y, cv=LeaveOneOut()) - y) ** 2))
    rises = np.diff(network.predict(np.linspace(x[0], x[-1], 1000))).min() > -1e-9
    print(f"{name:20}{len(network.centres_):7}{fit:10.3f}{left_out:15.3f}{rises!s:>10}")

# The table has few rows on the steep part, where an inverse fitted to it is a staircase. One
# fitted to the forward network, at evenly spaced pH, is smooth there.
dense = np.linspace(seconds[0], seconds[-1], 2000)
levels = np.linspace(ph[0], ph[-1], 400)
taught = ClusteringRBF(monotone=True, max_centres=60, standardize=False, cv=folds)
taught.fit(levels[:, None], np.interp(levels, forward.predict(dense[:, None]), dense))

print("\nDosing time for pH 7")
for name, time in [
    ("interpolating the table", np.interp(SETPOINT, ph, seconds)),
    ("inverse of the table", inverse.predict([[SETPOINT]])[0]),
    ("inverse of the forward network", taught.predict([[SETPOINT]])[0]),
]:
    print(f"  {name:32}{time:6.2f} s, which gives pH {np.interp(time, seconds, ph):.2f}")

# A batch cannot be un-dosed, so each dose is half of what the inverse network says is missing.
print("\nClosed loop, in a tank that needs a share of the table's reagent")
for demand in (0.8, 1.0, 1.2):
    dosed, measured, doses = 0.0, ph[0], 0
    while measured < SETPOINT - 0.05 and doses < 50:
        here, there = taught.predict([[measured], [SETPOINT]])
        dosed, doses = dosed + (there - here) / 2, doses + 1
        measured = np.interp(dosed / demand, seconds, ph)
    print(f"  {demand:4.0%}: pH {measured:.2f} after {doses} doses, {dosed:.2f} s in all")
