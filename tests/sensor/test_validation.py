"""The rule that judges a sensor, against plain NumPy and SciPy, and as a sensor runs."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm, ttest_1samp

import plantsense as ps
from plantsense.jobs.sensor.baselines import AVERAGE, LAST_RESULT, BaselineTest, gross_errors
from plantsense.jobs.sensor.lab_rules import OutlierRule, is_rejected
from plantsense.jobs.sensor.scale import QualityScale
from plantsense.jobs.sensor.validation import OnlineValidation, ValidationState
from plantsense.modelfile.codec import FORM, VERSION, decode
from plantsense.modelfile.migrations.steps import migrate


@pytest.mark.parametrize("count", [3, 4, 7, 60, 200])
def test_gross_errors_are_far_from_both_medians_and_every_estimate(count):
    rng = np.random.default_rng(count)
    for values, *estimates in rng.standard_cauchy((30, 3, count)):
        estimates[0][::2] = np.nan
        padded = np.pad(values, 3, "reflect")
        medians = [np.median(padded[first : first + 3]) for first in range(count + 4)]
        distances = np.nanmin(np.abs(values - [medians[:-4], medians[4:], *estimates]), axis=0)
        std = np.quantile(np.abs(np.diff(values)), 0.9) / norm.ppf(0.95) / np.sqrt(2)
        expected = is_rejected(OutlierRule().weight(distances / std))
        np.testing.assert_array_equal(gross_errors(values, np.array(estimates)), expected)


@pytest.mark.parametrize("batch", [1, 4])
def test_the_gain_is_judged_by_a_paired_test_on_fifty_batches(batch):
    for own, other in np.random.default_rng(0).normal(0, [[1], [1.2]], (40, 2, 50 * batch)):
        test = BaselineTest.of(0 * own, own, {"worse": 2 * other, "better": other})
        gains = (np.abs(other) - np.abs(own)).reshape(50, batch).mean(axis=1)
        assert test.is_significant == (ttest_1samp(gains, 0).statistic > 1.7)
        assert (test.baseline, test.baseline_rmse**2) == (
            "better",
            pytest.approx(np.mean(other**2)),
        )


def test_the_latest_samples_are_kept_in_whatever_order_they_come():
    rule, state = OnlineValidation("unproven", window=30), ValidationState()
    for sampled in np.random.default_rng(0).permutation(50).tolist():
        row = {"estimate": sampled, LAST_RESULT: sampled - 1, AVERAGE: 25}
        rule.add(state, sampled, sampled, row, QualityScale())
    rule.correct(state, 40, np.nan)
    rule.correct(state, 41, 41.5)
    assert state.results.values.tolist() == [*range(20, 40), 41.5, *range(42, 50)]
    assert (state.results.last_results == state.results.sampled - 1).all() and state.is_passed


@pytest.mark.parametrize("form", ["sensor state", "sensor equation state"])
def test_a_stream_that_stored_its_results_one_by_one_keeps_them(form):
    baselines = {"average so far": 5.0, "last lab result": 4.0}
    results = [{"sampled": 1, "value": 2.0, "estimate": 3.0, "baselines": baselines}]
    old = {FORM: form, VERSION: 2, "validation": {"results": results, "is_passed": True}}
    state = decode(migrate(old)["validation"], ValidationState)
    assert [column.item() for column in state.results] == [1, 2, 3, 4, 5] and state.is_passed


def test_an_analyser_proves_an_equation_at_the_same_row_however_the_rows_are_cut(make_unit):
    unit, rows = make_unit(800, every=1), np.arange(800)
    wrong = np.random.default_rng(0).normal(0, 10, 800) * ((rows >= 280) & (rows < 400))
    lab = unit.lab.with_columns(y=pl.col("y") + wrong)
    sensor = ps.SoftSensor("y", lab_delay="10min", method="equation")
    outputs = sensor.fit(unit.plant[:400], lab[:400]).predict(unit.plant[400:], lab[400:])
    doubted = outputs["reason"].str.contains("its test|unproven")
    assert doubted[:30].all() and not doubted[-50:].any()
    stream, steps = sensor.start(), []
    for sampled, value in lab[400:].rows():
        stream.add_lab(sampled, value, sampled + timedelta(minutes=10))
    for number, row in enumerate(unit.plant[400:].to_dicts()):
        stream = sensor.start(stream.snapshot()) if number == 25 else stream
        steps.append(stream.step(row["time"], row).reason)
    assert steps == outputs["reason"].to_list()
