"""The readings that a replay takes from its export."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from plantsense.errors import PlantsenseError
from plantsense.live.checking import check
from plantsense.times import NEVER
from tests.live import models
from tests.live.rig import make_site, unlinked

REPLAY = {"kind": "replay", "files": ["plant.csv"]}
START = datetime(2026, 2, 1)


def replay_site(folder, fitted, columns):
    models.table(columns, start=START).write_csv(folder / "plant.csv")
    return make_site(folder, fitted, REPLAY)


async def replayed(site):
    """The readings of each cycle."""
    async with unlinked(site) as rig:
        rows = []
        for time, _ in rig.link.ticks(NEVER):
            await rig.runner.cycle(time)
            rows.append(rig.runner.values)
    return rows


async def test_tags_and_the_lab_tag_are_converted_to_the_models_units(tmp_path):
    sensor = models.sensor_with_units(), {"lab": {"tag": "QI1"}}
    export = {"TI102 [°F]": [212.0, -9999.0, 32.0], "SI101": [4.0] * 3, "QI1 [‰]": [150.0] * 3}
    rows = await replayed(replay_site(tmp_path, {"mill": sensor}, export))
    assert rows == [
        pytest.approx({"TI102": celsius, "SI101": 4, "QI1": 15}) for celsius in (100, None, 0)
    ]


def test_a_unit_that_cannot_be_converted_is_refused(tmp_path):
    export = {"TI102 [bar]": [1.0, 2.0], "SI101": [4.0, 5.0]}
    with pytest.raises(PlantsenseError, match="cannot be converted to the model's °C"):
        check(replay_site(tmp_path, {"mill": models.sensor_with_units()}, export))


def test_two_models_that_take_a_tag_in_different_units_are_refused(tmp_path):
    both = {"one": models.sensor_with_units(), "two": models.sensor_with_units("°F")}
    export = {"TI102 [°C]": [1.0, 2.0], "SI101": [4.0, 5.0]}
    with pytest.raises(PlantsenseError, match="Two models take TI102 in °F and in °C"):
        check(replay_site(tmp_path, both, export))


async def test_a_sentinel_stored_on_change_is_not_averaged_into_a_reading(tmp_path):
    rng, lines = np.random.default_rng(0), ["time,tag,value"]
    for tag in ("TI102", "SI101"):
        for row, seconds in enumerate(rng.integers(20, 100, 150).cumsum().tolist()):
            value = -9999 if row == 70 else rng.uniform(50, 60)
            lines.append(f"{START + timedelta(seconds=seconds)},{tag},{value}")
    (tmp_path / "plant.csv").write_text("\n".join(lines))
    rows = await replayed(make_site(tmp_path, {"mill": models.sensor_with_units()}, REPLAY))
    readings = [value for row in rows for value in row.values() if value is not None]
    assert len(readings) > 100 and min(readings) >= 50
