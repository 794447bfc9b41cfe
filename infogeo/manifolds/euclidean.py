"""Euclidean space, the manifold that is its own dual."""

import numpy as np

from infogeo._checks import Array, count
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Potential


class HalfSquare(Potential):
    def __init__(self, dim: int) -> None:
        self.dim = dim

    def value(self, x: Array) -> Array:
        return np.asarray(np.vecdot(x, x) / 2)

    def gradient(self, x: Array) -> Array:
        return x

    def hessian_times(self, x: Array, v: Array) -> Array:
        return np.array(np.broadcast_arrays(x, v)[1])

    def divergence(self, x: Array, y: Array) -> Array:
        return self.value(x - y)


class Euclidean(BregmanManifold):
    """F(θ) = |θ|²/2, whose divergence is half the squared distance."""

    def __init__(self, dim: int) -> None:
        potential = HalfSquare(count(dim, "dim"))
        super().__init__(potential, potential)
