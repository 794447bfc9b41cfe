"""Mixtures of fixed components, Chernoff information and the Bhattacharyya arc."""

from itertools import pairwise

import numpy as np
import pytest
from catalogue import ALL, over
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import infogeo as ig
from infogeo import families as f

P, Q = np.array([0.1, 0.2, 0.7]), np.array([0.5, 0.4, 0.1])
COMPONENTS = {
    "vectors": [[0.5, 0.5, 0, 0], [0.1, 0.2, 0.3, 0.4], [0, 0, 0, 1]],
    "counts": [f.Poisson(rate=2), f.Geometric(probability=0.05), f.Poisson(rate=90)],
    "normals": f.Normal(mean=[-1, 0, 30], variance=[1, 1e-4, 9]),
    "heavy and light": [f.Cauchy(location=0, scale=1), f.Normal(mean=2, variance=1)],
    "positive": [f.Gamma(shape=0.4, rate=1), f.LogNormal(mean_log=1, variance_log=0.5)],
    "unit": f.Beta(a=[0.7, 5], b=[3, 2]),
    "angles": f.VonMises(mean=[3, -1], concentration=[20, 1]),
    "two Cauchy": f.Cauchy(location=[0, 4], scale=[1, 0.2]),
}


def integral(function, p):
    support = p.support
    if support.whole:
        return function(np.arange(min(support.high, 2000) + 1)).sum()
    low, high = (x * np.inf if abs(x) > 1e300 else x for x in (support.low, support.high))
    cuts = [-np.inf, -10, -1, -0.1, 0, 0.1, 1, 4, 10, 30, np.inf]
    cuts = np.unique(np.clip(cuts, *((-np.pi, np.pi) if support.periodic else (low, high))))
    return sum(
        integrate.quad(function, *ends, epsabs=1e-13, epsrel=1e-12)[0] for ends in pairwise(cuts)
    )


@pytest.mark.parametrize("name", COMPONENTS)
def test_mixture_integrals(name, rng):
    components = COMPONENTS[name]
    p, q = f.Mixture(components=components, weights=rng.dirichlet([2] * len(components), 2))
    M = p.family.manifold
    entropy = integral(lambda x: -p.pdf(x) * np.maximum(p.logpdf(x), -1e300), p)
    kl = integral(
        lambda x: p.pdf(x) * (np.maximum(p.logpdf(x), -1e300) - np.maximum(q.logpdf(x), -1e300)), p
    )
    overlap = integral(lambda x: p.pdf(x) ** 0.3 * q.pdf(x) ** 0.7, p)
    assert_allclose([p.entropy(), -M.potential(p.natural)], entropy, rtol=1e-10)
    assert_allclose([p.kl_divergence(q), M.bregman_divergence(p.natural, q.natural)], kl, rtol=1e-9)
    assert_allclose(p.renyi_divergence(q, 0.3), -np.log(overlap) / 0.7, rtol=1e-8)


@pytest.mark.parametrize("name", COMPONENTS)
def test_mixture_laws(name, rng):
    components = COMPONENTS[name]
    p = f.Mixture(components=components, weights=rng.dirichlet([4] * len(components), 5))
    ig.manifolds.check_laws(p.family.manifold, p.natural)
    assert_allclose(p.family.from_expectation(p.expectation).weights, p.weights, rtol=1e-9)
    assert_allclose(
        p.family.manifold.geodesic(*p.natural[:2], 0.5, "m"), p.natural[:2].mean(axis=0)
    )


def test_two_cauchy_components():
    family = f.Mixture.family(components=f.Cauchy(location=[0, 1], scale=1))
    assert_allclose(family.manifold.potential([0.5]), -2.5852549086, rtol=1e-10)
    first, second = family.member(weights=np.eye(2))
    assert_allclose(first.kl_divergence(second), np.log(1.25))


def test_mixtures_nearby_and_on_the_edge():
    family = f.Mixture.family(components=f.Normal(mean=[0, 100], variance=1))
    p, q = family.member(weights=[[0.25, 0.75], [0.25 + 2**-40, 0.75 - 2**-40]])
    assert_allclose(p.kl_divergence(q), 2**-81 / (0.25 * 0.75), rtol=1e-10)
    first, second = family.member(weights=np.eye(2))
    assert_allclose(first.kl_divergence(second), 5000, rtol=1e-12)
    assert_allclose(first.bhattacharyya_divergence(second), 1250, rtol=1e-12)
    assert_allclose(ig.chernoff_information(first, second).information, 1250, rtol=1e-10)
    assert_allclose(first.kl_divergence(family.member(weights=[1e-30, 1])), np.log(1e30))


