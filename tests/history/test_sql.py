import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.history import pulling, spool, sql_source
from tests.history.servers import PASSWORD, minute
from tests.live.rig import free_port

LONG = "SELECT * FROM history WHERE stamp >= :start AND stamp < :end AND tag IN :tags"
DAY = {"start": "2024-03-30", "end": "2024-03-30", "timezone": "UTC"}


def pull(database, output="out.parquet", **options):
    ps.pull_history(database.url, output, **database.login | options)
    return ps.read(output)


@pytest.fixture
def plant(database):
    """Three days of two tags, whose values count the minutes."""
    database.execute(
        "CREATE TABLE history AS SELECT timestamptz '2024-03-29 00:00Z' + n * interval '1 min' "
        "AS stamp, tag, (n - 1440)::numeric(8, 2) AS value, 192 AS opcquality "
        "FROM generate_series(0, 4319) n, unnest(ARRAY['FI101', 'TI102']) tag"
    )
    return database


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_long_table_in_many_windows_keeps_its_quality(plant, monkeypatch, output):
    monkeypatch.setattr(pulling, "ROWS_IN_A_WINDOW", 300)
    monkeypatch.setattr(spool, "CELLS_IN_A_FILE", 200)
    monkeypatch.setattr(sql_source, "_CELLS_IN_A_PAGE", 200)
    monkeypatch.setattr(sql_source, "CELLS_READ_AT_ONCE", 3000)
    plant.execute("UPDATE history SET opcquality = 0 WHERE value = 5 AND tag = 'FI101'")
    plant.execute("UPDATE history SET opcquality = 64 WHERE value = 900 AND tag = 'FI101'")
    plant.execute("UPDATE history SET value = NULL WHERE value = 1000 AND tag = 'FI101'")
    table = pull(plant, output, query=LONG, tags=["FI101", "TI102"], **DAY)
    expected = np.arange(1440.0)
    assert table["time"].to_list() == [minute(n) for n in range(1440)]
    np.testing.assert_array_equal(table["TI102"], expected)
    expected[[5, 900, 1000]] = np.nan
    np.testing.assert_array_equal(table["FI101"], expected)
    written = (pl.read_csv if output == "out.csv" else pl.read_parquet)(output)
    qualities = written.filter(pl.col("quality") != "Good")["quality"]
    assert qualities.to_list() == ["Bad", "Uncertain", "Bad"]


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
@pytest.mark.parametrize("day, hours", [("2024-03-31", 23), ("2024-10-27", 25)])
def test_a_local_day_on_which_the_clocks_change(database, kind, day, hours):
    """The server's own zone is another, and must not matter."""
    database.execute("SET TIME ZONE 'Europe/Berlin'")
    database.execute(
        f"CREATE TABLE wide AS SELECT (timestamptz '{day}' + n * interval '10 min')::{kind} AS t, "
        'n AS "FI101", n % 2 = 0 AS pump FROM generate_series(-200, 300) n'
    )
    query = 'SELECT * FROM wide WHERE t >= :start AND t < :end ORDER BY "FI101"'
    table = pull(database, query=query, start=day, end=day, timezone="Europe/Berlin")
    assert table["FI101"].to_list() == [*range(6 * hours)]
    assert table["time"].diff().drop_nulls().unique().to_list() == [timedelta(minutes=10)]
    assert table["pump"][:2].to_list() == [1, 0]


def test_a_period_that_ends_now_and_times_in_milliseconds(database):
    now = round(datetime.now(UTC).timestamp() * 1000)
    database.execute(
        f"CREATE TABLE d AS SELECT {now} - n * 3600000 - 1800000 AS t_stamp, 'A' AS tagpath, "
        "n::real AS floatvalue, 192 AS dataintegrity FROM generate_series(0::bigint, 50) n"
    )
    query = "SELECT * FROM d WHERE t_stamp >= :start_ms AND t_stamp < :end_ms"
    table = pull(database, query=query, last="1d", timezone="Asia/Tokyo")
    assert table["A"].to_list() == [*range(23, -1, -1)]


def test_a_text_tag_with_a_bad_reading_beside_a_numeric_tag(database):
    database.execute(
        "CREATE TABLE states AS SELECT timestamp '2024-03-30' + n * interval '1 min' AS stamp, * "
        "FROM (VALUES (0, 'Mode', 'Auto', 'Good'), (1, 'Mode', 'Manual', 'Bad'), "
        "(2, 'Mode', 'Cascade', 'Good'), (0, 'A', '1.5', 'Good')) v (n, tag, value, quality)"
    )
    table = pull(database, query="SELECT stamp, tag, value, quality FROM states")
    assert table["Mode"].to_list() == ["Auto", None, "Cascade"] and table["A"][0] == 1.5
    assert pl.read_parquet("out.parquet").filter(tag="Mode")["quality"][1] == "Bad"


def test_a_tag_that_looks_like_sql_stays_text(plant):
    name = "x'); DROP TABLE history; -- 100% :end"
    plant.execute("UPDATE history SET tag = %s WHERE tag = 'TI102'", [name])
    assert pull(plant, query=LONG, tags=[name], **DAY).columns == ["time", name]


def test_a_query_cannot_change_the_database(plant):
    query = "WITH gone AS (DELETE FROM history RETURNING *) SELECT * FROM gone"
    with pytest.raises(ps.PlantsenseError, match="The query failed"):
        pull(plant, query=query)
    assert plant.execute("SELECT count(*) FROM history").fetchone() == (8640,)


