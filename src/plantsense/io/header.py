"""Finding the names, units and descriptions among the rows above the data."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median_high
from unicodedata import normalize

from plantsense.data.names import plain
from plantsense.data.units import conversion, is_known_unit
from plantsense.errors import PlantsenseError
from plantsense.io import vendors
from plantsense.io.cells import FORMULA
from plantsense.io.dates import TIME_OF_DAY, is_date, shape_of
from plantsense.io.sheets import Row

_NUMBER = re.compile(r"[<>(]?\s*[-+−]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[-)%]?")
_UNIT = re.compile(vendors.UNIT_SYMBOL)
_SURELY_UNIT = re.compile(r"[/%°º℃\[]|^(?:deg|bar|kPa|psi)")
_NAME_LABELS = ("tag", "tags", "tagname", "name", "位号")
_COLUMNS_JUDGED = 60


@dataclass(frozen=True)
class Header:
    """The lists have an entry for each column."""

    names: Row
    units: Row
    descriptions: Row
    written: Row  # the row of names as it stands in the file
    start: int = 0  # the first row of data
    skipped: tuple[Row, ...] = ()  # titles and notes above the names

    @classmethod
    def of(cls, names: Row) -> "Header":
        return cls(names, [""] * len(names), [""] * len(names), names)


def find_header(rows: list[Row], given: range | None = None) -> Header:
    """From the first rows of a sheet, of which `given` are known to be the header.

    The names are empty if there is no header.
    """
    filled = [_extent(row) for row in rows]
    if not any(filled):
        raise PlantsenseError("It is empty.")
    if given and not any(filled[given.start : given.stop]):
        raise PlantsenseError(f"It has no names in row {given.stop}; check --header-rows.")
    width = max(filled)
    padded = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    if given is None and (known := _vendor_header(padded)) is not None:
        start, at, near = known
    else:
        start, at, near = _find_rows(padded) if given is None else _given_rows(padded, given)
    skipped = tuple(
        row
        for n, row in enumerate(rows[: start if at is None else at])
        if any(row) and n not in near
    )
    if at is None:
        return replace(Header.of([""] * width), start=start, skipped=skipped)
    usual = median_high([extent for extent in filled[start:] if extent] or [0])
    if len(rows[at]) < usual and all(rows[at][1:]) and given is None:
        raise PlantsenseError(
            f"Line {at + 1} names {len(rows[at])} columns but the rows have {usual} cells; "
            "if numbers have decimal commas, save the file with semicolons between cells, "
            "or else give --header-rows."
        )
    width = max(filled[at], min(len(rows[at]), width), usual)
    header = _combined({row: padded[row][:width] for row in near}, at, given or range(0))
    return replace(header, start=start, skipped=skipped)


def times_across(rows: list[Row]) -> int | None:
    """The first row of a table that lies on its side, with a column for each time."""
    if _vendor_header(rows):
        return None
    rows = [[cell.strip() for cell in row[1:_COLUMNS_JUDGED]] for row in rows[:30]]
    dates = [sum(map(is_date, row)) for row in rows]
    filled = [sum(map(bool, row)) for row in rows]
    across = [n for n, count in enumerate(dates) if count > max(2, 0.6 * filled[n])]
    plain_rows = [n for n, count in enumerate(dates) if filled[n] > 2 and not count]
    if not 0 < len(across) <= 3 or not plain_rows or plain_rows[-1] < across[-1]:
        return None
    # Above a table, a row may give the date on which each tag's recording began. Then the date is
    # the same all along, and no row of different times of day follows.
    moments = {*zip(*rows[across[0] : across[0] + 2], strict=False)}
    times = {(day, hour[:8] if re.match(TIME_OF_DAY, hour) else "") for day, hour in moments}
    is_one_time = sum(is_date(day) for day, _ in times) <= dates[across[0]] / 2
    return None if is_one_time or any(dates[across[-1] + 1 :]) else across[0]


def starts_table(before: Row, row: Row, after: Row, first_name: str) -> bool:
    """Whether a row is a header: words that name a time, or follow a title or a gap."""
    cells = [cell.strip() for cell in row[:_COLUMNS_JUDGED] if cell.strip()]
    kinds = [_kind(shape_of(cell)) for cell in cells]
    if len(cells) < 2 or "d" in kinds or kinds.count("n") >= kinds.count("t"):
        return False
    if _names_a_time(cells) or cells[0] == first_name or re.fullmatch(r"\[.+\]", "".join(before)):
        return True
    is_apart = sum(bool(cell.strip()) for cell in before) <= 1
    return is_apart and is_data_row(after) and len(cells) == _extent(after[:_COLUMNS_JUDGED])


def is_other_header(header: Header, before: Row, row: Row, after: Row) -> bool:
    """Whether a row below the header belongs to one that differs from it."""
    cells = [cell.strip() for cell in row]
    units = [*zip(header.units, (cell.strip("[]()") for cell in cells), strict=True)]
    if any(old and is_known_unit(new) and conversion(old, new) != (1, 0) for old, new in units):
        return _is_unit_row(cells, below=True)
    if not starts_table(before, row, after, header.written[0]):
        return False
    if cells[0] == header.written[0] != "":
        return True
    # A header may come again with all its rows, and with the settings above it.
    words = {*" ".join(header.names + header.units).split(), "Value"}
    is_setting = any(cells[0] == each[0] for each in header.skipped)
    return not is_setting and not words.issuperset(" ".join(cells[1:]).split())


def is_data_row(row: Row) -> bool:
    if row and is_date(row[0].strip()):
        return True
    kinds = [_kind(shape_of(cell.strip())) for cell in row[:_COLUMNS_JUDGED]]
    return "d" in kinds or kinds.count("n") > kinds.count("t")


def _extent(row: Row) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


@lru_cache(4096)
def _kind(cell: str) -> str:
    """A letter: empty, date, number, known bad-reading text, or other text."""
    if not cell:
        return " "
    if is_date(cell):
        return "d"
    if _NUMBER.fullmatch(cell) or re.match(TIME_OF_DAY, cell):
        return "n"
    return "b" if re.match(vendors.OUTAGE, cell) or re.match(vendors.MISSING, cell) else "t"


class _CellKinds:
    """The kinds of the cells of each row, and what the columns hold further down."""

    def __init__(self, rows: list[Row]) -> None:
        width = len(rows[0])
        judged = [n for n in range(width) if n < _COLUMNS_JUDGED or n >= width - 5]
        shapes = (shape_of("\0".join([row[n] for n in judged])) for row in rows)
        self.kinds = ["".join(map(_kind, shape.split("\0", len(judged) - 1))) for shape in shapes]
        lower = [row for row in self.kinds if "d" in row or "n" in row]
        lower = lower[len(lower) // 3 :]
        cells = "".join(lower)
        counts = [Counter(cells[n :: len(judged)]) for n in range(len(judged))]
        self.dates = [
            n for n, c in enumerate(counts) if c["d"] > max(c["n"] + c["t"], len(lower) / 4)
        ]
        self.values = [n for n, c in enumerate(counts) if c["n"] + c["b"] > c["t"] + c["d"]]
        self.used = [judged[n] for n, c in enumerate(counts) if c[" "] < len(lower)] or judged
        # A pair of a time and a value needs only one name.
        usual = sum(c[" "] < len(lower) / 2 for c in counts) - max(len(self.dates) - 1, 0)
        self.needed = max(usual / 2, 1)

    def is_data(self, row: int) -> bool:
        if self.dates:
            return any(self.kinds[row][n] == "d" for n in self.dates)
        return self._among_values(row, "n") > self._among_values(row, "t")

    def is_full(self, row: int) -> bool:
        return len(self.kinds[row].replace(" ", "")) >= self.needed

    def is_wordy(self, row: int) -> bool:
        """Whether it has words where the data has numbers, as a row of units has."""
        return self._among_values(row, "t") > 0 == self._among_values(row, "n")

    def _among_values(self, row: int, kind: str) -> int:
        return sum(self.kinds[row][n] == kind for n in self.values)


def _find_rows(rows: list[Row]) -> tuple[int, int | None, list[int]]:
    """The first row of data, the row of names if there is one, and the rows that go with it."""
    pattern, numbers = _CellKinds(rows), range(len(rows))
    data = [n for n in numbers if pattern.is_data(n)]
    heads = [n for n in numbers if "t" in pattern.kinds[n] and pattern.is_full(n) and n not in data]
    first = rows[data[0]] if data and not pattern.dates else [""]
    if _names_a_time(first) or _numbers_the_columns(first):
        heads.append(data.pop(0))
    # A date or a few figures in the title are not yet the data, which comes as a run of rows.
    runs = (n for k, n in enumerate(data) if pattern.is_full(n) and data[k + 2 : k + 3] == [n + 2])
    sure = next(runs, data[-1] if data else len(rows))
    heads = sorted(n for n in heads if n < sure)
    if not heads:
        return next(filter(pattern.is_full, data), 0), None, []
    # A summary above the table has a header too, with rows of its own below it.
    is_timed = [n for n in heads if _names_a_time(rows[n]) and n and not any(rows[n - 1])]
    if pattern.dates and is_timed and any(map(is_data_row, rows[heads[0] : is_timed[-1]])):
        heads = [n for n in heads if n >= is_timed[-1]]
    at = max(heads, key=lambda n: _name_score(rows[n], pattern.used))
    is_start = pattern.is_data if pattern.dates else lambda n: not pattern.is_wordy(n)
    start = next((n for n in numbers[at + 1 :] if any(rows[n]) and is_start(n)), len(rows))
    top = next((n + 1 for n in range(at, -1, -1) if not any(rows[n])), 0)
    near = range(max(top, at - 2), start)
    return start, at, [n for n in near if n in heads or (n >= at - 1 and any(rows[n]))]


def _vendor_header(rows: list[Row]) -> tuple[int, int | None, list[int]] | None:
    """The same, for a file whose settings above the header look too much like data."""
    marks = {vendor.elapsed for vendor in vendors.VENDORS if vendor.elapsed}
    at = next((n for n, row in enumerate(rows) if row and row[0] in marks), None)
    if at is None:
        return None
    return (
        at + 1,
        at,
        [*(n for n in range(at) if rows[n] and plain(rows[n][0]) in vendors.UNIT), at],
    )


def _given_rows(rows: list[Row], given: range) -> tuple[int, int | None, list[int]]:
    """The same, where the user has named the header's rows. A row of units may still follow."""
    if not given:
        return next((n for n, row in enumerate(rows) if is_data_row(row)), 0), None, []
    near = [n for n in given if n < len(rows)]
    near += [n for n in range(len(rows)) if n == given.stop and _is_unit_row(rows[n], below=True)]
    return near[-1] + 1, given.start, near


