import json
import re
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plantsense import load
from plantsense.fleet import output_folder
from plantsense.fleet.output_folder import OutputFolder
from plantsense.fleet.records import TrainingEnd
from plantsense.fleet.shared_table import SharedTable
from plantsense.io.export import Export
from plantsense.modelfile import archive


def test_all_four_jobs_give_the_very_files_that_fit_gives(site, cli, monkeypatch):
    site.describe(site.all_jobs)
    done = site.run()
    assert done.code == 0
    assert done.outcomes == dict.fromkeys(["quality", "watch", "grade", "loop"], "fitted")
    monkeypatch.chdir(site.folder)
    commands = {
        "quality": "sensor plant.csv --target quality --lab lab.csv --lab-delay 5min --tags a b c",
        "watch": "monitor plant.csv --tags a b c",
        "grade": "classifier plant.csv --label grade --tags a b c",
        "loop": "controller steps.csv --controlled level --manipulated valve --limits 0 100 "
        "--method linear",
    }
    for name, words in commands.items():
        verdict = cli("fit", *words.split(), "-o", "alone.psm").out.partition("\n")[0]
        assert Path("alone.psm").read_bytes() == site.models()[f"{name}.psm"]
        assert re.search(f"{load('alone.psm').verdict_.level} +{re.escape(verdict)}", done.out)
    links = re.findall(r'href="([^"#:]+)"', (site.out / "index.html").read_text(encoding="utf-8"))
    assert {unquote(link) for link in links} == {f"reports/{name}.html" for name in commands}
    assert all((site.out / link).stat().st_size > 1000 for link in links)


def test_each_file_is_parsed_once_however_it_is_shared(site, sensor, monkeypatch):
    parsed, start = [], Export.__init__
    monkeypatch.setattr(Export, "__init__", lambda *a, **k: parsed.append(1) or start(*a, **k))
    site.write("more.csv", d=site.noise(1200, 9))
    site.describe(one=sensor, two=sensor | {"files": ["plant.csv", "more.csv"]}, three=sensor)
    assert site.run().code == 0
    assert len(parsed) == 3


def test_failures_cost_only_their_own_models_and_are_tried_again(site, sensor):
    (site.folder / "junk.csv").write_bytes(b"")
    site.describe(
        missing=sensor | {"files": "later*.csv"},
        unreadable=sensor | {"files": "junk.csv"},
        misspelt=sensor | {"target": "<b>qualty"},
        sound=sensor,
    )
    done = site.run()
    assert (done.code, [*site.models()]) == (1, ["sound.psm"])
    assert "3 of 4 models failed" in done.err
    assert all(words in done.out for words in ("No file matches", "junk.csv", "'quality'"))
    assert "<b>qualty" not in (site.out / "index.html").read_text(encoding="utf-8")
    (site.folder / "later1.csv").write_bytes((site.folder / "plant.csv").read_bytes())
    outcomes = site.run().outcomes
    assert (outcomes["missing"], outcomes["sound"]) == ("fitted", "up to date")


def test_only_what_changed_is_done_again(site, sensor):
    models = dict.fromkeys(["same", "settings", "lost", "no_report"], sensor)
    models["data"] = sensor | {"files": ["plant.csv", "more.csv"]}
    site.write("more.csv", d=site.noise(1200, 8))
    site.describe(**models)
    site.run()
    before = site.models()
    (site.folder / "plant.csv").touch()
    again = site.run()
    assert (again.worked_on, "Reading" in again.err) == ([], False)

    site.describe(**models | {"settings": sensor | {"tags": ["a", "b", "idle"]}})
    site.write("more.csv", d=site.noise(1200, 9))
    (site.out / "lost.psm").unlink()
    (site.out / "reports" / "no_report.html").unlink()
    done = site.run()
    assert sorted(done.worked_on) == ["data", "lost", "no_report", "settings"]
    assert (done.outcomes["data"], done.outcomes["lost"]) == ("up to date", "fitted")
    assert site.models() == before


@pytest.mark.parametrize("writes", range(3))
def test_a_stop_between_any_two_writes_loses_no_model(site, sensor, monkeypatch, writes):
    site.describe(m=sensor)
    site.run()
    old, allowed = site.models()["m.psm"], iter(range(writes))

    def stopping(path, content):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        archive.write_bytes(path, content)

    site.describe(m=sensor | {"lab_delay": "1min"})
    with monkeypatch.context() as patch:
        patch.setattr(output_folder, "write_bytes", stopping)
        assert site.run().code
    assert load(site.out / "m.psm").lab_delay == (None if writes < 2 else "1min")
    assert site.run().worked_on == ["m"]
    assert load(site.out / "m.psm").lab_delay == "1min"
    assert set(site.models("previous").values()) == {old}


def test_a_damaged_model_file_is_set_aside_only_when_asked(site, sensor):
    site.describe(m=sensor)
    site.out.mkdir()
    (site.out / "m.psm").write_bytes(b"not a model")
    done = site.run()
    assert (done.code, "--replace m" in done.out) == (1, True)
    assert "nearest: 'm'" in site.run("--replace", "n").err
    assert site.run("--replace", "*").outcomes == {"m": "replaced"}
    assert [*site.models("previous").values()] == [b"not a model"]


def test_a_record_of_the_first_release_is_read_whole(site, sensor):
    site.describe(m=sensor)
    site.run()
    first_release = {
        "job": "sensor",
        "outcome": "kept",
        "remark": "No better.",
        "verdict": "Use it with care.",
        "standing": "doubtful",
        "key": "0" * 64,
        "model_digest": sha256(site.models()["m.psm"]).hexdigest(),
        "learned": {"last": 99, "digest": "abc"},
    }
    (site.out / ".fleet" / "m.json").write_text(json.dumps(first_release))
    record = OutputFolder(site.out).record("m")
    assert (record.level, record.training_end) == ("doubtful", TrainingEnd(99, "abc"))
    assert site.run().outcomes == {"m": "up to date"}


def test_two_runs_cannot_share_a_folder(site, sensor):
    site.describe(m=sensor)
    with OutputFolder(site.out).opened():
        assert "Another fleet run" in site.run().err
    assert site.run().code == 0


def test_an_output_folder_that_cannot_be_made_is_named(site, sensor):
    site.describe('output = "plant.csv"', m=sensor)
    assert "Cannot make the folder" in site.run().err


def test_a_shared_table_tells_no_reading_from_a_bad_one_and_shares_its_arrays():
    frame = pl.DataFrame(
        {"a": [1, None, np.nan], "b": [1.0, 2, 3], "s": ["x", None, "y"]}, strict=False
    )
    shared = SharedTable.of(frame)
    assert_frame_equal(pl.DataFrame(shared.table()), frame)
    assert np.shares_memory(shared.table()["b"].to_numpy(), shared.columns["b"])
