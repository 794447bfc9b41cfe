"""EM for a user's model, Ying-Yang machines, and robust fits."""

import pickle

import numpy as np
import pytest
from catalogue import ALL, definite
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special
from test_mixtures import blobs, steps

import infogeo as ig
from infogeo import families as f
from infogeo import learning as ln

LINKAGE = (lambda t: 125 * t / (2 + t)), (lambda split: (split + 34) / (split + 72))


def test_the_linkage_example():
    for count, expected in enumerate([0.608247423, 0.624321050, 0.626488879], 1):
        with pytest.warns(ig.ConvergenceWarning):
            assert_allclose(ln.em(*LINKAGE, 0.5, max_iter=count).parameters, expected, atol=1e-9)
    assert_allclose(ln.em(*LINKAGE, 0.5).parameters, 0.6268214979, atol=1e-9)
    fast = ln.em(*LINKAGE, 0.5, lambda t: 125 * np.log(2 + t) + 38 * np.log(1 - t) + 34 * np.log(t))
    assert_allclose(fast.parameters, 0.6268214979, atol=1e-10)
    assert (np.diff(fast.history) < 1e-12).all()


def test_the_linear_gaussian_pair_ends_at_probabilistic_pca(rng):
    X = 1e3 + 1e-3 * rng.multivariate_normal(np.zeros(5), definite(rng, (), 5), 400)
    machine = pickle.loads(pickle.dumps(ln.ying_yang(X, ln.LinearGaussian(2), rng=0)))
    values, vectors = np.linalg.eigh(np.cov(X.T, bias=True))
    G, noise = machine.pair.loadings(machine.ying)
    assert_allclose(noise, values[:3].mean(), rtol=1e-6)
    assert_allclose(G @ G.T, (vectors[:, 3:] * (values[3:] - noise)) @ vectors[:, 3:].T, atol=1e-12)
    model = f.MultivariateNormal(mean=X.mean(axis=0), covariance=G @ G.T + noise * np.eye(5))
    assert_allclose(machine.divergence, -model.logpdf(X).mean())
    shrink = G @ np.linalg.solve(model.covariance, G).T
    assert_allclose(machine.denoise(X) - model.mean, (X - model.mean) @ shrink, atol=1e-9)
    assert_allclose(np.cov(machine.generate(20000, rng).T), model.covariance, atol=1e-7)


def test_a_free_recogniser_reproduces_em(rng):
    X, pair = blobs(rng, apart=2)[0], ln.SoftmaxMixture(f.MultivariateNormal, 3, "free")
    with pytest.warns(ig.ConvergenceWarning):
        machine = ln.ying_yang(X, pair, rng=0, max_iter=5, accelerate=False)
    start = ln.FittedMixture(machine.pair.first.weights, machine.pair.first.components)
    fit = steps(X, start, 5)
    assert_allclose(machine.pair.mixture(machine.ying).components.mean, fit.mixture.components.mean)
    assert_allclose(machine.divergence, -fit.log_likelihood / len(X))
    assert_allclose(machine.recognize(X), fit.mixture.posteriors(X), atol=1e-10)


def test_a_linear_recogniser_is_exact_for_poissons(rng):
    X = rng.poisson(np.array([[2, 5], [6, 1]])[rng.integers(2, size=500)])
    machine, fit = (
        ln.ying_yang(X, ln.SoftmaxMixture(f.Poisson, 2), rng=0),
        ln.fit_mixture(X, f.Poisson, 2, rng=0),
    )
    assert_allclose(machine.divergence, -fit.log_likelihood / len(X), rtol=1e-6)
    assert (np.diff(machine.history) < 1e-12).all()
    assert_allclose(
        machine.denoise(X), fit.mixture.posteriors(X) @ fit.mixture.components.rate, atol=0.02
    )
    assert machine.generate(3, rng).shape == (3, 2)


