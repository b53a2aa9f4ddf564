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
        (1, "MPa", 1e9, "mPa"),
        (1, "kPa(g)", 1e6, "mPa(g)"),
        (1, "Pa·s", 1000, "mPa·s"),
        (1, "J", 1000, "mJ"),
        (1, "N/m", 1000, "mN/m"),
        (1, "uA", 1e6, "pA"),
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


@pytest.mark.parametrize(
    "unit",
    ["MPa", "kPa", "Pa", "MPa(g)", "mbar", "mPa·s", "MJ/kg", "MWh", "MVA", "mV", "mA", "mm", "mg/L",
     "mg/kg", "mg/m3", "mg/Nm3", "mmol/L", "mL/min", "mS/cm", "uS/cm", "mN/m", "mJ/cm2", "mW/cm2"],
)  # fmt: skip
def test_a_unit_written_in_one_case_has_its_only_plausible_meaning(unit):
    assert conversion(unit.upper(), unit) == conversion(unit.lower(), unit) == (1, 0)


@pytest.mark.parametrize(
    "pair", ["Mpa MPa", "Mg/L mg/l", "mBar mbar", "Min min", "Ml/d ML/d", "CFU/ML cfu/mL"]
)
def test_an_odd_case_that_leaves_no_doubt(pair):
    assert conversion(*pair.split()) == (1, 0)


@pytest.mark.parametrize(
    "pair",
    ["Mg/h t/h", "MG/H t/h", "MG kg", "Mg/m3 kg/m3", "MPa·s cP", "mPA kPa", "mWh kWh", "mVAr kvar",
     "Mbar bar", "Mm m", "Ml L", "mn kN", "nL NL", "pA Pa", "mS ms", "V/mOhm V/MOhm",
     "MPA mPa", "mpa mPa", "MW/M2 mW/m2", "MN/M MN/m"],
)  # fmt: skip
def test_no_conversion_where_the_case_leaves_doubt(pair):
    assert conversion(*pair.split()) is None
