"""Families of counts. A probability or a rate of 0 is a member, with θ = -inf."""

import math
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, gammaln, logit

from infogeo._arithmetic import times
from infogeo._checks import Array, positive_number
from infogeo._variants import core
from infogeo.divergences.functions import kl_divergence
from infogeo.families import _lattice
from infogeo.families._potentials import NegativeBinomialConjugate, NegativeBinomialCumulant, trials
from infogeo.families.closed_form import ClosedForm
from infogeo.families.dirichlet import Beta
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import (
    COUNTS,
    NON_NEGATIVE,
    POSITIVE,
    UNIT_INTERVAL,
    Domain,
    Interval,
    integers_up_to,
)
from infogeo.families.exponential import ExponentialFamily, Moments, stacked
from infogeo.families.fields import Fixed, Parameter, number_of_trials
from infogeo.families.gamma import Gamma
from infogeo.families.normal import LOG_TWO_PI
from infogeo.manifolds.base import BregmanManifold

# Beyond this, counts a standard deviation apart are the same float, and the law is normal.
_NORMAL_FROM = 1e24


def _normal_entropy(log_variance: Array) -> Array:
    return (1 + LOG_TWO_PI + log_variance) / 2


@cache
def _poisson_series() -> Array:
    """What a Poisson's entropy lacks of a normal's, in powers of 1/rate from the 24th down.

    The coefficient of the nth is (n - 1)! times Gregory's coefficient number n + 1.
    """
    gregory = np.zeros(25)
    for n in range(25):
        gregory[n] = 1 / (n + 2) - gregory[:n] @ (1 / np.arange(n + 1, 1, -1))
    return np.array([gregory[n] * math.factorial(n - 1) for n in range(24, 0, -1)])


def binomial_rule(n: Any, p: Array) -> tuple[Array, Array]:
    low, high = _lattice.reach(n * p, n * p * (1 - p))
    return _lattice.bell(low, np.minimum(high, n))


def _binary_entropy(p: Array) -> Array:
    return 0 - times(p, np.log(p)) - times(1 - p, np.log1p(-p))


def _check_countable(reach: Array) -> None:
    if np.max(reach, initial=0) > 9e18:
        raise ValueError("The mean is so large that samples would not fit in 64-bit integers.")


class _Counts(ExponentialFamily):
    """t = x."""

    def statistic(self, x: Array) -> Array:
        return x[..., None]

    def _sigma_points(self) -> tuple[Array, Array]:
        mean = self._expectation()[..., 0]
        below = np.floor(mean)
        return np.stack([below, np.ceil(mean)]), np.stack([1 - (mean - below), mean - below])


