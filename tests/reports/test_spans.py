"""Shaded spans: none is dropped, and none cancels another."""

import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import plantsense as ps
from plantsense.reports.chart import RED, Chart


@given(st.lists(st.tuples(st.integers(0, 100_000), st.integers(0, 3000)), min_size=1))
def test_each_span_is_shaded_once_and_little_else_is(pairs):
    spans = np.cumsum(pairs, axis=1)
    chart = Chart("", x_title="x")
    chart.panel("").spans("", spans, RED)
    (shape,) = chart.figure()["layout"]["shapes"]
    starts, ends = np.array(re.findall(r"M([\d.]+),0H([\d.]+)", shape["path"]), float).T
    assert (starts[1:] > ends[:-1]).all()
    assert all(((starts <= start) & (end <= ends)).any() for start, end in spans)
    for x in np.linspace(starts, ends, 9).ravel():
        distance = np.maximum(spans[:, 0] - x, x - spans[:, 1]).min()
        assert distance <= np.ptp(spans) / 2000


def test_every_period_is_marked_among_many_tags(timed):
    tags = {
        f"T{k}": values for k, values in enumerate(np.random.default_rng(0).random((110, 2700)))
    }
    tags["T0"][::20] = -9999
    (shape,) = ps.inspect(timed(tags)).plot().layout.shapes
    assert shape.path.count("M") == 135
