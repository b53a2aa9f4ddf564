"""A reheating furnace: plausible in its physics, but an illustration with made-up parameters."""

import numpy as np

from plantsense.errors import unknown_name
from plantsense.plants.signals import lagged, random_schedule, red_noise

DESCRIPTIONS = {
    "TI201": "Preheating zone temperature",
    "TI202": "Heating zone temperature",
    "TI203": "Soaking zone temperature",
    "FI204": "Fuel gas flow",
    "FI205": "Combustion air flow",
    "AI206": "Flue gas oxygen",
    "PI207": "Furnace pressure",
    "state": "Combustion state",
}
UNITS = {
    "TI201": "°C",
    "TI202": "°C",
    "TI203": "°C",
    "FI204": "m³/h",
    "FI205": "m³/h",
    "AI206": "%",
    "PI207": "Pa",
}
STATES = ("normal", "overheated", "excess-air")
FAULTS = ("air-leak", "burner-fouling", "sensor-drift")
PRODUCTION_RATES = np.array([0.6, 0.8, 1.0])
AIR_PER_FUEL = 9.5


def simulate_furnace(
    minutes: int, seed: int = 0, fault: tuple[int, str] | None = None
) -> dict[str, np.ndarray]:
    """One row a minute of every tag in `DESCRIPTIONS`; `state` holds one of `STATES`.

    Each state looks different at each production rate. `fault` is a first row and one of `FAULTS`:
    cold air drawn in, fuel that heats less, or `TI202` reading ever higher. It changes nothing
    before that row, and never the `state`.
    """
    leak, fouling, drift = _fault_sizes(minutes, fault)
    rng = np.random.default_rng(seed)
    state = random_schedule(rng, minutes, len(STATES), (60, 180))
    rate = lagged(PRODUCTION_RATES[random_schedule(rng, minutes, 3, (100, 300))], 4)
    rate += 0.012 * red_noise(rng, minutes, 30)
    overheat = lagged(1.0 * (state == 1), 3)
    excess = 0.1 + 0.07 * lagged(1.0 * (state == 2), 1.5) + 0.012 * red_noise(rng, minutes, 10)
    # Burners turned down need more air to mix, so high oxygen alone does not show the state.
    excess += 0.35 * (1 - rate)

    firing = (0.2 + 0.8 * rate) * (1 + 0.05 * overheat) * (1 + 0.008 * red_noise(rng, minutes, 20))
    fuel = 4200 * firing * (1 + 0.08 * fouling)
    air = AIR_PER_FUEL * fuel * (1 + excess)
    flue_excess = excess + 0.15 * leak
    heat = lagged(220 * (rate - 0.8) - 90 * (excess - 0.17), 3) + 28 * overheat
    preheating = 860 + 1.2 * heat - 30 * leak + 18 * fouling + 4 * red_noise(rng, minutes, 25)
    heating = 1190 + heat - 14 * fouling + 3 * red_noise(rng, minutes, 25)
    return {
        "TI201": rng.normal(preheating, 1.5),
        "TI202": rng.normal(heating + 40 * drift, 1.5),
        "TI203": rng.normal(1230 + 0.6 * heat + 2.5 * red_noise(rng, minutes, 25), 1.2),
        "FI204": rng.normal(fuel, 15),
        "FI205": rng.normal(air, 180),
        "AI206": rng.normal(lagged(21 * flue_excess / (1.1 + flue_excess), 1), 0.06),
        "PI207": rng.normal(4 + air / 4000 - 5 * leak + 0.5 * red_noise(rng, minutes, 5), 0.3),
        "state": np.array(STATES)[state],
    }


def _fault_sizes(minutes: int, fault: tuple[int, str] | None) -> np.ndarray:
    """For each of `FAULTS`, how far it has grown at each row, from 0 to 1."""
    sizes = np.zeros((len(FAULTS), minutes))
    if fault is not None:
        start, kind = fault
        if kind not in FAULTS:
            raise unknown_name("furnace fault", kind, FAULTS)
        growth_minutes = {"air-leak": 3, "burner-fouling": 45, "sensor-drift": 120}[kind]
        sizes[FAULTS.index(kind)] = np.clip((np.arange(minutes) - start + 1) / growth_minutes, 0, 1)
    return sizes
