"""A messy genetic algorithm: each chromosome is a variable number of cluster centres."""

from dataclasses import dataclass

import numpy as np

from plantsense.methods.cmeans import CMeans
from plantsense.methods.kernels import nearest

SELECTION_PRESSURE = 0.15  # q
SPLICE_RATE = 0.7
MUTATION_RATES = (0.1, 0.001)  # at mean fitness and at the best
NON_UNIFORMITY = 2.0  # b


@dataclass
class MessyGA:
    """Searches for the centres with the least Xie-Beni index and no cluster too small."""

    rows: np.ndarray
    max_clusters: int
    min_cluster_size: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.cmeans = CMeans(self.rows)

    def run(self, size: int, generations: int) -> tuple[np.ndarray, np.ndarray]:
        """The best centres (one, if no split is allowed) and each generation's best fitness."""
        one_centre = self.rows.mean(axis=0, keepdims=True)
        if self.max_clusters < 2:
            return one_centre, np.zeros(0)
        counts = self.rng.integers(2, self.max_clusters + 1, size)
        population = [self.rng.choice(self.rows, count, replace=False) for count in counts]
        population, fitness = self._evaluate(population)
        history = []
        bounds = self.rows.min(axis=0), self.rows.max(axis=0)
        for generation in range(generations):
            parents = rank_roulette(fitness, size + size % 2, self.rng)
            children = [
                child
                for first, second in parents.reshape(-1, 2)
                for child in cut_and_splice(
                    population[first], population[second], self.max_clusters, self.rng
                )
            ]
            # A child has no fitness yet, so the parent that gave its head sets its rate.
            rates = mutation_rates(fitness)[parents]
            children = [
                mutate(child, rate, generation / generations, bounds, self.rng)
                for child, rate in zip(children[: size - 1], rates, strict=False)
            ]
            children, scores = self._evaluate(children)
            elite = fitness.argmax()
            population, fitness = [population[elite], *children], np.append(fitness[elite], scores)
            history.append(fitness.max())
        return population[fitness.argmax()] if fitness.max() > 0 else one_centre, np.array(history)

    def _evaluate(self, population: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """Each chromosome after one c-means step, and its fitness."""
        stepped = [self.cmeans.step(centres) for centres in population]
        return stepped, np.array([self._fitness(centres) for centres in stepped])

    def _fitness(self, centres: np.ndarray) -> float:
        sizes = np.bincount(nearest(self.rows, centres)[0], minlength=len(centres))
        if sizes.min() < self.min_cluster_size:
            return 0.0
        return 1 / (1 + self.cmeans.xie_beni(centres))


def rank_roulette(fitness: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw individuals, rank i with a chance in proportion to `q(1-q)^(i-1)`."""
    weights = (1 - SELECTION_PRESSURE) ** np.arange(len(fitness))
    return rng.choice(np.argsort(-fitness, kind="stable"), count, p=weights / weights.sum())


def cut_and_splice(
    first: np.ndarray, second: np.ndarray, longest: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each parent between two centres and swap the tails, unless a child gets too long."""
    i, k = rng.integers(1, len(first)), rng.integers(1, len(second))
    children = np.vstack([first[:i], second[k:]]), np.vstack([second[:k], first[i:]])
    spliced = rng.random() < SPLICE_RATE and max(map(len, children)) <= longest
    return children if spliced else (first, second)


def mutation_rates(fitness: np.ndarray) -> np.ndarray:
    """Highest up to the mean fitness, and falling linearly from there to the best."""
    if fitness.max() <= fitness.mean():
        return np.full(len(fitness), MUTATION_RATES[0])
    return np.interp(fitness, [fitness.mean(), fitness.max()], MUTATION_RATES)


def mutate(
    centres: np.ndarray,
    rate: float,
    progress: float,
    bounds: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Move some genes towards a bound, by steps that vanish as `progress` reaches 1."""
    chosen, upwards, r = rng.random((3, *centres.shape))
    room = np.where(upwards < 0.5, *bounds) - centres
    return centres + (chosen < rate) * room * (1 - r ** ((1 - progress) ** NON_UNIFORMITY))