class Poisson(_Counts, ClosedForm):
    """Counts at a `rate`. t = x, and θ = log(rate). The conjugate prior is a gamma on the rate.

    Examples
    --------
    >>> ig.families.Poisson(rate=4e15).logpdf(4e15).round(12)
    np.float64(-18.88147391122)
    >>> ig.families.Poisson.fit([0, 0, 0])
    Poisson(rate=0.)
    """

    rate = Parameter(NON_NEGATIVE)
    support = COUNTS
    _dim = 1
    _requirements = "be the logarithm of a finite rate", "be non-negative"

    def log_carrier(self, x: Array) -> Array:
        return -gammaln(x + 1)

    def _natural(self) -> Array:
        return np.log(self.rate)[..., None]

    def _expectation(self) -> Array:
        return self.rate[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(rate=np.exp(theta[..., 0]))

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(rate=eta[..., 0])

    def _cumulant(self) -> Array:
        return self.rate

    def _fisher_times(self, v: Array) -> Array:
        return self.rate[..., None] * v

    def _inverse_fisher_times(self, v: Array) -> Array:
        return times(1 / self.rate[..., None], v)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.poisson_logpdf(x, self.rate)

    def _entropy(self) -> Array:
        return core.batches.poisson_entropy(self.rate, table=_poisson_series())

    def _kl(self, other: Self) -> Array:
        return kl_divergence(self.rate, other.rate, axis=())

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        # Powers keep the digits that large logarithms would lose.
        rate = self.rate * (other.rate / self.rate) ** b
        usable = (rate > 0) & (rate < np.inf)
        return self._with(rate=np.where(usable, rate, super()._between(other, a, b).rate))

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        _check_countable(self.rate)
        return rng.poisson(self.rate, shape)

    def _flat_prior(self) -> Gamma:
        return Gamma._unchecked(shape=0.0, rate=0.0)

    def _posterior(self, prior: Gamma, mean: Array, count: Array) -> Gamma:
        return prior._with(shape=prior.shape + count * mean[..., 0], rate=prior.rate + count)

    def _mode(self, prior: Gamma) -> Self:
        return self._with(rate=prior.shape / prior.rate)


class Binomial(_Counts):
    """Successes in `n` trials. t = x, and θ = logit(probability). The conjugate prior is a beta.

    Examples
    --------
    >>> ig.families.Binomial.family(n=10).fit([2, 3, 4])
    Binomial(n=10, probability=0.3)
    """

    n = Fixed(number_of_trials)
    probability = Parameter(UNIT_INTERVAL)

    @property
    def support(self) -> Domain:
        return integers_up_to(self.n)

    @cached_property
    def manifold(self) -> BregmanManifold:
        return trials(self.n, outcomes=2)

    def log_carrier(self, x: Array) -> Array:
        return core.batches.binomial_logpdf(x, self.n, 0.5) + self.n * np.log(2)

    def _natural(self) -> Array:
        return logit(self.probability)[..., None]

    def _expectation(self) -> Array:
        return self.n * self.probability[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(probability=expit(theta[..., 0]))

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(probability=eta[..., 0] / self.n)

    def _fisher_times(self, v: Array) -> Array:
        return (self.n * self.probability * (1 - self.probability))[..., None] * v

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.binomial_logpdf(x, self.n, self.probability)

    def _entropy(self) -> Array:
        logpdf = core.batches.binomial_logpdf
        return _lattice.mean_surprise(binomial_rule, logpdf, logpdf, self.n, self.probability)

    def _kl(self, other: Self) -> Array:
        return core.batches.bernoulli_kl(self.probability, other.probability, self.n)

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        # Near 1 a probability has no digits to spare for the member between, but 1 - p has.
        flip = (self.probability > 0.5) & (other.probability > 0.5)
        first, second = (
            p._with(probability=np.where(flip, 1 - p.probability, p.probability))
            for p in (self, other)
        )
        return ExponentialFamily._skew(first, second, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.binomial(self.n, self.probability, shape)

    def _location(self, x: Array) -> Array:
        return stacked(x, self.n - x)  # the failures too, which may be few among very many

    def _moments(self) -> Moments:
        return Moments(self.n * stacked(self.probability, 1 - self.probability))

    def _from_moments(self, moments: Moments) -> Self:
        return self._from_expectation(moments.mean[..., :1])

    def _flat_prior(self) -> Beta:
        return Beta._unchecked(a=0.0, b=0.0)

    def _posterior(self, prior: Beta, mean: Array, count: Array) -> Beta:
        return prior._with(a=prior.a + count * mean[..., 0], b=prior.b + count * mean[..., 1])

    def _mode(self, prior: Beta) -> Self:
        return self._with(probability=prior.a / (prior.a + prior.b))


class Bernoulli(Binomial):
    """The binomial with one trial."""

    n: Any = 1

    def log_carrier(self, x: Array) -> Array:
        return np.zeros(x.shape)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.bernoulli_logpdf(x, self.probability)

    def _entropy(self) -> Array:
        return _binary_entropy(self.probability)


class NegativeBinomial(_Counts):
    """Failures before success number `n`, which need not be whole. θ = log(1 - probability).

    `probability` is that of success, and its conjugate prior is a beta.
    """

    n = Fixed(positive_number)
    probability = Parameter(Interval("be above 0 and at most 1", POSITIVE.low, 1))
    support = COUNTS

    @cached_property
    def manifold(self) -> BregmanManifold:
        return BregmanManifold(NegativeBinomialCumulant(self.n), NegativeBinomialConjugate(self.n))

    def log_carrier(self, x: Array) -> Array:
        return core.batches.negative_binomial_logpdf(x, self.n, 0.5) + (self.n + x) * np.log(2)

    def _natural(self) -> Array:
        return np.log1p(-self.probability)[..., None]

    def _expectation(self) -> Array:
        return (self.n * (1 - self.probability) / self.probability)[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(probability=-np.expm1(theta[..., 0]))

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(probability=np.where(eta >= 0, self.n / (self.n + eta), np.nan)[..., 0])

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.negative_binomial_logpdf(x, self.n, self.probability)

    def _entropy(self) -> Array:
        def rule(n: Array, p: Array) -> tuple[Array, Array]:
            low, high = _lattice.reach(n * (1 - p) / p, n * (1 - p) / p / p, 1 / p)
            return _lattice.skewed(high) if self.n < 30 else _lattice.bell(low, high)

        # Below this the law only stretches, so the entropy grows by the logarithm of that.
        p = np.maximum(self.probability, 1e-150)
        logpdf = core.batches.negative_binomial_logpdf
        summed = _lattice.mean_surprise(rule, logpdf, logpdf, self.n, p) + np.log(
            p / self.probability
        )
        normal = _normal_entropy(np.log(self.n * (1 - p)) - 2 * np.log(self.probability))
        return np.where(self.n * (1 - p) < _NORMAL_FROM, summed, normal)

    def _kl(self, other: Self) -> Array:
        return core.batches.negative_binomial_kl(self.probability, other.probability, self.n)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        _check_countable((1 - self.probability) / self.probability * (self.n + 10 * self.n**0.5))
        return rng.negative_binomial(self.n, self.probability, shape)

    def _flat_prior(self) -> Beta:
        return Beta._unchecked(a=1.0, b=0.0)

    def _posterior(self, prior: Beta, mean: Array, count: Array) -> Beta:
        return prior._with(a=prior.a + count * self.n, b=prior.b + count * mean[..., 0])

    def _mode(self, prior: Beta) -> Self:
        successes = np.maximum(prior.a - 1, 0)
        return self._with(probability=successes / (successes + prior.b))


class Geometric(NegativeBinomial):
    """Failures before the first success: 0, 1, 2, ..."""

    n: Any = 1

    def log_carrier(self, x: Array) -> Array:
        return np.zeros(x.shape)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.geometric_logpdf(x, self.probability)

    def _entropy(self) -> Array:
        return _binary_entropy(self.probability) / self.probability
