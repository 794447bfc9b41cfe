"""Exponential tilting: the least reweighting of a finite set that gives features their means."""

import numpy as np

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.log_sum_exp import logsumexp

_LARGE = 1 << 17  # products in one second moment, from which BLAS takes over
_BLOCK = 1 << 17  # numbers in a block of rows


class Tilting:
    """Distributions ∝ base * exp(features @ theta), on the rows of a matrix of features."""

    def __init__(self, features: Array, log_base: Array) -> None:
        self.features, self.log_base = features, log_base - logsumexp(log_base)
        self.ranges = np.ptp(features, axis=0)

    def solve(self, targets: Array) -> Array:
        """theta for each target, or NaN where that is not inside the features' convex hull."""
        arguments = targets, self.ranges, self.log_base.min() - 1e-9
        if self.features.size * self.features.shape[1] < _LARGE:
            table = np.column_stack([self.features, self.log_base])
            found = core.batches.tilt(*arguments, table=table)
        else:
            found = core.batches.tilt(*arguments, helper=self._moments)
        converged = np.abs(found[..., 1, :]) @ self.ranges < 1e-3
        return np.where(converged[..., None], found[..., 0, :], np.nan)

    def _moments(self, theta: Array, target: Array) -> tuple[Array, Array, Array]:
        """The logarithm of the normaliser, and two moments, all about the target."""
        with np.errstate(all="ignore"):
            logs = self.features @ theta - target @ theta + self.log_base
            level = logsumexp(logs)
            roots = np.exp((logs - level) / 2)
            first, second = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
            rows = _BLOCK // len(theta) + 1
            for start in range(0, len(roots), rows):
                block = slice(start, start + rows)
                scaled = (self.features[block] - target) * roots[block, None]
                first += roots[block] @ scaled
                second += scaled.T @ scaled
        return level, first, second
