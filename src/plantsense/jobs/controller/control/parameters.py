"""The numbers of the control law. A model file holds them all."""

import math
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class LoopTuning:
    """What `tune` chooses for one process. The first three are time constants in seconds."""

    setpoint: float  # of the set-point filter
    fast: float  # the two of the disturbance observer
    slow: float
    response_rows: float  # the response time of the closed loop
    transfer_rows: float  # the length of a bumpless transfer
    excitation_rows: float  # for how long a set-point change excites the plant
    actuator_rows: float  # the memory of the actuator estimator
    short_lag_rows: float  # the lag that takes the place of a second lag
    second_lead: float  # 1 plus the share of the error behind that lag that is added to the target
    valve_overshoot: float = math.inf  # the most that the valve goes past its steady position

    def __post_init__(self) -> None:
        if not all(value > 0 for value in astuple(self)):
            raise ValueError("impossible tuning")


@dataclass(frozen=True)
class LawConstants:
    """The same for every process. Changes and errors are in units of the linear response."""

    # The observer's poles turn by this many radians in one slow time constant. That is a damping
    # of about 0.8, which rejects a load sooner than real poles do at the same stability margin.
    observer_angle: float = 0.8
    noise_bandwidth: float = 0.4  # the observer's relative speed while it sees only noise
    innovation_smoothing: float = 0.5
    transfer_decay: float = 0.5  # multiplies the progress of a transfer in a row without output

    min_gain: float = 0.5  # the bounds of the plant's gain over the model's
    max_gain: float = 4.0
    # In lags at a squared change of one: the weight of the fitted gain, and the most data kept.
    gain_prior: float = 0.01
    gain_memory: float = 0.05
    # The share of a step that is taken while it leaves the gain below 1, and so raises the loop's.
    gain_fall_share: float = 0.2
    band_fast: float = 0.3  # the time constants of the band-pass filter, in response times
    band_slow: float = 2.0
    dead_zone: float = 0.03  # no gain is estimated from a smaller change
    dead_zone_sigmas: float = 10.0  # or from one within this many times the noise
    exciting_step: float = 0.05  # the smallest set-point change that excites the plant

    max_actuator_bias: float = 0.05  # of the valve's range
    actuator_delay_growth: float = 2.0  # limits the rise of the estimated delay in one row
    actuator_delay_smoothing: float = 0.5
    actuator_delay_factor: float = 1.8  # rows added to the set-point filter per row of that delay
