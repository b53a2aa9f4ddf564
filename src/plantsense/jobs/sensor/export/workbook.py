"""A calculation block as an Excel workbook, in which every output is a live formula."""

import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from plantsense.jobs.sensor.export.block import CalculationBlock
from plantsense.jobs.sensor.export.vectors import CheckVectors
from plantsense.runtime.outputs import STATUS_NAMES

_LAB_ROWS = 200
_DAY, _DAYS_TO_1970 = 86_400e6, 25_569
_HOW_TO_USE = (
    "The sheets Data and Lab hold test vectors. Replace the blue cells with your own data.",
    "Data needs one row for each step. Lab needs the results in the order of their reports.",
    "For more rows, copy the last row down. Keep the grey row, which holds the start values.",
)
# In a formula, [name] is that column's cell in this row, [name^] the one in the row above, and
# [name:] the whole column. [Lab!name:] is a column of another sheet.
_REFERENCE = re.compile(r"\[(?:(\w+)!)?([\w ]+)([\^:]?)\]")
_START_ROW = 2  # Step 1 is in the next row.


class SheetColumn(NamedTuple):
    """It has a `formula` or `values`. `start` is the formula for the row before the first."""

    name: str
    formula: str = ""
    start: str = ""
    values: Sequence[Any] = ()
    title: str = ""
    is_time: bool = False


def workbook(
    block: CalculationBlock, vectors: CheckVectors, remarks: list[str], next_row_share: float
) -> bytes:
    file = BytesIO()
    # Text is never taken for a formula or a link.
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with Workbook(file, options) as book:
        cells = _write_model(book, block, [*remarks, *_HOW_TO_USE])
        sheets = {
            "Data": _data_columns(block, vectors, cells),
            "Lab": _lab_columns(block, vectors, next_row_share),
        }
        _write_sheet(book, "Data", sheets, len(vectors.times))
        _write_sheet(book, "Lab", sheets, _LAB_ROWS)
    return file.getvalue()


def _write_model(
    book: Workbook, block: CalculationBlock, remarks: list[str]
) -> dict[str, list[dict[str, str]]]:
    """Gives the address of each cell, by table, row and field. Each setting becomes a name."""
    sheet, bold = book.add_worksheet("Model"), book.add_format({"bold": True})
    sheet.set_column(0, 12, 18)
    sheet.write_column(0, 0, remarks)
    row, cells = len(remarks), dict[str, list[dict[str, str]]]()
    for name in ("terms", "signals", "inputs", "settings"):
        records, cells[name] = getattr(block, name), []
        sheet.write_row(row + 1, 0, [each.replace("_", " ") for each in records[0]._fields], bold)
        row += 2
        for record in records:
            for column, value in enumerate(record):
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)
            places = (xl_rowcol_to_cell(row, k, True, True) for k in range(len(record)))
            cells[name].append(
                {f: f"Model!{p}" for f, p in zip(record._fields, places, strict=True)}
            )
            row += 1
    for setting, cell in zip(block.settings, cells["settings"], strict=True):
        book.define_name(setting.name, f"={cell['value']}")
    return cells


