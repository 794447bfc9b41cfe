"""Independent products of one family many times over."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array
from infogeo._labels import only
from infogeo._variants import core
from infogeo.families._batch import stretched
from infogeo.families._factors import check_members, chosen, coupled, points_of, read_factor
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import Domain, total
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter, Size
from infogeo.families.normal import Normal
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Copies


class Repeated(ExponentialFamily):
    """The product of a batch of members along its last axis, which becomes one of an observation.

    The parameters are the factor's, with that axis. The coordinates are each copy's in turn.

    Examples
    --------
    >>> pixels = ig.families.Repeated.family(ig.families.Bernoulli).fit([[0, 1, 1], [0, 0, 1]])
    >>> pixels.probability
    array([0. , 0.5, 1. ])
    """

    factor = Fixed(read_factor)
    dim = Size()

    def __init__(self, members: ExponentialFamily) -> None:
        check_members((members,))
        if not members.batch_shape:
            raise ValueError("The members must be a batch, whose last axis is to be the product's.")
        structure = {"factor": members.family} if "factor" in self._fixed else {}
        self.family = type(self).family(**structure, dim=members.batch_shape[-1])
        self._values, self._single = self._of(members)._values, members._single
        if not members.event_shape:  # the last batch axis becomes that of an observation
            batch = only(members._labels, "...").items()
            self._labels = {"o" if axis == -1 else int(axis) + 1: label for axis, label in batch}

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        factor = cls._assemble(family, {}).factor or family._blank.factor
        settled = factor._for_data(x)
        axis = x.ndim - 1 - len(settled._blank.event_shape)
        family = family if settled is factor else family(factor=settled)
        return cls._with_size(family, x.shape[axis] if axis >= 0 else 1)

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        factor = cls._assemble(family, {}).factor or family._blank.factor
        return cls._with_size(family, max(dim // factor.manifold.dim, 1))

    def _of(self, members: Any) -> Self:
        """Every parameter gets the axis of the copies in full."""
        values = {}
        for name, parameter in members._parameters.items():
            value = np.asarray(members._values[name])
            batch = value.shape[: max(value.ndim - parameter.axes - 1, 0)]
            values[name] = stretched(value, batch + self._shape_of(name))
        return self._with(**values)

    @cached_property
    def _copies(self) -> Any:
        return self.factor._blank._with(**self._values)

    @property
    def copies(self) -> Any:
        """The batch of members whose product this is."""
        return self._copies._published(self._single)

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        blank = self.factor._blank
        return {name: p.bound(blank, more_axes=1) for name, p in blank._parameters.items()}

    def _shape_of(self, name: str) -> Shape:
        return (self.dim, *self.factor._blank._shape_of(name))

    def __getattr__(self, name: str) -> Array:
        if name in vars(self).get("_values", ()):
            return self._value(name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def __repr__(self) -> str:
        return f"Repeated({self.copies!r})" if "factor" in self._fixed else super().__repr__()

    def _flattened(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])

    def _by_copy(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.dim, self.factor.manifold.dim)

    @property
    def event_shape(self) -> Shape:
        return (self.dim, *self._copies.event_shape)

    @property
    def support(self) -> Domain:
        return self.factor.support

    @property
    def _interior(self) -> Domain:
        return self.factor._blank._interior

    @cached_property
    def manifold(self) -> BregmanManifold:
        one = self.factor.manifold
        return BregmanManifold(Copies(one.primal, self.dim), Copies(one.conjugate, self.dim))

    def statistic(self, x: Array) -> Array:
        return self._flattened(self._copies.statistic(x))

    def log_carrier(self, x: Array) -> Array:
        return total(self._copies.log_carrier(x))

    def _natural(self) -> Array:
        return self._flattened(self._copies._natural())

    def _expectation(self) -> Array:
        return self._flattened(self._copies._expectation())

    def _from_natural(self, theta: Array) -> Self:
        return self._of(self._copies._from_natural(self._by_copy(theta)))

    def _from_expectation(self, eta: Array) -> Self:
        return self._of(self._copies._from_expectation(self._by_copy(eta)))

    def _cumulant(self) -> Array:
        return total(self._copies._cumulant())

    def _fisher_times(self, v: Array) -> Array:
        return self._flattened(self._copies._fisher_times(self._by_copy(v)))

    def _logpdf(self, x: Array) -> Array:
        return np.fmax(total(self._copies._logpdf(x)), -np.inf)  # 0 times inf is 0

    def _entropy(self) -> Array:
        return total(self._copies._entropy())

    def _kl(self, other: Self) -> Array:
        return total(self._copies._kl(other._copies))

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        a, b = np.asarray(a)[..., None], np.asarray(b)[..., None]
        return self._of(self._copies._between(other._copies, a, b))

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        a, b = np.asarray(a)[..., None], np.asarray(b)[..., None]
        return total(self._copies._skew(other._copies, a, b))

    def _variance_of_log_ratio(self, p: Self, q: Self) -> Array:
        return total(self._copies._variance_of_log_ratio(p._copies, q._copies))

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._copies._sample((*shape, self.dim), rng)

    def _sigma_points(self) -> tuple[Array, Array]:
        points, weights = points_of(self._copies)
        if (weights == weights[..., :1]).all():
            return points, weights[..., 0]
        choices, joint = coupled(list(np.moveaxis(weights, -1, 0)))
        return chosen(points, np.stack(choices, axis=-1)), joint

    def _summarise(self, x: Array, shares: Array) -> Any:
        return self._copies._summarise(x, shares[..., None])

    def _pool(self, parts: list[Any], shares: Array) -> Any:
        return self._copies._pool(parts, shares[..., None])

    def _moments(self) -> Any:
        return self._copies._moments()

    def _from_moments(self, moments: Any) -> Self:
        return self._of(self._copies._from_moments(moments))

    def _reason_for_no_fit(self, fitted: Self, place: Shape) -> str:
        column = int(np.argmin(fitted._copies._validity()[place]))
        reason = self._copies._reason_for_no_fit(fitted._copies, (*place, column))
        return f"in column {column}, {reason}"


class DiagonalNormal(Repeated):
    """Independent normals, each with a `mean` and a `variance` of its own along the last axis."""

    factor: Any = Normal.family

    def __init__(self, *, mean: ArrayLike, variance: ArrayLike) -> None:
        super().__init__(Normal(mean=mean, variance=variance))

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.normal_logpdf.summed(x, self.mean, self.variance)

    def _kl(self, other: Self) -> Array:
        return core.batches.normal_kl.summed(self.mean, self.variance, other.mean, other.variance)
