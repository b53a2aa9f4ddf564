"""A coal ball mill: plausible in its physics, but an illustration with made-up parameters."""

import numpy as np

from plantsense.plants.signals import lagged, random_schedule, red_noise

DESCRIPTIONS = {
    "SI101": "Coal feeder frequency",
    "TI102": "Hot-air inlet temperature",
    "PDI103": "Mill differential pressure",
    "TI104": "Mill outlet temperature",
    "TI105": "Bearing temperature",
    "PI106": "Lube oil pressure",
    "fineness": "Coal left on a 90 µm sieve",
}
UNITS = {
    "SI101": "Hz",
    "TI102": "°C",
    "PDI103": "kPa",
    "TI104": "°C",
    "TI105": "°C",
    "PI106": "bar",
    "fineness": "%",
}
FEED_BY_REGIME = np.array([28.0, 36.0, 44.0])
HOT_AIR_BY_REGIME = np.array([235.0, 275.0, 300.0])
TRANSPORT_MINUTES = 6
HOLD_UP_MINUTES = 15
WEAR_PER_DAY = 0.06  # points of fineness, at first
WEAR_LIMIT = 2.5


def simulate_mill(minutes: int, seed: int = 0) -> dict[str, np.ndarray]:
    """One row a minute of every tag in `DESCRIPTIONS`. `fineness` is the truth, without noise.

    `TI105` and `PI106` do not affect it. Moisture, air flow, the coal's hardness and the
    wear of the balls are not measured.
    """
    rng = np.random.default_rng(seed)
    regime = random_schedule(rng, minutes, 3, (180, 480))
    feed = lagged(FEED_BY_REGIME[regime], 4) + 1.8 * red_noise(rng, minutes, 60)
    hot_air = lagged(HOT_AIR_BY_REGIME[regime], 10) + 9 * red_noise(rng, minutes, 90)
    moisture = 1 + 0.1 * red_noise(rng, minutes, 300)
    air = 1 + 0.04 * red_noise(rng, minutes, 120)

    load = lagged(feed / 36, HOLD_UP_MINUTES, TRANSPORT_MINUTES)
    outlet = lagged(25 + 0.3 * hot_air * air - 36 * load * moisture, 8)
    pressure = air**2 * (1.4 + 1.5 * load**1.5)

    # A starved mill and a choked one both grind badly; damp coal cakes; air lifts coarse grains.
    grinding = 5 * (load - 1) + 22 * (load - 0.9) ** 2
    caking = 0.9 * np.logaddexp(0, (70 - outlet) / 3)
    residue = 10 + grinding + caking + 18 * (air - 1) * load + 0.12 * red_noise(rng, minutes, 400)
    wear = -WEAR_LIMIT * np.expm1(-np.arange(minutes) / 1440 * WEAR_PER_DAY / WEAR_LIMIT)
    return {
        "SI101": rng.normal(feed, 0.1),
        "TI102": rng.normal(hot_air, 0.8),
        "PDI103": rng.normal(pressure, 0.025),
        "TI104": rng.normal(outlet, 0.25),
        "TI105": rng.normal(52 + 1.5 * red_noise(rng, minutes, 200), 0.15),
        "PI106": rng.normal(2.4 + 0.04 * red_noise(rng, minutes, 30), 0.01),
        "fineness": lagged(residue, 5, 3) + wear,
    }