def _data_columns(
    block: CalculationBlock, vectors: CheckVectors, cells: Mapping[str, list[dict[str, str]]]
) -> list[SheetColumn]:
    def weighted(name: str) -> str:
        return "+".join(f"{c['weight']}*[{name} {k}]" for k, c in enumerate(cells["inputs"], 1))

    def from_lab(name: str) -> str:
        return f"INDEX([Lab!{name}:],[lab row])"

    terms = [
        "*".join([cell["coefficient"], *(f"[{name}]" for name in factors if name)])
        for (_, *factors), cell in zip(block.terms, cells["terms"], strict=True)
    ]
    total = "EXP([total])" if block.is_log else "[total]"
    uncertain = (
        "[missing]+[doubtful]>UncertainAbove,[unsettled^]>0,Proven<1,[age]>StaleSteps,"
        f"ABS([formula]+[bias]-[total])>ClampMargin,{from_lab('set aside')}<>0"
    )
    is_bad = "OR(NOT([on time]),[missing]>BadAbove)"
    is_on_time = f"ABS({_steps_to('[time]')}-[step])<0.5"
    columns = [
        SheetColumn("time", values=_days(vectors.times), is_time=True),
        *(
            SheetColumn(f"input {k}", values=values.tolist(), title=each.tag)
            for k, (each, values) in enumerate(
                zip(block.inputs, vectors.readings.T, strict=True), 1
            )
        ),
        SheetColumn("estimate", f'IF([status]="bad","",MEDIAN(RangeLow,{total},RangeHigh))'),
        SheetColumn("status", f'IF({is_bad},"bad",IF(OR({uncertain}),"uncertain","good"))'),
        SheetColumn("test estimate", values=vectors.outputs.columns["estimate"].tolist()),
        SheetColumn("test status", values=[STATUS_NAMES[each] for each in vectors.outputs.status]),
        SheetColumn("step", "[step^]+1", "0"),
        SheetColumn("on time", f"IF(ISNUMBER([time]),{is_on_time},FALSE)"),
        SheetColumn("formula", "+".join(["Intercept", *terms])),
        SheetColumn("lab row", "MATCH([step],[Lab!used from step:],1)"),
        SheetColumn("age", f"[step]-{from_lab('last sample step')}"),
        SheetColumn("bias", f"{from_lab('level')}+{from_lab('recent')}*EXP(-[age]/FadeSteps)"),
        SheetColumn("total", "MEDIAN(ClampLow,[formula]+[bias],ClampHigh)"),
        SheetColumn("missing", weighted("missing")),
        SheetColumn("doubtful", weighted("doubtful")),
        SheetColumn(
            "unsettled",
            "MEDIAN(0,[unsettled^]+IF([missing]>UncertainAbove,1,-1),SettlingSteps)",
            "SettlingSteps",
        ),
    ]
    for signal, cell in zip(block.signals, cells["signals"], strict=True):
        name, number = signal.signal, block.input_of(signal) + 1
        row = f"{_START_ROW}+MAX([step]-ROUND({cell['dead_time_s']}/StepSeconds,0),1)"
        late = f"INDEX([clamped {number}:],{row})-{cell['centre']}"
        time = cell["filter_time_s"]
        kept = f"IF(AND([step]>1,{time}>0),EXP(-StepSeconds/{time}),0)"
        columns.append(SheetColumn(name, f"{kept}*[{name}^]+(1-{kept})*({late})", "0"))
    for number, cell in enumerate(cells["inputs"], 1):
        columns += _input_columns(number, cell)
    return columns


def _input_columns(number: int, cell: Mapping[str, str]) -> list[SheetColumn]:
    reading, held, missing = (f"[{name} {number}]" for name in ("input", "held", "missing"))
    last, repeats = f"[held {number}^]", f"[repeats {number}^]"
    wild = f"OR({reading}<{cell['bad_below']},{reading}>{cell['bad_above']})"
    from_rest = f"MIN(ABS({held}-{cell['rest_low']}),ABS({held}-{cell['rest_high']}))"
    frozen = (
        f"[repeats {number}]>={cell['frozen_after_steps']},{from_rest}>{cell['rest_tolerance']}"
    )
    doubtful = f"IF(OR(AND({frozen}),{held}<>[clamped {number}]),1-{missing},0)"
    return [
        SheetColumn(f"missing {number}", f"IF(ISNUMBER({reading}),IF({wild},1,0),1)"),
        SheetColumn(f"held {number}", f"IF({missing},{last},{reading})", cell["start_value"]),
        SheetColumn(
            f"repeats {number}", f"IF({missing},{repeats},IF({held}={last},{repeats}+1,0))", "-1"
        ),
        SheetColumn(
            f"clamped {number}", f"MEDIAN({cell['clamp_low']},{held},{cell['clamp_high']})"
        ),
        SheetColumn(f"doubtful {number}", doubtful),
    ]


