"""The swarm-tuned probabilistic network (IIWPSO-PNN) of Tan Li and Yu Chunmei."""

from functools import cache

import numpy as np

from plantsense.methods import swarm
from plantsense.methods.inputs import require_choice, require_counts
from plantsense.methods.pnn import PNN, HeldOutAccuracy
from plantsense.methods.validation import CV

RESOLUTION = 0.03  # of log σ; particles that land this close share one evaluation


class SwarmPNN(PNN):
    """A `PNN` whose σ a particle swarm tunes, on a logarithmic scale, for validated accuracy.

    It fails where a `PNN` does: when many inputs are irrelevant.

    Args:
        inertia: "cosine" (flat, steep, flat, as in the paper), "linear", "lei", "quadratic" or
            "adaptive".
        particles, steps: The size and the length of the search.
        target: Stop once the validated accuracy exceeds this.
        priors, standardize, cv: As for `PNN`.
        random_state: The seed of the search.

    Attributes:
        history_: The best validated accuracy at the start and after each step.

    >>> SwarmPNN().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).history_.tolist()
    [1.0]
    """

    def __init__(
        self,
        inertia: str = "cosine",
        *,
        particles: int = 10,
        steps: int = 100,
        target: float = 0.99,
        priors: str = "equal",
        standardize: bool = True,
        cv: CV = 5,
        random_state: int | None = 0,
    ) -> None:
        self.inertia = inertia
        self.particles = particles
        self.steps = steps
        self.target = target
        self.priors = priors
        self.standardize = standardize
        self.cv = cv
        self.random_state = random_state

    def _set_width(self, rows: np.ndarray, codes: np.ndarray) -> None:
        require_choice("inertia schedule", self.inertia, swarm.INERTIA)
        require_counts(particles=self.particles, steps=self.steps)
        self._tune(rows, codes)

    def _search(self, accuracy: HeldOutAccuracy, low: float, high: float) -> float:
        def width(position: float) -> float:
            return float(np.exp(low + RESOLUTION * round((position - low) / RESOLUTION)))

        cached = cache(accuracy)
        best, self.history_ = swarm.maximise(
            lambda position: cached(width(position)),
            (low, high),
            inertia=self.inertia,
            particles=self.particles,
            steps=self.steps,
            target=self.target,
            rng=np.random.default_rng(self.random_state),
        )
        return width(best)
