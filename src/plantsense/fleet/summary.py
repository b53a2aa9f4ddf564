"""The end of a run: one table in the terminal, and the same as a page that links the reports."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from plantsense.fleet.records import Outcome, Record
from plantsense.fleet.store import Store
from plantsense.reports.page import Badge, Link, Listing, Page, Section, Tile
from plantsense.reports.rendering import write_page
from plantsense.text import counted
from plantsense.verdict import Level, Verdict

_TESTS = {"good": "passed", "doubtful": "doubtful", "bad": "failed"}
_LOOKS: dict[Outcome, Level] = {Outcome.FAILED: "bad", Outcome.KEPT: "doubtful"}


def text_summary(records: Mapping[str, Record]) -> str:
    rows = [("model", "job", "outcome", "verdict of the model in force, and remarks")]
    for name, record in records.items():
        first, *others = [text for text in (record.verdict, record.remark) if text]
        rows += [(name, record.job, record.outcome, first), *(("", "", "", o) for o in others)]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = ["  ".join([*map(str.ljust, row, widths), row[3]]) for row in rows]
    return "\n".join([_headline(records), "", *lines])


def write_index(title: str, records: Mapping[str, Record], store: Store) -> None:
    """What needs attention comes first."""
    names = sorted(records, key=lambda name: _urgency(records[name]))
    header = ["Model", "Job", "Outcome", "Own test", "Verdict", "Remark", "Not taken"]
    listing = Listing(header, [_cells(name, records[name], store) for name in names])
    worst = records[names[0]]
    page = Page(
        kind="Fleet",
        title=title,
        verdict=Verdict(
            "bad" if worst.outcome == Outcome.FAILED else worst.standing, _headline(records)
        ),
        tiles=[Tile(name.capitalize(), str(count), "") for name, count in _tally(records).items()],
        sections=[Section("Models", "Verdicts are of the models in force.", [listing])],
    )
    write_page(page, store.index)


def _headline(records: Mapping[str, Record]) -> str:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in _tally(records).items())
    unfit = sum(record.standing == "bad" for record in records.values() if record.verdict)
    warning = f" Not fit for use, by its own test: {counted(unfit, 'model')}." if unfit else ""
    return f"{counted(len(records), 'model')}: {outcomes}.{warning}"


def _tally(records: Mapping[str, Record]) -> dict[Outcome, int]:
    counts = Counter(record.outcome for record in records.values())
    return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}


def _urgency(record: Record) -> tuple[bool, ...]:
    return (
        record.outcome != Outcome.FAILED,
        record.standing != "bad",
        record.standing != "doubtful",
        record.outcome != Outcome.KEPT,
    )


def _cells(name: str, record: Record, store: Store) -> list[str | Link | Badge]:
    def link(text: str, path: Path) -> Link | None:
        return Link(text, path.relative_to(store.folder).as_posix()) if path.is_file() else None

    return [
        link(name, store.report(name)) or name,
        record.job,
        Badge(record.outcome, _LOOKS.get(record.outcome, "good")),
        Badge(_TESTS[record.standing], record.standing) if record.verdict else "",
        record.verdict,
        record.remark,
        link("refit", store.candidate(name, ".html")) or "",
    ]