def test_a_monte_carlo_family_is_itself_flat(rng):
    components = f.MultivariateNormal(mean=[[0, 0], [2, 0], [-3, 0]], covariance=np.eye(2))
    weights = rng.dirichlet([4] * 3, 5)
    p = f.Mixture(components=components, weights=weights, samples=30000, rng=1)
    ig.manifolds.check_laws(p.family.manifold, p.natural)
    line = f.Mixture(components=f.Normal(mean=[0, 2, -3], variance=1), weights=weights)
    assert_allclose(p.pairwise_kl(), line.pairwise_kl(), rtol=0.03)
    assert_allclose(p.entropy(), line.entropy() + stats.norm.entropy(), rtol=0.01)
    with pytest.raises(ValueError, match="Pass samples="):
        f.Mixture(components=components, weights=weights).entropy()


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ([P, Q, (P + Q) / 2], "mixture of the others"),
        ([f.Normal(mean=0, variance=1), f.Poisson(rate=1)], "different supports"),
        ([f.Normal(mean=0, variance=1)], "two or more"),
        (f.Normal(mean=[0, 1e18], variance=1), "too narrow"),
        (f.Poisson(rate=[1, 1e9]), "more than 1e7 counts"),
    ],
)
def test_bad_components(components, message):
    with pytest.raises(ValueError, match=message):
        _ = f.Mixture.family(components=components).manifold


def test_known_chernoff_values():
    found = ig.chernoff_information(P, Q)
    assert_allclose(found.information, 0.26067016, atol=5e-9)
    assert_allclose([ig.kl_divergence(found.point, end) for end in (P, Q)], found.information)
    found = ig.chernoff_information(f.Normal(mean=0, variance=1), f.Normal(mean=1, variance=2))
    assert_allclose(
        [found.information, found.exponent], [0.115543322268235, 0.421558055860524], rtol=1e-13
    )
    found = ig.chernoff_information(f.Bernoulli(probability=0.3), f.Bernoulli(probability=0.6))
    assert_allclose(found.information, 0.047712, atol=5e-7)


@over(ALL)
def test_chernoff_is_the_largest_skew_divergence(make, rng):
    p, q = make(rng, (2, 1)), make(rng, (2,))
    found = ig.chernoff_information(p, q)
    best = optimize.minimize_scalar(
        lambda a: (a - 1) * p[1, 0].renyi_divergence(q[0], a), bounds=(0, 1)
    )
    assert_allclose(found.information[1, 0], -best.fun, rtol=1e-8)
    assert_allclose(found.exponent[1, 0], best.x, atol=1e-4)
    assert_allclose(found.exponent + ig.chernoff_information(q, p).exponent, 1)
    assert (found.residual <= 1e-10 * found.information).all()
    if isinstance(p, f.ExponentialFamily):
        assert_allclose(
            [found.point.kl_divergence(p), found.point.kl_divergence(q)], [found.information] * 2
        )
    same = ig.chernoff_information(q, q)
    assert (same.information.tolist(), same.exponent.tolist()) == ([0, 0], [0.5, 0.5])


def test_chernoff_with_zeros():
    found = ig.chernoff_information([[1, 0], [1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1], [1, 0]])
    assert_allclose(found.information, [np.log(2), np.inf, np.log(2)])
    assert found.exponent.tolist() == [0, 0.5, 1]
    assert_allclose(ig.chernoff_information(f.Poisson(rate=0), f.Poisson(rate=3)).information, 3)


def test_chernoff_of_nearby_members():
    p, q = f.Gamma(shape=3, rate=2), f.Gamma(shape=3 + 1e-9, rate=2)
    assert_allclose(ig.chernoff_information(p, q).information, p.kl_divergence(q) / 4, rtol=1e-8)


def test_several_hypotheses(rng):
    rows = rng.dirichlet([1] * 4, (3, 5))
    found = ig.chernoff_information(rows)
    pairs = ig.chernoff_information(rows[:, :, None], rows[:, None]).information + np.diag(
        [np.inf] * 5
    )
    assert_allclose(found.information, pairs.min(axis=(1, 2)))
    assert_allclose(found.information, pairs[np.arange(3), *found.pair])
    normals = [f.Normal(mean=mean, variance=1) for mean in (0, 5, 4)]
    found = ig.chernoff_information(normals)
    assert (found.pair, found.point.mean) == ((1, 2), pytest.approx(4.5))


