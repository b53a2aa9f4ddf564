"""A fleet beside the same models fitted by one command each, on as many cores."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from joblib import cpu_count

from benchmarks.harness import Race, seconds
from plantsense.data.table import stamps
from plantsense.plants.mill import simulate_mill

MILLS, MINUTES = 8, 30 * 1440


def speed(data: Path) -> Iterator[Race]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        commands = _write_site(folder)

        def run(command: str) -> None:
            words = [sys.executable, "-m", "plantsense", *command.split()]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)

        with ThreadPoolExecutor(cpu_count()) as pool:
            apart = seconds(lambda: list(pool.map(run, commands)))
        yield Race(
            f"`fleet`, {MILLS} sensors and {MILLS} monitors with reports, a month of minutes",
            seconds(lambda: run("fleet fleet.toml")),
            "one `fit` command each, side by side",
            apart,
        )
        yield Race("`fleet` again, with nothing changed", seconds(lambda: run("fleet fleet.toml")))


def _write_site(folder: Path) -> list[str]:
    """The export, the lab sheet and the fleet file. Gives the commands for the same models."""
    plant = pl.DataFrame(stamps(np.arange(MINUTES) * 60_000_000 + 1_700_000_040_000_000))
    lines, commands = ['[defaults]\nfiles = "plant.csv"'], []
    for mill in range(MILLS):
        tags, target = f"M{mill}_*", f"fineness{mill}"
        columns = pl.DataFrame(simulate_mill(MINUTES, seed=mill))
        plant = plant.hstack(columns.drop("fineness").rename(f"M{mill}_{{}}".format))
        plant = plant.with_columns(columns["fineness"].alias(target))
        sensor = {"target": target, "lab": "lab.csv"}
        for job, own in (("sensor", sensor), ("monitor", {})):
            name, options = f"{job}{mill}", {"tags": tags, **own}
            lines += [f"[models.{name}]", f'job = "{job}"']
            lines += [f'{key} = "{value}"' for key, value in options.items()]
            words = " ".join(f"--{key} {value}" for key, value in options.items())
            commands.append(f"fit {job} plant.csv {words} -o {name}.psm --report {name}.html")
    qualities = pl.selectors.starts_with("fineness")
    plant.drop(qualities).write_csv(folder / "plant.csv", float_precision=3)
    plant.select("time", qualities)[::240].write_csv(folder / "lab.csv", float_precision=2)
    (folder / "fleet.toml").write_text("\n".join(lines))
    return commands
