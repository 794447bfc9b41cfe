"""Independent products of different families, side by side."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._checks import Array, broadcast_batches
from infogeo._labels import match_labels
from infogeo.families._factors import check_members, chosen, coupled, points_of, read_factor
from infogeo.families.distribution import Shape
from infogeo.families.domains import Domain
from infogeo.families.exponential import ExponentialFamily, joined
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter
from infogeo.manifolds.base import BregmanManifold, Product


def _read_factors(given: Any, name: str) -> tuple[Family[Any], ...]:
    if not len(given):
        raise ValueError("A product needs at least one factor.")
    return tuple(read_factor(each, f"factor {i}") for i, each in enumerate(given))


class _Columns(Domain):
    """Rows whose stretches of columns lie in the domains of some factors."""

    def __init__(self, product: Independent, which: str) -> None:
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
        check_members(factors)
        self.family = type(self).family(families=factors)
        broadcast_batches({f"factor {i}": f.batch_shape for i, f in enumerate(factors)})
        self._values = self._of(factors)._values
        named = {f"factor {i}": factor for i, factor in enumerate(factors)}
        self._labels = match_labels(",".join(["..."] * len(factors)), **named)
        votes = {factor._single for factor in factors} - {None}
        self._single = all(votes) if votes else None

    @classmethod
    def _read_structure(cls, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        return super()._read_structure((arguments,) if arguments else (), named)

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        settled, column = [], 0
        for factor in family._blank.families:
            # Only a factor that keeps the default event shape, one number, knows its columns.
            if (
                x.ndim
                and column < x.shape[-1]
                and factor.kind.event_shape is ExponentialFamily.event_shape
            ):
                factor = factor._for_data(x[..., column])
            settled.append(factor)
            column += math.prod(factor._blank.event_shape)
        return family if tuple(settled) == family._blank.families else family(*settled)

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

    def _variance_of_log_ratio(self, p: Self, q: Self) -> Array:
        return self._sum("_variance_of_log_ratio", p._factors, q._factors)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._rows([factor._sample(shape, rng) for factor in self._factors])

    def _sigma_points(self) -> tuple[Array, Array]:
        points, weights = zip(*map(points_of, self._factors), strict=True)
        choices, joint = coupled(list(weights))
        return self._rows([chosen(*pair) for pair in zip(points, choices, strict=True)]), joint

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
