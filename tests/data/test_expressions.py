import numpy as np
import pytest

from plantsense import PlantsenseError
from plantsense.data.expressions import Expression, parse_derived

nan = np.nan
COLUMNS = {
    "A": np.array([4.0, 0.0, nan]),
    "Mill.PLC1.B": np.array([2.0, 0.0, 1.0]),
    "%, Acid": np.array([1.0, 2.0, 3.0]),
    "µ": np.array([1.0, 1.0, 1.0]),
    "Mode": np.array(["Auto", "Manual", None], object),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A / Mill.PLC1.B", [2, nan, nan]),
        ("µ / A", [0.25, nan, nan]),
        ("-A^2 + 2 * `%, Acid`", [-14, 4, nan]),
        ("1 < '%, Acid' <= 2", [0, 1, 0]),
        ("A > 1 AND not Mill.PLC1.B = 0", [1, 0, nan]),
        ("A > 1 | µ > 1", [1, 0, nan]),
        ("A > 1 and µ > 1", [0, 0, 0]),
        ("µ > 0 and A > 1", [1, 0, nan]),
        ("A > 1 or µ > 0", [1, 1, 1]),
        ("not (µ > 1 and Mode == 'Auto')", [1, 1, 1]),
        ("2 < µ < A", [0, 0, 0]),
        ('Mode == "auto"', [1, 0, nan]),
        ("Mode not in ('Auto', 'Cascade')", [0, 1, nan]),
        ("where(A > 1, sqrt(A), max(µ, 3, A))", [2, 3, nan]),
        ("µ * 9 ** 9 ** 9", [nan, nan, nan]),
    ],
)
def test_values(text, expected):
    np.testing.assert_array_equal(Expression(text).evaluate(COLUMNS), expected)


@pytest.mark.parametrize(
    "text",
    [
        *("__import__('os').getcwd()", "A.real()", "[x for x in A]", "lambda: A", "A[0]", "A;A"),
        *("A >", "", "1 + 2", "sqrt(A, A)", "A # B", "A is µ", "Mode > 1", 'A == "on"'),
        *("(" * 500 + "A" + ")" * 500, "-" * 1900 + "A", "A + " * 999 + "A"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(text):
    with pytest.raises(PlantsenseError):
        Expression(text).evaluate(COLUMNS)


def test_derived_tags():
    name, formula = parse_derived("high = A >= Mill.PLC1.B + A")
    assert (name, formula.tags) == ("high", ("A", "Mill.PLC1.B"))
    for wrong in ("A / B", "A == B", "A >= B", "= A"):
        with pytest.raises(PlantsenseError, match="write it like"):
            parse_derived(wrong)
