"""What every divergence inherits from its term."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import has_nan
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
    summed_axes,
)
from infogeo._foreign import is_lazy
from infogeo._labels import match_labels
from infogeo._variants import core
from infogeo.divergences import _search, _sparse, _tiles
from infogeo.divergences._numerical import numerical_slope
from infogeo.divergences._totals import divisors, in_slabs, require_probabilities


def _lazy_route(subscripts: str, **arguments: Any) -> Any:
    """The module for Dask's arrays, if there is one among these. Labels are checked either way."""
    match_labels(subscripts, **arguments)
    return any(map(is_lazy, arguments.values())) and import_module("infogeo.divergences._lazy")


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
        if has_nan(values):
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
        digits (near p = q, 1e-9 of a usual slope). Override it for exact and faster gradients.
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
        if lazy := _lazy_route("...,...", p=p, q=q):
            return lazy.gradient(self, p, q, argument, axis, normalize)
        first, second, single = as_pair(p, q)
        summed_axes(axis, max(first.ndim, second.ndim))
        try:
            arrays = self._operands(first, second, axis, normalize)
            on_simplex = normalize or self.needs_probabilities
            if on_simplex and np.isinf(self._reduce(arrays, axis, False, False)).any():
                raise ValueError(
                    "The divergence is infinite, so it has no gradient on the simplex."
                )
            slopes = np.asarray(self._gradient(arrays, argument, axis, single))
        except OutsideDomain:
            check_non_negative(p=first, q=second)
            raise
        if normalize:  # the chain rule through x / sum(x)
            mean = self._mean_slope(arrays, argument, axis)
            with np.errstate(over="ignore"):
                if not np.isfinite(np.asarray(mean, slopes.dtype)).all():
                    raise ValueError("The gradient overflows, so it cannot be normalised.")
                slopes -= mean
                slopes /= arrays[2 if argument == "first" else 3]
        return slopes[()]

    def pairwise(
        self, X: Any, Y: Any = None, *, argument: Argument = "second", normalize: bool = False
    ) -> Array:
        """The divergence between every row of X and every row of Y; see `infogeo.pairwise`."""
        check_choice(argument, "argument", "first", "second")
        return (_lazy_route("ik,jk", X=X, Y=Y) or _search).pairwise(self, X, Y, argument, normalize)

    def nearest(
        self, X: Any, Y: Any, k: int = 1, *, argument: Argument = "second", normalize: bool = False
    ) -> tuple[Array, Array]:
        """The k rows of Y that are nearest to each row of X; see `infogeo.nearest`."""
        check_choice(argument, "argument", "first", "second")
        return (_lazy_route("ik,jk", X=X, Y=Y) or _search).nearest(
            self, X, Y, k, argument, normalize
        )

    # The rest is for the library's own subclasses.

    def _evaluate(
        self, p: ArrayLike, q: ArrayLike, axis: Axis, keepdims: bool, normalize: bool
    ) -> Result:
        if lazy := _lazy_route("...,...", p=p, q=q):
            return lazy.evaluate(self, p, q, axis, keepdims, normalize)
        first, second, single = as_pair(p, q)

        def reduce(p: Array, q: Array, keepdims: bool) -> Result:
            return self._reduce(self._operands(p, q, axis, normalize), axis, keepdims, single)

        try:
            if normalize or self.needs_probabilities:
                return in_slabs(reduce, first, second, axis, keepdims)
            return reduce(first, second, keepdims)
        except OutsideDomain:
            check_non_negative(p=first, q=second)
            raise

    def _operands(self, p: Array, q: Array, axis: Axis, normalize: bool) -> tuple[Array, ...]:
        """(p, q), or to normalise them (p, q, p_divisors, q_divisors)."""
        if normalize:
            return p, q, *divisors(p, q, axis)
        if self.needs_probabilities:
            require_probabilities(p, q, axis)
        return p, q

    def _terms(self, p: Array, q: Array) -> Array:
        values = as_real(self.term(p, q), f"The result of {type(self).__name__}.term")
        equal = p == q
        return np.where(equal, 0.0, values) if values.shape == p.shape and equal.any() else values

    def _formula(self) -> Any:
        """The term, as the float64 core takes it."""
        return blockwise(self._terms, f"{type(self).__name__}.term")

    def _reduce(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        """The divergence of these operands."""
        result = core.double.sum_terms(self._formula(), arrays, axis, keepdims, single)
        if result.min(initial=0) >= 0:
            return result
        return self._from_sums(result, self._sizes(arrays, axis, keepdims))

    def _sizes(self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool) -> Result:
        """How large the sums would be, on this scale, if nothing in a term cancelled."""

        def size(p: Array, _q: Array) -> Array:
            return np.nan_to_num(np.abs(self._terms(p, p / 2)), posinf=0)

        formula = blockwise(size, f"{type(self).__name__}.term")
        return core.double.sum_terms(formula, arrays, axis, keepdims, False)

    # Where a slice spans blocks, each gives two numbers: the sum of its terms, and another.

    _merge_others: ClassVar[Any] = staticmethod(np.sum)

    def _partial_sums(self, arrays: tuple[Array, ...], axis: Axis) -> tuple[Array, Array]:
        terms = core.double.sum_terms(self._formula(), arrays, axis, True, False)
        is_negative = terms.min(initial=0) < 0
        return terms, self._sizes(arrays, axis, True) if is_negative else np.zeros(terms.shape)

    def _from_sums(self, terms: Array, sizes: Array) -> Result:
        plausible = terms >= -1e-6 * sizes
        if not plausible.all():
            raise ValueError(
                f"The terms of {type(self).__name__} sum to {terms[first_true(~plausible)]}, so "
                "it is not a divergence. On unnormalised arrays p log(p/q), say, needs - p + q."
            )
        return np.maximum(terms, 0)  # what is left below zero is the formula's rounding error

    def _pairs(self, p: Array, q: Array, single: bool) -> Array:
        """The divergence along the last axis, of rows that have passed every check."""
        return np.asarray(self._reduce((p, q), -1, False, single))

    def _gradient(
        self, arrays: tuple[Array, ...], argument: Argument, axis: Axis, single: bool
    ) -> Result:
        formula = blockwise(lambda p, q: self.slope(p, q, argument), f"{type(self).__name__}.slope")
        return core.double.sum_terms(formula, arrays, (), False, single)

    def _mean_slope(self, arrays: tuple[Array, ...], argument: Argument, axis: Axis) -> Result:
        """The gradient of each slice, averaged over its free argument."""

        def weighted(p: Array, q: Array) -> Array:
            free, result = p if argument == "first" else q, np.zeros(p.shape)
            held = free > 0
            result[held] = free[held] * self.slope(p[held], q[held], argument)
            return result

        formula = blockwise(weighted, f"{type(self).__name__}.slope")
        return core.double.sum_terms(formula, arrays, axis, True, False)

    def _tiles(self, problem: _tiles.Problem) -> _tiles.Tiles:
        """The quickest exact way to fill tiles of the pairwise matrix."""
        return _sparse.Overlaps(self, problem) if problem.sparse else _tiles.Direct(self, problem)
