"""The statistics under a review, on losses whose truth is known."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.metrics import balanced_accuracy_score

from plantsense.evaluation.accuracy import Accuracy
from plantsense.evaluation.calendar import Calendar
from plantsense.evaluation.losses import LossSeries
from plantsense.evaluation.performance import Metric, Performance
from plantsense.jobs.sensor.report import running_mean
from plantsense.times import to_micros

HOUR = 3_600_000_000
RMSE = Metric("RMSE", "", 1.3, fewest=10)


def accuracy(then, now, measure=RMSE, groups=(None, None)):
    """Of losses four hours apart, from the start of 1970."""
    before, after = (
        Performance(measure, LossSeries.of(4 * HOUR * np.arange(len(losses)), losses, group))
        for losses, group in zip((then, now), groups, strict=True)
    )
    return Accuracy.of(before, after, Calendar.over(0, 4 * HOUR * (len(now) - 1), None))


@given(st.integers(0, 1000), st.sampled_from([1, 10**6, 6 * 10**7, HOUR]))
def test_binning_keeps_the_balanced_mean(seed, step):
    random = np.random.default_rng(seed)
    truth, said = random.choice(3, (2, 3000), p=[0.9, 0.07, 0.03])
    tally = LossSeries.of(step * np.arange(-1000, 2000), 1.0 * (truth != said), truth)
    assert tally.count == 3000
    assert 1 - tally.mean == pytest.approx(balanced_accuracy_score(truth, said))


def test_the_standard_error_allows_for_rows_that_err_together():
    # For x[t] = 0.9 x[t-1] + e[t], that of the mean is 1 / (1 - 0.9) / sqrt(n).
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(40, 10_000)))
    errors = [LossSeries.of(np.arange(10_000), row).standard_error for row in noise]
    assert np.mean(errors) == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(("growth", "least", "most"), [(1, 0, 0.05), (2, 0.9, 1)])
def test_a_refit_is_rare_without_cause_and_nearly_sure_with_it(growth, least, most):
    random, states = np.random.default_rng(0), []
    for _ in range(200):
        then, now = random.standard_t(6, 50), growth * random.standard_t(6, 540)
        states.append(accuracy(then**2, now**2).deciding.state)
    assert least <= states.count("worse") / 200 <= most


def test_the_latest_month_decides():
    errors = np.random.default_rng(0).normal(size=6 * 365)
    month = np.arange(len(errors)) // 183
    spell, decay = (
        accuracy(errors[:99] ** 2, (errors * (1 + 3 * (month == m))) ** 2) for m in (3, 11)
    )
    assert (spell.periods[3].state, spell.deciding.state) == ("worse", "holds")
    assert (decay.deciding.label, decay.deciding.state) == ("Dec 1970", "worse")


def test_a_class_missed_earlier_is_not_forgiven_by_a_month_without_it():
    rate, fault = Metric("error rate", None, 1.5, 0.03), np.zeros(900, int)
    fault[:600:5] = 1
    found = accuracy(0.0 * fault, 1.0 * fault, rate, (fault, fault))
    assert (found.latest.state, found.deciding.state) == ("holds", "worse")


def test_a_month_of_one_hard_class_is_held_against_that_class_at_the_fit():
    rate, classes = Metric("error rate", None, 1.5, 0.03), np.repeat(np.arange(4), 100)
    then = 1.0 * ((classes == 3) & (np.arange(400) % 2 == 0))
    found = accuracy(then, then[300:], rate, (classes, classes[300:])).overall
    assert (found.expected, found.state) == (pytest.approx(0.5), "holds")


@pytest.mark.parametrize(
    ("then", "now", "state"), [(39, 55, "worse"), (39, 45, "holds"), (70, 99, "worse")]
)
def test_an_error_rate_that_was_large_at_the_fit_can_still_get_worse(classifier, then, now, state):
    rate = classifier.evaluation_.performance.metric
    mistakes = (1.0 * (np.arange(2000) % 100 < percent) for percent in (then, now))
    assert accuracy(*mistakes, rate).overall.state == state


def test_months_and_weeks_follow_the_plants_clock():
    def micros(*date):
        return to_micros(datetime(*date, tzinfo=ZoneInfo("Europe/Berlin")))

    months = Calendar.over(micros(2025, 2, 1), micros(2025, 4, 20), "Europe/Berlin")
    assert months.labels == ["Feb 2025", "Mar 2025", "Apr 2025"]
    assert months.edges[2] - months.edges[1] == (31 * 24 - 1) * HOUR
    weeks = Calendar.over(micros(2025, 3, 1), micros(2025, 3, 20), "Europe/Berlin")
    assert weeks.edges[1] == micros(2025, 3, 3)


def test_the_running_mean_is_centred():
    assert running_mean(np.arange(100.0))[4:-4] == pytest.approx(np.arange(4, 96))
