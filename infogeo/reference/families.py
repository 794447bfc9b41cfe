"""The textbook formulas of the families, under the names of their kernels in the core.

They cancel at large counts and shapes, and for nearby members.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import (
    betaln,
    digamma,
    gammaln,
    i0e,
    ive,
    rel_entr,
    softmax,
    xlog1py,
    xlogy,
    zeta,
)

type Array = Any


def normal_logpdf(x: Array, mean: Array, variance: Array) -> Array:
    return -((x - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


def log_normal_logpdf(x: Array, mean: Array, variance: Array) -> Array:
    return normal_logpdf(np.log(x), mean, variance) - np.log(x)


def inverse_gaussian_logpdf(x: Array, mean: Array, shape: Array) -> Array:
    return (np.log(shape / (2 * np.pi * x**3)) - shape * (x / mean - 1) ** 2 / x) / 2


def cauchy_logpdf(x: Array, location: Array, scale: Array) -> Array:
    return np.log(scale / np.pi / (scale**2 + (x - location) ** 2))


def exponential_logpdf(x: Array, rate: Array) -> Array:
    return np.log(rate) - rate * x


def gamma_logpdf(x: Array, shape: Array, rate: Array) -> Array:
    return shape * np.log(rate) - gammaln(shape) + xlogy(shape - 1, x) - rate * x


def inverse_gamma_logpdf(x: Array, shape: Array, scale: Array) -> Array:
    return gamma_logpdf(1 / x, shape, scale) - 2 * np.log(x)


def beta_logpdf(x: Array, a: Array, b: Array) -> Array:
    return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)


def weibull_logpdf(x: Array, shape: Array, scale: Array) -> Array:
    return np.log(shape / scale) + xlogy(shape - 1, x / scale) - (x / scale) ** shape


def von_mises_logpdf(x: Array, mean: Array, concentration: Array) -> Array:
    return concentration * (np.cos(x - mean) - 1) - np.log(2 * np.pi * i0e(concentration))


def poisson_logpdf(x: Array, rate: Array) -> Array:
    return xlogy(x, rate) - rate - gammaln(x + 1)


def bernoulli_logpdf(x: Array, p: Array) -> Array:
    return binomial_logpdf(x, 1, p)


def binomial_logpdf(x: Array, n: Array, p: Array) -> Array:
    return xlogy(x, p) + xlog1py(n - x, -p) - betaln(x + 1, n - x + 1) - np.log(n + 1)


def geometric_logpdf(x: Array, p: Array) -> Array:
    return negative_binomial_logpdf(x, 1, p)


def negative_binomial_logpdf(x: Array, n: Array, p: Array) -> Array:
    return binomial_logpdf(n, n + x, p) - np.log1p(x / n)


def poisson_entropy(rate: Array) -> Array:
    logs = poisson_logpdf(np.arange(2 * np.max(rate) + 80), rate[..., None])
    return -np.vecdot(np.exp(logs), logs)


def _burg(ratio: Array) -> Array:
    return ratio - 1 - np.log(ratio)


def normal_kl(mean: Array, variance: Array, mean2: Array, variance2: Array) -> Array:
    return (_burg(variance / variance2) + (mean - mean2) ** 2 / variance2) / 2


def inverse_gaussian_kl(mean: Array, shape: Array, mean2: Array, shape2: Array) -> Array:
    return (_burg(shape2 / shape) + shape2 * (mean / mean2 - 1) ** 2 / mean) / 2


def cauchy_kl(location: Array, scale: Array, location2: Array, scale2: Array) -> Array:
    return np.log(((location - location2) ** 2 + (scale + scale2) ** 2) / (4 * scale * scale2))


def gamma_kl(shape: Array, rate: Array, shape2: Array, rate2: Array) -> Array:
    gammas = gammaln(shape2) - gammaln(shape) + (shape - shape2) * digamma(shape)
    return gammas + shape2 * np.log(rate / rate2) + shape * (rate2 / rate - 1)


def dirichlet_kl(first: Array, second: Array) -> Array:
    return gamma_kl(first, 1, second, 1).sum(-1) - gamma_kl(first.sum(-1), 1, second.sum(-1), 1)


def weibull_kl(scale: Array, scale2: Array, shape: Array) -> Array:
    return _burg((scale / scale2) ** shape)


def bernoulli_kl(p: Array, q: Array, trials: Array) -> Array:
    return trials * (rel_entr(p, q) + rel_entr(1 - p, 1 - q))


def negative_binomial_kl(p: Array, q: Array, n: Array) -> Array:
    return bernoulli_kl(p, q, n) / p


def _newton(step: Callable[..., Array], x: Array, *given: Array) -> Array:
    """Step each row until it has settled, and then leave it alone."""
    rows = np.arange(len(x))
    for _ in range(100):
        before = x[rows]
        x[rows] = after = step(before, *[each[rows] for each in given])
        rows = rows[(np.abs(after - before) > 1e-7 * np.abs(after)).reshape(len(rows), -1).any(-1)]
        if not len(rows):
            break
    return x


def wishart_least_shape(spread: Array, size: int = 1) -> Array:
    """With a size of 1, the shape of the gamma for which log(E x) - E log(x) is the spread."""
    lags = np.arange(size) / 2

    def step(least: Array, spread: Array) -> Array:
        shapes, half = least[:, None] + lags, least + lags[-1]
        miss = size * np.log(half) - digamma(shapes).sum(-1) - spread
        return 1 / (1 / least + miss / (least**2 * (size / half - zeta(2, shapes).sum(-1))))

    each = spread / (size * (size + 1) / 2)
    return _newton(step, (3 - each + np.sqrt((each - 3) ** 2 + 24 * each)) / (12 * each), spread)


def dirichlet_concentration(eta: Array) -> Array:
    """Newton's method, with the Hessian inverted as a diagonal plus a constant."""

    def step(a: Array, eta: Array) -> Array:
        total, inverse = a.sum(-1, keepdims=True), 1 / zeta(2, a)
        move = (eta + digamma(total) - digamma(a)) * inverse
        slack = 1 / zeta(2, total) - inverse.sum(-1, keepdims=True)
        move += inverse * move.sum(-1, keepdims=True) / slack
        return np.where(move > 0, a + move, a * a / (a - move))

    means = np.exp(eta)
    total = (eta.shape[-1] - 1) / (2 * (1 - means.sum(-1, keepdims=True)))
    logs = eta + np.log(total)
    return _newton(step, np.where(logs > -2.22, np.exp(logs) + 0.5, -1 / (logs + 0.5772)), eta)


def sphere_concentration(length: Array, dim: int) -> Array:
    def step(kappa: Array, length: Array) -> Array:
        ratio = ive(dim / 2, kappa) / ive(dim / 2 - 1, kappa)
        return kappa - (ratio - length) / (1 - ratio**2 - (dim - 1) * ratio / kappa)

    return _newton(step, length * (dim - length**2) / (1 - length**2), length)


def tilt(features: Array, targets: Array) -> Array:
    """theta at which softmax(features @ theta) gives the features these means."""

    def step(theta: Array, targets: Array) -> Array:
        weighted = softmax(theta @ features.T, axis=-1)[..., None] * (features - targets[:, None])
        second = weighted.mT @ (features - targets[:, None])
        return theta - np.linalg.solve(second, weighted.sum(axis=1)[..., None])[..., 0]

    return _newton(step, np.zeros(targets.shape), targets)


def chernoff_exponent(p: Array, q: Array) -> Array:
    """The a at which the sum of p**a q**(1 - a) is least, for two positive vectors."""
    ratios = np.log(p / q)

    def step(a: Array) -> Array:
        point = q * np.exp(a * ratios)
        return a - point @ ratios / (point @ ratios**2)

    return _newton(step, np.full(1, 0.5))[0]
