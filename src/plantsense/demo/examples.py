"""Running every example in one folder."""

import shlex
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from plantsense.demo import furnace, mill, ph
from plantsense.errors import PlantsenseError

EXAMPLES = (mill, furnace, ph)
_COMMANDS = "demo-commands.txt"


def run_examples(folder: Path, run: Callable[[list[str]], object]) -> Path:
    """Write each example's files, show and `run` its commands, and return the folder used."""
    folder = _claim(folder).resolve()
    with chdir(folder), Path(_COMMANDS).open("w", encoding="utf-8") as record:
        for example in EXAMPLES:
            print(f"\n== {example.TITLE} ==")
            for words in example.write(Path()):
                line = shlex.join(["plantsense", *words])
                print(f"\n$ {line}", flush=True)
                print(line, file=record)
                run(words)
    print(f"\nThe files are in {folder}. Open these reports in a browser:")
    for report in sorted(folder.glob("*.html")):
        print(f"  {report}")
    return folder


def _claim(folder: Path) -> Path:
    """A folder that holds other files gets one inside it, so that none of them is overwritten."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / _COMMANDS).exists():
            return _claim(folder / "plantsense-demo")
        (folder / _COMMANDS).touch()
    except OSError as fault:
        raise PlantsenseError(f"Cannot write in {folder}: {fault.strerror}.") from fault
    return folder
