"""Independent products: of different families side by side, or of one family many times."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families.distribution import Shape
from infogeo.families.domains import Domain, total
from infogeo.families.exponential import ExponentialFamily, joined
from infogeo.families.family import Family, as_family
from infogeo.families.fields import Fixed, Parameter, Size
from infogeo.families.normal import Normal
from infogeo.manifolds._arguments import broadcast_batches
from infogeo.manifolds.base import BregmanManifold, Product
from infogeo.manifolds.potential import Copies


def _read_factor(given: Any, name: str) -> Family[Any]:
    family = as_family(given, name)
    if not issubclass(family.kind, ExponentialFamily):
        raise TypeError(f"{name} is {family}, but must be an exponential family.")
    return family


def _read_factors(given: Any, name: str) -> tuple[Family[Any], ...]:
    if not len(given):
        raise ValueError("A product needs at least one factor.")
    return tuple(_read_factor(each, f"factor {i}") for i, each in enumerate(given))


def _check_members(members: tuple[Any, ...]) -> None:
    for member in members:
        if not isinstance(member, ExponentialFamily):
            raise TypeError(
                f"A factor is {member!r}, but must be a member of an exponential family."
            )


def _coupled(weights: list[Array]) -> tuple[list[Array], Array]:
    """Few joint points with these marginal weights: which point of each factor, and the weights."""
    ends = [np.cumsum(w, axis=0) / w.sum(axis=0) for w in weights]
    cuts = np.sort(np.concatenate([end[:-1] for end in ends] + [ends[0][-1:] ** 0]), axis=0)
    joint = np.diff(cuts, axis=0, prepend=0)
    return [np.sum(end[:-1, None] < cuts, axis=0) for end in ends], joint


def _points_of(member: Any) -> tuple[Array, Array]:
    return member._wide.sigma_points()


def _chosen(points: Array, index: Array) -> Array:
    return np.take_along_axis(points, index[..., *[None] * (points.ndim - index.ndim)], 0)


class _Columns(Domain):
    """Rows whose stretches of columns lie in the domains of some factors."""

    def __init__(self, product: "Independent", which: str) -> None:
        self.product, self.domains = product, [getattr(f, which) for f in product._factors]
        self.requirement = "have columns that, in turn, " + "; ".join(
            d.requirement for d in self.domains
        )

    def _pieces(self, x: Array) -> zip:  # type: ignore[type-arg]
        return zip(self.domains, self.product._columns(x), strict=True)

    def contains(self, x: Array) -> Array:
        flags = [d.contains(piece).reshape(*x.shape[:-1], -1) for d, piece in self._pieces(x)]
        return np.asarray(np.concatenate(flags, axis=-1).all(axis=-1))

    def contains_all(self, x: Array) -> bool:
        return all(domain.contains_all(piece) for domain, piece in self._pieces(x))

    def check(self, x: Array, name: str, reason: str = "") -> None:
        for (domain, piece), own in zip(self._pieces(x), self.product._stretches, strict=True):
            columns = f"{own.start}:{own.stop}" if piece.ndim >= x.ndim else own.start
            domain.check(piece, f"{name}[..., {columns}]", reason)


class Independent(ExponentialFamily):
    """Independent factors, whose observations and coordinates lie side by side on the last axis.

    Examples
    --------
    >>> from infogeo.families import Independent, Normal, Poisson
    >>> Independent.family(Normal, Poisson).fit([[1.5, 0], [2.5, 3]])
    Independent(Normal(mean=2., variance=0.25), Poisson(rate=1.5))
    """

    families = Fixed(_read_factors)

    def __init__(self, *factors: ExponentialFamily) -> None:
        _check_members(factors)
        self.family = type(self).family(*factors)
        broadcast_batches({f"factor {i}": f.batch_shape for i, f in enumerate(factors)})
        self._values = self._of(factors)._values
        votes = {factor._single for factor in factors} - {None}
        self._single = all(votes) if votes else None

    @classmethod
    def _read_structure(cls, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        return super()._read_structure((arguments,) if arguments else (), named)

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        settled, column = [], 0
        for factor in family._blank.families:
            # A factor with an open size is one of a single column, such as Categorical.
            if x.ndim and column < x.shape[-1] and factor.kind.event_shape is cls._scalar_event:
                factor = factor._for_data(x[..., column])
            settled.append(factor)
            column += math.prod(factor._blank.event_shape)
        return family if tuple(settled) == family._blank.families else family(*settled)

    _scalar_event = ExponentialFamily.event_shape

    def _of(self, factors: Any) -> Self:
        pairs = ((i, f._values) for i, f in enumerate(factors))
        return self._with(**{f"{i}.{name}": v for i, own in pairs for name, v in own.items()})

    @cached_property
    def _factors(self) -> tuple[Any, ...]:
        blanks = [family._blank for family in self.families]
        if not self._values:
            return tuple(blanks)
        return tuple(
            blank._with(**{name: self._values[f"{i}.{name}"] for name in blank._parameters})
            for i, blank in enumerate(blanks)
        )

    @property
    def factors(self) -> tuple[Any, ...]:
        """The members whose product this is."""
        return tuple(factor._published(self._single) for factor in self._factors)

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        return {
            f"{i}.{name}": parameter.bound(family._blank)
            for i, family in enumerate(self.families)
            for name, parameter in family._blank._parameters.items()
        }

    def _shape_of(self, name: str) -> Shape:
        place, _, own = name.partition(".")
        return self.families[int(place)]._blank._shape_of(own)

    def __repr__(self) -> str:
        return f"Independent({', '.join(map(repr, self.factors))})"

    @cached_property
    def _stretches(self) -> list[slice]:
        return _consecutive([math.prod(f.event_shape) for f in self._factors])

    def _columns(self, x: Array) -> list[Array]:
        pairs = zip(self._factors, self._stretches, strict=True)
        return [x[..., own].reshape(x.shape[:-1] + f.event_shape) for f, own in pairs]

    def _rows(self, pieces: list[Array]) -> Array:
        flat = []
        for factor, piece in zip(self._factors, pieces, strict=True):
            batch = piece.shape[: piece.ndim - len(factor.event_shape)]
            flat.append(piece.reshape(*batch, math.prod(factor.event_shape)))
        return joined(*flat)

    def _coordinates(self, x: Array) -> list[Array]:
        return [x[..., own] for own in _consecutive([f.manifold.dim for f in self.families])]

    def _each(self, method: str, *arguments: Any) -> list[Any]:
        """Call each factor's method, on its own item of each argument."""
        return [getattr(f, method)(*own) for f, *own in zip(self._factors, *arguments, strict=True)]

    def _sum(self, method: str, *arguments: Any) -> Array:
        return np.asarray(sum(self._each(method, *arguments)))

    @property
    def event_shape(self) -> Shape:
        return (self._stretches[-1].stop,)

    @cached_property
    def support(self) -> Domain:
        return _Columns(self, "support")

    @cached_property
    def _interior(self) -> Domain:
        return _Columns(self, "_interior")

    @cached_property
    def manifold(self) -> BregmanManifold:
        return Product(*[family.manifold for family in self.families])

    def statistic(self, x: Array) -> Array:
        return joined(*self._each("statistic", self._columns(x)))

    def log_carrier(self, x: Array) -> Array:
        return self._sum("log_carrier", self._columns(x))

    def _natural(self) -> Array:
        return joined(*self._each("_natural"))

    def _expectation(self) -> Array:
        return joined(*self._each("_expectation"))

    def _from_natural(self, theta: Array) -> Self:
        return self._of(self._each("_from_natural", self._coordinates(theta)))

    def _from_expectation(self, eta: Array) -> Self:
        return self._of(self._each("_from_expectation", self._coordinates(eta)))

    def _fisher_times(self, v: Array) -> Array:
        return joined(*self._each("_fisher_times", self._coordinates(v)))

    def _logpdf(self, x: Array) -> Array:
        return np.fmax(self._sum("_logpdf", self._columns(x)), -np.inf)  # 0 times inf is 0

    def _entropy(self) -> Array:
        return self._sum("_entropy")

    def _kl(self, other: Self) -> Array:
        return self._sum("_kl", other._factors)

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        pairs = zip(self._factors, other._factors, strict=True)
        return self._of([p._between(q, a, b) for p, q in pairs])

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return self._sum("_skew", other._factors, *[[x] * len(self._factors) for x in (a, b)])

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._rows([factor._sample(shape, rng) for factor in self._factors])

    def _sigma_points(self) -> tuple[Array, Array]:
        points, weights = zip(*map(_points_of, self._factors), strict=True)
        choices, joint = _coupled(list(weights))
        return self._rows([_chosen(*pair) for pair in zip(points, choices, strict=True)]), joint

    def _summarise(self, x: Array, shares: Array) -> list[Any]:
        return self._each("_summarise", self._columns(x), [shares] * len(self._factors))

    def _pool(self, parts: list[Any], shares: Array) -> list[Any]:
        return self._each("_pool", zip(*parts, strict=True), [shares] * len(self._factors))

    def _moments(self) -> list[Any]:
        return self[...]._each("_moments")

    def _from_moments(self, moments: list[Any]) -> Self:
        return self._of(self._each("_from_moments", moments))

    def _reason_for_no_fit(self, fitted: Self, place: Shape) -> str:
        i, factor = next((i, f) for i, f in enumerate(fitted._factors) if not f._validity()[place])
        return f"for factor {i}, {factor._reason_for_no_fit(factor, place)}"


