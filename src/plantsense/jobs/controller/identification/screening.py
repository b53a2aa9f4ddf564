"""Refusing data that cannot support a controller, with advice on the test to run."""

import numpy as np

from plantsense.errors import PlantsenseError
from plantsense.jobs.controller.identification.step_test import StepTest

FEWEST_ROWS, MOST_ROWS = 30, 200_000
MAX_UNCERTAINTY = 0.35  # of the lag or the gain


def screen(test: StepTest) -> None:
    """Refuse a test that cannot give a reliable model."""
    _check_size(test)
    if not len(test.moves):
        raise _never_moved(test)
    if not test.is_in_auto and _explained_by_feedback(test) > 0.5:
        raise _feedback(test)
    _check_loads(test)
    if np.nanmin(test.measured) == np.nanmax(test.measured):
        raise PlantsenseError(f"{test.controlled} never changed; check the instrument and the tag.")


def check_limits(test: StepTest, low: float, high: float) -> None:
    """Refuse a test that shows too little of the range in which a controller will work."""
    valve, name, span = test.valve, test.manipulated, high - low
    if np.mean((valve < low - 0.05 * span) | (valve > high + 0.05 * span)) > 0.01:
        raise PlantsenseError(
            f"{name} runs from {valve.min():.4g} to {valve.max():.4g}, outside its limits of "
            f"{low:g} to {high:g}; give the limits in the tag's own units."
        )
    if np.ptp(valve) < 0.002 * span:
        raise _never_moved(test)
    at_limit = np.mean((valve < low + 0.002 * span) | (valve > high - 0.002 * span))
    if at_limit > 0.85:
        raise _refusal(
            test,
            f"{name} sat at a limit for {at_limit:.0%} of the time, which says little about the "
            f"positions between; {test.advice}.",
        )


def check_direction(test: StepTest, lag: float, delay: float) -> None:
    """A proportional controller looks like a fast plant of the opposite sign."""
    move = np.diff(test.valve)[_unsaturated(test)[1:]]
    never_still, never_stepped = np.mean(move != 0) > 0.5, _share_between_steps(move)[1] > 0.5
    suspect_rows = 5 if never_stepped else 1.5 if never_still else 0
    if delay < test.seconds and lag < suspect_rows * test.seconds:
        raise _feedback(test)


def check_uncertainty(test: StepTest, name: str, share: float) -> None:
    if not share <= MAX_UNCERTAINTY:
        subject = f"The {name} from {test.manipulated} to {test.controlled}"
        raise _refusal(test, f"{subject} is uncertain by {share:.0%}; {_remedy(test)}.")


def unexplained(test: StepTest) -> PlantsenseError:
    return _refusal(
        test,
        f"{test.controlled} does not rise or fall with {test.manipulated} clearly enough "
        f"to steer by; {_remedy(test)}.",
    )


def may_be_feedback(test: StepTest) -> bool:
    """Whether there is even a weak sign of a closed loop whose set point is not known."""
    return not test.is_in_auto and _explained_by_feedback(test) > 0.1


def _remedy(test: StepTest) -> str:
    return f"name any measured loads with --disturbances or, {test.advice}"


def _refusal(test: StepTest, message: str) -> PlantsenseError:
    """For a fit that failed. Even a weak sign of feedback is the likelier cause."""
    return _feedback(test) if may_be_feedback(test) else PlantsenseError(message)


def _feedback(test: StepTest) -> PlantsenseError:
    return PlantsenseError(
        f"{test.manipulated} seems to have moved only under feedback from {test.controlled}, "
        "so the data shows the old controller and not the plant; change the set point and name its "
        f"tag with --setpoint or, {test.advice}."
    )


def _never_moved(test: StepTest) -> PlantsenseError:
    usual = np.median(test.valve)
    return PlantsenseError(f"{test.manipulated} never moved from {usual:.4g}; {test.advice}.")


def _check_size(test: StepTest) -> None:
    good = np.count_nonzero(np.isfinite(test.measured))
    if good < FEWEST_ROWS:
        raise PlantsenseError(
            f"Only {good} rows have good readings of {test.controlled} and {test.manipulated}, "
            f"and a model needs {FEWEST_ROWS}; {test.advice}."
        )
    if len(test) > MOST_ROWS:
        raise PlantsenseError(
            f"A test may have at most {MOST_ROWS:,} rows, not {len(test):,}; pick out the "
            "step test with --from and --to, or average it with --every."
        )


def _check_loads(test: StepTest) -> None:
    for name, load in zip(test.loads, test.inputs[1:], strict=True):
        if not np.ptp(load):
            raise PlantsenseError(
                f"The disturbance {name} did not move in the test; step it too, or leave it out."
            )
        if abs(np.corrcoef(load, test.valve)[0, 1]) > 0.95:
            raise PlantsenseError(
                f"{name} moved together with {test.manipulated}, so their effects cannot be "
                "told apart; step each on its own, or leave the disturbance out."
            )


def _explained_by_feedback(test: StepTest, history: int = 4) -> float:
    """The share of the valve's moves that the measurement predicts and its own past does not."""
    past = np.arange(history, len(test))[:, None] - np.arange(history + 1)
    past = past[
        np.isfinite(test.measured[past]).all(axis=1) & ~test.starts[past[:, :-1]].any(axis=1)
    ]
    past = past[_unsaturated(test)[past[:, 0]]]
    if len(past) < FEWEST_ROWS:
        return 0.0
    valve, measured = test.valve[past], test.measured[past]
    move = valve[:, 0] - valve[:, 1]
    own = np.column_stack([np.ones(len(past)), valve[:, 1:]])
    earlier = np.column_stack([own, measured[:, 1:]])
    share = _share_explained(move, own, earlier)
    # A controller may react to a reading within the same row, and so may a fast plant to a step.
    # Only the small moves between steps tell the two apart.
    small, weight = _share_between_steps(move)
    if weight > 0.3:
        latest = np.column_stack([earlier, measured[:, 0]])
        share = max(share, _share_explained(move[small], earlier[small], latest[small]))
    return share


def _unsaturated(test: StepTest) -> np.ndarray:
    """A controller that rests at its limit looks like a step test, so those rows do not count."""
    inside = (test.valve.min() < test.valve) & (test.valve < test.valve.max())
    # A test between two positions has hardly any rows inside.
    return inside if inside.mean() > 0.2 else np.ones(len(test), bool)


def _share_between_steps(move: np.ndarray) -> tuple[np.ndarray, float]:
    """The moves that do not stand out as steps, and their share of all squared moves."""
    small = np.abs(move) < 6 * np.quantile(np.abs(move), 0.4)
    return small, float(np.sum(move[small] ** 2) / (np.sum(move**2) or 1))


def _share_explained(move: np.ndarray, known: np.ndarray, more: np.ndarray) -> float:
    alone, helped = (
        np.sum((move - x @ np.linalg.lstsq(x, move)[0]) ** 2) / max(len(move) - x.shape[1], 1)
        for x in (known, more)
    )
    # A smooth test signal predicts itself, and leaves nothing to explain.
    return float(1 - helped / alone) if alone > 1e-4 * np.mean(move**2) else 0.0
