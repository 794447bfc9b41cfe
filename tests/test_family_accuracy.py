"""The families against exact cases and mpmath, far out in their parameters."""

import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from catalogue import definite
from numpy.testing import assert_allclose

from infogeo import families as f

LINES = (Path(__file__).parent / "cases" / "families.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
pytestmark = pytest.mark.usefixtures("instruction_set")


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(120):
        yield


def exactly(formula, *columns):
    rows = zip(*np.broadcast_arrays(*columns), strict=True)
    return np.array([float(formula(*[mp.mpf(float(x)) for x in row])) for row in rows])


def spread(rng, low, high, size=60):
    return 10 ** rng.uniform(low, high, size)


def nudged(rng, x, fewest=-13):
    """Each entry moved by a relative amount of any size up to 1, or not at all."""
    step = spread(rng, fewest, 0, x.shape) * rng.choice([-0.9, 0, 1], x.shape)
    return x * (1 + step)


def test_exact_cases():
    for case in CASES:
        family = getattr(f, case["family"].title().replace("_", ""))
        found = family(**case["first"]).kl_divergence(family(**case["second"]))
        assert (
            abs(found - case["kl"])
            <= (1e-9 if case["regime"] == "extreme_nearby" else 1e-12) * case["kl"]
        ), case


def test_known_traps():
    def kl(family, first, second):
        p, q = (
            family(**dict(zip(family._declared, each, strict=True))) for each in (first, second)
        )
        return p.kl_divergence(q)

    direction = np.eye(500)[0]
    for found, expected in [
        (kl(f.Gamma, (3, 2), (3.00000001, 2)), 1.9746703076705657e-17),
        (kl(f.Normal, (0, 1), (0, 1.00000001)), 2.499999936279313e-17),
        (kl(f.Dirichlet, [(2, 3, 4)], [(2, 3, 4.00000001)]), 8.315546940038134e-18),
        (kl(f.Gamma, (1e12, 1e12), (2e12, 2e12)), 0.15342640972006902),
        (kl(f.VonMises, (0, 1000), (0.5, 2000)), 244.8659171341168),
        (f.Poisson(rate=4e15).logpdf(4e15), -18.881473911219961),
        (
            f.VonMisesFisher(direction=direction, concentration=10).logpdf(direction),
            851.5481721398674,
        ),
    ]:
        assert_allclose(found, expected, rtol=1e-14)


def log_beta(*a):
    return sum(map(mp.loggamma, a)) - mp.loggamma(sum(a))


def dirichlet_kl(*both):
    a, b = both[: len(both) // 2], both[len(both) // 2 :]
    linear = sum((x - y) * (mp.digamma(x) - mp.digamma(sum(a))) for x, y in zip(a, b, strict=True))
    return log_beta(*b) - log_beta(*a) + linear


def gamma_kl(a, b, c, d):
    return (
        (a - c) * mp.digamma(a)
        - mp.loggamma(a)
        + mp.loggamma(c)
        + c * mp.log(b / d)
        + a * (d - b) / b
    )


def bernoulli_kl(p, q):
    return p * mp.log(p / q) + (1 - p) * mp.log((1 - p) / (1 - q))


def von_mises_kl(m, k, n, c):
    return mp.log(mp.besseli(0, c) / mp.besseli(0, k)) + mp.besseli(1, k) / mp.besseli(0, k) * (
        k - c * mp.cos(m - n)
    )


# The decades that each parameter ranges over, and KL from those of both members
KL = {
    f.Gamma.family: ([(-12, 12), (-100, 100)], gamma_kl),
    f.Beta.family: ([(-12, 12), (-12, 12)], dirichlet_kl),
    f.Exponential.family: ([(-150, 150)], lambda a, b: b / a - 1 - mp.log(b / a)),
    f.Weibull.family(shape=40): ([(7, 10)], lambda a, b: (a / b) ** 40 - 1 - 40 * mp.log(a / b)),
    f.Binomial.family(n=10**9): ([(-20, -0.31)], lambda p, q: 10**9 * bernoulli_kl(p, q)),
    f.NegativeBinomial.family(n=0.5): ([(-20, -0.31)], lambda p, q: bernoulli_kl(p, q) / p / 2),
    f.VonMises.family: ([(-3, 3), (-12, 12)], von_mises_kl),
    f.InverseGaussian.family: (
        [(-50, 50), (-50, 50)],
        lambda m, a, n, b: (b / a - 1 - mp.log(b / a) + b * (m - n) ** 2 / (m * n * n)) / 2,
    ),
    f.Cauchy.family: (
        [(-200, 200), (-200, 200)],
        lambda m, a, n, b: mp.log1p(((m - n) ** 2 + (a - b) ** 2) / (4 * a * b)),
    ),
}


def member(family, columns):
    return family.member(**dict(zip(family.kind._declared, columns, strict=True)))


@pytest.mark.parametrize("family", KL, ids=repr)
@pytest.mark.parametrize("near", [False, True])
def test_kl(family, near, rng):
    decades, formula = KL[family]
    first = [spread(rng, *each) for each in decades]
    second = [nudged(rng, x) for x in first] if near else [spread(rng, *each) for each in decades]
    found = member(family, first).kl_divergence(member(family, second))
    assert_allclose(found, exactly(formula, *first, *second), rtol=2e-11)


def test_dirichlet_kl_where_one_entry_dominates(rng):
    first = spread(rng, -12, -3, (100, 4))
    first[:, 2] = spread(rng, -3, 8, 100)
    second = np.where(
        rng.random((100, 1)) < 0.5, nudged(rng, first), first * spread(rng, -2, 2, (100, 4))
    )
    found = f.Dirichlet(concentration=first).kl_divergence(f.Dirichlet(concentration=second))
    assert_allclose(found, exactly(dirichlet_kl, *first.T, *second.T), rtol=2e-11)


def log_choose(n, k):
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


LOGPDF = {
    f.Poisson.family: ([(-3, 15)], lambda x, a: x * mp.log(a) - a - mp.loggamma(x + 1)),
    f.Geometric.family: ([(-15, 0)], lambda x, p: mp.log(p) + x * mp.log1p(-p)),
    f.Binomial.family(n=10**12): (
        [(-13, 0)],
        lambda x, p: log_choose(10**12, x) + x * mp.log(p) + (10**12 - x) * mp.log1p(-p),
    ),
    f.NegativeBinomial.family(n=3e6): (
        [(-6, 0)],
        lambda x, p: log_choose(x + 3e6 - 1, x) + 3e6 * mp.log(p) + x * mp.log1p(-p),
    ),
    f.Gamma.family: (
        [(-1.5, 12), (-100, 100)],
        lambda x, a, b: a * mp.log(b) - mp.loggamma(a) + (a - 1) * mp.log(x) - b * x,
    ),
    f.InverseGamma.family: (
        [(-1.5, 12), (-100, 100)],
        lambda x, a, b: a * mp.log(b) - mp.loggamma(a) - (a + 1) * mp.log(x) - b / x,
    ),
    f.Beta.family: (
        [(0, 12), (0, 12)],
        lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta(a, b),
    ),
    f.Weibull.family(shape=50): (
        [(5, 12)],
        lambda x, s: mp.log(50 / s) + 49 * mp.log(x / s) - (x / s) ** 50,
    ),
    f.VonMises.family: (
        [(-1, 3), (-6, 12)],
        lambda x, m, k: k * mp.cos(x - m) - mp.log(2 * mp.pi * mp.besseli(0, k)),
    ),
}


@pytest.mark.parametrize("family", LOGPDF, ids=repr)
def test_logpdf(family, rng):
    decades, formula = LOGPDF[family]
    columns = [spread(rng, *each) for each in decades]
    p = member(family, columns)
    x = p.sample(rng=rng)
    # Within what the last bit of x, or of a parameter, is worth
    expected = exactly(formula, x, *columns)
    moved = exactly(formula, x, columns[0] * (1 + 2e-16), *columns[1:])
    slack = 4 * np.abs(moved - expected) * (x.dtype.kind == "f" or family.kind is not f.Poisson)
    assert (
        np.abs(p.logpdf(x) - expected)
        <= 1e-14 * (5 + np.abs(expected)) + 1e-9 * (slack > 1e-12) + slack
    ).all()


@pytest.mark.parametrize("dim", [2, 3, 8, 40, 61, 62, 63, 300, 2000])
def test_von_mises_fisher(dim, rng):
    order, direction = mp.mpf(dim) / 2 - 1, np.eye(dim)[0]

    def cumulant(k):
        return mp.log(mp.besseli(order, k, maxterms=10**6) * (2 * mp.pi) ** (order + 1) / k**order)

    def length(k):
        return mp.besseli(order + 1, k, maxterms=10**6) / mp.besseli(order, k, maxterms=10**6)

    kappa = np.concatenate(
        [spread(rng, -4, 4, 12), rng.uniform(25, 35, 4), rng.uniform(3.9, 4.1, 2) * dim**0.5]
    )
    other = nudged(rng, kappa)
    p, q = (f.VonMisesFisher(direction=direction, concentration=k) for k in (kappa, other))
    assert_allclose(
        p.logpdf(direction), exactly(lambda k: k - cumulant(k), kappa), rtol=1e-14, atol=2e-14
    )
    assert_allclose(p.expectation[:, 0], exactly(length, kappa), rtol=5e-15)
    kl = exactly(lambda k, c: cumulant(c) - cumulant(k) - (c - k) * length(k), kappa, other)
    assert_allclose(p.kl_divergence(q), kl, rtol=1e-11)


@pytest.mark.parametrize("gap", [1, 1e-2, 1e-4, 1e-8, 1e-13])
def test_matrix_families_nearby(gap, rng):
    P = definite(rng, (), 3) * 1e40
    Q = P + gap * definite(rng, (), 3) * 1e40
    ratio = mp.matrix(Q.tolist()) ** -1 * mp.matrix(P.tolist())
    trace, log_det = sum(ratio[i, i] for i in range(3)), mp.log(mp.det(ratio))
    p, q = (f.MultivariateNormal(mean=np.zeros(3), covariance=each) for each in (P, Q))
    assert_allclose(p.kl_divergence(q), float((trace - log_det - 3) / 2), rtol=1e-12)

    for n in 2.001, 7.0, 1e9:
        m = n * (1 + gap)
        a, b = mp.mpf(n) / 2, mp.mpf(m) / 2
        gammas = sum(
            mp.loggamma(b - c) - mp.loggamma(a - c) + (a - b) * mp.digamma(a - c)
            for c in (0, 0.5, 1)
        )
        found = f.Wishart(df=n, scale=P).kl_divergence(f.Wishart(df=m, scale=Q))
        assert_allclose(found, float(a * (trace - 3) - b * log_det + gammas), rtol=1e-12)


def test_finite_features_nearby():
    p, q = f.FiniteFeatures(features=[[0], [1]], theta=[[0.5], [0.5 + 1e-11]])
    chances = [1 / (1 + mp.exp(-mp.mpf(float(each.theta[0])))) for each in (p, q)]
    assert_allclose(p.kl_divergence(q), float(bernoulli_kl(*chances)), rtol=1e-13)


@pytest.mark.parametrize("order", [1e-9, 0.3, 0.5, 1 + 1e-9, 3])
def test_skew_divergences_nearby_and_far_from_the_origin(order, rng):
    a = mp.mpf(order)
    mean, variance = 1e6 + rng.normal(size=40), spread(rng, 0, 1, 40)
    mean2, variance2 = mean + spread(rng, -4, 1, 40), variance * (1 + spread(rng, -8, 0, 40))

    def normal(m, v, n, w):
        mixed = a * w + (1 - a) * v
        return a * (m - n) ** 2 / (2 * mixed) - mp.log(mixed / (v ** (1 - a) * w**a)) / (
            2 * (a - 1)
        )

    found = f.Normal(mean=mean, variance=variance).renyi_divergence(
        f.Normal(mean=mean2, variance=variance2), order
    )
    assert_allclose(
        found,
        exactly(normal, mean, variance, mean2, variance2),
        rtol=1e-10,
    )

    def cauchy(gap):
        return mp.log(mp.hyp2f1(a, 1 - a, 1, -gap * gap / 4)) / (a - 1)

    gaps = spread(rng, -10, 60, 12)
    found = f.Cauchy(location=0, scale=1).renyi_divergence(f.Cauchy(location=gaps, scale=1), order)
    assert_allclose(found, exactly(cauchy, gaps), rtol=1e-12)


@pytest.mark.parametrize(
    "p",
    [
        f.Poisson(rate=[1e-9, 0.3, 29, 160, 3000, 1e5]),
        f.Binomial(n=70, probability=[1e-9, 0.5, 1 - 1e-9]),
        f.Binomial(n=10**5, probability=[1e-5, 0.3, 0.999]),
        *[f.NegativeBinomial(n=n, probability=[0.003, 0.5, 1 - 1e-9]) for n in (1e-3, 0.7, 29, 31)],
    ],
    ids=repr,
)
def test_entropies_of_counts_are_their_full_sums(p):
    logs = p.logpdf(np.arange(min(p.support.high, 110000) + 1)[:, None])
    assert_allclose(p.entropy(), -np.sum(np.exp(logs.T).copy() * logs.T.copy(), axis=1), rtol=1e-13)


def test_entropies_of_huge_counts():
    rates = np.array([1e9, 1e16, 1e23, 1e25, 1e300])
    assert_allclose(
        f.Poisson(rate=rates).entropy(),
        np.log(2 * np.pi * np.e * rates) / 2 - 1 / (12 * rates),
        rtol=1e-13,
    )
    chances = [1e-6, 1e-40, 1e-300]
    assert_allclose(
        f.NegativeBinomial(n=1, probability=chances).entropy(),
        f.Geometric(probability=chances).entropy(),
        rtol=1e-13,
    )
    two = f.Multinomial(n=10**9, probabilities=[0.25, 0.75]).entropy()
    assert_allclose(two, f.Binomial(n=10**9, probability=0.25).entropy(), rtol=1e-12)


def test_entropies_at_large_shapes(rng):
    def gamma(a):
        return a + mp.loggamma(a) + (1 - a) * mp.digamma(a)

    def beta(a, b):
        return log_beta(a, b) - sum((x - 1) * (mp.digamma(x) - mp.digamma(a + b)) for x in (a, b))

    a, b = spread(rng, -6, 14), spread(rng, -6, 14)
    assert_allclose(f.Gamma(shape=a, rate=1).entropy(), exactly(gamma, a), rtol=1e-13)
    assert_allclose(f.Beta(a=a, b=b).entropy(), exactly(beta, a, b), rtol=1e-12)


def test_normals_whose_coordinates_have_mixed_units():
    correlation = np.array([[1, 0.5, 0.2], [0.5, 1, 0.4], [0.2, 0.4, 1]])
    P, Q = (correlation * np.outer(s, s) for s in ([10, 1e5, 1e-5], [10, 1e-4, 1e4]))
    p, q = f.MultivariateNormal(mean=np.zeros(3), covariance=[P, Q])
    A, B = mp.matrix(P.tolist()), mp.matrix(Q.tolist())
    expected = mp.log(mp.det((A + B) / 2) / mp.sqrt(mp.det(A) * mp.det(B))) / 2
    assert_allclose(p.bhattacharyya_divergence(q), float(expected), rtol=1e-13)
    assert p.logpdf([[1e308, 0, 0], [0, 0, 1e308]]).tolist() == [-np.inf, -np.inf]


def test_skew_divergences_at_the_ends_of_a_range():
    sure, rare = f.Bernoulli(probability=1), f.Bernoulli(probability=1e-13)
    assert_allclose(sure.renyi_divergence(rare, 0.5), -np.log(1e-13), rtol=1e-14)
    p, q = f.VonMises(mean=[0.7, 0.7 + 2**-40], concentration=3)
    assert_allclose(p.bhattacharyya_divergence(q), p.kl_divergence(q) / 4, rtol=1e-7)
    rounded = f.Beta(a=0.03, b=0.03), f.Beta(a=1, b=1)
    assert_allclose(rounded[0].cumulant_free_kl(rounded[1]), rounded[0].kl_divergence(rounded[1]))