@pytest.mark.parametrize(
    ("first", "second", "x"),
    [
        (P, Q, [0, 1, 2]),
        ([0.2, 0.3, 0.5, 0], [0, 0.6, 0.1, 0.3], [1, 2]),
        (f.Poisson(rate=3), f.Geometric(probability=0.1), [0, 4, 30]),
        (f.Normal(mean=3, variance=1), f.Cauchy(location=0, scale=1), [-2, 0.5, 3]),
    ],
)
def test_arcs_between_any_two(first, second, x):
    arc = f.BhattacharyyaArc(first=first, second=second, t=[0.2, 0.3, 0.5, 0.8])
    f.check_laws(arc, x)
    assert_allclose(integral(arc[1].pdf, arc), 1)
    assert_allclose(
        integral(lambda x: -arc[1].pdf(x) * np.maximum(arc[1].logpdf(x), -1e300), arc),
        arc[1].entropy(),
    )


def test_the_chernoff_point_of_two_cauchys_is_on_their_arc():
    p, q = f.Cauchy(location=0, scale=1), f.Cauchy(location=3, scale=0.5)
    found = ig.chernoff_information(p, q)
    assert_allclose(found.point.expectation, 0, atol=1e-12)
    assert_allclose(found.point.family.manifold.potential([0.5]), -found.information)


@pytest.mark.parametrize("name", [*COMPONENTS, "many"])
def test_weights_of_any_size_come_back_from_eta(name, rng):
    components = COMPONENTS.get(name, f.Normal(mean=2.0 * np.arange(10), variance=1))
    weights = rng.dirichlet([0.4] * len(components), 40) + 1e-9
    p = f.Mixture(components=components, weights=weights / weights.sum(axis=1, keepdims=True))
    assert_allclose(
        p.family.from_expectation(p.expectation).weights, p.weights, rtol=1e-6, atol=1e-12
    )


def test_an_eta_beyond_all_weights():
    with pytest.raises(ValueError, match=r"eta\[1\]"):
        f.Mixture.family(components=f.Normal(mean=[0, 1], variance=1)).from_expectation(
            [[0], [0.6]]
        )


def test_small_first_weights_of_two_cauchys():
    family = f.Mixture.family(components=f.Cauchy(location=[0, 1e10], scale=1))
    weights = np.array([[0.5, 0.5], [1e-17, 1], [2e-17, 1]])
    mirrored = [family.member(weights=w).pairwise_kl() for w in (weights, weights[:, ::-1])]
    assert_allclose(*mirrored)
    assert mirrored[0][1, 2] > 0


@pytest.mark.parametrize(
    ("components", "integral"),
    [
        (f.Poisson(rate=[20, 2]), lambda p, q: p.renyi_divergence(q, 2)),
        (f.Normal(mean=[0, 50], variance=1), lambda p, q: p.renyi_divergence(q, 2)),
        (f.Normal(mean=0, variance=[3, 1]), lambda p, q: p.renyi_divergence(q, 2)),
        (f.Normal(mean=[0, 10], variance=1), lambda p, q: p.fisher_information()),
        (COMPONENTS["heavy and light"], lambda p, q: p.kl_divergence(q)),
    ],
)
def test_an_integral_beyond_the_nodes_is_refused(components, integral):
    with pytest.raises(ValueError, match="may be infinite"):
        integral(*f.Mixture(components=components, weights=np.eye(2)))


def test_chernoff_of_very_unequal_components():
    components = f.Normal(mean=0, variance=[1, 1e-12])
    found = ig.chernoff_information(*f.Mixture(components=components, weights=np.eye(2)))
    assert_allclose(found.information, ig.chernoff_information(*components).information)


def test_a_long_arc_is_right_or_refused():
    def entropy(mean, t):
        ends = {
            "first": f.Normal(mean=0, variance=1),
            "second": f.NormalMean(mean=mean, variance=1),
        }
        return f.BhattacharyyaArc(**ends, t=t).entropy()

    assert_allclose(entropy(100, np.linspace(0, 1, 41)), stats.norm.entropy())
    with pytest.raises(ValueError, match="cannot be found on their nodes"):
        entropy(1e4, 0.1)


def test_an_arc_beyond_its_ends_and_with_zeros():
    p, q = f.BhattacharyyaArc(
        first=f.Normal(mean=0, variance=1), second=f.Normal(mean=1, variance=1), t=[0.1, 0.9]
    )
    assert_allclose(p.renyi_divergence(q, 2), 0.64)
    ends = f.Multinomial(n=5, probabilities=[[0, 0.5, 0.5], [0, 0.1, 0.9]])
    middle = f.BhattacharyyaArc(first=ends[0], second=ends[1], t=0.5)
    assert_allclose(middle.fisher_information(), 5 * 0.25 * 0.75 * np.log(9) ** 2)
    with pytest.raises(ValueError, match=r"x\[0\].*both ends"):
        f.BhattacharyyaArc.family(first=[0.5, 0.3, 0.2], second=[0, 0.1, 0.9]).fit([0, 1, 2])
