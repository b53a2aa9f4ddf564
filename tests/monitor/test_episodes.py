from itertools import groupby

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from plantsense.jobs.monitor.episodes import Episode, EpisodeLog, condense, split_tags
from plantsense.jobs.monitor.summary import AlarmSummary


def outputs_of(alarms, scores=None):
    return pl.DataFrame(
        {
            "time": (pl.int_range(len(alarms), eager=True) * 60_000_000).cast(pl.Datetime("us")),
            "score": scores or [None if alarm is None else 0.5 + alarm for alarm in alarms],
            "alarm": pl.Series(alarms, dtype=pl.Int8),
            "suspects": ["FI1;TI2" if alarm else "" for alarm in alarms],
            "changed": "",
            "changed_detail": "",
        }
    )


def summary_of(outputs, most=50):
    summary = AlarmSummary(EpisodeLog(["FI1", "TI2"], 10**9), most)
    for batch in outputs.iter_slices(3):
        summary.add(batch)
    return summary.text()


def episodes_of(suspects, size):
    log, found, count = EpisodeLog("abc", 100), [], len(suspects)
    alarms = np.array([np.nan if text is None else bool(text) for text in suspects])
    columns = np.arange(count), 2 * alarms, alarms, np.array(suspects, object)
    for first in range(0, count, size):
        found += log.extend(*(column[first : first + size] for column in columns))
    return found + log.ongoing


@given(st.lists(st.sampled_from(["", "a;b", "a;b", None]), min_size=1), st.integers(1, 9))
def test_episodes_are_the_runs_of_alarms_however_the_rows_come(suspects, size):
    answered = [(time, text) for time, text in enumerate(suspects) if text is not None]
    runs = [list(run) for text, run in groupby(answered, lambda row: row[1]) if text]
    assert episodes_of(suspects, size) == [Episode(r[0][0], r[-1][0], 2, ("a", "b")) for r in runs]


@given(st.integers(1, 300))
def test_a_second_fault_starts_its_own_episode(size):
    found = episodes_of(["a"] * 100 + ["b;a"] * 50 + [""], size)
    assert found == [Episode(0, 149, 2, ("a",)), Episode(100, 149, 2, ("b",))]


def test_a_fault_that_spreads_at_once_or_a_passing_suspect_starts_none():
    assert len(episodes_of(["a"] * 5 + ["a;b"] * 95 + ["a;c"] * 3 + ["a"] * 50, 7)) == 1


def test_a_break_in_time_ends_an_episode():
    log, names = EpisodeLog("ab", longest_gap=10), np.array(["a", "b"], object)
    ended = log.extend(np.array([0, 11]), np.array([3.0, 2]), np.ones(2), names)
    assert (ended, log.ongoing) == ([Episode(0, 0, 3, ("a",))], [Episode(11, 11, 2, ("b",))])


def test_the_peak_includes_the_rows_of_the_on_delay():
    assert " 8.8  FI1" in summary_of(outputs_of([0, 0, 1, 1, 0], [0.2, 8.8, 5.6, 1.2, 0.3]))


@given(st.lists(st.integers(1, 50), min_size=1, max_size=30), st.integers(1, 10))
def test_a_shorter_list_loses_no_alarm(gaps, most):
    episodes = [Episode(t, t, float(t), ("a",)) for t in np.cumsum(gaps).tolist()]
    kept = condense(episodes, most)
    assert len(kept) == min(most, len(episodes))
    assert sum(each.count for each in kept) == len(episodes)
    assert all(any(k.start <= e.start <= k.end for k in kept) for e in episodes)
    assert (kept[0].start, kept[-1].peak) == (episodes[0].start, episodes[-1].peak)


def test_the_summary_says_first_that_an_alarm_is_on():
    lines = summary_of(outputs_of([1, 0, 1, 1, 1, 0, None, 0, 0, 1]), most=2).splitlines()
    assert lines[0] == (
        "An alarm is on at the end of the data, since 1970-01-01 00:09, on FI1, TI2."
    )
    assert lines[1] == "3 alarm episodes, covering 5 of 9 rows:"
    assert " ".join(lines[3].split()) == "1970-01-01 00:00 1970-01-01 00:04 4 min 2 1.5 FI1, TI2"
    assert lines[-1] == "1 more row could not be scored."


def test_rows_without_an_answer_are_not_called_quiet():
    assert summary_of(outputs_of([None, None])).startswith("No row could be scored")


def test_a_score_over_the_limit_is_mentioned_even_without_an_alarm():
    text = summary_of(outputs_of([0, 0, 0], [0.2, 3.0, 0.4]))
    assert text == "No alarms in 3 rows.\n1 row passed the limit too briefly to alarm."


def test_a_tag_may_hold_the_separator():
    known = {"AI206; flue O2", "AI206", "TI1"}
    assert split_tags("TI1;AI206; flue O2;AI206", known) == ["TI1", "AI206; flue O2", "AI206"]
