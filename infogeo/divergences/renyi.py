"""Rényi's divergence, and Bhattacharyya's, which is half of it at order 1/2."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Argument, Array, Axis, OutsideDomain, Result, real_parameter
from infogeo._variants import core
from infogeo.divergences import _tiles
from infogeo.divergences._compiled import Builtin, Compiled, log_ratio
from infogeo.divergences._kernel import Kernel
from infogeo.divergences._totals import totals
from infogeo.divergences.alpha_beta import LARGEST_INDEX, AlphaDivergence
from infogeo.divergences.symmetric import TotalVariation
from infogeo.log_sum_exp import logsumexp

# An order that is as good as infinite, and exact to divide by.
_ENDLESS = 2.0**200
# Below this, 1 + (S - 1) cancels.
_LEAST_SUM = 0.25
_LEAST_IN_A_TILE = 2e-3


def _map(function: Callable[..., Any], operands: list[Any], single: bool) -> Array:
    """Apply a function to float64 blocks of operands that broadcast together."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    result = np.empty(shape, np.float32 if single else np.float64)
    modes: Any = [["readonly"]] * len(operands) + [["writeonly"]]
    blocks = np.nditer(
        [*operands, result],
        ["external_loop", "buffered", "zerosize_ok"],
        modes,
        [np.float64] * len(modes),
        casting="unsafe",
        buffersize=1 << 15,
    )
    with np.errstate(all="ignore"), blocks:
        for *inputs, out in blocks:
            out[...] = function(*inputs)
    return result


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

    def _from_inner(self, inner: Any) -> Any:
        """The divergence, or NaN where S has overflowed or is too small."""
        if self._order == 1:
            return inner
        scale, factor = (self._order - 1) * self._multiple, self._factor / (self._order - 1)
        if isinstance(inner, float):
            excess = scale * float(inner)
            return factor * math.log1p(excess) if _LEAST_SUM - 1 <= excess < math.inf else math.nan
        with np.errstate(all="ignore"):
            excess = scale * inner
            usable = (excess >= _LEAST_SUM - 1) & (excess < np.inf)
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
                value = self._from_inner(sums[0])
                if value >= 0:
                    return np.float64(value)
        return super()._evaluate(p, q, axis, keepdims, normalize)

    def _reduce(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        inner = self._inner_sums(arrays, axis, keepdims)
        values = self._from_inner(inner)
        if math.isnan(values) if isinstance(values, float) else np.isnan(values).any():
            logs = core.double.log_moment(arrays, self._order - 1, axis, keepdims)
            values = self._from_sums(inner, logs)
        return np.float32(values) if single else np.float64(values)

    def _inner_sums(self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool) -> Result:
        if self._inner is None:  # only equal arguments are beyond the log-sum-exp
            return np.where(TotalVariation()._reduce(arrays, axis, keepdims, False), np.inf, 0)
        return self._inner._reduce(arrays, axis, keepdims, False)

    _merge_others = staticmethod(logsumexp)

    def _partial_sums(self, arrays: tuple[Array, ...], axis: Axis) -> tuple[Array, Array]:
        inner = self._inner_sums(arrays, axis, True)
        if self._order == 1:
            return inner, np.zeros(inner.shape)
        return inner, core.double.log_moment(arrays, self._order - 1, axis, True)

    def _from_sums(self, terms: Array, logs: Array) -> Result:
        if self._order == 1:
            return terms
        values = self._from_inner(terms)
        far = np.maximum(logs * (self._factor / (self._order - 1)), 0)
        return np.where(np.isnan(values), far, values)[()]

    def _gradient(
        self, arrays: tuple[Array, ...], argument: Argument, axis: Axis, single: bool
    ) -> Result:
        # Off the simplex the divergence is taken to ignore the scale of either argument. That
        # fixes the constant in the gradient, and keeps it finite at order 1.
        order, operands = self._order, (*arrays, 1.0, 1.0)[:4]

        def tilted(p: Array, q: Array, p_total: Array, q_total: Array, shift: Array) -> Any:
            logs = log_ratio(p / p_total, q / q_total, argument)
            logs = logs if argument == "first" else -logs
            return logs, (order - 1) * (logs - shift)

        def moment(p: Array, q: Array, p_total: Array, *rest: Array) -> Any:
            return np.where(p > 0, p / p_total * np.exp(tilted(p, q, p_total, *rest)[1]), 0)

        def slope(*blocks: Array) -> Any:
            p, q, p_total, q_total, shift, offset = blocks
            logs, tilt = tilted(p, q, p_total, q_total, shift)
            if argument == "second":
                exponent = order * logs - (order - 1) * shift if order < 1 else tilt - offset + logs
                return -np.expm1(np.where(p > 0, exponent if order else shift, -np.inf))
            if order in (0, 1):
                return logs - shift if order else 0
            return order / (order - 1) * np.expm1(tilt - offset)

        offset: Array | int
        if order < 8:
            shift, offset = self._reduce(arrays, axis, True, False) / self._factor, 0
        else:  # a large order would multiply the rounding error of the value
            shift = RenyiDivergence(math.inf)._reduce(arrays, axis, True, False)
            offset = np.log(_map(moment, [*operands, shift], False).sum(axis, keepdims=True))
        return _map(
            lambda *blocks: self._factor * slope(*blocks), [*operands, shift, offset], single
        )

    def _mean_slope(self, arrays: tuple[Array, ...], argument: Argument, axis: Axis) -> Result:
        return 0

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
    """Tiles of the inner divergence, with two digits to spare where a small S uses them up."""

    divergence: RenyiDivergence

    def __init__(self, divergence: RenyiDivergence, problem: _tiles.Problem) -> None:
        super().__init__(divergence, np.float64)
        spare = 100 if divergence._order < 1 else 1
        stricter = problem._replace(single=False, tolerance=problem.tolerance / spare)
        self.inner = divergence._inner._tiles(stricter) if divergence._inner else None

    def prepare(self, rows: Any, argument: Argument) -> _tiles.Side:
        if self.inner is None:
            return _tiles.Side(rows, None)
        side = self.inner.prepare(rows, argument)
        order = self.divergence._order
        # A small S is the plain sum, as in `_reduce`, even if the rows miss 1 a little.
        share = 0 if order >= 1 else order if argument == "first" else 1 - order
        sums = totals(rows, "", 1)[:, 0] if isinstance(rows, np.ndarray) else rows.sum(axis=1)
        return _tiles.Side(side.rows, (side, share * (sums - 1)))

    def fill(self, first: _tiles.Side, second: _tiles.Side, out: Array) -> None:
        order = self.divergence._order
        if self.inner is None:
            out[...] = np.nan
            doubts = _tiles.unknown(out)
        else:
            (x, x_surplus), (y, y_surplus) = first.prepared, second.prepared
            self.inner.fill(x, y, out)
            if order == 1:
                return
            scales = (order - 1) * self.divergence._multiple, self.divergence._factor / (order - 1)
            doubts = self.core.log_tile(
                out, x_surplus, y_surplus, *scales, _LEAST_SUM, _LEAST_IN_A_TILE
            )
        if len(doubts) > out.size // 64:
            # The supports alone settle most infinities, at the speed of a matrix product.
            shared = _tiles.shared_support(first.rows, second.rows)
            needed = 1 if order < 1 else _tiles.support_sizes(first.rows)[:, None]
            out[shared < needed] = np.inf
        self.repair(first, second, out, doubts)
