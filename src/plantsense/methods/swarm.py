"""Particle swarm search along one axis, with a choice of inertia schedules."""

from collections.abc import Callable

import numpy as np

ATTRACTION = 2.0  # c1 and c2
MAX_SPEED = 1.0

# From the share of the steps taken, and the share of particles that just improved.
INERTIA: dict[str, Callable[[float, float], float]] = {
    "linear": lambda time, _: 1 - 0.7 * time,
    "lei": lambda time, _: (1 - time) / (1 - 0.7 * time),
    "quadratic": lambda time, _: 1 - 0.7 * time**2,
    "adaptive": lambda _, improved: 0.3 + 0.7 * improved,
    "cosine": lambda time, _: 0.3 + 0.35 * (1 + np.cos(np.pi * time)),
}


def maximise(
    fitness: Callable[[float], float],
    bounds: tuple[float, float],
    *,
    inertia: str,
    particles: int,
    steps: int,
    enough: float,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """The best position, and the best fitness at the start and after each step.

    The search ends early once the fitness exceeds `enough`.
    """
    position = rng.uniform(*bounds, particles)
    speed = rng.uniform(-MAX_SPEED, MAX_SPEED, particles)
    own_best, own_fitness = position.copy(), np.array([fitness(x) for x in position])
    history, improved = [own_fitness.max()], np.ones(particles, bool)
    for step in range(steps):
        if history[-1] > enough:
            break
        own, social = ATTRACTION * rng.random((2, particles))
        speed *= INERTIA[inertia](step / steps, float(improved.mean()))
        speed += own * (own_best - position) + social * (own_best[own_fitness.argmax()] - position)
        speed = speed.clip(-MAX_SPEED, MAX_SPEED)
        position = np.clip(position + speed, *bounds)
        scores = np.array([fitness(x) for x in position])
        improved = scores > own_fitness
        own_best[improved], own_fitness[improved] = position[improved], scores[improved]
        history.append(own_fitness.max())
    return float(own_best[own_fitness.argmax()]), np.array(history)
