"""The von Mises-Fisher cumulant along a ray: log E exp(κ cos), on the uniform sphere."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.manifolds.potential import EPS, Potential

_DEGREE = 48  # of both polynomials, as the core expects
_DEBYE_FROM = 30  # from this hypot(order, κ), its first 17 terms reach full precision


class Cumulant(NamedTuple):
    value: Array
    beyond: Array  # value - κ
    length: Array  # the derivative: the length of the mean
    shortfall: Array  # 1 - length
    variance: Array  # the second derivative


@cache
def _debye_polynomials() -> Array:
    """Row k holds the coefficients of Debye's u_k."""
    rows, u = np.zeros((_DEGREE // 3 + 1, _DEGREE + 1)), Polynomial([1])
    for row in rows:
        row[: len(u)] = u.coef
        u = Polynomial([0, 0, 1, 0, -1]) * u.deriv() / 2 + (Polynomial([1, 0, -5]) * u).integ() / 8
    return rows


@lru_cache
def _table(dim: int) -> Array:
    """The core's `BesselTable`."""
    order = dim / 2 - 1
    powers = np.arange(_DEGREE + 1)
    series = np.append(0, np.cumprod((order + 1) / (powers[1:] * (order + powers[1:]))))
    reach, k = max(order, _DEBYE_FROM), np.arange(_DEGREE // 3 + 1.0)[:, None]
    debye = _debye_polynomials() * (order / reach) ** np.maximum(powers - k, 0) * reach**-k
    limit = max(_DEBYE_FROM, math.sqrt(32 * (order + 1)))
    constant = core.batches.stirling(order) - math.log(2 * math.pi) / 2
    numbers = np.array([order, reach, limit, constant])
    return np.concatenate([numbers, series[::-1], debye.sum(axis=0)[::-1]])


class Radial(Potential):
    """That cumulant, as a potential of the concentration."""

    dim = 1

    def __init__(self, space: int) -> None:
        self.space, self.table = space, _table(space)
        self.log_area = math.log(2) + space / 2 * math.log(math.pi) - math.lgamma(space / 2)

    def at(self, concentration: Array) -> Cumulant:
        values = core.batches.sphere_cumulant(concentration, table=self.table)
        return Cumulant(*np.moveaxis(values, -1, 0))

    def log_peak(self, concentration: Array) -> Array:
        """The log-density at the mean direction."""
        return core.batches.sphere_peak(concentration, self.log_area, table=self.table)

    def concentration(self, length: Array, shortfall: Array) -> Array:
        """That which gives the mean this length, or NaN."""
        return core.batches.sphere_concentration(length, shortfall, self.space, table=self.table)

    def value(self, x: Array) -> Array:
        return self.at(x[..., 0]).value

    def gradient(self, x: Array) -> Array:
        return self.at(x).length

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self.at(x).variance * v

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        first, second, step = self.at(x[..., 0]), self.at(y[..., 0]), (x - y)[..., 0]
        # A linear term changes nothing, and at large concentrations taking it out keeps digits.
        large = second.shortfall < 0.5
        terms = (
            np.where(large, first.beyond, first.value),
            -np.where(large, second.beyond, second.value),
            step * np.where(large, second.shortfall, -second.length),
        )
        return terms[0] + terms[1] + terms[2], 16 * EPS * sum(map(np.abs, terms), np.zeros(()))
