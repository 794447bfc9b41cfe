"""Mixtures of fixed components, whose potential is the negative entropy."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._checks import Array, as_real
from infogeo.families import _nodes
from infogeo.families._entropies import NegativeEntropy, SummedEntropy, Sums, TwoCauchy, all_weights
from infogeo.families.categorical import Categorical, FromLogs, draw
from infogeo.families.cauchy import Cauchy
from infogeo.families.distribution import Distribution, Shape
from infogeo.families.domains import SIMPLEX, Domain
from infogeo.families.fields import Fixed, Parameter
from infogeo.families.flat import DuallyFlat
from infogeo.log_sum_exp import logsumexp
from infogeo.manifolds._arguments import count
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.numerical import Conjugate


def as_member(given: Any, name: str) -> Any:
    """Members as they are, a list of them as a batch, and probability vectors as categoricals."""
    if isinstance(given, Distribution):
        return given
    if is_list_of_members(given):
        return given[0]._stacked_with(given[1:])
    probabilities = as_real(given, name)
    if probabilities.ndim:
        SIMPLEX.check(probabilities, name)
    return Categorical(probabilities=probabilities)


def is_list_of_members(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) > 0 and isinstance(given[0], Distribution)


def check_alike(members: list[Any]) -> None:
    first = members[0]
    for member in members:
        if member.batch_shape:
            raise ValueError(f"{member!r} must be a single member, not a batch.")
        if (member.event_shape, member.support.outline) != (
            first.event_shape,
            first.support.outline,
        ):
            raise ValueError(f"{first.family} and {member.family} have different supports.")


def _read_components(given: Any, name: str) -> Any:
    listed = is_list_of_members(given)
    components: Any = (
        tuple(as_member(each, name) for each in given) if listed else as_member(given, name)
    )
    if not (listed or components.batch_shape) or len(components) < 2:
        raise ValueError(f"{name} must be two or more members, in a list or as one batch.")
    check_alike(list(components))
    return components


def _read_seed(given: Any, name: str) -> int:
    return (
        int(given.integers(2**63))
        if isinstance(given, np.random.Generator)
        else count(given, name, 0)
    )


class Mixture(DuallyFlat):
    """Mixtures of fixed `components`: a batch of members, a list of them, or probability vectors.

    θ is the weights without the first, and is the m-flat system. The potential is the negative
    entropy, so that B(θ1 : θ2) is KL(p1‖p2), in that order. Its integrals are exact sums, or
    quadratures, or closed forms for two Cauchy components. With `samples`, which components of
    several numbers need, they are means over one fixed Monte Carlo sample, drawn from `rng`.

    Examples
    --------
    >>> two = ig.families.Mixture.family(components=ig.families.Cauchy(location=[0, 1], scale=1))
    >>> two.manifold.potential([0.5]).round(10)
    np.float64(-2.5852549086)
    """

    weights = Parameter(SIMPLEX, axes=1)
    components = Fixed(_read_components)
    samples = Fixed(count, optional=True)
    rng = Fixed(_read_seed, optional=True)

    def _shape_of(self, name: str) -> Shape:
        return (len(self.components),)

    @cached_property
    def _members(self) -> list[Any]:
        return self.family._blank._members if self._values else [c._wide for c in self.components]

    @cached_property
    def _sums(self) -> Sums:
        if self._values:
            return self.family._blank._sums
        with np.errstate(all="ignore"):
            if self.samples is None:
                return Sums(_nodes.exact(self._members))
            return Sums(_nodes.sampled(self._members, self.samples, self.rng or 0))

    @property
    def _has_closed_form(self) -> bool:
        return self.samples is None and [type(c) for c in self._members] == [Cauchy, Cauchy]

    @cached_property
    def manifold(self) -> BregmanManifold:
        if self._values:
            return self.family.manifold
        if self._has_closed_form:
            two = TwoCauchy(*self._members)
            primal = NegativeEntropy(1, two.value, two.gradient, two.hessian)
        else:
            primal = SummedEntropy(self._sums)
        conjugate = Conjugate(primal)
        conjugate.requirement = "be the gradient of the negative entropy at some positive weights"
        return BregmanManifold(primal, conjugate, e_flat="expectation")

    @property
    def support(self) -> Domain:
        return max((c.support for c in self._members), key=lambda s: getattr(s, "low", 0))

    @property
    def event_shape(self) -> Shape:
        return self._members[0].event_shape

    def _natural(self) -> Array:
        return self.weights[..., 1:]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(weights=all_weights(theta))

    def _log_components(self, x: Array) -> Array:
        return np.stack([member._logpdf(x) for member in self._members], axis=-1)

    def _logpdf(self, x: Array) -> Array:
        return logsumexp(self._log_components(x), -1, weights=self.weights)

    def _score(self, x: Array) -> Array:
        ratios = np.exp(self._log_components(x) - self._logpdf(x)[..., None])
        return ratios[..., 1:] - ratios[..., :1]

    def _entropy(self) -> Array:
        return -self.manifold.primal.value(self._natural())

    def _kl(self, other: Self) -> Array:
        if self._has_closed_form:
            return self.manifold.primal.divergence(self._natural(), other._natural())
        return self._sums.kl(self.weights, other.weights)

    def _on_nodes(self) -> FromLogs:
        """The finite distributions that stand for the members in every integral."""
        return FromLogs.of(self._sums.log_mixture(self.weights))

    def _skew(self, other: Self, a: float, b: float) -> Array:
        def work(first: Array, second: Array) -> Array:
            p, q = (self._with(weights=weights)._on_nodes() for weights in (first, second))
            return p._skew(q, a, b)

        return self._sums.by_rows(work, self.weights, other.weights)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        chosen = draw(self.weights, shape, rng)
        parts = [
            m._sample((np.count_nonzero(chosen == i),), rng) for i, m in enumerate(self._members)
        ]
        x = np.empty(shape + self.event_shape, np.result_type(*parts))
        for i, part in enumerate(parts):
            x[chosen == i] = part
        return x
