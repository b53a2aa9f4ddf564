"""Short commands, which spend most of their time starting."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Race, command, process


def speed(data: Path) -> Iterator[Race]:
    bare = "`import sklearn`", min(process("-c", "import sklearn")[0] for _ in range(5))
    yield Race("`--help`", min(command("--help")[0] for _ in range(5)), *bare)
    imports = "import pandas, sklearn.gaussian_process"
    script = f"`{imports}`", min(process("-c", imports)[0] for _ in range(3))
    with TemporaryDirectory() as name:
        folder = Path(name)
        command("demo", folder)  # The first run compiles.
        yield Race("`demo`", command("demo", folder)[0])
        for model, later in (("mill.psm", "mill-later.csv"), ("furnace.psm", "furnace-today.csv")):
            spent = min(command("predict", folder / model, folder / later)[0] for _ in range(3))
            yield Race(f"`predict` with the demo's `{model}`", spent, *script)
