"""Rényi's divergence, and Bhattacharyya's, which is half of it at order 1/2."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Argument, Array, Axis, OutsideDomain, Result, real_parameter
from infogeo._variants import core
from infogeo.divergences import _tiles
from infogeo.divergences._compiled import Builtin, Compiled, log_ratio
from infogeo.divergences._kernel import Kernel
from infogeo.divergences._totals import check_probabilities, stretched, totals
from infogeo.divergences.alpha_beta import LARGEST_INDEX, AlphaDivergence
from infogeo.divergences.symmetric import TotalVariation
from infogeo.log_sum_exp import logsumexp

# An order that is as good as infinite, and exact to divide by.
_ENDLESS = 2.0**200
# Below this, 1 + (S - 1) cancels.
_LEAST_SUM = 0.25


class RenyiDivergence(Builtin):
    """The Rényi divergence of an order from 0 to infinity; see `renyi_divergence`.

    With S = sum(p**order * q**(1 - order)), it is log(S)/(order - 1). While S is not far from 1,
    S - 1 is a multiple of an alpha-divergence, in which nothing cancels. Otherwise log(S) is
    a log-sum-exp.
    """

    needs_probabilities = True
    _factor = 1.0

    def __init__(self, order: float) -> None:
        self._given = real_parameter(order, "order")
        if not self._given >= 0:
            raise ValueError(f"order is {order}, but must be 0 or more.")
        order = self._order = min(self._given, _ENDLESS)
        self._inner: Compiled | None = None  # S - 1 = (order - 1) * multiple * inner
        self._multiple = order
        if order < 1e-300:  # the mass of q where p is zero
            self._inner, self._multiple = Compiled(Kernel("absolute_gap", 1, 0, scale=0)), 1
        elif order <= LARGEST_INDEX:
            self._inner = AlphaDivergence(order, "nmf")

    @property
    def order(self) -> float:
        return self._given

    def _arguments(self) -> tuple[Any, ...]:
        return (self._given,)

    def term(self, p: Array, q: Array) -> Array:
        raise TypeError(f"{type(self).__name__} is not a sum of terms.")

    def _from_inner(self, inner: Any, least_sum: float) -> Any:
        """The divergence, or NaN where S has overflowed or is less than `least_sum`."""
        if self._order == 1:
            return inner
        scale, factor = (self._order - 1) * self._multiple, self._factor / (self._order - 1)
        if isinstance(inner, float):
            excess = scale * float(inner)
            return factor * math.log1p(excess) if least_sum - 1 <= excess < math.inf else math.nan
        with np.errstate(all="ignore"):
            excess = scale * inner
            usable = (excess >= least_sum - 1) & (excess < np.inf)
            return np.where(usable, factor * np.log1p(excess), np.nan)

    def _evaluate(
        self, p: ArrayLike, q: ArrayLike, axis: Axis, keepdims: bool, normalize: bool
    ) -> Result:
        # On short vectors Python is the whole cost, so one call gives the sum and checks both.
        if axis is None and self._inner and not (keepdims or normalize):
            try:
                sums = core.double.sum_with_totals(self._inner._kernel.formulas[core.double], p, q)
            except OutsideDomain:
                sums = None  # the general path names the entry
            if sums and abs(sums[1] - 1) < 1e-12 > abs(sums[2] - 1):
                value = self._from_inner(sums[0], _LEAST_SUM)
                if value >= 0:
                    return np.float64(value)
        return super()._evaluate(p, q, axis, keepdims, normalize)

    def _reduce(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        if len(arrays) == 2:
            for name, x in zip("pq", stretched(arrays[0], arrays[1], axis), strict=True):
                sums = totals(x, name, axis, single=x.dtype.char == "f")
                check_probabilities(sums, name, axis, x.dtype)
        return self._reduce_probabilities(arrays, axis, keepdims, single)

    def _reduce_probabilities(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        if self._inner is None:  # only equal arguments are beyond the log-sum-exp
            values = np.where(TotalVariation()._reduce(arrays, axis, keepdims, False), np.nan, 0)
        else:
            values = self._from_inner(
                self._inner._reduce(arrays, axis, keepdims, False), _LEAST_SUM
            )
        if math.isnan(values) if isinstance(values, float) else np.isnan(values).any():
            logs = core.double.log_moment(arrays, self._order - 1, axis, keepdims)
            far = np.maximum(logs * (self._factor / (self._order - 1)), 0)
            values = np.where(np.isnan(values), far, values)[()]
        return np.float32(values) if single else np.float64(values)

    def _pairs(self, p: Array, q: Array, single: bool) -> Array:
        return np.asarray(self._reduce_probabilities((p, q), -1, False, single))

    def _gradient(self, p: Array, q: Array, argument: Argument, axis: Axis, single: bool) -> Result:
        # Off the simplex the divergence is taken to ignore the scale of either argument. That
        # fixes the constant in the gradient, and keeps it finite at order 1.
        value = self._reduce((p, q), axis, True, False) / self._factor
        if np.isinf(value).any():
            raise ValueError("The divergence is infinite, so it has no gradient on the simplex.")
        order = self._order
        logs = log_ratio(p, q, argument) * (1 if argument == "first" else -1)
        with np.errstate(all="ignore"):
            if order < 8:
                tilt = (order - 1) * (logs - value)
            else:  # a large order would multiply the rounding error of the value
                peak = np.max(np.where(p > 0, logs, -np.inf), axis, keepdims=True)
                tilt = (order - 1) * (logs - peak)
                tilt = tilt - logsumexp(tilt, axis, weights=p, keepdims=True)
            if argument == "second":
                exponent = order * logs - (order - 1) * value if order < 8 else tilt + logs
                slopes = -np.expm1(np.where(p > 0, exponent if order else value, -np.inf))
            elif order in (0, 1):
                slopes = logs - value if order else np.zeros_like(logs)
            else:
                slopes = order / (order - 1) * np.expm1(tilt)
            return (self._factor * slopes).astype(np.float32 if single else np.float64)

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        return _RenyiTiles(self, problem)


class BhattacharyyaDivergence(RenyiDivergence):
    """The Bhattacharyya divergence; see `bhattacharyya_divergence`."""

    symmetric = True
    _factor = 0.5

    def __init__(self) -> None:
        super().__init__(0.5)

    def _arguments(self) -> tuple[Any, ...]:
        return ()


class _RenyiTiles(_tiles.Tiles):
    """Tiles of the inner divergence, with two digits to spare for the logarithm to use up."""

    divergence: RenyiDivergence

    def __init__(self, divergence: RenyiDivergence, problem: _tiles.Problem) -> None:
        super().__init__(divergence, np.float64)
        stricter = problem._replace(single=False, tolerance=problem.tolerance / 100)
        self.inner = divergence._inner._tiles(stricter) if divergence._inner else None

    def prepare(self, rows: Any, argument: Argument) -> _tiles.Side:
        if self.inner is None:
            return _tiles.Side(rows, None)
        return self.inner.prepare(rows, argument)

    def fill(self, first: _tiles.Side, second: _tiles.Side, out: Array) -> None:
        if self.inner is None:
            out[...] = np.nan
        else:
            self.inner.fill(first, second, out)
            out[...] = self.divergence._from_inner(out, 2e-3)
        if np.count_nonzero(np.isnan(out)) > out.size // 64:
            # The supports alone settle most infinities, at the speed of a matrix product.
            shared = _tiles.shared_support(first.rows, second.rows)
            needed = 1 if self.divergence._order < 1 else _tiles.support_sizes(first.rows)[:, None]
            out[shared < needed] = np.inf
        self.repair(first, second, out)
