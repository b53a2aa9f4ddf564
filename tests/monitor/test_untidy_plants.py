"""What real histories hold: modes, cycles, set points, drift, bad cells and past faults."""

import numpy as np
import pytest
from scipy.signal import lfilter

from plantsense import Monitor

NAMES = [f"T{tag}" for tag in range(10)]
NAMES += ["pump", "ambient", "set point", "spare", "fouling"]
DAY = 1440


@pytest.fixture(scope="module")
def unit(steady):
    rng, count = np.random.default_rng(1), 12 * DAY
    rows = steady(count, seed=1)
    modes = rng.integers(3, size=count // 240).repeat(240)
    ambient = 20 + 5 * np.sin(np.arange(count) * 2 * np.pi / DAY)
    set_point = rng.choice([1.0, 2.0, 3.0], count // DAY).repeat(DAY)
    running = rng.integers(2, size=count // 90).repeat(90)
    rows += rng.normal(0, 2, (3, 10))[modes] + np.outer(ambient, rng.normal(0, 0.1, 10))
    rows[:, 0] += 0.5 * running
    others = [
        running * rng.normal(30, 0.5, count),
        rng.normal(ambient, 0.2),
        set_point,
        np.full(count, 7.0),
        np.cumsum(rng.normal(0.002, 0.05, count)),
    ]
    rows = np.column_stack([rows, *others])
    rows[rng.random(rows.shape) < 0.003] = np.nan
    return rows


@pytest.fixture(scope="module")
def unit_monitor(unit, frame):
    return Monitor().fit(frame(unit[: 7 * DAY], NAMES))


def test_an_untidy_unit_is_not_flooded(unit, unit_monitor, watch):
    outputs = watch(unit_monitor, unit[7 * DAY :], NAMES)
    assert outputs["alarm"].null_count() == 0
    assert outputs["alarm"].mean() <= 0.01


@pytest.mark.parametrize("tag", [0, 4, 9, 10, 11, 12, 14])
def test_nor_is_it_blind(unit, unit_monitor, watch, tag):
    rows = unit[8 * DAY :][:400].copy()
    rows[300:, tag] += (1 if tag < 10 else 10) * np.nanstd(unit[: 7 * DAY, tag])
    suspects = watch(unit_monitor, rows, NAMES)["suspects"][300:330]
    assert suspects.str.starts_with(NAMES[tag]).any()


@pytest.mark.parametrize("seed", range(4))
def test_where_relations_are_poor_the_tags_far_off_are_blamed(frame, watch, seed):
    noise = np.random.default_rng(seed).normal(size=(600, 60))
    rows = lfilter([1], [1, -1.9, 0.9025], noise, axis=0)
    monitor = Monitor().fit(frame(rows[:400]))
    rows[500:, :3] += 100 * rows.std()
    for suspects in watch(monitor, rows[400:])["suspects"][110:160]:
        assert set(suspects.split(";")[:3]) == {"T0", "T1", "T2"}


def test_a_constant_tag_that_moves_alarms_briefly_and_stays_uncertain(unit, unit_monitor, watch):
    rows = unit[8 * DAY :][:400].copy()
    rows[300:, 13] = 7.5
    outputs = watch(unit_monitor, rows, NAMES)
    assert outputs["suspects"][301] == "spare"
    assert outputs["alarm"][310:].max() == 0
    assert outputs["reason"][300:].str.contains("spare is out of range").all()


@pytest.mark.parametrize("method", ["auto", "pca"])
def test_a_bad_tag_blanks_no_row_raises_no_alarm_and_hides_no_fault(
    frame, steady, watch, later, method
):
    monitor = Monitor(method=method).fit(frame(steady(20_000)[:3000]))
    rows = later[:1000]
    rows[50:, 2] = np.nan
    rows[800:, 6] += 4
    outputs = watch(monitor, rows)
    assert outputs["alarm"][:800].mean() <= 0.01
    assert outputs["suspects"][805:].str.starts_with("T6").mean() > 0.9
    assert set(outputs["status"][50:]) == {"uncertain"}
    assert outputs["reason"][60] == "T2 has no good reading"


def test_with_no_readings_there_is_no_answer(monitor, watch, later):
    rows = later[:100]
    rows[50:] = np.nan
    outputs = watch(monitor, rows)[50:]
    assert set(outputs["status"]) == {"bad"}
    assert outputs["alarm"].null_count() == 50


@pytest.mark.parametrize("frozen", [[3], list(range(10))])
def test_frozen_tags_are_an_alarm(monitor, watch, later, frozen):
    rows = later[:200]
    rows[100:, frozen] = rows[100, frozen]
    outputs = watch(monitor, rows)[120:]
    assert outputs["alarm"].min() == 1
    assert {name.split(";")[0] for name in outputs["suspects"]} <= {f"T{k}" for k in frozen}
    assert outputs["reason"].str.contains("is frozen").all()


def test_frozen_tags_hide_no_other_fault(monitor, watch, later):
    rows = later[:300]
    rows[50:, [0, 1]] = rows[50, [0, 1]]
    rows[200:, 8] += 3
    assert watch(monitor, rows)["suspects"][210:].str.starts_with("T8").all()


@pytest.mark.parametrize("glitch", [1e4, 1e25, -np.inf])
def test_a_glitch_in_training_costs_no_sensitivity(monitor, frame, steady, glitch):
    rows = steady(20_000)[:3000]
    rows[1234, 3] = glitch
    steps = Monitor().fit(frame(rows)).fitted_.evaluation.sensitivity.steps
    assert (steps < 1.5 * monitor.fitted_.evaluation.sensitivity.steps).all()


@pytest.mark.parametrize("size", [1.5, 6])
def test_a_fault_in_training_is_reported_and_left_out(monitor, frame, steady, size):
    rows = steady(20_000)[:3000]
    rows[1000:1120, 4] += size
    table = frame(rows)
    evaluation = Monitor().fit(table).fitted_.evaluation
    (period,) = evaluation.suspicious
    start, end = np.searchsorted(table["time"].dt.epoch("us"), [period.start, period.end])
    assert 995 <= start <= 1005
    assert 1115 <= end <= 1500
    assert period.suspects[0] == "T4"
    assert evaluation.suspicious_left_out
    assert (evaluation.sensitivity.steps < 2 * monitor.fitted_.evaluation.sensitivity.steps).all()


def test_a_tag_that_came_on_line_late_is_learned_from_what_there_is(frame, steady, watch, later):
    rows = steady(20_000)[:3000]
    rows[:1800, 5] = np.nan
    monitor = Monitor().fit(frame(rows))
    later[5000:, 5] += 1.5
    outputs = watch(monitor, later[:5100])
    assert outputs["alarm"][:5000].mean() <= 0.01
    assert outputs["suspects"][5010:].str.starts_with("T5").mean() > 0.9


@pytest.mark.parametrize("method", ["auto", "pca"])
@pytest.mark.parametrize("kind", ["one tag", "copies", "few rows per tag", "switches only"])
def test_odd_shapes_still_catch_a_large_step(frame, steady, watch, method, kind):
    rows = {
        "one tag": lambda: steady(700)[:, :1],
        "copies": lambda: steady(700)[:, [0, 0, 0, 1]],
        "few rows per tag": lambda: steady(500, tags=120),
        "switches only": lambda: (np.arange(700)[:, None] // [70, 110] % 2).astype(float),
    }[kind]()
    monitor = Monitor(method=method).fit(frame(rows[:-100]))
    rows[-30:, 0] += 30
    outputs = watch(monitor, rows[-100:])
    assert outputs["score"].is_finite().all()
    assert outputs["alarm"][:70].mean() < 0.3
    assert outputs["alarm"][70:].max() == 1


def test_short_histories_of_slow_plants_do_not_flood(frame, watch):
    """Twelve time constants are too few for the rate itself to hold."""
    shares = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        loads = lfilter([0.2], [1, -0.98], rng.normal(size=(5000, 8)), axis=0)[300:]
        rows = loads @ rng.normal(size=(8, 20)) + rng.normal(0, 0.3, (len(loads), 20))
        shares.append(watch(Monitor().fit(frame(rows[:600])), rows[600:])["alarm"].mean())
    assert np.mean(shares) < 0.03


@pytest.mark.parametrize("digits", [2, 3, 12])
def test_a_line_between_a_few_readings_may_change_its_slope_however_it_is_rounded(
    frame, steady, digits
):
    rows = steady(700, tags=4)
    rows[:, 3] = np.interp(np.arange(700), [0, 150, 450, 700], [80, 80.1, 81.3, 86]).round(digits)
    rows[650:, 3] += 3
    outputs = Monitor().fit(frame(rows[:400])).predict(frame(rows))
    assert outputs["alarm"][400:650].mean() <= 0.01
    assert outputs["suspects"][651] == "T3"


def test_a_switch_that_moved_once_in_training_may_move_again(frame, steady):
    rows = steady(2000, tags=4)
    rows[:, 3] = np.arange(2000) >= 300
    rows[1000:, 3] = np.arange(1000) // 25 % 2
    rows[1950:, 3] = 5
    outputs = Monitor().fit(frame(rows[:1000])).predict(frame(rows))
    assert not outputs["suspects"][1000:1950].str.contains("T3").any()
    assert outputs["suspects"][1951] == "T3"
