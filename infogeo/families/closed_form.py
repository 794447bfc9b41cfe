"""Families whose mathematics is written in their usual parameters, and their manifolds."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from infogeo._arithmetic import dot
from infogeo._checks import Array, OutsideDomain
from infogeo._matrices import solve_definite
from infogeo.families.exponential import ExponentialFamily
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Potential, after_rounding


class ClosedForm(ExponentialFamily):
    """Here the manifold comes from the members, where otherwise they come from the manifold."""

    #: What θ and η must satisfy, to end the sentence "a point must ...".
    _requirements: ClassVar[tuple[str, str]]

    @property
    @abstractmethod
    def _dim(self) -> int: ...

    @abstractmethod
    def _cumulant(self) -> Array: ...

    @abstractmethod
    def _expectation(self) -> Array: ...

    @abstractmethod
    def _from_expectation(self, eta: Array) -> Self: ...

    @abstractmethod
    def _fisher_times(self, v: Array) -> Array: ...

    @abstractmethod
    def _kl(self, other: Self) -> Array: ...

    def _inverse_fisher_times(self, v: Array) -> Array:
        return solve_definite(self._fisher(), v)

    @cached_property
    def manifold(self) -> BregmanManifold:
        if self._values:
            return self.family.manifold
        return BregmanManifold(_Cumulant(self), _Conjugate(self))


class _Cumulant(Potential):
    def __init__(self, blank: ClosedForm) -> None:
        self.blank, self.dim, self.requirement = blank, blank._dim, blank._requirements[0]

    def contains(self, x: Array) -> Array:
        return self.blank._from_natural(x)._validity()

    def value(self, x: Array) -> Array:
        return self.blank._from_natural(x)._cumulant()

    def gradient(self, x: Array) -> Array:
        return self.blank._from_natural(x)._expectation()

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self.blank._from_natural(x)._fisher_times(v)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        return after_rounding(
            self.blank._from_natural(y)._kl(self.blank._from_natural(x)), self.dim
        )


class _Conjugate(Potential):
    def __init__(self, blank: ClosedForm) -> None:
        self.blank, self.dim, self.requirement = blank, blank._dim, blank._requirements[1]

    def surely_contains(self, x: Array) -> Array:
        return self.blank._from_expectation(x)._validity()

    def _member(self, x: Array) -> ClosedForm:
        member = self.blank._from_expectation(x)
        if not member._validity().all():
            raise OutsideDomain
        return member

    def value(self, x: Array) -> Array:
        member = self._member(x)
        return np.asarray(dot(member._natural(), x) - member._cumulant())

    def gradient(self, x: Array) -> Array:
        return self._member(x)._natural()

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self._member(x)._inverse_fisher_times(v)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        return after_rounding(self._member(x)._kl(self._member(y)), self.dim)
