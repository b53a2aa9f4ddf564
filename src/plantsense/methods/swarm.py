"""Particle swarm search along one axis, with a choice of inertia schedules."""

from collections.abc import Callable

import numpy as np

ACCELERATION = 2.0  # c1 and c2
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
    target: float,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """The best position, and the best fitness at the start and after each step.

    The search ends early once the fitness exceeds `target`.
    """
    position = rng.uniform(*bounds, particles)
    velocity = rng.uniform(-MAX_SPEED, MAX_SPEED, particles)
    personal_best, best_fitness = position.copy(), np.array([fitness(x) for x in position])
    history, improved = [best_fitness.max()], np.ones(particles, bool)
    for step in range(steps):
        if history[-1] > target:
            break
        cognitive, social = ACCELERATION * rng.random((2, particles))
        velocity *= INERTIA[inertia](step / steps, float(improved.mean()))
        global_best = personal_best[best_fitness.argmax()]
        velocity += cognitive * (personal_best - position) + social * (global_best - position)
        velocity = velocity.clip(-MAX_SPEED, MAX_SPEED)
        position = np.clip(position + velocity, *bounds)
        scores = np.array([fitness(x) for x in position])
        improved = scores > best_fitness
        personal_best[improved], best_fitness[improved] = position[improved], scores[improved]
        history.append(best_fitness.max())
    return float(personal_best[best_fitness.argmax()]), np.array(history)
