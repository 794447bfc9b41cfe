"""k-means++ under any divergence."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import Array


def draw_rows(masses: Array, count: int, rng: np.random.Generator) -> Array:
    sums = np.cumsum(masses)
    return np.minimum(np.searchsorted(sums, rng.random(count) * sums[-1], "right"), len(sums) - 1)


def seed(
    distances: Callable[[Array], Array], weights: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Rows to start from, and the nearest of them to each row.

    `distances` gives, for some rows as centres, the finite divergence of every row from each.
    A few candidates are drawn in proportion to what is left, and the best is kept.
    """
    chosen, trials = [int(draw_rows(weights, 1, rng)[0])], 2 + int(np.log(count) * 2)
    nearest, labels = distances(np.array(chosen))[0], np.zeros(len(weights), np.int64)
    for number in range(1, count):
        masses = weights * np.maximum(nearest, 0)
        masses[chosen] = 0
        candidates = draw_rows(masses if masses.any() else weights, trials, rng)
        options = np.minimum(distances(candidates), nearest)
        best = int(np.einsum("ij,j->i", options, weights).argmin())
        labels[options[best] < nearest] = labels[candidates[best]] = number
        chosen.append(int(candidates[best]))
        nearest = options[best]
    return np.array(chosen), labels
