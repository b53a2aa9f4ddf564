"""Engineering units, and the conversion between two of them where that is certain."""

import math
import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple
from unicodedata import normalize

_POUND, _FOOT, _US_GALLON, _PSI, _BTU = 0.45359237, 0.3048, 3.785411784e-3, 6894.757293168, 1055.056
_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9}
_PRESSURES = {
    "Pa:hkM": 1,
    "bar:m": 1e5,
    "psi": _PSI,
    "atm": 101_325,
    "mmHg torr": 133.3224,
    "inHg": 3386.389,
    "mmH2O mmWC mmWS": 9.80665,
    "inH2O inWC": 249.0889,
    "kg/cm2 kgf/cm2": 98_066.5,
}
# For each dimension, the spellings of each unit and its size. Prefixes follow a colon.
# A ton and a gallon differ between countries, so each is a dimension of its own.
_SIZES: dict[str, dict[str, float]] = {
    "mass": {
        "g:numk": 1e-3,
        "t:k tonne tonnes": 1e3,
        "lb:k lbs lbm": _POUND,
        "ston shortton": 2000 * _POUND,
        "lton longton": 2240 * _POUND,
    },
    "ton": {"ton tons": 1},
    "volume": {
        "m3 cum": 1,
        "L:umhk l:umhk litre liter litres liters dm3": 1e-3,
        "cm3 cc": 1e-6,
        "ft3 cf": _FOOT**3,
        "usgal": _US_GALLON,
        "impgal ukgal": 4.54609e-3,
        "bbl:k": 42 * _US_GALLON,
    },
    "gallon": {"gal:k": 1},
    "normal volume": {"Nm3:k": 1, "NL": 1e-3},
    "standard volume": {"Sm3:k": 1},
    "standard cubic foot": {"scf:k": 1},
    "length": {"m:numck": 1, "in inch": _FOOT / 12, "ft": _FOOT},
    "area": {"m2": 1, "cm2": 1e-4, "ft2": _FOOT**2},
    "time": {
        "s:um sec:m secs second seconds": 1,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
    },
    "amount": {"mol:umk": 1},
    "energy": {"J:kMG": 1, "Wh:kMG": 3600, "cal:kMG": 4186.8, "Btu": _BTU, "MMBtu": 1e6 * _BTU},
    "energy/time": {"W:mkMG": 1},
    "apparent power": {"VA:kM": 1},
    "reactive power": {"var:kM": 1},
    "voltage": {"V:umk": 1},
    "current": {"A:umk amp amps": 1},
    "conductance": {"uS": 1e-6, "mS": 1e-3},
    "frequency": {"Hz:k": 1},
    "revolution": {"r rev": 1},
    "force": {"N:mkM": 1},
    "torque": {"Nm:k": 1},
    "viscosity": {"Pas:m": 1, "cP": 1e-3},
    "pressure": _PRESSURES,
    "ratio": {"% percent pct": 1e-2, "‰": 1e-3, "ppm": 1e-6, "ppb": 1e-9},
    "mass/mass": {"wt% %wt %w/w mass% %m/m": 1e-2, "ppmw": 1e-6},
    "volume/volume": {"vol% %vol %v/v": 1e-2, "ppmv": 1e-6},
    "amount/amount": {"mol% %mol": 1e-2},
}
# Each with the kelvins in a degree, and those at its zero.
_TEMPERATURES = {
    "K kelvin degK °K": (1, 0),
    "°C degC C celsius degreesC gradC": (1, 273.15),
    "°F degF F fahrenheit degreesF": (5 / 9, 459.67 * 5 / 9),
}
_ABBREVIATIONS = {
    "tph": "t/h",
    "tpd": "t/d",
    "stph": "ston/h",
    "pph": "lb/h",
    "kpph": "klb/h",
    "lpm": "L/min",
    "lph": "L/h",
    "gpm": "gal/min",
    "gph": "gal/h",
    "usgpm": "usgal/min",
    "bpd": "bbl/d",
    "cfm": "ft3/min",
    "scfm": "scf/min",
    "scfh": "scf/h",
    "rpm": "rev/min",
}
# These keep their meaning however their letters are written: no litre holds a megagram.
_IN_ANY_CASE = _ABBREVIATIONS | {
    unit.casefold(): unit
    for unit in ("mg/L", "mg/mL", "mg/dm3", "mg/g", "mg/kg", "mg/Nm3", "mg/Sm3", "mS/cm", "uS/cm")
}
# All in capitals or all in small letters, these have one plausible meaning in a plant.
_IN_ONE_CASE = {
    written: unit
    for unit in ("mg/m3", "mL/min", "mN/m", "mJ/cm2", "mW/cm2")
    for written in (unit.upper(), unit.lower())
}
# Megalitre or millilitre; megagram, milligram or million gallons; nanolitre or normal litre.
_AMBIGUOUS = {"ML", "MG", "nL"}
_RATIOS = {"mass/mass", "volume/volume", "amount/amount"}


