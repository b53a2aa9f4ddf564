"""The driver, seen through an engine that repeats what it is given."""

from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantsense import PlantsenseError
from plantsense.data.options import Selection
from plantsense.io.reading import as_table
from plantsense.runtime.outputs import Outputs
from plantsense.runtime.status import StatusRule
from plantsense.runtime.stream import Stream
from plantsense.runtime.training_data import TrainingData

START = datetime(2025, 1, 2)
COLUMNS = {"value": float, "age": int, "results": int}


@dataclass
class Echo:
    """The first tag, the rows since the last break, and the lab results taken."""

    def start(self):
        return {"age": 0, "results": 0}

    def prepare(self, state):
        pass

    def restart(self, state):
        state["age"] = 0

    def receive(self, state, results):
        return np.ones(len(results), bool)

    def learn(self, state, sampled, value):
        state["results"] += 1

    def run(self, state, block):
        ages = state["age"] + np.arange(len(block), dtype=float)
        state["age"] += len(block)
        results = np.full(len(block), float(state["results"]))
        outputs = Outputs.of(value=block.values[:, 0].copy(), age=ages, results=results)
        StatusRule().apply(outputs, block, np.eye(len(block.tags))[0])
        return outputs


def start(idle_rows=0, **choices):
    rng = np.random.default_rng(0)
    times = [START - timedelta(minutes=300 - row) for row in range(200)]
    a = rng.uniform(0, np.where(np.arange(200) < idle_rows, 0.03, 9))
    table = pl.DataFrame({"time": times, "a": a, "b": rng.uniform(1, 9, 200)})
    driver = TrainingData.choose(as_table(table), Selection(keep_shutdowns=True, **choices)).driver(
        Echo(), COLUMNS
    )
    return Stream(driver, "", namedtuple("Output", ["time", *COLUMNS, "status", "reason"]))


def at(seconds):
    return START + timedelta(seconds=seconds)


def step(stream, seconds, a=1.0, b=5.0):
    return stream.step(at(seconds), {"a": a, "b": b})


def test_faster_rows_are_averaged_over_the_interval_that_ends_at_the_step():
    stream = start()
    said = [step(stream, 20 * row, a=row).value for row in range(7)]
    assert said == pytest.approx([0, 0, 0, 2, 2, 2, 5])


@given(jitter=st.lists(st.integers(-9, 9), min_size=20, max_size=20))
def test_a_jittering_clock_neither_skips_nor_doubles_a_step(jitter):
    stream = start()
    ages = [step(stream, 60 * row + late, a=row / 3).age for row, late in enumerate(jitter)]
    assert ages == list(range(20))


def test_a_short_gap_is_bridged_and_a_long_one_is_a_break():
    stream = start()
    outputs = [step(stream, 60 * minute) for minute in (0, 1, 4, 30, 31)]
    assert [output.age for output in outputs] == [0, 1, 4, 0, 1]
    assert outputs[2].reason == "rows are missing before this one"


def test_a_result_waits_for_its_report_and_for_its_own_row_and_outlives_a_break():
    stream = start()
    stream.add_lab(at(60), 1.0)
    stream.add_lab(at(0), 1.0, reported_at=at(170))
    assert [step(stream, 60 * m).results for m in (0, 1, 2, 3, 99)] == [0, 0, 1, 2, 2]


@pytest.mark.parametrize("cell", [None, np.nan, np.inf, 3.4e38, "Bad Input"])
def test_a_bad_reading_of_the_only_tag_that_matters_leaves_the_row_empty(cell):
    output = step(start(), 0, a=cell)
    assert (output.value, output.status, output.reason) == (None, "bad", "a has no good reading")
    assert step(start(), 0, b=cell).status == "good"


def test_out_of_range_and_frozen_readings_keep_their_value():
    assert step(start(), 0, a=20)[1::3] == (20, "uncertain")
    stream = start()
    reasons = [step(stream, 60 * row, a=4.5).reason for row in range(15)]
    assert (reasons[5], reasons[14]) == ("", "a is frozen")


def test_a_tag_may_stand_still_where_it_often_idled():
    stream = start(idle_rows=40)
    assert [step(stream, 60 * row, a=0.0123).reason for row in range(30)] == [""] * 30


def test_derived_tags_and_conditions_apply_at_each_step():
    stream = start(tags=["ratio"], derive=["ratio = a / b"], when="b > 1")
    assert step(stream, 0, a=3, b=4).value == 0.75
    assert step(stream, 60, b=0.5).reason == "not running: needs b > 1"


def test_time_must_move_forward_on_one_clock():
    step(stream := start(), 60)
    with pytest.raises(PlantsenseError, match="must move forward"):
        step(stream, 60)
    with pytest.raises(PlantsenseError, match="time zone"):
        stream.step(at(120).replace(tzinfo=UTC), {"a": 1, "b": 1})
    assert step(stream, 120).age == 1