def _names_a_time(row: Row) -> bool:
    return any(vendors.ONLY_TIME.fullmatch(plain(cell)) for cell in row[:_COLUMNS_JUDGED])


def _numbers_the_columns(row: Row) -> bool:
    cells = [cell.removesuffix(".0") for cell in row[not row[0] :]]
    return len(cells) > 3 and any(cells == [str(n + k) for n in range(len(cells))] for k in (0, 1))


def _name_score(row: Row, used: list[int]) -> float:
    """How much a row looks like the names: distinct, beside a "Time", and not units or prose."""
    cells = [row[n] for n in used if row[n]]
    if not cells or plain(row[0]) in vendors.UNIT + vendors.DESCRIPTION:
        return -1
    words = {cell for cell in cells if _kind(cell) in "tb" or cell.isdigit()}
    labelled = _names_a_time(row) or plain(row[0]) in _NAME_LABELS
    tag_like = sum(bool(re.fullmatch(r"\S*[^\W\d]\S*\d\S*", cell)) for cell in cells) / len(used)
    comment = bool(re.match(r"#\w|sep=", row[0]))
    covered = (len(words) + (not row[0] and 0 in used)) / len(used)
    generic = all(plain(cell) in vendors.VALUE for cell in cells[1:])
    units = _are_units(row) * (0.3 + sum(map(bool, map(_SURELY_UNIT.search, cells))) / len(cells))
    return covered + 0.3 * labelled + 0.5 * tag_like - 0.6 * comment - 0.01 * generic - units


