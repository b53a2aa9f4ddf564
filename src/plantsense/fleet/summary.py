"""The end of a run: one table in the terminal, and the same as a page that links the reports."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from plantsense.fleet.output_folder import OutputFolder
from plantsense.fleet.records import ModelRecord, Outcome
from plantsense.reports.page import Badge, Link, Listing, Page, Section, Tile
from plantsense.reports.rendering import write_page
from plantsense.text import counted
from plantsense.verdict import Level, Verdict

_OUTCOME_LEVELS: dict[Outcome, Level] = {Outcome.FAILED: "bad", Outcome.KEPT: "doubtful"}


def text_summary(records: Mapping[str, ModelRecord]) -> str:
    rows = [("model", "job", "outcome", "level", "verdict of the model in force, and remarks")]
    for name, record in records.items():
        first, *others = filter(None, [record.verdict, *record.reasons, record.remark])
        rows.append((name, record.job, record.outcome, record.verdict and record.level, first))
        rows += [("", "", "", "", text) for text in others]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    lines = ["  ".join([*map(str.ljust, row, widths), row[-1]]) for row in rows]
    return "\n".join([_headline(records), "", *lines])


def write_index(title: str, records: Mapping[str, ModelRecord], output: OutputFolder) -> None:
    """What needs attention comes first."""
    names = sorted(records, key=lambda name: _urgency(records[name]))
    header = ["Model", "Job", "Outcome", "Level", "Verdict", "Remark", "Not taken"]
    listing = Listing(header, [_cells(name, records[name], output) for name in names])
    worst = records[names[0]]
    page = Page(
        kind="Fleet",
        title=title,
        verdict=Verdict(
            "bad" if worst.outcome == Outcome.FAILED else worst.level, _headline(records)
        ),
        tiles=[
            Tile(name.capitalize(), str(count), "")
            for name, count in _outcome_counts(records).items()
        ],
        sections=[Section("Models", "Verdicts are of the models in force.", [listing])],
    )
    write_page(page, output.index)


def _headline(records: Mapping[str, ModelRecord]) -> str:
    outcomes = ", ".join(
        f"{count} {outcome}" for outcome, count in _outcome_counts(records).items()
    )
    unfit = sum(record.level == "bad" for record in records.values() if record.verdict)
    warning = f" Not fit for use, by its own test: {counted(unfit, 'model')}." if unfit else ""
    return f"{counted(len(records), 'model')}: {outcomes}.{warning}"


def _outcome_counts(records: Mapping[str, ModelRecord]) -> dict[Outcome, int]:
    counts = Counter(record.outcome for record in records.values())
    return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}


def _urgency(record: ModelRecord) -> tuple[bool, ...]:
    return (
        record.outcome != Outcome.FAILED,
        record.level != "bad",
        record.level != "doubtful",
        record.outcome != Outcome.KEPT,
    )


def _cells(name: str, record: ModelRecord, output: OutputFolder) -> list[str | Link | Badge]:
    def link(text: str, path: Path) -> Link | None:
        return Link(text, path.relative_to(output.folder).as_posix()) if path.is_file() else None

    return [
        link(name, output.report(name)) or name,
        record.job,
        Badge(record.outcome, _OUTCOME_LEVELS.get(record.outcome, "good")),
        Badge(record.level, record.level) if record.verdict else "",
        " ".join([record.verdict, *record.reasons]),
        record.remark,
        link("refit", output.candidate(name, ".html")) or "",
    ]
