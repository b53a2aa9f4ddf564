from itertools import groupby

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from plantsense.jobs.monitor.episodes import Episode, EpisodeList, EpisodeLog


def outputs_of(alarms):
    return pl.DataFrame(
        {
            "time": (pl.int_range(len(alarms), eager=True) * 60_000_000).cast(pl.Datetime("us")),
            "score": [None if alarm is None else 0.5 + alarm for alarm in alarms],
            "alarm": pl.Series(alarms, dtype=pl.Int8),
            "suspects": ["FI1;TI2" if alarm else "" for alarm in alarms],
        }
    )


@given(st.lists(st.sampled_from([0, 1, 1, None]), min_size=1, max_size=40), st.integers(1, 9))
def test_episodes_are_the_runs_of_alarms_however_the_rows_come(alarms, size):
    answered = [(time, alarm) for time, alarm in enumerate(alarms) if alarm is not None]
    runs = [list(run) for alarm, run in groupby(answered, lambda row: row[1]) if alarm]
    wanted = [Episode(run[0][0], run[-1][0], 2.0, ("a", "b")) for run in runs]

    in_batches, by_row, found = EpisodeLog(100), EpisodeLog(100), []
    count = len(alarms)
    columns = np.arange(count), np.full(count, 2.0), np.array(alarms, float), np.full(count, "a;b")
    for first in range(0, count, size):
        found += in_batches.extend(*(column[first : first + size] for column in columns))
    stepped = [by_row.add(time, 2.0, alarm, "a;b") for time, alarm in enumerate(alarms)]
    assert list(filter(None, [*found, in_batches.current])) == wanted
    assert list(filter(None, [*stepped, by_row.current])) == wanted


def test_a_break_in_time_ends_an_episode():
    log = EpisodeLog(longest_gap=10)
    assert log.add(0, 3.0, 1, "a") is None
    assert log.add(11, 2.0, 1, "b") == Episode(0, 0, 3.0, ("a",))
    assert log.current == Episode(11, 11, 2.0, ("b",))


def test_the_list_keeps_the_longest_and_counts_the_rest():
    listing = EpisodeList(EpisodeLog(10**9), most=1)
    for batch in outputs_of([1, 0, 1, 1, 1, 0, None, 1, 0, 1]).iter_slices(3):
        listing.add(batch)
    lines = listing.text().splitlines()
    assert lines[0] == "4 alarm episodes, covering 6 of 9 rows:"
    assert " ".join(lines[2].split()) == "1970-01-01 00:02 1970-01-01 00:04 2 min 1.5 FI1, TI2"
    assert lines[4:] == [
        "  and 2 shorter",
        "The last alarm is still on at the end of the data.",
        "1 more row could not be scored.",
    ]


def test_rows_without_an_answer_are_not_called_quiet():
    listing = EpisodeList(EpisodeLog(10**9))
    listing.add(outputs_of([None, None]))
    assert listing.text().startswith("No row could be scored")
