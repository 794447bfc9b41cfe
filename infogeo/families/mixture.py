"""Mixtures of fixed components, whose potential is the negative entropy."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._arithmetic import dot
from infogeo._checks import Array, as_real, count
from infogeo._labels import match_labels
from infogeo.families import _nodes
from infogeo.families._entropies import Conjugate, NegativeEntropy, Summed, TwoCauchy
from infogeo.families.categorical import Categorical, draw
from infogeo.families.cauchy import Cauchy
from infogeo.families.distribution import Distribution, Shape
from infogeo.families.domains import SIMPLEX, Domain, with_first
from infogeo.families.fields import Fixed, Parameter
from infogeo.families.flat import DuallyFlat
from infogeo.log_sum_exp import logsumexp
from infogeo.manifolds.base import BregmanManifold


def as_member(given: Any, name: str) -> Any:
    """Members as they are, a list of them as a batch, and probability vectors as categoricals."""
    if isinstance(given, Distribution):
        return given
    if is_list_of_members(given):
        return given[0]._stacked_with(given[1:])
    probabilities = as_real(given, name)
    if probabilities.shape[-1:] < (1,):
        raise ValueError(
            f"{name} has shape {probabilities.shape}, but must be members of a family, or have "
            "probabilities along its last axis."
        )
    try:
        member = Categorical(probabilities=probabilities)
    except ValueError:
        SIMPLEX.check(probabilities, name)  # for an error in the argument's own name
        raise
    member._labels = match_labels("...o", **{name: given})
    return member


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


def sample_mixture(
    weights: Array, members: list[Any], shape: Shape, rng: np.random.Generator
) -> Array:
    chosen = draw(weights, shape, rng)
    places = [np.flatnonzero(chosen == i) for i in range(len(members))]
    parts = [m._sample_in_blocks(own.shape, rng) for m, own in zip(members, places, strict=True)]
    x = np.empty((np.size(chosen), *members[0].event_shape), np.result_type(*parts))
    for own, part in zip(places, parts, strict=True):
        x[own] = part
    return x.reshape(shape + x.shape[1:])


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
    components = Fixed(_read_components, letters="ox")
    samples = Fixed(count, optional=True)
    rng = Fixed(_read_seed, optional=True)

    def _shape_of(self, name: str) -> Shape:
        return (len(self.components),)

    @cached_property
    def _members(self) -> list[Any]:
        return self.family._blank._members if self._values else [c._wide for c in self.components]

    @cached_property
    @np.errstate(all="ignore")
    def _sums(self) -> Summed:
        if self._values:
            return self.family._blank._sums
        if self.samples is None:
            return Summed(_nodes.exact(self._members))
        return Summed(_nodes.sampled(self._members, self.samples, self.rng or 0))

    @cached_property
    def _potential(self) -> NegativeEntropy:
        if self.samples is None and [type(c) for c in self._members] == [Cauchy, Cauchy]:
            return TwoCauchy(*self._members)
        return self._sums

    @cached_property
    @np.errstate(all="ignore")
    def manifold(self) -> BregmanManifold:
        if self._values:
            return self.family.manifold
        self._potential.check_convex()
        return BregmanManifold(self._potential, Conjugate(self._potential), e_flat="expectation")

    @property
    def support(self) -> Domain:
        return max((c.support for c in self._members), key=lambda s: getattr(s, "low", 0))

    @property
    def _event_owner(self) -> Any:
        return self.components

    @property
    def event_shape(self) -> Shape:
        return self._members[0].event_shape

    def _natural(self) -> Array:
        return self.weights[..., 1:]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(weights=with_first(theta))

    def _expectation(self) -> Array:
        return self._potential.slopes(self.weights)

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(weights=Conjugate(self._potential).weights(eta))

    def _log_components(self, x: Array) -> Array:
        return np.stack([member._logpdf(x) for member in self._members], axis=-1)

    def _logpdf(self, x: Array) -> Array:
        return logsumexp(self._log_components(x), -1, weights=self.weights)

    def _score(self, x: Array) -> Array:
        logs = self._log_components(x)
        logs -= logs.max(axis=-1, keepdims=True)
        ratios = np.exp(logs - logsumexp(logs, -1, weights=self.weights, keepdims=True))
        return ratios[..., 1:] - ratios[..., :1]

    def _fisher(self) -> Array:
        return self._potential.metric(self.weights)

    def _entropy(self) -> Array:
        return 0 - dot(self.weights, self._potential.mean_logs(self.weights))

    def _kl(self, other: Self) -> Array:
        return self._potential.kl(self.weights, other.weights)

    def _on_nodes(self, weights: Array) -> _nodes.OnNodes:
        """The finite distributions that stand for members in every integral."""
        return _nodes.OnNodes.of(self._sums.nodes, self._sums.log_mixture(weights))

    def _skew(self, other: Self, a: float, b: float) -> Array:
        def work(first: Array, second: Array) -> Array:
            return self._on_nodes(first)._skew(self._on_nodes(second), a, b)

        return self._sums.by_rows(work, self.weights, other.weights)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return sample_mixture(self.weights, self._members, shape, rng)