def _are_units(row: Row) -> bool:
    cells = [cell.strip("[]()") for cell in row[1:] if cell]
    marked = any(map(_SURELY_UNIT.search, row[1:]))
    return marked and sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _combined(rows: dict[int, Row], at: int, given: range) -> Header:
    """The header whose names are in row `at`, with what the rows around it add."""
    header = Header.of([_tidy(name) for name in rows[at]])
    header.names[0] = header.names[0].removeprefix("# ")
    for number, row in rows.items():
        if number != at and not row[0].startswith("#"):
            header = _with_row(header, [*map(_tidy, row)], number - at, number in given)
    return replace(_with_units_apart(header), written=rows[at])


def _with_row(header: Header, cells: Row, below: int, is_given: bool) -> Header:
    names = header.names
    if _is_unit_row(cells, below > 0):
        units = ["" if plain(cell) in vendors.UNIT else cell.strip("[]()") for cell in cells]
        return replace(header, units=units)
    if plain(cells[0]) in vendors.DESCRIPTION:
        return replace(header, descriptions=cells)
    if below == -1 and _repeats(names):
        return replace(header, names=_qualified(_spread(cells, names), names))
    if is_given or (below == 1 and _repeats(names) and not _repeats(_qualified(names, cells))):
        return replace(header, names=_qualified(_spread(names, cells), cells))
    fills_gaps = any(cell and not name for cell, name in zip(cells[1:], names[1:], strict=True))
    fills_gaps |= below == -1 and not names[0] and _names_a_time(cells[:1])
    if abs(below) == 1 and fills_gaps and not any(map(_NUMBER.fullmatch, cells)):
        return (
            _with_groups(header, names, cells) if below > 0 else _with_groups(header, cells, names)
        )
    if not any(header.descriptions) and _is_prose(cells, names):
        return replace(header, descriptions=cells)
    return header


