"""A family that is another one in different variables, and so has its geometry."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from infogeo._checks import Array, refuse_unless
from infogeo.families.distribution import Shape
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.family import Family
from infogeo.manifolds.base import BregmanManifold


class Transformed(ExponentialFamily):
    """The law of x where ``_forward(x)`` follows a member of `_base_family`."""

    _base_family: ClassVar[Family[Any]]

    @abstractmethod
    def _to_base(self) -> dict[str, Any]:
        """The parameters of the base."""

    @abstractmethod
    def _from_base(self, base: Any) -> Self: ...

    @abstractmethod
    def _forward(self, x: Array) -> Array: ...

    @abstractmethod
    def _backward(self, y: Array) -> Array: ...

    def _log_jacobian(self, x: Array) -> Any:
        """log |d _forward/dx|."""
        return 0.0

    @cached_property
    def _base(self) -> Any:
        blank = self._base_family._blank
        return blank._with(**self._to_base()) if self._values else blank

    @property
    def manifold(self) -> BregmanManifold:
        return self._base_family.manifold

    def statistic(self, x: Array) -> Array:
        return np.asarray(self._base.statistic(self._forward(x)))

    def log_carrier(self, x: Array) -> Array:
        return np.asarray(self._base.log_carrier(self._forward(x)) + self._log_jacobian(x))

    def _logpdf(self, x: Array) -> Array:
        x = np.asarray(x, np.float64)
        y, base = self._forward(x), self._base
        if not base.support.contains_all(y):  # under a wide member, -inf would be wrong
            refuse_unless(base.support.contains(y), x, "x", "not overflow when it is transformed")
        return base._logpdf(y) + self._log_jacobian(x)

    def _natural(self) -> Array:
        return np.asarray(self._base._natural())

    def _expectation(self) -> Array:
        return np.asarray(self._base._expectation())

    def _from_natural(self, theta: Array) -> Self:
        return self._from_base(self._base._from_natural(theta))

    def _from_expectation(self, eta: Array) -> Self:
        return self._from_base(self._base._from_expectation(eta))

    def _cumulant(self) -> Array:
        return np.asarray(self._base._cumulant())

    def _fisher_times(self, v: Array) -> Array:
        return np.asarray(self._base._fisher_times(v))

    def _mean_log_jacobian(self) -> Any:
        """Under the members."""
        if type(self)._log_jacobian is not Transformed._log_jacobian:
            raise NotImplementedError(f"{type(self).__name__} must define _mean_log_jacobian().")
        return 0.0

    def _entropy(self) -> Array:
        return np.asarray(self._base._entropy() - self._mean_log_jacobian())

    def _kl(self, other: Self) -> Array:
        return np.asarray(self._base._kl(other._base))

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        return self._from_base(self._base._between(other._base, a, b))

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return self._base._skew(other._base, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._backward(self._base._sample(shape, rng))

    def _sigma_points(self) -> tuple[Array, Array]:
        points, weights = self._base._sigma_points()
        return self._backward(points), weights

    def _summarise(self, x: Array, shares: Array) -> Any:
        return self._base._summarise(self._forward(x), shares)

    def _pool(self, parts: list[Any], shares: Array) -> Any:
        return self._base._pool(parts, shares)

    def _moments(self) -> Any:
        return self._base._moments()

    def _reason_for_no_fit(self, fitted: Self, place: Shape) -> str:
        return str(self._base._reason_for_no_fit(fitted._base, place))

    def _from_moments(self, moments: Any) -> Self:
        return self._from_base(self._base._from_moments(moments))
