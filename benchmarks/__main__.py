"""Reproduce the figures in the docs: `python -m benchmarks DATA accuracy|speed [NAME...]`."""

import argparse
import os
import platform
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Race

NAMES = (
    "startup", "reading", "history", "sensor", "monitor", "classifier", "controller", "tuning",
    "methods", "reports", "workbench", "live", "fleet",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("kind", choices=["accuracy", "speed"])
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(NAMES)}")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(NAMES):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    modules = [import_module(f"benchmarks.{name}") for name in asked.names or NAMES]
    runs = (getattr(m, asked.kind)(asked.data) for m in modules if hasattr(m, asked.kind))
    results = (result for run in runs for result in run)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    if asked.kind == "speed":
        header = ["Work", "plantsense", "Peer", "Its time", "Times faster", "Note"]
        print_table(header, map(race_row, results))
    for scores in results:
        print(f"\n## {scores.title}\n")
        print_table(scores.header, scores.rows)


def race_row(race: Race) -> list[str]:
    peer = race.peer_seconds
    versus = ["", ""] if peer is None else [duration(peer), f"{peer / race.seconds:.1f}"]
    return [race.work, duration(race.seconds), race.peer, *versus, race.note]


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 0.1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
