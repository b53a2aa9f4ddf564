"""A step test on the pH tank, a controller learned from it, and its trial beside a PID."""

from pathlib import Path

from plantsense.io.writing import write_table
from plantsense.plants.ph_tank import PhTank

TITLE = "pH tank: learn a controller from a step test, and run it beside a tuned PID"
MODELS = {
    "ph-controller": {"job": "controller", "files": "ph-steps.csv", "controlled": "pH"}
    | {"manipulated": "base", "limits": [0, 30], "setpoint": 7}
}


def write(folder: Path) -> list[list[str]]:
    write_table(PhTank().step_test(steps=60), folder / "ph-steps.csv")
    write_table(PhTank(seed=1).step_test(steps=60, acid=(15.0, 18.0)), folder / "ph-loads.csv")
    write_table(PhTank().titration(), folder / "ph-batch.csv")
    roles = "--controlled pH --manipulated base --limits 0 30 --setpoint 7"
    return [
        f"fit controller ph-steps.csv {roles} -o ph.psm --report ph.html".split(),
        ["simulate", "ph.psm", "--plant", "ph-tank", "--report", "ph-trial.html"],
    ]