def _with_groups(header: Header, upper: Row, lower: Row) -> Header:
    """Two rows, where headings in the upper one are merged over several names in the lower."""
    groups = _spread(upper, lower)
    sizes = Counter(groups)
    is_single = [bool(top) and sizes[top] == 1 for top in upper]
    columns = [*zip(is_single, upper, lower, _qualified(groups, lower), strict=True)]
    return replace(
        header,
        names=[top if single else both for single, top, _, both in columns],
        descriptions=[bottom if single else "" for single, _, bottom, _ in columns],
    )


def _spread(headings: Row, names: Row) -> Row:
    """A merged heading is saved in its first column alone. It holds for the names that follow."""
    spread = headings[:1]
    for heading, name, before in zip(headings[1:], names[1:], names, strict=False):
        is_after_time = _names_a_time([spread[-1]]) or not before
        spread.append(heading or ("" if is_after_time or not name else spread[-1]))
    return spread


def _is_unit_row(row: Row, below: bool) -> bool:
    return plain(row[0]) in vendors.UNIT or _are_units(row) or (below and _are_short_units(row))


def _are_short_units(row: Row) -> bool:
    cells = [cell for cell in row[1:] if cell]
    return bool(cells) and all(_UNIT.fullmatch(cell.strip("[]()")) for cell in cells)


def _is_prose(row: Row, names: Row) -> bool:
    cells = [cell for cell in row[1:] if cell]
    return len(set(cells)) > max(len([name for name in names[1:] if name]) / 2, 1)


def _repeats(names: Row) -> bool:
    named = [name for name in names if name]
    return len(set(named)) < len(named) or [plain(name) for name in named[1:]] == ["value"]


def _qualified(groups: Row, names: Row) -> Row:
    return [f"{group} {name}".strip() for group, name in zip(groups, names, strict=True)]


def _tidy(cell: str) -> str:
    return re.sub(f"^'({FORMULA}.*)|^'(.*)'$", r"\1\2", " ".join(normalize("NFC", cell).split()))


def _with_units_apart(header: Header) -> Header:
    """Move the unit out of "FI101 [t/h]", unless it is what tells two columns apart."""
    names, units = [*header.names], [*header.units]
    splits = [_name_and_unit(name) for name in names]
    uses = Counter(name for name, _ in splits)
    for column, (name, unit) in enumerate(splits):
        if unit:
            names[column], units[column] = name if uses[name] == 1 else names[column], unit
    for column in range(1, len(names)):
        if units[column] and units[column - 1] and names[column - 1] and not names[column]:
            heading = _name_and_unit(names[column - 1])[0]  # merged over one quantity in two units
            names[column] = "" if _names_a_time([heading]) else f"{heading} [{units[column]}]"
    return replace(header, names=names, units=units)


def _name_and_unit(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(.*\S)\s*(?:\[([^\[\]]+)\]|\(([^()]+)\))", text)
    unit = match and (match[2] or match[3]).strip()
    # "Pump (A)" and "Temp[2]" are names.
    if match and unit and (_UNIT.fullmatch(unit) or match[2]) and not re.fullmatch(r"\d+", unit):
        return (text, "") if match[3] in ("A", "B", "C") else (match[1], unit)
    return text, ""