class TwoCoins(ln.Pair):
    """Joint distributions of a hidden and a seen bit, compared on a manifold of masses."""

    manifold = ig.manifolds.BetaMeasures(4, 0.5)

    def start(self, X, rng):
        self.seen = np.bincount(X.astype(int)) / len(X)
        return [0.0, 0.0], [0.0]

    def divergence(self, yang, ying):
        recognised = self.seen * special.expit(np.outer([-1, 1], yang))
        generated = special.expit(np.outer([-1, 1], ying)) * [[0.9, 0.1], [0.2, 0.8]]
        return self.manifold.bregman_divergence(recognised.ravel(), generated.ravel())

    def recognize(self, yang, X):
        return special.expit(yang)[X.astype(int)]


def test_a_pair_of_ones_own():
    machine = ln.ying_yang([0] * 55 + [1] * 45, TwoCoins())
    assert_allclose(machine.recognize([0, 1]), [0.1 / 0.55, 0.4 / 0.45], rtol=1e-5)


def test_each_unit_settles_on_one_cluster(rng):
    X = np.eye(3)[np.arange(300) % 3] + rng.normal(0, 0.05, (300, 3))
    fires = ln.self_organize(X / np.linalg.norm(X, axis=1, keepdims=True), 6, rng=0).fires(X)
    assert_allclose(
        np.sort(fires.reshape(100, 3, 6).mean(axis=0), axis=0).T, [[0, 0, 1]] * 6, atol=0.05
    )


CONTAMINATED = [
    (f.Normal(mean=1e9, variance=4), 1e9 + 100),
    (f.MultivariateNormal(mean=[0, 1], covariance=[[2, 1], [1, 2]]), [30, -30]),
    (f.Gamma(shape=4, rate=2), 100),
    (f.Exponential(rate=2), 100),
    (f.LogNormal(mean_log=0, variance_log=0.25), 1e3),
    (f.Poisson(rate=4), 1e9),
    (f.Binomial(n=40, probability=0.1), 40),
    (f.Beta(a=5, b=40), 0.99),
    (f.VonMises(mean=3, concentration=20), 0),
]


@pytest.mark.parametrize(("truth", "outlier"), CONTAMINATED, ids=lambda p: type(p).__name__)
def test_a_robust_fit_ignores_gross_outliers(truth, outlier, rng):
    x = truth.sample(500, rng)
    x[:50] = outlier
    found, clean = ln.robust_fit(x, truth.family), truth.family.fit(truth.sample((450, 300), rng))

    def errors(member):
        gaps = [
            (member.parameters[name] - value) / clean.parameters[name].std(axis=0)
            for name, value in truth.parameters.items()
        ]
        return np.abs(np.concatenate(gaps, axis=None)).max()

    assert errors(found.member) < 3 < errors(truth.family.fit(x))
    assert found.influence[:50].max() < 1e-3


@pytest.mark.parametrize(
    "name", ["Normal", "Cauchy", "InverseGaussian", "Weibull", "Geometric", "Bernoulli"]
)
def test_a_robust_fit_minimises_the_beta_divergence(name, rng):
    truth, weights = ALL[name](rng, ()), rng.random(80)
    x = truth.sample(80, rng)

    def objective(values):
        p = truth.family.member(**dict(zip(truth.parameters, values, strict=True)))
        if p.support.whole:
            integral = np.sum(p.pdf(np.arange(min(p.support.high, 500) + 1)) ** 1.3)
        else:
            integral = integrate.tanhsinh(
                lambda t: p.pdf(p.support.clip(t)) ** 1.3,
                0 if p.support.low >= 0 else -np.inf,
                np.inf,
            ).integral
        return integral / 1.3 - np.average(p.pdf(x) ** 0.3, weights=weights) / 0.3

    found = list(
        ln.robust_fit(x, truth.family, 1.3, weights, convention="nmf").member.parameters.values()
    )
    assert_allclose(optimize.approx_fprime(found, objective), 0, atol=1e-5)
    assert ln.robust_fit(x, truth.family, 0).member == truth.family.fit(x)
