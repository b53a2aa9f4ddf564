from datetime import datetime

import polars as pl

from plantsense.jobs.monitor.episodes import EpisodeList, EpisodeLog


def test_a_score_over_the_limit_is_mentioned_even_without_an_alarm():
    times = [datetime(2025, 1, 1, 0, minute) for minute in range(3)]
    outputs = pl.DataFrame({"time": times, "score": [0.2, 3.0, 0.4], "alarm": 0, "suspects": ""})
    (listing := EpisodeList(EpisodeLog(600_000_000))).add(outputs)
    assert listing.text() == "No alarms in 3 rows.\n1 row passed the limit too briefly to alarm."