def _lab_columns(
    block: CalculationBlock, vectors: CheckVectors, next_row_share: float
) -> list[SheetColumn]:
    sampled, reported, values = map(list, zip(*vectors.results, strict=True))
    result = "LN(IF([result]>0,[result],LogFloor))" if block.is_log else "[result]"
    is_usable = (
        "AND([result]>=RangeLow,[result]<=RangeHigh,[sample step]>=1,"
        "[sample step]<=MAX([Data!step:]),[first step]-[sample step]<=HistorySteps)"
    )
    formula = f"INDEX([Data!formula:],{_START_ROW}+[sample step])"
    fade = "EXP(-([last sample step]-[last sample step^])/FadeSteps)"
    is_small, is_shift = "ABS([error])<=ErrorLimit", "[error]*[set aside^]>0"
    return [
        SheetColumn("sampled", values=_days(vectors.times[sampled]), is_time=True),
        SheetColumn("reported", values=_days(vectors.times[reported]), is_time=True),
        SheetColumn("result", values=values),
        SheetColumn("usable", f"IF(COUNT([sampled],[result])=2,{is_usable},FALSE)"),
        SheetColumn("position", _steps_to("N([sampled])")),
        SheetColumn("next step", "ROUNDUP([position],0)"),
        SheetColumn("sample step", f"[next step]-IF([next step]-[position]>{next_row_share},1,0)"),
        SheetColumn("first step", f"MAX(ROUNDUP({_steps_to('N([reported])')},0),[next step]+1)"),
        SheetColumn("used from step", "MAX([used from step^],IF([usable],[first step],0))", "0"),
        SheetColumn(
            "last sample step",
            "IF([usable],MAX([last sample step^],[sample step]),[last sample step^])",
            "-StartAge",
        ),
        SheetColumn("faded", f"[recent^]*{fade}"),
        SheetColumn("error", f"IF([usable],{result}-{formula}-[level^]-[faded],0)"),
        SheetColumn(
            "level", f"[level^]+[error]*IF({is_small},LevelGain,IF({is_shift},1,0))", "StartLevel"
        ),
        SheetColumn("recent", f"[faded]+IF({is_small},RecentGain*[error],0)", "StartRecent"),
        SheetColumn(
            "set aside",
            f"IF([usable],IF(OR({is_small},{is_shift}),0,[error]),[set aside^])",
            "StartSetAside",
        ),
    ]


def _steps_to(time: str) -> str:
    """Rounded, because a spreadsheet's times are inexact fractions of a day."""
    return f"ROUND(1+({time}-INDEX([Data!time:],{_START_ROW + 1}))*86400/StepSeconds,3)"


def _days(times: np.ndarray) -> list[float]:
    return (times / _DAY + _DAYS_TO_1970).tolist()


def _write_sheet(
    book: Workbook, name: str, sheets: Mapping[str, list[SheetColumn]], rows: int
) -> None:
    sheet, grey = book.add_worksheet(name), book.add_format({"bg_color": "#E8E8E8"})
    bold = book.add_format({"bold": True})
    letters = {
        (title, column.name): xl_col_to_name(k)
        for title, columns in sheets.items()
        for k, column in enumerate(columns)
    }

    def resolved(formula: str, row: int) -> str:
        def address(match: re.Match[str]) -> str:
            other, column, kind = match.groups()
            letter = letters[other or name, column]
            place = f"${letter}:${letter}" if kind == ":" else f"{letter}{row - (kind == '^')}"
            return f"{other}!{place}" if other else place

        return "=" + _REFERENCE.sub(address, formula)

    sheet.freeze_panes(1, 1)
    sheet.set_row(_START_ROW - 1, None, grey)
    for k, column in enumerate(sheets[name]):
        style = {"num_format": "yyyy-mm-dd hh:mm:ss"} if column.is_time else {}
        style |= {"font_color": "#0000C0"} if column.values else {}
        sheet.set_column(k, k, 20 if column.is_time else 14, book.add_format(style))
        sheet.write_string(0, k, column.title or column.name, bold)
        # With no stored value, a spreadsheet must calculate each formula when it opens the file.
        if column.start:
            sheet.write_formula(_START_ROW - 1, k, f"={column.start}", grey, "")
        for row in range(_START_ROW, _START_ROW + rows) if column.formula else ():
            sheet.write_formula(row, k, resolved(column.formula, row + 1), None, "")
        sheet.write_column(_START_ROW, k, [None if x != x else x for x in column.values])
