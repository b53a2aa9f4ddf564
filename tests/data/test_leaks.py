import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.signal import lfilter

from plantsense import PlantsenseError
from plantsense.data.leaks import find_leaks, is_copy, refuse_leaks


def noise(rng, rows, tags):
    return {f"T{n}": rng.normal(50, 5, rows).round(2) for n in range(tags)}


@pytest.mark.parametrize(("rows", "tags"), [(30, 3), (30, 300), (2000, 100)])
@pytest.mark.parametrize("target", ["product", "loss", "yield"])
def test_a_balance_of_rounded_figures(rows, tags, target):
    rng = np.random.default_rng(rows)
    feed = rng.normal(100, 10, rows)
    product = feed - rng.normal(8, 1, rows)
    third = {"yield": 100 * product / feed} if target == "yield" else {"loss": feed - product}
    sheet = {name: x.round(2) for name, x in {"feed": feed, "product": product, **third}.items()}
    y = sheet.pop(target)
    sheet["feed"][rng.choice(rows, rows // 15)] = np.nan
    assert find_leaks(noise(rng, rows, tags) | sheet, y) == [*sheet]


def test_a_copy_in_other_units_with_a_few_results_corrected():
    rng = np.random.default_rng(0)
    y = rng.normal(80, 5, 200).round(1)
    inputs = noise(rng, 200, 5) | {"°F": (1.8 * y + 32).round(1)}
    y[[3, 90]] += 7
    with pytest.raises(PlantsenseError, match=r"'°F'.*--exclude.*--allow-leaks"):
        refuse_leaks(inputs, y, "°C")


def test_the_rest_of_a_composition():
    rng = np.random.default_rng(0)
    parts = {f"C{n}": rng.normal(8, 1, 300).round(2) for n in range(10)}
    assert find_leaks(parts | noise(rng, 300, 20), 100 - sum(parts.values())) == [*parts]


@pytest.mark.parametrize("kind", ["text", "code", "indicators"])
def test_a_label_that_is_looked_up(kind):
    rng = np.random.default_rng(0)
    condition = rng.integers(0, 9, 300)
    leaks = {
        "text": {"condition": np.array([f"F = {c}" for c in condition], object)},
        "code": {"code": np.where(condition == 0, np.nan, condition % 3 * 10.0)},
        "indicators": {f"is {c}": (condition % 3 == c) * 1.0 for c in (0, 1)},
    }[kind]
    labels = np.array(["lean", "fouled", "scaled"], object)[condition % 3]
    assert find_leaks(noise(rng, 300, 5) | leaks, labels) == [*leaks]


def test_a_column_that_changes_only_with_the_target():
    rng = np.random.default_rng(0)
    y = rng.normal(size=40).repeat(30)
    inputs = noise(rng, 1200, 3) | {
        "other result": rng.normal(size=40).repeat(30),
        "hourly": rng.normal(size=120).repeat(10),
        "set point": rng.normal(size=4).repeat(300),
    }
    assert find_leaks(inputs, y) == ["other result"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rows", [8, 12, 30, 400])
def test_honest_data_is_not_accused(rows, seed):
    rng = np.random.default_rng(seed)
    inputs = noise(rng, rows, 150) | {f"B{n}": rng.integers(0, 2, rows) * 1.0 for n in range(50)}
    inputs |= {"steady": np.ones(rows), "dead": np.full(rows, np.nan)}
    close = inputs["T0"] + 2 * inputs["T1"] + rng.normal(0, 0.05, rows)
    classes = rng.integers(0, 2, rows)
    inputs["far apart"] = (100 * classes + rng.normal(0, 1, rows)).round(1)
    rare = np.arange(rows) == 3
    for y in (close, rng.normal(size=rows).round(1), classes.astype(str), rare.astype(str)):
        assert find_leaks(inputs, y) == []


def test_an_analyser_held_through_labelled_runs_is_not_accused():
    rng = np.random.default_rng(0)
    labels = np.array(["normal", "fault"] * 3).repeat(200)
    inputs = noise(rng, 1200, 2) | {"analyser": rng.normal(size=120).round(6).repeat(10)}
    assert find_leaks(inputs, labels) == []


@pytest.mark.parametrize("own", range(4))
def test_a_column_for_each_class_with_one_as_the_label(own):
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=400)
    flags = {f"is{code}": 1.0 * (codes == code) for code in range(4)}
    label = flags.pop(f"is{own}").astype(str)
    others = noise(rng, 400, 3) | {"pump": 1.0 * rng.integers(2, size=400)}
    assert find_leaks(others | flags, label) == [*flags]
    flags.popitem()
    assert find_leaks(others | flags, label) == []


def test_a_monotone_function_of_the_target():
    rng = np.random.default_rng(0)
    y = rng.normal(7, 0.5, 300).round(3)
    inputs = {"acidity": 10**-y, "odd": np.tanh(y - 7).round(3), "close": rng.normal(y, 0.005)}
    assert find_leaks(inputs, y) == ["acidity", "odd"]


def uneven_samples(rng, count, every):
    return np.cumsum(rng.integers(every - every // 3, every + every // 3 + 1, count))


def hold(rows, values, delay=0):
    return values[(np.searchsorted(rows + delay, np.arange(rows[-1] + 1), "right") - 1).clip(0)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "every"), [(40, 60), (300, 8)])
def test_a_copy_of_the_results_is_found_in_any_disguise(seed, count, every):
    rng = np.random.default_rng(seed)
    rows = uneven_samples(rng, count, every)
    results = 12 + lfilter([1], [1, -0.4 * seed], rng.normal(size=count))
    held, every_row = hold(rows, results), np.arange(rows[-1] + 1)
    copies = {
        "interpolated": np.interp(every_row, rows + 0.4, results),
        "between report times": np.interp(every_row, rows + every // 4, results),
        "by a spline": PchipInterpolator(rows, results)(every_row),
        "noisy": rng.normal(held, 0.2),
        "noisy reciprocal": 1 / rng.normal(held, 0.05),
        "exponential": np.exp(held),
        "with gaps": np.where(rng.random(len(held)) < 0.2, np.nan, held),
    }
    results[7] *= 10  # typed wrongly on the sheet alone
    assert [name for name, tag in copies.items() if not is_copy(tag, rows, results)] == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "every"), [(25, 60), (300, 8), (300, 2)])
@pytest.mark.parametrize("poles", [[0], [0.98], [0.9, 0.9], [0.9, 0.9, 0.9]])
def test_a_measurement_is_no_copy_however_well_it_agrees(seed, count, every, poles):
    rng = np.random.default_rng(seed)
    rows = uneven_samples(rng, count, every)
    quality = lfilter([1], np.poly(poles), rng.normal(size=rows[-1] + 1))
    results = rng.normal(quality[rows], 0.01 * quality.std())
    cycles = np.arange(0, rows[-1], max(every // 3, 1))
    honest = {
        "the quality itself": quality,
        "an analyser": hold(np.r_[cycles, rows[-1]], quality[np.r_[cycles, rows[-1]]]),
        "the result, once reported": hold(rows, results, delay=max(every // 5, 1)),
        "set for each batch": quality[rows][np.searchsorted(rows, np.arange(rows[-1] + 1))],
    }
    assert [name for name, tag in honest.items() if is_copy(tag, rows, results)] == []
