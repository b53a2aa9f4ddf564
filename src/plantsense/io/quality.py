"""Quality columns: which readings they mark as bad."""

import re

import polars as pl

from plantsense.data.names import plain
from plantsense.errors import AmbiguityError, PlantsenseError
from plantsense.io import vendors
from plantsense.io.vendors import Vendor

BAD, UNCERTAIN = "bad quality", "uncertain quality"
_GOOD_EVERYWHERE = 192


def apply_quality(
    cells: pl.Series, codes: pl.Series, name: str, scheme: Vendor | None
) -> pl.Series:
    """The cells as text, with a reason in place of each whose quality is not good."""
    codes = codes.cast(pl.String)
    problems = {code: _problem(code.strip(), name, scheme) for code in codes.drop_nulls().unique()}
    if not any(problems.values()):
        return cells
    reasons = codes.replace_strict(problems, default=None, return_dtype=pl.String)
    return reasons.fill_null(cells.cast(pl.String)).alias(cells.name)


def looks_like_quality(codes: pl.Series, good_share: float) -> bool:
    """Whether these are quality marks, and not grades or states that share the name."""
    marks = codes.cast(pl.String).str.strip_chars().drop_nulls()
    good = marks.str.contains(r"(?i)^(good|192(\.0)?$)").sum()
    all_bad = len(marks) > 0 and marks.str.contains("(?i)^bad").all()
    return good > good_share * len(marks) or (all_bad and not good_share)


def _problem(code: str, name: str, scheme: Vendor | None) -> str | None:
    if plain(name) == "questionable":
        return UNCERTAIN if re.match(r"(?i)t|y|-?1", code) else None
    if re.fullmatch(r"-?\d{1,10}([.,]\d*)?([eE]\+?\d\d?)?", code):
        return _coded_problem(int(float(code.replace(",", "."))), name, scheme)
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}", code):
        return _coded_problem(int(code, 16), name, scheme)
    if _is_status(name) and re.fullmatch(r"(?i)-|none|n/?a|null", code):
        return None
    if re.match(vendors.UNCERTAIN_WORDS, code):
        return UNCERTAIN
    if any(re.match(each, code) for each in (vendors.BAD_WORDS, vendors.OUTAGE, vendors.MISSING)):
        return BAD
    # A lab's status column has words of its own, such as "Approved".
    if not code or re.match(vendors.GOOD_WORDS, code) or _is_status(name):
        return None
    raise PlantsenseError(
        f"The word {code!r} in column {name!r} is not known as a good or a bad quality; "
        "write Good or Bad in its place, or give --quality ignore."
    )


def _is_status(name: str) -> bool:
    return plain(name) in ("status", "flag", "状态")


def _coded_problem(code: int, name: str, scheme: Vendor | None) -> str | None:
    if scheme is None and code != _GOOD_EVERYWHERE:
        schemes = {f"As in {each}": {"quality": each} for each in vendors.SCHEMES}
        raise AmbiguityError(
            f"The code {code} in column {name!r} means different things to different systems; "
            + vendors.HOW_TO_SAY,
            schemes | {"Ignore the quality": {"quality": "ignore"}},
        )
    if scheme is None or code in scheme.good:
        return None
    return UNCERTAIN if code in scheme.uncertain else BAD
