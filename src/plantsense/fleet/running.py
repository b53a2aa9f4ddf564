"""One run of a fleet: find what is out of date, have it fitted, and store what comes back."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from joblib import cpu_count

from plantsense.errors import PlantsenseError, unknown_name
from plantsense.fleet.cores import Cores
from plantsense.fleet.dispatch import Pool, dispatch
from plantsense.fleet.plan import Plan
from plantsense.fleet.recipes import Recipe
from plantsense.fleet.records import Outcome, Record, Result
from plantsense.fleet.shelf import Shelf
from plantsense.fleet.store import Store
from plantsense.fleet.summary import write_index
from plantsense.fleet.task import Task

log = logging.getLogger(__name__)


@dataclass
class Run:
    """`forced` are the models whose refit takes over without a comparison."""

    title: str
    plan: Plan
    store: Store
    forced: set[str]
    records: dict[str, Record] = field(default_factory=dict)
    _compared_with: dict[str, bytes | None] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, replace: Sequence[str] = ()) -> Self:
        plan = Plan.load(path)
        forced = {name for pattern in replace for name in _named(pattern, [*plan.settings.models])}
        return cls(path.name, plan, Store(plan.settings.output), forced)

    @property
    def failed(self) -> list[str]:
        return [name for name, record in self.records.items() if record.outcome == Outcome.FAILED]

    def carry_out(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        """Fills `records`, in the order of the fleet file, and writes the index."""
        with self.store.opened() as scratch:
            if due := self._due():
                shelf = Shelf(scratch, (s for recipe in due.values() for s in recipe.sources))
                with closing(_pool(min(jobs or cpu_count(), len(due)), scheduler)) as pool:
                    results = dispatch(pool, [*due], lambda name: self._task(due[name], shelf))
                    self._gather(results, len(due))
            self.records = {name: self.records[name] for name in self.plan.settings.models}
            write_index(self.title, self.records, self.store)

    def _due(self) -> dict[str, Recipe]:
        """The models that need work, those of one export together. The rest get their records."""
        groups: dict[object, list[Recipe]] = {}
        for name in self.plan.settings.models:
            try:
                recipe = self.plan.recipe(name)
            except PlantsenseError as fault:
                self._fail(name, fault)
                continue
            record = self.store.record(name)
            is_whole = self.store.report(name).is_file() and name not in self.forced
            if record and record.key == recipe.key and is_whole:
                self.records[name] = record.recalled()
            else:
                groups.setdefault(recipe.sources[0], []).append(recipe)
        return {recipe.name: recipe for group in groups.values() for recipe in group}

    def _task(self, recipe: Recipe, shelf: Shelf) -> tuple[Callable[..., Result], list[Path]]:
        tables = [shelf.file_of(source) for source in recipe.sources]
        current = self._compared_with[recipe.name] = self.store.current(recipe.name)
        record = self.store.record(recipe.name)
        learned = record.learned if record else None
        task = Task.of(recipe, current, learned, recipe.name in self.forced)
        return task.do, tables

    def _gather(self, results: Iterator[tuple[str, Any]], count: int) -> None:
        for number, (name, result) in enumerate(results, 1):
            compared_with = self._compared_with.pop(name, None)
            if isinstance(result, Exception):
                self._fail(name, result)
            else:
                try:
                    self.store.put(name, result, compared_with)
                    self.records[name] = result.record
                except (PlantsenseError, OSError) as fault:
                    self._fail(name, fault)
            log.info("[%d/%d] %s: %s", number, count, name, self.records[name].outcome)

    def _fail(self, name: str, fault: Exception) -> None:
        earlier = self.store.record(name) or Record(
            self.plan.settings.models[name].job, Outcome.FAILED
        )
        self.records[name] = replace(earlier, outcome=Outcome.FAILED, remark=_cause(fault))


def _named(pattern: str, names: list[str]) -> list[str]:
    if matches := [name for name in names if fnmatchcase(name, pattern)]:
        return matches
    raise unknown_name("model", pattern, names)


def _pool(workers: int, scheduler: str | None) -> Pool:
    if scheduler is None:
        return Cores(workers)
    from plantsense.fleet.cluster import Cluster

    return Cluster(scheduler)


def _cause(fault: Exception) -> str:
    if isinstance(fault, PlantsenseError):
        return str(fault)
    if isinstance(fault, MemoryError):
        return "Out of memory; use fewer --jobs, tags or rows."
    first_line = str(fault).partition("\n")[0]
    return f"Unexpected {type(fault).__name__}: {first_line}"