def _consecutive(sizes: list[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]


class Repeated(ExponentialFamily):
    """The product of a batch of members along its last axis, which becomes one of an observation.

    The parameters are the factor's, with that axis. The coordinates are each copy's in turn.

    Examples
    --------
    >>> pixels = ig.families.Repeated.family(ig.families.Bernoulli).fit([[0, 1, 1], [0, 0, 1]])
    >>> pixels.probability
    array([0. , 0.5, 1. ])
    """

    factor = Fixed(_read_factor)
    dim = Size()

    def __init__(self, members: ExponentialFamily) -> None:
        _check_members((members,))
        if not members.batch_shape:
            raise ValueError("The members must be a batch, whose last axis is to be the product's.")
        structure = {"factor": members.family} if "factor" in self._fixed else {}
        self.family = type(self).family(**structure, dim=members.batch_shape[-1])
        self._values, self._single = self._of(members)._values, members._single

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
            values[name] = np.broadcast_to(value, batch + self._shape_of(name))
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

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._copies._sample((*shape, self.dim), rng)

    def _sigma_points(self) -> tuple[Array, Array]:
        points, weights = _points_of(self._copies)
        if (weights == weights[..., :1]).all():
            return points, weights[..., 0]
        choices, joint = _coupled(list(np.moveaxis(weights, -1, 0)))
        return _chosen(points, np.stack(choices, axis=-1)), joint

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
        return f"in column {column}, {self._copies._reason_for_no_fit(fitted._copies, (*place, column))}"


class DiagonalNormal(Repeated):
    """Independent normals, each with a `mean` and a `variance` of its own along the last axis."""

    factor: Any = Normal.family
    _reads_any_type = True

    def __init__(self, *, mean: ArrayLike, variance: ArrayLike) -> None:
        super().__init__(Normal(mean=mean, variance=variance))

    def _logpdf(self, x: Array) -> Array:
        return core.batches.normal_logpdf.summed(x, self.mean, self.variance)

    def _kl(self, other: Self) -> Array:
        return core.batches.normal_kl.summed(self.mean, self.variance, other.mean, other.variance)
