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
from plantsense.fleet.dispatch import Pool, dispatch
from plantsense.fleet.fleet_file import FleetFile
from plantsense.fleet.local_pool import LocalPool
from plantsense.fleet.output_folder import OutputFolder
from plantsense.fleet.pulls import pull_all
from plantsense.fleet.records import ModelRecord, Outcome, TaskResult
from plantsense.fleet.specs import ModelSpec
from plantsense.fleet.summary import write_index
from plantsense.fleet.table_cache import TableCache
from plantsense.fleet.task import FitTask

log = logging.getLogger(__name__)


@dataclass
class FleetRun:
    """`forced` are the models whose refit takes over without a comparison."""

    title: str
    fleet: FleetFile
    output: OutputFolder
    forced: set[str]
    records: dict[str, ModelRecord] = field(default_factory=dict)
    _compared_with: dict[str, bytes | None] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, replace: Sequence[str] = ()) -> Self:
        fleet = FleetFile.load(path)
        forced = {name for pattern in replace for name in _named(pattern, [*fleet.settings.models])}
        return cls(path.name, fleet, OutputFolder(fleet.settings.output), forced)

    @property
    def failed(self) -> list[str]:
        return [name for name, record in self.records.items() if record.outcome == Outcome.FAILED]

    def execute(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        """Fills `records`, in the order of the fleet file, and writes the index."""
        with self.output.opened() as scratch:
            self.fleet.failed_pulls = pull_all(self.fleet.pulls)
            if due := self._due():
                cache = TableCache(scratch, (s for spec in due.values() for s in spec.sources))
                with closing(_pool(min(jobs or cpu_count(), len(due)), scheduler)) as pool:
                    results = dispatch(
                        pool,
                        [*due],
                        lambda name: self._task(due[name], cache),
                        self.fleet.settings.timeout,
                    )
                    self._gather(results, len(due))
            self.records = {name: self.records[name] for name in self.fleet.settings.models}
            write_index(self.title, self.records, self.output)

    def _due(self) -> dict[str, ModelSpec]:
        """The models that need work, those of one export together. The rest get their records."""
        groups: dict[object, list[ModelSpec]] = {}
        for name in self.fleet.settings.models:
            try:
                spec = self.fleet.spec(name)
            except PlantsenseError as fault:
                self._fail(name, fault)
                continue
            record = self.output.record(name)
            is_whole = self.output.report(name).is_file() and name not in self.forced
            if record and record.key == spec.key and is_whole:
                self.records[name] = record.for_later_run()
            else:
                groups.setdefault(spec.sources[0], []).append(spec)
        return {spec.name: spec for group in groups.values() for spec in group}

    def _task(
        self, spec: ModelSpec, cache: TableCache
    ) -> tuple[Callable[..., TaskResult], list[Path]]:
        tables = [cache.file_of(source) for source in spec.sources]
        current = self._compared_with[spec.name] = self.output.current(spec.name)
        record = self.output.record(spec.name)
        training_end = record.training_end if record else None
        extras = [source.extra.name for source in spec.sources if source.extra]
        forced = spec.name in self.forced
        task = FitTask(replace(spec, sources=()), spec.key, extras, current, training_end, forced)
        return task.do, tables

    def _gather(self, results: Iterator[tuple[str, Any]], count: int) -> None:
        for number, (name, result) in enumerate(results, 1):
            compared_with = self._compared_with.pop(name, None)
            if isinstance(result, Exception):
                self._fail(name, result)
            else:
                try:
                    self.output.put(name, result, compared_with)
                    self.records[name] = result.record
                except (PlantsenseError, OSError) as fault:
                    self._fail(name, fault)
            log.info("[%d/%d] %s: %s", number, count, name, self.records[name].outcome)

    def _fail(self, name: str, fault: Exception) -> None:
        earlier = self.output.record(name) or ModelRecord(
            self.fleet.settings.job_of(name), Outcome.FAILED
        )
        self.records[name] = replace(earlier, outcome=Outcome.FAILED, remark=cause_of(fault))


def _named(pattern: str, names: list[str]) -> list[str]:
    if matches := [name for name in names if fnmatchcase(name, pattern)]:
        return matches
    raise unknown_name("model", pattern, names)


def _pool(workers: int, scheduler: str | None) -> Pool:
    if scheduler is None:
        return LocalPool(workers)
    from plantsense.fleet.dask_pool import DaskPool

    return DaskPool(scheduler)


def cause_of(fault: Exception) -> str:
    if isinstance(fault, PlantsenseError):
        return str(fault)
    if isinstance(fault, MemoryError):
        return "Out of memory; use fewer --jobs, tags or rows."
    first_line = str(fault).partition("\n")[0]
    return f"Unexpected {type(fault).__name__}: {first_line}"
