"""How files were understood, what the reader asks about them, and what is wrong with each tag."""

from typing import Any

import polars as pl

from plantsense.data.table import TIME, tags_of
from plantsense.errors import AmbiguityError, PlantsenseError
from plantsense.inspection.result import Inspection, inspect
from plantsense.inspection.summary import extent, remarks
from plantsense.io.writing import as_cells
from plantsense.text import counted, percent
from plantsense.verdict import Verdict
from plantsense.workbench.folder import Folder
from plantsense.workbench.tables import LoadedTable

_ROWS, _COLUMNS = 4, 30
FINDINGS = "findings"


def preview(loaded: LoadedTable) -> dict[str, Any]:
    """The first rows and the last, since a wrong order of dates may show only there."""
    table, about = loaded.table, getattr(loaded.table, "about", None)
    ends = table if table.height <= _ROWS else pl.concat([table.head(_ROWS - 1), table.tail(1)])
    cells = pl.DataFrame([as_cells(c).cast(pl.String) for c in ends[:, :_COLUMNS]])
    size = counted(table.height, "row")
    return {
        "size": f"{size} of {counted(len(tags_of(table)), 'tag')}" if about else size,
        "notes": about.notes if about else [],
        "header": cells.columns,
        "units": [about.units.get(name, "") if about else "" for name in cells.columns],
        "rows": cells.rows(),
        "skips_rows": table.height > _ROWS,
        "has_times": TIME in table.columns,
    }


def question(fault: PlantsenseError, prefix: str, folder: Folder) -> dict[str, Any]:
    """Each answer has the choices that it sets, whose keys begin with `prefix`."""
    answers = fault.answers if isinstance(fault, AmbiguityError) else {}
    return {
        "question": folder.shortened(str(fault)),
        "answers": [
            {"label": label, "set": {prefix + key: value for key, value in options.items()}}
            for label, options in answers.items()
        ],
    }


def inspection_of(loaded: LoadedTable) -> Inspection:
    return loaded.worked_out.get(FINDINGS, lambda: inspect(loaded.table))


def findings(loaded: LoadedTable) -> dict[str, Any]:
    found = inspection_of(loaded)
    tags = [
        {
            "name": tag.name,
            "figures": [tag.low, tag.median, tag.high],
            "shares": [percent(s) if s else "" for s in (tag.bad_share, tag.missing_share)],
            "remarks": "; ".join(remarks(tag, found.rows)),
            "faults": sorted(tag.faults),
        }
        for tag in found.tags
    ]
    return {"verdict": verdict_facts(found.verdict), "extent": extent(found), "tags": tags}


def verdict_facts(verdict: Verdict) -> dict[str, Any]:
    return {"level": verdict.level, "headline": str(verdict), "reasons": [*verdict.reasons]}
