"""A plant gives one value for each tag, so the models of a site must agree on its unit."""

import pytest

from plantsense.errors import PlantsenseError
from plantsense.live.checking import check
from tests.live import models
from tests.live.rig import UNUSED_LINK, make_site, unlinked


async def start(site):
    async with unlinked(site) as rig:
        return [*rig.runner.deployments]


async def test_one_tag_in_two_units_is_refused_until_a_model_is_fitted_again(tmp_path):
    celsius = models.sensor_with_units()
    site = make_site(tmp_path, {"one": celsius, "two": models.sensor_with_units("°F")})
    with pytest.raises(PlantsenseError, match=r"TI102 in °F and in °C \(two and one\)"):
        await start(site)
    with pytest.raises(PlantsenseError, match="TI102 in °F and in °C"):
        check(site)
    site = make_site(tmp_path, {"one": celsius, "two": models.sensor_with_units("degC")})
    assert await start(site) == ["one", "two"]


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ({"tag": "QI1"}, {"tag": "QI1"}, "QI1"),
        ({"tag": "QI1"}, {"tag": "QI1.PV"}, "QI1.PV"),
        ({"topic": "lab"}, {"topic": "lab"}, "fineness"),
        ({"tag": "QI1"}, {"tag": "QI2"}, None),
        ({"topic": "lab"}, {"topic": "other"}, None),
    ],
)
async def test_results_from_one_address_have_one_unit(tmp_path, first, second, name):
    both = {
        "one": (models.sensor_with_units(), {"lab": first}),
        "two": (models.sensor_with_units("°C", "‰", 10), {"lab": second}),
    }
    site = make_site(tmp_path, both, UNUSED_LINK | {"tags": {"QI1.PV": "QI1"}})
    if name is None:
        assert await start(site) == ["one", "two"]
    else:
        with pytest.raises(PlantsenseError, match=f"{name} in ‰ and in %"):
            await start(site)
