"""The definitions, in mpmath, and the divergences that the tests run over."""

import mpmath as mp
import numpy as np

import infogeo as ig

mp.mp.dps = 120


def kl(p, q):
    return q if p == 0 else mp.inf if q == 0 else p * mp.log(p / q) - p + q


def alpha(p, q, a):
    if a in (0, 1):
        return kl(p, q) if a else kl(q, p)
    if (p == 0 and a < 0) or (q == 0 and a > 1):
        return mp.inf
    return (p**a * q ** (1 - a) - a * p - (1 - a) * q) / (a * (a - 1))


def beta(p, q, b):
    if (p == 0 and b <= 0) or (q == 0 and b <= 1):
        return mp.inf
    if b in (0, 1):
        return kl(p, q) if b else p / q - mp.log(p / q) - 1
    return (p**b + (b - 1) * q**b - b * p * q ** (b - 1)) / (b * (b - 1))


def term(divergence):
    """The exact term of one of the library's divergences, for p different from q."""
    match divergence:
        case ig.AlphaDivergence(alpha=a, convention=convention):
            return lambda p, q: alpha(
                p, q, mp.mpf(a) if convention == "nmf" else (1 - mp.mpf(a)) / 2
            )
        case ig.BetaDivergence(beta=b, convention=convention):
            return lambda p, q: beta(p, q, mp.mpf(b) + (convention == "amari"))
    return {
        ig.KLDivergence: kl,
        ig.ItakuraSaitoDivergence: lambda p, q: beta(p, q, 0),
        ig.JensenShannonDivergence: lambda p, q: (kl(p, (p + q) / 2) + kl(q, (p + q) / 2)) / 2,
        ig.JeffreysDivergence: lambda p, q: kl(p, q) + kl(q, p),
        ig.ChiSquaredDivergence: lambda p, q: (p - q) ** 2 / q if q else mp.inf,
        ig.SquaredHellinger: lambda p, q: (mp.sqrt(p) - mp.sqrt(q)) ** 2,
        ig.TotalVariation: lambda p, q: abs(p - q) / 2,
    }[type(divergence)]


def numbers(array):
    return [mp.mpf(float(x)) for x in np.ravel(array)]


def terms(divergence, p, q):
    exact = term(divergence)
    return [exact(x, y) if x != y else 0 for x, y in zip(numbers(p), numbers(q), strict=True)]


def renyi(p, q, order):
    p, q = numbers(p), numbers(q)
    p, q = [x / mp.fsum(p) for x in p], [y / mp.fsum(q) for y in q]
    pairs = [(x, y) for x, y in zip(p, q, strict=True) if x > 0]
    if order >= 1 and any(y == 0 for _, y in pairs):
        return mp.inf
    if order == 1:
        return mp.fsum(x * mp.log(x / y) for x, y in pairs)
    if order == np.inf:
        return mp.log(max(x / y for x, y in pairs))
    order = mp.mpf(order)
    return mp.log(mp.fsum(x**order * y ** (1 - order) for x, y in pairs)) / (order - 1)


def assert_close(found, expected, rtol):
    """Relative error, with infinities and zeros exact, and a few steps of grace for subnormals."""
    found = np.asarray(found)
    limits = np.finfo(found.dtype)
    expected = np.array([float(x) for x in np.ravel(expected)]).reshape(np.shape(expected))
    expected = np.where(np.abs(expected) > limits.max, np.copysign(np.inf, expected), expected)
    assert found.shape == expected.shape
    assert not found[expected == 0].any()
    grace = 8 * float(limits.smallest_subnormal)
    np.testing.assert_allclose(found.astype(float), expected, rtol=rtol, atol=grace)


NAMED = [
    ig.KLDivergence(),
    ig.ItakuraSaitoDivergence(),
    ig.JensenShannonDivergence(),
    ig.JeffreysDivergence(),
    ig.ChiSquaredDivergence(),
    ig.SquaredHellinger(),
    ig.TotalVariation(),
]
ALPHAS = [ig.AlphaDivergence(a) for a in (-6.3, -3, -1 - 1e-9, -0.4, 0, 0.7, 1 - 1e-13, 1, 2.2, 7)]
BETAS = [ig.BetaDivergence(b) for b in (-3, -1 - 1e-7, -1 + 1e-12, -0.7, -0.2, 1e-10, 0.5, 1, 2.9)]
STEEP = [ig.AlphaDivergence(-81.5), ig.BetaDivergence(23.7), ig.BetaDivergence(-12)]
SUMS_OF_TERMS = NAMED + ALPHAS + BETAS + STEEP
RENYIS = [ig.RenyiDivergence(a) for a in (0, 1e-9, 0.3, 1 - 1e-9, 1, 2, 60, 1e13, np.inf)]