class Unit(NamedTuple):
    """A value in this unit is `value * size + zero` in the base unit of its dimension."""

    dimension: str
    size: float
    zero: float = 0


# Rare in plants, so they count only when written just so: "mpa" and "MPA" are megapascals.
_RARE = {"mPa": Unit("pressure", 1e-3), "mJ": Unit("energy", 1e-3), "pA": Unit("current", 1e-12)}


class _Symbols(NamedTuple):
    exact: dict[str, Unit]
    folded: dict[str, set[Unit]]  # by the symbol in small letters
    milli_or_mega: dict[str, str]  # likewise: "m" or "M", if the symbol has that prefix


def conversion(from_unit: str, to_unit: str) -> tuple[float, float] | None:
    """The factor and offset that turn `from_unit` into `to_unit`, or None if that is not certain.

    Example:
        >>> conversion("t/h", "kg/h"), conversion("degC", "°C"), conversion("barg", "bar")
        ((1000.0, 0.0), (1.0, 0.0), None)
    """
    first, second = _compact(from_unit), _compact(to_unit)
    if first == second:
        return 1.0, 0.0
    old, new = _parse(first), _parse(second)
    if not old or not new:
        return (1.0, 0.0) if _are_spelled_alike(first, second) else None
    # "MPA" beside "mPa" may be the same unit, written in capitals.
    is_guessed = not all(_has_both_cases(t) or t in _symbols().exact for t in (first, second))
    if is_guessed and old != new and first.casefold() == second.casefold():
        return None
    dimensions = {old.dimension, new.dimension}
    if len(dimensions) > 1 and not ("ratio" in dimensions and dimensions & _RATIOS):
        return None
    return _rounded(old.size / new.size), _rounded((old.zero - new.zero) / new.size)


def is_known_unit(text: str) -> bool:
    return _parse(_compact(text)) is not None


def _are_spelled_alike(first: str, second: str) -> bool:
    """Case does not matter, except that m is milli and M is mega."""
    if first.casefold() != second.casefold() or {first[0], second[0]} == {"m", "M"}:
        return False
    return not any(
        {one[0], other[0]} == {"m", "M"}
        for one, other in zip(first.split("/"), second.split("/"), strict=True)
        if _has_both_cases(one) and _has_both_cases(other)
    )


def _has_both_cases(text: str) -> bool:
    return text not in (text.lower(), text.upper())


def _rounded(number: float) -> float:
    return float(f"{number:.14g}")


def _compact(text: str) -> str:
    """Without spaces, dots and brackets, and with one form of each symbol."""
    text = normalize("NFKC", text.replace("º", "°").replace("˚", "°")).replace("μ", "u")
    return re.sub(r"[\s._·*^()\[\]]", "", text.replace(" per ", "/"))


def _parse(text: str) -> Unit | None:
    text = _IN_ONE_CASE.get(text) or _IN_ANY_CASE.get(text.casefold(), text)
    if unit := _lookup(text):
        return unit
    if match := re.fullmatch(r"(?i)(.+?)(g|gauge|a|abs)", text):
        unit = _lookup(match[1])
        if unit and unit.dimension == "pressure":
            return Unit(f"pressure {match[2][0].lower()}", unit.size)
    parts = [unit for part in text.split("/") if (unit := _lookup(part))]
    if len(parts) <= text.count("/"):
        return None
    dimension = "/".join(unit.dimension for unit in parts)
    return Unit(dimension, parts[0].size / math.prod(unit.size for unit in parts[1:]))


def _lookup(symbol: str) -> Unit | None:
    """Control systems often write in one case, which is accepted where only one unit fits."""
    symbols, small = _symbols(), symbol.casefold()
    if symbol in symbols.exact:
        return symbols.exact[symbol]
    if len(fits := symbols.folded.get(small, set())) != 1:
        return None
    has_other_prefix = not symbol.startswith(symbols.milli_or_mega.get(small, ""))
    # "mWh" may be what it says or a slip for "MWh", so it converts to neither.
    if symbol in _AMBIGUOUS or (has_other_prefix and _has_both_cases(symbol)):
        return Unit(f"ambiguous {small}", 1)
    return next(iter(fits))


@cache
def _symbols() -> _Symbols:
    exact, milli_or_mega = {}, dict[str, str]()
    for dimension, sizes in _SIZES.items():
        for spellings, size in sizes.items():
            for spelling in spellings.split():
                symbol, _, prefixes = spelling.partition(":")
                exact[symbol] = Unit(dimension, size)
                exact |= {p + symbol: Unit(dimension, _PREFIXES[p] * size) for p in prefixes}
                milli_or_mega |= {(p + symbol).casefold(): p for p in prefixes if p in "mM"}
    for spellings, (size, zero) in _TEMPERATURES.items():
        exact |= dict.fromkeys(spellings.split(), Unit("temperature", size, zero))
    folded = defaultdict(set)
    for symbol, unit in exact.items():
        folded[symbol.casefold()].add(unit)
    return _Symbols(exact | _RARE, folded, milli_or_mega)
