"""Belief propagation on spins, as the textbooks write it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def spin_means(
    fields: NDArray[Any], cliques: NDArray[Any], couplings: NDArray[Any], sweeps: int
) -> NDArray[Any]:
    """After so many parallel sweeps, on cliques of one order."""
    spins, strengths = np.ascontiguousarray(cliques.T), np.tanh(couplings)
    xi, total = np.zeros(spins.shape), fields
    for _ in range(sweeps):
        heard = np.tanh(total[spins] - xi)
        for position, out in enumerate(xi):
            product = strengths
            for other in (*heard[:position], *heard[position + 1 :]):
                product = product * other
            np.arctanh(product, out=out)
        total = fields + np.bincount(spins.ravel(), xi.ravel(), len(fields))
    return np.tanh(total)
