"""How numbers and states are written in cells."""

from unicodedata import normalize

import numpy as np
import polars as pl

from plantsense.errors import AmbiguityError
from plantsense.io.vendors import OUTAGE, UNIT_SYMBOL

# Text that a spreadsheet would run. Writing puts an apostrophe before it, and reading takes it off.
FORMULA = r"'*[=+\-@\t\r]"
DURATION = r"^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
DETECTION_LIMIT = r"^(?:[<>]=?|[≤≥])\s*"
# Without a space, only units that cannot be part of a grade such as 2A.
_UNIT = rf"(?: {UNIT_SYMBOL}|%|°[CF]?|[kmM]?(?:W|Wh|V|Pa|bar|Hz)|mA|pp[mb]|rpm|[km]g(?:/\w+)?)"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is one or a thousand
_SURELY = {
    ".": r"^[<>+-]?[\d ,']*\.\d+(?:[eE][+-]?\d+)?$|^[+-]?\d{1,3}(?:,\d{3}){2,}$",
    ",": r"^[<>+-]?[\d .'\x{a0}\x{202f}]*,\d+(?:[eE][+-]?\d+)?$|^[+-]?\d{1,3}(?:\.\d{3}){2,}$",
}
_RESPELLINGS = (
    (r"""^=?["'](.*)["']$""", "$1"),
    (DETECTION_LIMIT + "|^'|^[$€£¥] ?| ?€$", ""),
    (rf"^([^a-zA-Z]*\d(?:[eE][+-]?\d+)?){_UNIT}$", "$1"),
    (r"^[−–]", "-"),
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2"),
    (r"(\d)[ '’](\d{3})\b", "$1$2"),
    (r"(\d)[ '’](\d{3})\b", "$1$2"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)
_WORDS_UNIFIED = 500


def comma_columns(sample: pl.DataFrame, separator: str, decimal: str | None) -> set[str]:
    """The text columns with a decimal comma, judged by their own cells, or else by the file's."""
    texts = sample.select(pl.col(pl.String))
    if decimal or not texts.width:
        return set(texts.columns if decimal == "," else ())
    cells = pl.concat(texts.get_columns()).str.strip_chars()
    if separator != ";" and not cells.str.contains(",", literal=True).any():
        return set()
    cells = cells.str.replace(rf"(\d){_UNIT}$", "$1")

    def found(pattern: str) -> np.ndarray:
        return cells.str.contains(pattern).fill_null(False).to_numpy().reshape(texts.width, -1)

    either = found(_EITHER)
    points, commas = ((found(_SURELY[mark]) & ~either).sum(axis=1) for mark in ".,")
    if not points.any() and not commas.any():
        with_comma = either & found(",")
        whole = found(r"^[+-]?\d{3}$").any(axis=1, keepdims=True)
        doubtful = either & whole if separator == ";" else with_comma
        if doubtful.any():
            raise AmbiguityError(
                f"The number {cells[int(doubtful.argmax())]} could have decimals or thousands; "
                "give the decimal mark with --decimal.",
                {"A decimal comma": {"decimal": ","}, "A decimal point": {"decimal": "."}},
            )
        return set(texts.columns if with_comma.any() else ())
    comma = np.where(points + commas > 0, commas > points, commas.sum() > points.sum())
    return {name for name, has_comma in zip(texts.columns, comma, strict=True) if has_comma}


def plain_numbers(cells: pl.Expr, comma: bool) -> pl.Expr:
    """The quick reading of the cells that hold an ordinary number; the rest are null."""
    if comma:
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def to_numbers(cells: pl.Series, comma: bool = False) -> pl.Series:
    """Numbers however they are spelled. An empty cell is null, and any other text is NaN."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64)
    cells = cells.str.strip_chars()
    numbers = pl.select(plain_numbers(pl.lit(cells), comma)).to_series()
    rows = unread_rows(cells, numbers)
    if len(rows):
        odd = cells.gather(rows)
        spellings = odd.unique()
        numbers.scatter(rows, odd.replace_strict(spellings, _respelled(spellings, comma)))
    return numbers.alias(cells.name)


def unread_rows(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """The positions of the cells that hold something but gave no finite number."""
    return (cells.is_not_null() & numbers.is_finite().ne_missing(True)).arg_true()


def _respelled(cells: pl.Series, comma: bool) -> pl.Series:
    text = pl.first().str.normalize("NFKC")
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace_all(pattern, replacement)
    steps, text = cells.to_frame().lazy().select(text), pl.first()
    for group, mark in (",.", ".,"):
        grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:\{group}\d{{3}})+(?:\{mark}\d*)?$")
        if (mark == ",") != comma:
            grouped &= ~text.str.contains(_EITHER)
        steps = steps.select(
            pl.when(grouped).then(text.str.replace_all(rf"\{group}", "")).otherwise(text)
        )
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return (
        steps.select(pl.when(number.is_finite()).then(number).when(text != "").then(np.nan))
        .collect()
        .to_series()
    )


def to_hours(cells: pl.Series) -> pl.Series:
    """Durations such as 100:15 or 7:30:00.5, in hours. Other cells are null."""
    parts = cells.str.strip_chars().str.extract_groups(DURATION).struct.unnest().cast(pl.Float64)
    hours, minutes, seconds = parts.get_columns()
    return hours + minutes / 60 + seconds.fill_null(0) / 3600


def units_in(cells: pl.Series) -> pl.Series:
    """The unit that follows the number in each cell, or null."""
    cells = cells.str.normalize("NFKC").str.strip_chars(" \t\"'")
    return cells.str.extract(rf"\d({_UNIT})$").str.strip_chars()


def to_states(cells: pl.Series) -> pl.Series:
    """Text as it was meant: trimmed, without a guarding apostrophe, and null for an outage."""
    spellings = cells.drop_nulls().unique()
    trimmed = (
        spellings.str.replace_all("\0", "", literal=True).str.strip_chars().str.normalize("NFC")
    )
    states = trimmed.str.replace(f"^'({FORMULA})", "$1")
    states = states.set((states == "") | states.str.contains(OUTAGE), None)
    return cells if states.equals(spellings) else cells.replace(spellings, states)


def is_blank(cells: pl.Series) -> bool:
    return not cells.count() or (cells.dtype == pl.String and not cells.str.contains(r"\S").any())


def has_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.contains(r"\S").fill_null(False)


def is_mostly_words(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    # A quick answer for most columns of names. The words true and false are numbers.
    named = cells.str.contains(r"^\p{L}") & ~cells.str.contains("(?i)^(?:true|false)")
    if named.sum() > cells.count() / 2:
        return True
    numbers = to_numbers(cells)
    return numbers.is_nan().sum() > numbers.count() / 2


class Spellings(dict[str, str]):
    """Typed words vary: "Fouling", "fouling" and "Fouling." all become the commonest."""

    def unified(self, words: pl.Series) -> pl.Series:
        counts = words.drop_nulls().alias("word").value_counts()
        if counts.height > _WORDS_UNIFIED:
            return words
        ranked = counts.sort("count", "word", descending=[True, False])["word"]
        usual = {word: self.setdefault(self._key(word), word) for word in ranked}
        changes = {word: each for word, each in usual.items() if word != each}
        return words.replace(changes) if changes else words

    @staticmethod
    def _key(word: str) -> str:
        key = " ".join(normalize("NFKC", word).split()).removesuffix(".")
        return key.casefold() if len(key) > 2 else key  # CO is not Co
