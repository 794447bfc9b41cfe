"""Divergences whose term is in the core."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Argument, Array, Axis, OutsideDomain, Result
from infogeo._variants import core
from infogeo.divergences import _products
from infogeo.divergences._kernel import LOG_RATIO, Kernel
from infogeo.divergences._tiles import FEW_COLUMNS, Gaps, Problem, Tiles
from infogeo.divergences.base import Divergence

_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)


def sum_kernel(
    kernel: Kernel, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
) -> Result:
    """Sum in float32 arithmetic if that loses nothing. Divisors, being float64, rule it out."""
    narrow = kernel.suits_single and all(x.dtype.char in "fe" for x in arrays)
    module = core.single if narrow else core.double
    return module.sum_terms(kernel.formulas[module], arrays, axis, keepdims, single)


def log_ratio(p: Array, q: Array, argument: Argument) -> Array:
    """log(free/fixed), exact for close pairs. Two zeros count as the free one moving up."""
    free, fixed = (p, q) if argument == "first" else (q, p)
    logs = sum_kernel(LOG_RATIO, (free, fixed), (), False, False)
    return np.where(fixed == 0, np.inf, logs)


def _rebuild(cls: type[Any], own: type[Any], arguments: tuple[Any, ...]) -> Any:
    divergence = object.__new__(cls)
    own.__init__(divergence, *arguments)
    return divergence


class Builtin(Divergence):
    """An immutable divergence that is identified by its constructor's arguments."""

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("infogeo.") and {"term", "slope"} & vars(cls).keys():
            raise TypeError(
                f"{cls.__name__} cannot replace a compiled term. Subclass ig.Divergence instead."
            )

    def _arguments(self) -> tuple[Any, ...]:
        """What the constructor was given."""
        return ()

    def __reduce__(self) -> tuple[Any, ...]:
        # Only arguments are stored, with whatever attributes a user's subclass has added.
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("infogeo."))
        derived = {*vars(own(*self._arguments())), "_slopes"}
        added = {name: value for name, value in vars(self).items() if name not in derived}
        return _rebuild, (type(self), own, self._arguments()), added or None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments()))})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._arguments() == self._arguments()

    def __hash__(self) -> int:
        return hash((type(self), self._arguments()))


class Compiled(Builtin):
    """A sum of terms, all of whose work is done in the core."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @property
    def degree(self) -> float:
        """D(cp, cq) = c**degree * D(p, q)."""
        return float(self._kernel.degree)

    def term(self, p: Array, q: Array) -> Array:
        return np.asarray(self(p, q, axis=()))

    def _evaluate(
        self, p: ArrayLike, q: ArrayLike, axis: Axis, keepdims: bool, normalize: bool
    ) -> Result:
        # On small arrays Python is the whole cost, so the commonest calls go straight down.
        if type(p) is np.ndarray and type(q) is np.ndarray and not normalize:
            dtype, kernel = p.dtype, self._kernel
            if dtype is q.dtype and (dtype is _DOUBLE or dtype is _SINGLE):
                single = dtype is _SINGLE
                module = core.single if single and kernel.suits_single else core.double
                try:
                    return module.sum_terms(kernel.formulas[module], (p, q), axis, keepdims, single)
                except OutsideDomain:
                    pass  # the general path names the entry
        return super()._evaluate(p, q, axis, keepdims, normalize)

    def _formula(self) -> Any:
        return self._kernel.formulas[core.double]

    def _reduce(
        self, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
    ) -> Result:
        return sum_kernel(self._kernel, arrays, axis, keepdims, single)

    def _partial_sums(self, arrays: tuple[Array, ...], axis: Axis) -> tuple[Array, Array]:
        terms = self._reduce(arrays, axis, True, False)
        return terms, np.zeros(terms.shape)


class Flat(Compiled):
    """A Bregman divergence in some representation, so that its pairwise matrix factors.

    Its metric is ``curvature * x**(degree - 2)``.
    """

    def __init__(
        self, kernel: Kernel, slopes: Callable[[], tuple[Kernel, Kernel]], curvature: float = 1
    ) -> None:
        super().__init__(kernel)
        self._make_slopes = slopes  # most objects are never asked for a gradient
        self._curvature = curvature

    @cached_property
    def _slopes(self) -> dict[str, Kernel]:
        return dict(zip(("first", "second"), self._make_slopes(), strict=True))

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        return np.asarray(self.gradient(p, q, argument))

    def _gradient(
        self, arrays: tuple[Array, ...], argument: Argument, axis: Axis, single: bool
    ) -> Result:
        return sum_kernel(self._slopes[argument], arrays, (), False, single)

    def _tiles(self, problem: Problem) -> Tiles:
        if not (problem.suits_products or self._suits_sparse_product(problem)):
            return super()._tiles(problem)
        single = problem.single and self._kernel.suits_single and not problem.sparse
        dtype = np.float32 if single else np.float64
        name, order = self._kernel.name, self._kernel.order
        if problem.sparse or not (name == "squared_hellinger" or (name, order) == ("alpha", 0.5)):
            return _products.Products(self, problem, dtype)
        if problem.shape[2] <= FEW_COLUMNS:
            return Gaps(self, problem, 2, 2 * self._curvature)
        return _products.Roots(self, problem, dtype)

    def _suits_sparse_product(self, problem: Problem) -> bool:
        """One argument may stay sparse in a product, if its zeros add something finite."""
        if len(problem.sparse) != 1 or 0 in problem.shape:
            return False
        return bool(np.isfinite(self(0.0, 1.0) if "first" in problem.sparse else self(1.0, 0.0)))
