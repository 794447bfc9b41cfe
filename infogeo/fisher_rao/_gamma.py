"""Shortest paths between gammas, which are stretched arcs of the hyperbolic plane.

With m = log(mean), the height y = 1/√shape and the stretch s = 2√(shape² ψ'(shape) - shape), the
metric is (dm² + s² dy²)/y². It does not depend on m, so by Clairaut's relation a geodesic has the
heights of a hyperbolic arc, along which both m and the length grow s times as fast as the arc's
step and span. The stretch is always between √2 and 2.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.divergences._compiled import log_ratio
from infogeo.families._batch import by_rows
from infogeo.families.exponential import stacked
from infogeo.fisher_rao._hyperbolic import Arcs
from infogeo.fisher_rao._paths import Paths, root_gap

_PANEL = 2  # the span over which 16 nodes are exact to rounding
_SETTLED = 4e-15
_MOST_STEPS = 12  # twice what either search takes; only noise is left then


@lru_cache
def _rule(panels: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes from 0 to 1, and weights that sum to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    times = np.add.outer(np.arange(panels), (1 + nodes) / 2).ravel() / panels
    return times, np.tile(weights / 2 / panels, panels)


def _stretch(heights: Array) -> Array:
    shapes = heights**-2 + 1e-300  # 1/shape must not overflow
    return 2 * np.sqrt(shapes * core.batches.trigamma_excess(shapes))


def _mean_stretches(arcs: Arcs, pairs: Array, until: Any = 1) -> tuple[Array, Array]:
    """Over the first part of some arcs: the mean by span, and the mean by step."""
    longest = arcs.spans.max(initial=0, where=arcs.spans < np.inf)
    times, weights = _rule(int(longest / _PANEL) + 1)
    heights = arcs.at(pairs[:, None], until * times)[1]
    stretches, steps = _stretch(heights), weights * (heights / heights.max(axis=1)[:, None]) ** 2
    return np.vecdot(stretches, weights), np.vecdot(stretches, steps) / steps.sum(axis=1)


class GammaPaths(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        """Find, by secants, the mean stretch that takes the arc's step to the change in m."""
        super().__init__(p, q)
        change = log_ratio(q.shape, p.shape, "first") - log_ratio(q.rate, p.rate, "first")
        heights, pairs = (p.shape**-0.5, q.shape**-0.5), np.arange(len(change))
        rises = root_gap(q.shape, p.shape) * heights[0] * heights[1]
        guess = _stretch(np.maximum(*heights) + np.abs(change) / 8)
        move = last = np.nan * guess
        for _ in range(_MOST_STEPS):
            self.arcs = Arcs((change / guess)[:, None], heights, rises)
            self.stretches, by_step = _mean_stretches(self.arcs, pairs)
            if np.abs(miss := by_step - guess).max(initial=0) < _SETTLED:
                break
            gain = move / (last - miss)
            move, last = miss * np.where(np.abs(gain - 1) < 0.5, gain, 1), miss
            guess = guess + move

    def lengths(self) -> Array:
        return self.stretches * self.arcs.spans

    def _parameters(self, pairs: Array, t: Array) -> Array:
        """Newton's method finds the fraction of each span that makes up t of the length."""
        pairs, t = pairs[:, 0], t[:, 0]
        part = t
        for _ in range(_MOST_STEPS):
            share, height = self.arcs.at(pairs, part)
            by_span, by_step = _mean_stretches(self.arcs, pairs, part[:, None])
            miss = t * self.stretches[pairs] - part * by_span
            if np.abs(miss).max() < _SETTLED:
                break
            part = np.clip(part + miss / _stretch(height), 0, 1)
        fall = 2 * np.log(height / self.arcs.heights[0][pairs])
        growth = by_step * share * self.arcs.steps[pairs, 0]
        return stacked(height**-2, self.p.rate[pairs] * np.exp(-fall - growth))

    def at(self, pairs: Array, t: Array) -> Any:
        shape, rate = by_rows(self._parameters, 256, pairs[:, None], t[:, None]).T
        return self.p._with(shape=shape, rate=rate)

    def velocities(self) -> Array:
        share, climb = self.arcs.rates()
        of_log_shape = -2 * climb * self.stretches / _stretch(self.arcs.heights[0])
        of_log_mean = share * self.arcs.steps[:, 0] * self.stretches
        return stacked(self.p.shape * of_log_shape, self.p.rate * (of_log_mean - of_log_shape))
