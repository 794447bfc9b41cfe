"""A user's family, written from the manual, and the errors that users meet."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import infogeo as ig
from infogeo import families as f
from infogeo.families.transformed import Transformed


class Rayleigh(f.ExponentialFamily):
    """The least that a family needs."""

    support = f.domains.POSITIVE
    manifold = ig.manifolds.BregmanManifold.from_potential(lambda t: -np.log(-t[:, 0]), dim=1)

    def statistic(self, x):
        return x[..., None] ** 2 / 2

    def log_carrier(self, x):
        return np.log(x)


class Pareto(f.ExponentialFamily):
    """With a usual parameter, fixed structure and a sampler."""

    index = f.Parameter(f.domains.POSITIVE)
    least = f.Fixed(lambda value, name: float(value))
    manifold = f.Exponential.family.manifold

    @property
    def support(self):
        return f.domains.Interval(f"be at least {self.least}", low=self.least)

    def statistic(self, x):
        return np.log(x / self.least)[..., None]

    def log_carrier(self, x):
        return -np.log(x)

    def _natural(self):
        return -self.index[..., None]

    def _from_natural(self, theta):
        return self._with(index=-theta[..., 0])

    def _sample(self, shape, rng):
        return self.least * (1 + rng.pareto(self.index, shape))


def test_a_minimal_family_inherits_the_rest(rng):
    x = stats.rayleigh(scale=2).rvs(50, rng)
    p, q = Rayleigh.fit(x), Rayleigh(theta=[-1])
    scale = stats.rayleigh.fit(x, floc=0)[1]
    assert_allclose(p.logpdf(x), stats.rayleigh(scale=scale).logpdf(x), rtol=1e-7)
    ours = f.Weibull(shape=2, scale=np.sqrt(2) * np.array([scale, 1]))
    assert_allclose(p.kl_divergence(q), ours[0].kl_divergence(ours[1]), rtol=1e-7)
    assert_allclose(
        *[ig.chernoff_information(*pair).information for pair in [(p, q), ours]], rtol=1e-7
    )
    f.check_laws(Rayleigh(theta=-rng.uniform(1, 3, (5, 1))), x)
    product = f.Independent.family(Rayleigh, f.Normal).fit(np.stack([x, x], axis=1))
    assert_allclose(product.factors[0].theta, p.theta)
    with pytest.raises(ValueError, match=r"theta\[1\] is \[1\]"):
        Rayleigh(theta=[[-1], [1]])
    with pytest.raises(NotImplementedError, match="_sample"):
        p.sample(3)


def test_distant_members_of_a_numerical_family():
    assert_allclose(Rayleigh(theta=[-1]).kl_divergence(Rayleigh(theta=[-1e14])), 1e14, rtol=1e-8)
    far = Rayleigh(theta=[-1e200]).kl_divergence(Rayleigh(theta=[-2e200]))
    assert_allclose(far, 1 - np.log(2), rtol=1e-7)


def test_a_family_with_usual_parameters(rng):
    p = Pareto(least=2, index=[1, 2, 3, 5])
    f.check_laws(p)
    assert_allclose(p.logpdf(np.uint8(200)), stats.pareto(p.index, scale=2).logpdf(200))
    assert_allclose(Pareto.family(least=2).fit(p.sample(20000, rng)).index, p.index, rtol=0.03)


def test_the_laws_catch_mistakes():
    class WrongSampler(Pareto):
        def _sample(self, shape, rng):
            return super()._sample(shape, rng) * 1.1

    class WrongOrder(Pareto):
        def _kl(self, other):
            return Pareto._kl(other, self)

    for kind, law in (WrongSampler, "mean score of 0"), (WrongOrder, "KL is Bregman's"):
        with pytest.raises(AssertionError, match=law):
            f.check_laws(kind(least=1, index=[1, 2, 3, 5]))


NORMAL = f.Normal(mean=[0, 1], variance=1)
SPHERE = f.VonMisesFisher(direction=[1, 0], concentration=1)
MIXED = f.Independent(NORMAL[0], f.Poisson(rate=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: f.Gamma(shape=[[1, 2], [0, 1]], rate=1),
            r"shape\[1, 0\] is 0, but must be positive",
        ),
        (lambda: f.Normal(mean=np.nan, variance=1), "mean is nan"),
        (lambda: f.Poisson(rate=np.inf), "rate is inf"),
        (lambda: f.Gamma(shape=[1, 2], rate=[1, 2, 3]), r"shape \(2,\), rate \(3,\)"),
        (lambda: f.Categorical(probabilities=[0.5, 0.6]), "sum to 1"),
        (lambda: f.Categorical(probabilities=1), "must be a vector"),
        (lambda: f.Dirichlet(concentration=[1]), "dim is 1, but must be at least 2"),
        (lambda: f.Dirichlet.family(dim=3).member(concentration=[1, 1]), r"\(\.\.\., 3\)"),
        (lambda: f.Binomial(n=2.5, probability=0.5), "n is 2.5"),
        (lambda: f.Wishart(df=1, scale=np.eye(2)), "df is 1, but must be finite and above 1"),
        (
            lambda: f.MultivariateNormal(mean=[0, 0], covariance=[[1, 2], [2, 1]]),
            "positive definite",
        ),
        (lambda: f.MultivariateNormal(mean=[0, 0], covariance=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: f.MultivariateNormal(mean=[0, 0], covariance=np.eye(3)), r"\(\.\.\., 2, 2\)"),
        (lambda: f.VonMisesFisher(direction=[1, 1], concentration=1), "length 1"),
        (lambda: f.Poisson(rate=1).logpdf([1, 1.5]), r"x\[1\] is 1.5.*support of Poisson"),
        (lambda: f.Binomial(n=3, probability=0.5).logpdf(4), "from 0 to 3"),
        (lambda: f.Categorical(probabilities=[0.5, 0.5]).logpdf([-1]), "from 0 to 1"),
        (lambda: f.Multinomial.fit([[1, 2], [2, 2]]), r"x\[1\] is \[2, 2\].*sum to 3"),
        (lambda: f.Categorical.fit([0, 1e15]), r"x\[1\]"),
        (lambda: NORMAL.logpdf([0, np.nan]), r"x\[1\] is nan"),
        (lambda: NORMAL.logpdf([0, 1, 2]), "do not broadcast"),
        (lambda: SPHERE.logpdf([1, 0, 0]), r"must have shape \(\.\.\., 2\)"),
        (lambda: SPHERE.logpdf([2, 0]), "length 1"),
        (lambda: MIXED.logpdf([[0, 1], [0, 0.5]]), r"x\[\.\.\., 1\]\[1\] is 0.5"),
        (lambda: f.Gamma.from_natural([1, 1]), "positive shape and rate"),
        (lambda: f.MultivariateNormal.from_natural(np.ones(6)), "must have shape"),
        (lambda: f.Categorical.from_natural([np.inf, np.inf]), "theta is"),
        (lambda: NORMAL.renyi_divergence(NORMAL, -1), "order is -1"),
        (lambda: NORMAL.alpha_divergence(NORMAL, np.nan), "alpha is nan"),
        (lambda: f.Independent(), "at least one factor"),
        (lambda: f.Beta(a=1e308, b=1e308), "at most 1e300"),
        (lambda: f.Weibull(shape=50, scale=1e7).score(1e7), "overflows"),
        (lambda: f.Gamma(shape=0.002, rate=1).cumulant_free_kl(f.Gamma(shape=1, rate=1)), "at="),
        (lambda: f.Categorical.family.accumulator().add([0, 1]).add([2]), "first block settled"),
        (lambda: NORMAL.sample(-1), "n is -1"),
        (lambda: f.FiniteFeatures.family(features=np.eye(3)[[0, 1, 2, 2]]), "leave one out"),
        (lambda: f.FiniteFeatures(features=[[0], [1]], base=[1], theta=[0]), "base has shape"),
        (lambda: f.from_scipy(stats.gamma(2, loc=1)), "only loc=0"),
        (lambda: f.from_scipy(stats.geom(0.5)), "only loc=-1"),
        (lambda: f.Dirichlet(concentration=[[1, 1]]).to_scipy(), "no batches"),
        (lambda: f.Exponential.family.mode(f.Gamma(shape=1, rate=1)), "no mode"),
        (lambda: f.Poisson.family.conjugate_prior([0], 1), "improper"),
        (lambda: ig.chernoff_information([0.5, 0.5], [1, 1]), "q is .* sum to 1"),
        (lambda: ig.chernoff_information(NORMAL[0]), "two or more hypotheses"),
    ],
)
def test_bad_values(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: f.Normal(0, 1), r"Normal\(mean=\.\.\., variance=\.\.\.\)"),
        (lambda: f.Gamma(shape=1, scale=2), r"rate=\.\.\.\), but got shape, scale"),
        (lambda: f.Normal(mean=1j, variance=1), "real numbers"),
        (lambda: f.Binomial.fit([1, 2]), r"Binomial.family\(n=\.\.\.\)"),
        (lambda: f.Binomial(n=[1, 2], probability=0.5), "one real number"),
        (lambda: f.Gamma.family(shape=2), "can fix nothing"),
        (lambda: NORMAL.kl_divergence(f.Poisson(rate=1)), "member of Normal"),
        (
            lambda: f.Binomial(n=2, probability=0.5).kl_divergence(
                f.Binomial(n=3, probability=0.5)
            ),
            "n=3",
        ),
        (lambda: f.Cauchy.family.manifold, "not an exponential family"),
        (lambda: f.Cauchy.fit([1, 2, 3], prior=NORMAL), "no conjugate prior"),
        (lambda: f.Poisson.fit([1], prior=NORMAL), "member of Gamma"),
        (lambda: f.Independent(NORMAL, f.Cauchy(location=0, scale=1)), "exponential family"),
        (lambda: f.Gamma.from_scipy(stats.norm()), "not to Gamma"),
        (lambda: f.from_scipy(stats.t(3)), "'t' is not"),
        (lambda: NORMAL.logpdf(np.ma.masked_equal([0, 1], 1)), "masked"),
    ],
)
def test_bad_types(call, message):
    with pytest.raises(TypeError, match=message):
        call()


class Chi(Transformed):
    """Rayleigh's again, as the root of an exponential."""

    scale = f.Parameter(f.domains.POSITIVE)
    support = f.domains.POSITIVE
    _base_family = f.Exponential.family

    def _to_base(self):
        return {"rate": 0.5 / self.scale**2}

    def _from_base(self, base):
        return self._with(scale=np.sqrt(0.5 / base.rate))

    def _forward(self, x):
        return x**2

    def _backward(self, y):
        return np.sqrt(y)

    def _log_jacobian(self, x):
        return np.log(2) + np.log(x)


def test_a_map_that_overflows_is_refused():
    x = [1e-200, 1, 1e150]
    assert_allclose(Chi(scale=2).logpdf(x), stats.rayleigh.logpdf(x, scale=2), rtol=1e-14)
    with pytest.raises(ValueError, match=r"x\[1\] is 1.e\+155, but must not overflow"):
        Chi(scale=1e153).logpdf([1, 1e155])  # whose answer is near -5000
