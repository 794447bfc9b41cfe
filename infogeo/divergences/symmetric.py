"""Symmetric f-divergences outside the alpha family."""

from math import inf, log

import numpy as np

from infogeo._checks import Argument, Array, Axis, Result
from infogeo._variants import core
from infogeo.divergences import _midpoints, _products, _tiles
from infogeo.divergences._compiled import Compiled, log_ratio, sum_kernel
from infogeo.divergences._kernel import TOTAL, TOTAL_VARIATION, Kernel
from infogeo.divergences.alpha_beta import AlphaDivergence


class JensenShannonDivergence(Compiled):
    """The Jensen-Shannon divergence; see `jensen_shannon_divergence`."""

    symmetric = True

    def __init__(self) -> None:
        super().__init__(Kernel("jensen_shannon", log(2) / 2, log(2) / 2))

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        logs = core.batches.log_to_midpoint(*((p, q) if argument == "first" else (q, p)))
        logs *= 0.5
        return logs

    def _gradient(
        self, arrays: tuple[Array, ...], argument: Argument, axis: Axis, single: bool
    ) -> Result:
        p, q, *divisors = arrays
        if divisors or single or p.shape != q.shape:
            return super()._gradient(arrays, argument, axis, single)
        sum_kernel(TOTAL, arrays, None, False, False)  # which checks both
        return self.slope(p, q, argument)

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        if not problem.suits_products:
            return super()._tiles(problem)
        return _midpoints.Midpoints(self, problem)


class JeffreysDivergence(Compiled):
    """The Jeffreys divergence; see `jeffreys_divergence`."""

    symmetric = True

    def __init__(self) -> None:
        super().__init__(Kernel("jeffreys", inf, inf))

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        logs = log_ratio(p, q, argument)
        return np.asarray(logs - np.expm1(-logs))

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        if not problem.suits_products:
            return super()._tiles(problem)
        return _products.Sum(self, [AlphaDivergence(alpha)._tiles(problem) for alpha in (-1, 1)])


class TotalVariation(Compiled):
    """The total variation distance; see `total_variation`."""

    symmetric = True

    def __init__(self) -> None:
        super().__init__(TOTAL_VARIATION)

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        return np.asarray(np.sign(log_ratio(p, q, argument)) / 2)

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        if problem.sparse or problem.shape[1] < 32 or not 0 < problem.shape[2] <= 128:
            return super()._tiles(problem)
        return _tiles.Gaps(self, problem, 1, 0.5)
