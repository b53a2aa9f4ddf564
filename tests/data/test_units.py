"""Conversions against the factors in NIST Special Publication 811."""

import pytest

from plantsense.data.units import conversion


@pytest.mark.parametrize(
    ("value", "old", "expected", "new"),
    [
        (1.02, "kW", 1020, "W"),
        (1, "MW", 1e9, "mW"),
        (1, "t/h", 1000, "KG/HR"),
        (1, "ston/h", 0.9071847, "tph"),
        (1, "lb/min", 7.559873e-3, "kg/s"),
        (1, "m³/h", 16.66667, "l/min"),
        (1, "US gpm", 6.309020e-5, "m3/s"),
        (1, "gpm", 60, "gal/h"),
        (1, "psig", 6.894757, "kPa(g)"),
        (1, "kgf/cm²", 0.980665, "bar"),
        (980, "mbar", 0.098, "MPA"),
        (212, "deg F", 100, "℃"),
        (20, "°C", 293.15, "K"),
        (1, "%", 10_000, "ppm"),
        (5, "mg/kg", 5, "ppm"),
        (1, "mg/L", 1000, "µg/l"),
        (1, "mS/cm", 1000, "uS/cm"),
        (1, "Btu/h", 0.2930711, "W"),
        (1, "lb/ft3", 16.01846, "kg/m3"),
    ],
)
def test_conversions(value, old, expected, new):
    factor, offset = conversion(old, new)
    assert value * factor + offset == pytest.approx(expected, rel=1e-6)
    factor, offset = conversion(new, old)
    assert expected * factor + offset == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize(
    "pair", ["degC °C", "m3/h M3/HR", "t/h tonne/hour", "NTU ntu", "% wt%", "rpm r/min", "x x"]
)
def test_two_spellings_of_one_unit(pair):
    assert conversion(*pair.split()) == (1, 0)


@pytest.mark.parametrize(
    "pair",
    ["t/h m3/h", "barg bar", "psig psia", "ton/h t/h", "gpm l/min", "Nm3/h m3/h", "wt% vol%",
     "mg/L ppm", "mw kW", "ML/d m3/d", "NTU FNU", "mOhm MOhm", "t/ t/h"],
)  # fmt: skip
def test_no_conversion_where_it_is_not_certain(pair):
    assert conversion(*pair.split()) is None