def test_a_failed_pull_continues_and_an_unknown_code_needs_no_second_fetch(plant):
    plant.execute("CREATE TABLE switch AS SELECT 0 AS divisor")
    Path("plant.sql").write_text(
        "SELECT stamp, tag, value / CASE WHEN value < 400 THEN 1 ELSE divisor END AS value, "
        "7 AS quality FROM history, switch WHERE stamp BETWEEN :start AND :end AND tag LIKE 'F%';"
    )
    with pytest.raises(ps.PlantsenseError, match="The query failed: division by zero"):
        pull(plant, query="plant.sql", **DAY)
    plant.execute("UPDATE switch SET divisor = 1; DELETE FROM history WHERE value < 300")
    with pytest.raises(ps.PlantsenseError, match=r"result of the query: the code 7 .* --quality"):
        pull(plant, query="plant.sql", **DAY)
    plant.execute("DELETE FROM history")
    assert pull(plant, query="plant.sql", quality="7", **DAY)["FI101"].to_list() == [*range(1441)]


def test_lab_results_keep_their_report_times_units_and_corrections(database):
    database.execute(
        "CREATE TABLE lims (sampled timestamp, approved timestamp, analysis text, result text, "
        "unit text); INSERT INTO lims VALUES "
        "('2024-03-30 06:00', '2024-03-30 08:00', 'fineness', '12.5', '%'),"
        "('2024-03-30 06:00', '2024-03-30 09:30', 'fineness', '12.9', '%'),"
        "('2024-03-30 10:00', '2024-03-30 11:00', 'fineness', 'no sample', '%'),"
        "('2024-03-30 14:00', '2024-03-30 15:00', 'fineness', '<0.5', '%')"
    )
    table = pull(database, query="SELECT * FROM lims")
    assert table["time"].dt.hour().to_list() == [6, 6, 10, 14]
    assert table["reported"].dt.hour().to_list() == [8, 9, 11, 15]
    np.testing.assert_array_equal(table["fineness"], [12.5, 12.9, np.nan, 0.5])
    assert table.about.units == {"fineness": "%"}
    assert pl.read_parquet("out.parquet")["quality"][2] == "Bad: no sample"


@pytest.mark.parametrize(
    "options, message",
    [
        ({"query": None}, "a database needs one"),
        ({"query": "gone.sql"}, "cannot read gone.sql"),
        ({"query": LONG.replace("history", "nothing")}, 'relation "nothing" does not exist'),
        ({"query": LONG.replace(":end", ":stop")}, "it uses :start, :stop, :tags"),
        ({"query": "SELECT * FROM history WHERE tag IN :tags"}, "must use :start and :end"),
        ({"query": LONG.replace("*", "stamp, value, value")}, "same name"),
        ({"query": LONG.replace("*", "value")}, "has no times"),
        ({"tags": None}, "IN :tags"),
        ({"tags": "unknown"}, "no readings from 2024-03-30"),
        ({"end": None, "timezone": None}, "needs the zone"),
        ({"namespace": "urn:a"}, "for an OPC UA server"),
    ],
)
def test_a_wrong_request_gets_one_sentence(plant, options, message):
    with pytest.raises(ps.PlantsenseError, match=message) as raised:
        pull(plant, **{"query": LONG, "tags": "FI101", **DAY, **options})
    assert "\n" not in str(raised.value) and not Path("out.parquet").exists()


def test_no_password_is_printed_or_stored(plant, cli, monkeypatch):
    request = "--query", "SELECT 1", "-o", "out.csv"
    login = "--username", "plant", "--password-env"
    monkeypatch.setenv("WRONG", "hunter2")
    for words, message in [
        ([plant.url, *login, "WRONG"], "password authentication failed"),
        ([plant.url, *login, "hunter2"], "is not set"),
        ([plant.url.replace("//", "//plant:hunter2@")], "Keep the password out"),
        ([f"{plant.url}?password=hunter2"], "Keep the password out"),
        (["plant:hunter2@127.0.0.1"], "must look like"),
        ([f"postgresql://127.0.0.1:{free_port()}/x", *login, "WRONG"], "Cannot connect"),
    ]:
        result = cli("history", *words, *request)
        assert result.code == 1 and message in result.err and "hunter2" not in result.err
    with pytest.raises(ps.PlantsenseError, match="no times"):
        pull(plant, query="SELECT value FROM history")
    kept = [path.read_bytes() for path in Path("out.parquet.partial").iterdir()]
    assert kept and not any(PASSWORD.encode() in content for content in kept)


def test_sqlite_with_text_times_and_mixed_cells(cli):
    with closing(sqlite3.connect("plant.db")) as db, db:
        db.execute("CREATE TABLE history (stamp, tag, value)")
        cells = {3: "I/O Timeout", 4: 4.5}
        rows = [(f"{minute(n):%Y-%m-%d %H:%M:%S}", "A", cells.get(n, n)) for n in range(-9, 200)]
        db.executemany("INSERT INTO history VALUES (?, ?, ?)", rows)
    words = "--query", LONG, "--tags", "A", "--from", "2024-03-30", "--to", "2024-03-30 02:00"
    assert cli("history", "sqlite:///plant.db", *words, "-o", "out.csv").code == 0
    np.testing.assert_array_equal(ps.read("out.csv")["A"], [0, 1, 2, np.nan, 4.5, *range(5, 120)])
    assert "no such file" in cli("history", "sqlite:///plnat.db", *words, "-o", "out.csv").err
    assert not Path("plnat.db").exists()
