"""Families that are dually flat manifolds: exponential families and mixture families."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, OutsideDomain, Result
from infogeo.families.distribution import Distribution
from infogeo.manifolds.base import BregmanManifold


class DuallyFlat(Distribution):
    """Members with natural and expectation coordinates, which their `manifold` relates."""

    @property
    @abstractmethod
    def manifold(self) -> BregmanManifold: ...

    @abstractmethod
    def _natural(self) -> Array: ...

    @abstractmethod
    def _from_natural(self, theta: Array) -> Self:
        """Unchecked: a point outside must give parameters outside their domains, such as NaN."""

    def _expectation(self) -> Array:
        return self.manifold.primal.gradient(self._natural())

    def _from_expectation(self, eta: Array) -> Self:
        conjugate = self.manifold.conjugate
        inside = conjugate.contains(eta)
        theta = np.full(eta.shape, np.nan)
        try:
            theta[inside] = conjugate.gradient(eta[inside])
        except OutsideDomain:
            inside = conjugate.surely_contains(eta)
            theta[inside] = conjugate.gradient(eta[inside])
        return self._from_natural(theta)

    def _fisher_times(self, v: Array) -> Array:
        return self.manifold.primal.hessian_times(self._natural(), v)

    def _fisher(self) -> Array:
        dim = self.manifold.dim
        basis = np.eye(dim).reshape(dim, *[1] * len(self.batch_shape), dim)
        return np.moveaxis(self._fisher_times(basis), 0, -2)

    @property
    @np.errstate(all="ignore")
    def natural(self) -> Result:
        """θ, of shape (*batch_shape, dim)."""
        return self._result(self._wide._natural(), (*self.batch_shape, self.family.manifold.dim))

    @property
    @np.errstate(all="ignore")
    def expectation(self) -> Result:
        """η, of shape (*batch_shape, dim)."""
        eta = self._wide._expectation()
        return self._result(eta, (*self.batch_shape, self.family.manifold.dim))

    @classmethod
    def from_natural(cls, theta: ArrayLike) -> Self:
        """The members with these natural coordinates."""
        members: Self = cls.family.from_natural(theta)
        return members

    @classmethod
    def from_expectation(cls, eta: ArrayLike) -> Self:
        """The members with these expectation coordinates."""
        members: Self = cls.family.from_expectation(eta)
        return members
