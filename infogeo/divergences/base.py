"""What every divergence inherits from its term."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import (
    Argument,
    Array,
    Axis,
    OutsideDomain,
    Result,
    as_real,
    check_choice,
    check_non_negative,
    first_true,
    gives_single,
)
from infogeo._variants import core
from infogeo.divergences import _search, _sparse, _tiles
from infogeo.divergences._numerical import numerical_slope
from infogeo.divergences._totals import divisors, in_slabs


def as_pair(p: ArrayLike, q: ArrayLike) -> tuple[Array, Array, bool]:
    """Both arguments as arrays, and whether the result is float32."""
    first, second = as_real(p, "p"), as_real(q, "q")
    return first, second, gives_single((p, first), (q, second))


def blockwise(function: Callable[[Array, Array], Array], label: str) -> Any:
    """A formula for the core, which calls a NumPy function on checked blocks of float64."""

    def checked(p: Array, q: Array) -> Array:
        with np.errstate(all="ignore"):
            values = as_real(function(p, q), f"The result of {label}")
        if values.shape != p.shape:
            raise ValueError(
                f"{label} must return one value for each pair of entries, "
                f"shape {p.shape}, but returned shape {values.shape}."
            )
        if np.isnan(values).any():
            place = first_true(np.isnan(values))
            raise ValueError(f"{label} is NaN at p = {p[place]}, q = {q[place]}.")
        return values

    return core.double.PythonFormula(checked)


class Divergence:
    """A divergence between non-negative arrays: the sum of a term over pairs of entries.

    Subclass it and write `term` in NumPy. Axes, broadcasting, checks, threads, the gradient,
    `pairwise` and `nearest` are inherited, and memory stays that of a block.

    Examples
    --------
    >>> class Triangular(ig.Divergence):
    ...     def term(self, p, q):
    ...         return (p - q) ** 2 / (p + q)
    >>> Triangular()([[3, 0], [1, 0]], [1, 0], axis=1)
    array([1., 0.])
    """

    #: Whether D(p, q) = D(q, p).
    symmetric: ClassVar[bool] = False
    #: Whether the arguments must be probabilities.
    needs_probabilities: ClassVar[bool] = False

    def term(self, p: Array, q: Array) -> Array:
        """The contribution of each pair of entries.

        It is given one-dimensional float64 blocks of finite, non-negative values, perhaps on
        several threads at once, and must leave them unchanged. Where p equals q its result is
        ignored: the term is 0.
        """
        raise NotImplementedError(f"{type(self).__name__} must define term(self, p, q).")

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        """The derivative of `term` in one argument, on the same kind of blocks.

        The default differentiates numerically, and raises where it cannot reach about six
        digits. Override it for exact and faster gradients.
        """
        return numerical_slope(self._terms, p, q, argument, type(self).__name__)

    def __call__(
        self,
        p: ArrayLike,
        q: ArrayLike,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        normalize: bool = False,
    ) -> Result:
        """D(p, q), with the arguments of `kl_divergence`."""
        return self._evaluate(p, q, axis, keepdims, normalize)

    def gradient(
        self,
        p: ArrayLike,
        q: ArrayLike,
        argument: Argument = "first",
        *,
        axis: Axis = None,
        normalize: bool = False,
    ) -> Result:
        """The derivative of D(p, q) in each entry of one argument, in the broadcast shape.

        At a zero it is the derivative from above, which may be infinite. `axis` says which
        entries form one distribution, and matters only where they are, or are made,
        probabilities.

        Examples
        --------
        >>> ig.KLDivergence().gradient([1, 4, 0], [2, 2, 2], argument="second")
        array([ 0.5, -1. ,  1. ])
        """
        check_choice(argument, "argument", "first", "second")
        first, second, single = as_pair(p, q)
        try:
            if not normalize:
                return self._gradient(first, second, argument, axis, single)
            first_totals, second_totals = divisors(first, second, axis)
            pair = np.asarray(first / first_totals), np.asarray(second / second_totals)
            slopes = self._gradient(*pair, argument, axis, False)
        except OutsideDomain:
            check_non_negative(p=first, q=second)
            raise
        # The chain rule through x / sum(x).
        x, sums = (pair[0], first_totals) if argument == "first" else (pair[1], second_totals)
        mean = np.sum(x * np.where(x > 0, slopes, 0), axis=axis, keepdims=True)
        if not np.isfinite(mean).all():
            raise ValueError("The divergence is infinite, so it has no gradient on the simplex.")
        with np.errstate(over="ignore"):
            return ((slopes - mean) / sums).astype(np.float32 if single else np.float64)

    def pairwise(
        self, X: Any, Y: Any = None, *, argument: Argument = "second", normalize: bool = False
    ) -> Array:
        """The divergence between every row of X and every row of Y; see `infogeo.pairwise`."""
        return _search.pairwise(self, X, Y, argument, normalize)

    def nearest(
        self, X: Any, Y: Any, k: int = 1, *, argument: Argument = "second", normalize: bool = False
    ) -> tuple[Array, Array]:
        """The k rows of Y that are nearest to each row of X; see `infogeo.nearest`."""
        return _search.nearest(self, X, Y, k, argument, normalize)

    # The rest is for the library's own subclasses.

    def _evaluate(
        self, p: ArrayLike, q: ArrayLike, axis: Axis, keepdims: bool, normalize: bool
    ) -> Result:
        first, second, single = as_pair(p, q)

        def reduce(p: Array, q: Array, keepdims: bool) -> Result:
            arrays = (p, q, *divisors(p, q, axis)) if normalize else (p, q)
            return self._reduce(arrays, axis, keepdims, single)

        try:
            if normalize or self.needs_probabilities:
                return in_slabs(reduce, first, second, axis, keepdims)
            return reduce(first, second, keepdims)
        except OutsideDomain:
            check_non_negative(p=first, q=second)
            raise

    def _terms(self, p: Array, q: Array) -> Array:
        values = as_real(self.term(p, q), f"The result of {type(self).__name__}.term")
        return np.where(p == q, 0.0, values) if values.shape == p.shape else values

    def _formula(self) -> Any:
        """The term, as the float64 core takes it."""
        return blockwise(self._terms, f"{type(self).__name__}.term")

    def _reduce(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        """The divergence of (p, q), or of (p, q, p_divisors, q_divisors)."""
        result = core.double.sum_terms(self._formula(), arrays, axis, keepdims, single)
        least = result.min(initial=0)
        if np.isnan(least) or (least < 0 and least < -1e-6 * self._size(arrays, axis)):
            raise ValueError(
                f"The terms of {type(self).__name__} sum to {least}, so it is not a divergence "
                "on this input. On unnormalised arrays p log(p/q), say, needs its - p + q."
            )
        # What is left below zero is the rounding error of the user's formula.
        return np.maximum(result, 0, out=result if result.ndim else None) if least < 0 else result

    def _size(self, arrays: tuple[Array, ...], axis: Axis) -> float:
        """How large the divergence would be, on this scale, if nothing in it cancelled."""

        def size(p: Array, _q: Array) -> Array:
            return np.nan_to_num(np.abs(self._terms(p, p / 2)), posinf=0)

        formula = blockwise(size, f"{type(self).__name__}.term")
        return float(core.double.sum_terms(formula, arrays, axis, False, False).max())

    def _pairs(self, p: Array, q: Array, single: bool) -> Array:
        """The divergence along the last axis, of rows that have passed every check."""
        return np.asarray(self._reduce((p, q), -1, False, single))

    def _gradient(self, p: Array, q: Array, argument: Argument, axis: Axis, single: bool) -> Result:
        formula = blockwise(lambda p, q: self.slope(p, q, argument), f"{type(self).__name__}.slope")
        return core.double.sum_terms(formula, (p, q), (), False, single)

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        """The quickest exact way to fill tiles of the pairwise matrix."""
        return _sparse.Overlaps(self, problem) if problem.sparse else _tiles.Direct(self, problem)
