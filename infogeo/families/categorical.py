"""Draws from finitely many outcomes, of which outcome 0 is the reference for θ and η."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._arithmetic import dot
from infogeo._checks import Array, common_shape
from infogeo._variants import core
from infogeo.divergences._compiled import log_ratio
from infogeo.divergences.functions import kl_divergence
from infogeo.divergences.matrices import pairwise
from infogeo.families import _lattice
from infogeo.families._potentials import trials
from infogeo.families.counts import binomial_rule
from infogeo.families.dirichlet import Dirichlet
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import (
    COUNTS,
    SIMPLEX,
    Domain,
    FixedSum,
    integers_up_to,
    total,
    with_first,
)
from infogeo.families.exponential import ExponentialFamily, Moments, joined
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter, Size, number_of_trials
from infogeo.log_sum_exp import log_softmax, softmax
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import EPS
from infogeo.manifolds.simplex import scores

_MOST_OUTCOMES = 10**8  # that data may imply


def _starts(table: Array) -> Array:
    return np.arange(0, table.size, table.shape[-1]).reshape(table.shape[:-1])


def pick(table: Array, x: Array) -> Array:
    """table[..., x], where the batch of the table broadcasts with x."""
    return core.batches.look_up(x, _starts(table), table=table)


def histogram(x: Array, shares: Array, outcomes: int) -> Array:
    """The total share of each outcome along axis 0, for each entry of the batch."""
    if x.ndim == 1 and shares.strides == (0,) and shares[0]:
        return core.batches.tally(np.ascontiguousarray(x, np.int64), outcomes) / len(x)
    batch = common_shape([x.shape, shares.shape])[1:]
    masses = np.zeros((*batch, outcomes))
    if masses.size:
        places = x + _starts(masses) if batch else x
        masses = core.batches.weighted_tally(places, shares, masses.size).reshape(masses.shape)
    return masses / np.maximum(total(masses), EPS)[..., None]


def draw(probabilities: Array, shape: Shape, rng: np.random.Generator) -> Array:
    """Bisection on the cumulative sums, of every member at once."""
    sums = np.cumsum(probabilities, axis=-1)
    targets = rng.random(shape) * sums[..., -1]
    if sums.ndim == 1:
        return np.searchsorted(sums, targets, "right")
    below = np.zeros(shape, np.intp)  # how many of the sums are known to be at most the target
    for level in reversed(range((sums.shape[-1] - 1).bit_length())):
        trial = np.minimum(below + (1 << level), sums.shape[-1])
        below = np.where(pick(sums, trial - 1) <= targets, trial, below)
    return below


def every_outcome(probabilities: Array) -> tuple[Array, Array]:
    """As sigma points."""
    weights = np.moveaxis(probabilities, -1, 0)
    return np.arange(len(weights)).reshape(-1, *[1] * (weights.ndim - 1)), weights


class _Draws(ExponentialFamily):
    """What depends only on the probabilities and the number of draws."""

    n: Any
    probabilities = Parameter(SIMPLEX, axes=1)
    outcomes = Size(least=2)

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        return cls._with_size(family, dim + 1)

    @cached_property
    def manifold(self) -> BregmanManifold:
        return trials(self.n, self.outcomes)

    def _natural(self) -> Array:
        others, reference = self.probabilities[..., 1:], self.probabilities[..., :1]
        return np.where(others == 0, -np.inf, log_ratio(others, reference, "first"))

    def _expectation(self) -> Array:
        return self.n * self.probabilities[..., 1:]

    def _from_natural(self, theta: Array) -> Self:
        ambiguous = np.sum(theta == np.inf, axis=-1, keepdims=True) > 1
        return self._with(probabilities=softmax(joined(np.where(ambiguous, np.nan, 0), theta), -1))

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(probabilities=with_first(eta / self.n))

    def _fisher_times(self, v: Array) -> Array:
        return self.n * (self.probabilities * scores(self.probabilities, v))[..., 1:]

    def _kl(self, other: Self) -> Array:
        return self.n * kl_divergence(self.probabilities, other.probabilities, axis=-1)

    def _pairwise_kl(self, other: Self) -> Array:
        return self.n * pairwise(self.probabilities, other.probabilities)

    @cached_property
    def _logs(self) -> Array:
        return np.log(self.probabilities)

    def _from_logs(self, logs: Array) -> Self:
        return self._with(probabilities=np.exp(logs))

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        p, q = self._logs, other._logs
        logs = np.asarray(a)[..., None] * p + np.asarray(b)[..., None] * q
        np.copyto(logs, p, where=p == q)
        finite = np.isfinite(logs.max(axis=-1, keepdims=True))
        return self._from_logs(np.where(finite, log_softmax(logs, -1), np.nan))

    def _variance_of_log_ratio(self, p: Self, q: Self) -> Array:
        ratios = np.where(self.probabilities > 0, q._logs - p._logs, 0)  # θ may be infinite
        return self.n * dot(
            self.probabilities, (ratios - dot(self.probabilities, ratios)[..., None]) ** 2
        )

    def _moments(self) -> Moments:
        return Moments(self.n * self.probabilities)

    def _from_moments(self, moments: Moments) -> Self:
        return self._with(probabilities=moments.mean / total(moments.mean)[..., None])

    def _flat_prior(self) -> Dirichlet:
        return Dirichlet.family(dim=self.outcomes)._blank._with(
            concentration=np.zeros(self.outcomes)
        )

    def _posterior(self, prior: Dirichlet, mean: Array, count: Array) -> Dirichlet:
        return prior._with(concentration=prior.concentration + count[..., None] * mean)

    def _mode(self, prior: Dirichlet) -> Self:
        return self._with(probabilities=prior._moments().mean)


class Categorical(_Draws):
    """One of the outcomes 0, 1, 2, ... Its manifold is the simplex, and its prior a Dirichlet.

    Unless `outcomes` is fixed, a fit has as many as its largest observation implies.

    Examples
    --------
    >>> ig.families.Categorical.fit([0, 2, 2, 2])
    Categorical(probabilities=[0.25, 0. , 0.75])
    """

    n = 1

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        if "outcomes" in family.structure:
            return family
        most = x.max(initial=1)
        if x.dtype.kind == "f" or most > _MOST_OUTCOMES:  # the support sees to the rest
            integers_up_to(_MOST_OUTCOMES).check(x, "x", " to be the outcome of a Categorical")
        return cls._with_size(family, int(most) + 1)

    @property
    def support(self) -> Domain:
        return integers_up_to(self.outcomes - 1)

    def statistic(self, x: Array) -> Array:
        return (x[..., None] == np.arange(1, self.outcomes)).astype(np.float64)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        if self.probabilities.size < x.size:
            return pick(self._logs, x)
        return core.batches.look_up_log(x, _starts(self.probabilities), table=self.probabilities)

    def _entropy(self) -> Array:
        return 0 - dot(self.probabilities, self._logs)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return draw(self.probabilities, shape, rng)

    def _sigma_points(self) -> tuple[Array, Array]:
        return every_outcome(self.probabilities)

    @in_core
    def _summarise(self, x: Array, shares: Array) -> Moments:
        return Moments(histogram(x, shares, self.outcomes))


class Multinomial(_Draws):
    """The counts of each outcome in `n` draws. Unless fixed, a fit takes `n` from the data."""

    n = Fixed(number_of_trials)

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        if "n" not in family.structure and x.ndim and x.size:
            COUNTS.check(x, "x", " to lie in the support of Multinomial")
            family = family(n=int(total(x[(0,) * (x.ndim - 1)])))
        return super()._settle_by_data(family, x)

    @property
    def support(self) -> Domain:
        return FixedSum(f"be non-negative integers that sum to {self.n}", COUNTS, self.n)

    @property
    def event_shape(self) -> Shape:
        return (self.outcomes,)

    def statistic(self, x: Array) -> Array:
        return x[..., 1:]

    def log_carrier(self, x: Array) -> Array:
        even = self._with(probabilities=np.full(self.outcomes, 1 / self.outcomes))
        return even._logpdf(x) + self.n * np.log(self.outcomes)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        # Independent Poissons, given their total
        result = core.batches.poisson_logpdf.summed(x, self.n * self.probabilities)
        result += core.batches.stirling(self.n)
        return result

    def _entropy(self) -> Array:
        def poisson(x: Array, n: Array, p: Array) -> Array:
            return core.batches.poisson_logpdf(x, n * p)

        binomial = core.batches.binomial_logpdf
        each = _lattice.mean_surprise(binomial_rule, binomial, poisson, self.n, self.probabilities)
        return np.maximum(total(each) - core.batches.stirling(self.n), 0)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.multinomial(
            self.n, self.probabilities / total(self.probabilities)[..., None], shape
        )

    def _sigma_points(self) -> tuple[Array, Array]:
        outcomes, weights = every_outcome(self.probabilities)
        return self.n * np.eye(self.outcomes)[outcomes], weights

    def _location(self, x: Array) -> Array:
        return x
