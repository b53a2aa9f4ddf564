import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plantsense.errors import PlantsenseError
from plantsense.plants.furnace import DESCRIPTIONS, STATES, UNITS, simulate_furnace


def test_every_state_occurs_at_low_and_high_production():
    furnace = simulate_furnace(5000)
    assert furnace.keys() == DESCRIPTIONS.keys() == {*UNITS, "state"}
    for state in STATES:
        fuel = furnace["FI204"][furnace["state"] == state]
        assert fuel.min() < 3100 and fuel.max() > 4100


def test_oxygen_follows_the_excess_air():
    furnace = simulate_furnace(2000)
    assert np.corrcoef(furnace["FI205"] / furnace["FI204"], furnace["AI206"])[0, 1] > 0.97


@pytest.mark.parametrize(
    ("kind", "tag", "rise"),
    [("air-leak", "AI206", 1), ("burner-fouling", "FI204", 200), ("sensor-drift", "TI202", 39)],
)
def test_a_fault_shows_from_its_first_row_only(kind, tag, rise):
    healthy, faulty = simulate_furnace(600, 1), simulate_furnace(600, 1, fault=(300, kind))
    for name, values in healthy.items():
        assert_array_equal(faulty[name][:300], values[:300])
    gap = faulty[tag] - healthy[tag]
    assert gap[300] > 0 and gap[450:].min() > rise


def test_an_unknown_fault_is_named():
    with pytest.raises(PlantsenseError, match="air-leak"):
        simulate_furnace(10, fault=(5, "leak"))
