"""Maximum likelihood, the accumulator behind it, and conjugate priors."""

import math
import pickle

import numpy as np
import pytest
from catalogue import ALL, EXPONENTIAL, over
from numpy.testing import assert_allclose
from scipy import stats

import infogeo as ig
from infogeo import families as f


def assert_same(p, q, rtol=1e-10):
    assert p.family == q.family
    assert p.batch_shape == q.batch_shape
    for name, value in p.parameters.items():
        assert_allclose(value, q.parameters[name], rtol=rtol, atol=rtol / 100)


@over(ALL, without=["Mixture"])
def test_the_weighted_score_vanishes_at_the_fit(make, rng):
    p = make(rng, (2,))
    x, weights = p.sample(3000, rng), rng.random((3000, 2))
    scores = p.family.fit(x, weights).score(x)
    assert_allclose(
        np.einsum("nk,nkd->kd", weights, scores) / np.abs(scores).sum(axis=0), 0, atol=1e-12
    )


@over(ALL, without=["Mixture"])
def test_weights_count_as_repeats(make, rng):
    p = make(rng, ())
    x, repeats = p.sample(400, rng), rng.integers(0, 4, (400, 3))
    fits = p.family.fit(x, repeats * 1e-200)
    for fit, column in zip(fits, repeats.T, strict=True):
        assert_same(fit, p.family.fit(np.repeat(x, column, axis=0)))


@over(EXPONENTIAL)
def test_accumulators_merge_in_any_order(make, rng):
    p = make(rng, ())
    x, weights = p.sample(600, rng), rng.random((600, 2))
    weights[:100, 0] = weights[100:101] = 0
    cuts = [1, 100, 101, 101, 350]
    parts = [
        pickle.loads(pickle.dumps(p.family.accumulator().add(*block)))
        for block in zip(np.split(x, cuts), np.split(weights, cuts), strict=True)
    ]
    whole = p.family.accumulator()
    for i in [2, 0, 3, 1, 5, 4]:
        whole.merge(parts[i])
    assert_allclose(whole.weight, weights.sum(axis=0))
    assert_same(whole.finish(), p.family.fit(x, weights))


@pytest.mark.parametrize(
    "name",
    [
        "Dirichlet",
        "MultivariateNormal",
        "DiagonalNormal",
        "Wishart",
        "VonMisesFisher",
        "IsotropicNormal",
        "Multinomial",
        "Categorical",
    ],
)
def test_data_and_coordinates_settle_sizes(name, rng):
    p = ALL[name](rng, ())
    assert type(p).fit(p.sample(300, rng)).family == p.family
    bare = f.Multinomial.family(n=9) if name == "Multinomial" else type(p)
    assert_same(bare.from_natural(p.natural), p)
    assert_same(bare.from_expectation(p.expectation), p, rtol=1e-8)


def test_data_settles_the_columns_of_a_product():
    fit = f.Independent.family(f.Categorical, f.Dirichlet.family(dim=2), f.Poisson).fit(
        [[2, 0.2, 0.8, 0], [0, 0.4, 0.6, 0]]
    )
    assert fit.factors[0] == f.Categorical(probabilities=[0.5, 0, 0.5])
    assert fit.factors[2].rate == 0
    assert f.Repeated.family(f.Categorical).fit([[0, 3], [1, 1]]).probabilities.shape == (2, 4)


def test_fits_are_scipys(rng):
    x = rng.gamma(2.5, 3, 500)
    assert_allclose(f.Gamma.fit(x).shape, stats.gamma.fit(x, floc=0)[0], rtol=1e-9)
    x = rng.vonmises(3.1, 4, 500)
    fit = f.VonMises.fit(x)
    assert_allclose([fit.concentration, fit.mean], stats.vonmises.fit(x, fscale=1)[:2], rtol=1e-9)
    x = rng.standard_cauchy(500)
    assert_allclose(list(f.Cauchy.fit(x).parameters.values()), stats.cauchy.fit(x), atol=1e-3)


def test_known_traps(instruction_set):
    x = np.pad([[0.6, 0.8], [0.6, -0.8]], [(0, 0), (0, 98)])
    assert_allclose(f.VonMisesFisher.fit(x).concentration, 93.25531607891, rtol=1e-12)
    assert_allclose(f.VonMises.fit([-1e-9, 1e-9]).concentration, 1e18, rtol=1e-14)
    assert_allclose(f.Gamma.fit([99999999, 100000000, 100000001]).shape, 1.5e16, rtol=1e-14)
    rows = [[0.25, 0.25, 0.5], [0.25, 0.625, 0.125]]
    assert_allclose(f.Dirichlet.fit(rows).expectation, np.log(rows).mean(axis=0), rtol=1e-14)
    single = f.Normal.fit(np.float32([9999, 10000, 10001])).variance
    assert (single, single.dtype) == (np.float32(2 / 3), np.float32)
    assert_allclose(f.Normal.fit(1e9 + np.array([-1, 0, 1])).variance, 2 / 3, rtol=1e-15)
    assert_allclose(f.Normal.fit([-1e-6, 0, 1e-6]).variance, 2e-12 / 3, rtol=1e-15)


def test_a_weak_prior_regularises_a_singular_covariance_in_float32():
    x = np.float32([[-100, -100], [100, 100]])
    guess = f.MultivariateNormal(mean=x.mean(axis=0), covariance=np.diag(x.var(axis=0)))
    fit = f.MultivariateNormal.fit(x, prior=f.ConjugatePrior(guess, 1e-5))
    assert fit.covariance.dtype == "f4"
    assert_allclose(np.linalg.eigvalsh(fit.covariance.astype(float)), [0.05, 2e4], rtol=0.03)


def test_close_observations_keep_their_spread(rng):
    noise = rng.integers(-100, 100, 200000) * 2.0**-40
    for family, x in [(f.Beta, 0.25 + noise), (f.InverseGaussian, 3 + noise), (f.Gamma, 3 + noise)]:
        assert_allclose(family.fit(x).entropy(), f.Normal.fit(noise).entropy(), rtol=1e-6)
    tiny = rng.gamma(3, 1e-20, 1000)
    beta, gamma = f.Beta.fit(tiny), f.Gamma.fit(tiny)
    assert_allclose([beta.a, beta.b], [gamma.shape, gamma.rate], rtol=1e-10)


def test_a_high_weibull_power_does_not_overflow(rng):
    p = f.Weibull(shape=60, scale=3e8)
    assert_allclose(p.family.fit(p.sample(100000, rng)).scale, 3e8, rtol=1e-3)


@pytest.mark.parametrize(
    ("family", "x", "reason"),
    [
        (f.Gamma, [2, 2, 2], "all equal, so the shape would be infinite"),
        (f.Gamma, [0.1] * 100001, "all equal"),
        (f.Gamma, [1, 0, 2], r"x\[1\] is 0, but must be positive.*edge of the support"),
        (f.Gamma, [[1, 2], [3, 2]], r"for the fit\[1\]"),
        (f.Dirichlet, [[0, 1], [0.5, 0.5]], r"x\[0\] is .* edge of the support"),
        (f.Dirichlet, [[0.1, 0.9]] * 7, "all equal"),
        (f.Beta, [0.3, 1], r"x\[1\] is 1"),
        (f.Normal, [0.1] * 3, "variance would be 0"),
        (f.LogNormal, [5], "variance would be 0"),
        (f.InverseGaussian, [0.1] * 3, "all equal"),
        (f.Exponential, [0, 0], "all 0"),
        (f.Weibull.family(shape=2), [0, 0], "all 0"),
        (f.VonMises, [0.7] * 3, "concentration would be infinite"),
        (f.Wishart, [[[0.7, 0.1], [0.1, 0.3]]] * 3, "all equal"),
        (f.MultivariateNormal, np.float32([[-100, -100], [100, 100]]), "hyperplane"),
        (f.MultivariateNormal, np.outer([0.1, 0.7, 1.3, 2.9], [1, 1 / 3]), "hyperplane"),
        (f.DiagonalNormal, [[1, 2], [3, 2]], "in column 1, the observations are all equal"),
        (f.Independent.family(f.Poisson, f.Gamma), [[1, 2], [3, 2]], "for factor 1"),
        (f.FiniteFeatures.family(features=[[1], [2], [3]]), [2, 2], "one face"),
        (f.Cauchy, [0, 1], "half of the weight"),
        (f.Cauchy, [0, 1, 2, 2], "half of the weight"),
        (f.Poisson, [], "weigh 0.0"),
        (f.Cauchy, [], "weigh 0.0"),
        (f.Poisson, 3, "observations along axis 0"),
    ],
)
def test_no_finite_fit(family, x, reason):
    with pytest.raises(ValueError, match=reason):
        family.fit(x)


def test_constant_counts_fit_a_member_on_the_edge():
    assert f.Poisson.fit([0] * 7).rate == 0
    assert f.Bernoulli.fit([True] * 7).probability == 1
    assert f.Geometric.fit([0] * 7).probability == 1
    assert f.Multinomial.fit([[0, 3]] * 7).probabilities.tolist() == [0, 1]


def test_a_row_without_weight_may_lie_on_the_edge():
    assert_same(f.Gamma.fit([1, 0, 2], [1, 0, 1]), f.Gamma.fit([1, 2]))


def test_a_failed_add_changes_nothing():
    summary = f.Poisson.family.accumulator().add([1, 2])
    for x, weights in [([3, -1], None), ([3], [-1]), ([3], [1, 1])]:
        with pytest.raises(ValueError, match=r"x\[1\]|sample_weight"):
            summary.add(x, weights)
    with pytest.raises(TypeError, match="Normal"):
        summary.merge(f.Normal.family.accumulator().add([1]))
    assert summary.finish().rate == 1.5


@over(EXPONENTIAL)
def test_the_mode_pools_the_prior_with_the_data(make, rng):
    p = make(rng, (2,))
    family, x, weights = p.family, p.sample(9, rng), rng.random(9)
    prior = family.conjugate_prior(2.5 * p[0].expectation, 2.5)
    total = 2.5 * p[0].expectation + np.tensordot(weights, family.statistic(x), 1)
    expected = total / (2.5 + weights.sum())
    for each in prior, f.ConjugatePrior(p[0], 2.5):
        assert_allclose(family.mode(each).expectation, p[0].expectation, rtol=1e-9)
        posterior = family.posterior(family.posterior(each, x[:4], weights[:4]), x[4:], weights[4:])
        assert type(posterior) is type(each)
        assert_allclose(family.mode(posterior).expectation, expected, rtol=1e-9)
        assert_allclose(family.fit(x, weights, prior=each).expectation, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "kind", "variable"),
    [
        ("Bernoulli", f.Beta, lambda p: p.probability),
        ("Binomial", f.Beta, lambda p: p.probability),
        ("Geometric", f.Beta, lambda p: p.probability),
        ("NegativeBinomial", f.Beta, lambda p: p.probability),
        ("Poisson", f.Gamma, lambda p: p.rate),
        ("Exponential", f.Gamma, lambda p: p.rate),
        ("Weibull", f.Gamma, lambda p: p.scale**-p.shape),
        ("Categorical", f.Dirichlet, lambda p: p.probabilities),
        ("Multinomial", f.Dirichlet, lambda p: p.probabilities),
        ("NormalMean", f.Normal, lambda p: p.mean),
    ],
)
def test_posteriors_that_are_members_obey_bayes(name, kind, variable, rng):
    p = ALL[name](rng, (6,))
    prior, x = p.family.conjugate_prior(3 * p[0].expectation, 3), p[1].sample(5, rng)
    posterior = p.family.posterior(prior, x)
    assert type(prior) is type(posterior) is kind
    log_evidence = (
        prior.logpdf(variable(p)) + p.logpdf(x[:, None]).sum(axis=0) - posterior.logpdf(variable(p))
    )
    assert_allclose(log_evidence, log_evidence[0])


def test_textbook_posteriors():
    assert f.Bernoulli.family.posterior(f.Beta(a=1, b=2), [1, 1, 0, 1]) == f.Beta(a=4, b=3)
    assert f.Poisson.fit([], prior=f.Gamma(shape=3, rate=2)).rate == 1.5
    smoothed = f.Categorical.fit([0, 0], prior=f.Dirichlet(concentration=[1, 1, 2]))
    assert_allclose(smoothed.probabilities, [0.5, 1 / 6, 1 / 3])


def test_a_general_prior_has_the_conjugate_density(rng):
    p = ALL["Gamma"](rng, (5,))
    prior = f.ConjugatePrior(p[0], 4)
    logs = p.natural @ prior.total - 4 * p.family.manifold.potential(p.natural)
    assert_allclose(prior.log_ratio(p), logs - logs[0], atol=1e-12)


def test_float32_rounding_is_not_held_against_a_fit(rng):
    A, w = np.float32(rng.normal(size=(50, 3, 9))), np.float32(rng.random(9))
    assert f.Wishart.fit((A * w) @ A.mT).df > 2
    prior = f.ConjugatePrior(f.Categorical(probabilities=np.float32([1 / 3] * 3)), 10)
    assert_allclose(f.Categorical.fit([0, 1, 2], prior=prior).probabilities, 1 / 3, rtol=1e-6)


@pytest.mark.parametrize(
    "family", [f.Independent.family(f.Normal, f.Categorical), f.Repeated.family(f.Categorical)]
)
def test_open_sizes_in_a_product_are_settled_by_merges_and_priors(family):
    x = [[1, 0], [2, 2]]
    assert_same(family.accumulator().merge(family.accumulator().add(x)).finish(), family.fit(x))
    assert_same(family.fit(x, prior=f.ConjugatePrior(family.fit(x), 1)), family.fit(x))


def test_priors_on_many_trials():
    n = 10**12
    assert_allclose(f.Binomial.family(n=n).posterior(f.Beta(a=1, b=1), [n, n, n - 1]).b, 2)
    fit = f.Multinomial.fit([[3, 0]], prior=f.Dirichlet(concentration=[1, 1]))
    assert_allclose(fit.probabilities, [0.8, 0.2])


def test_a_base_of_very_unequal_masses():
    family = f.FiniteFeatures.family(features=[[0, 0], [1, 0], [0, 1]], base=[1, 1e-16, 1e-16])
    assert_allclose(family.fit([0, 1, 2]).probabilities, 1 / 3)


@pytest.mark.parametrize(
    "p",
    [
        f.Gamma(shape=0.008, rate=1),
        f.Beta(a=0.008, b=0.1),
        f.Dirichlet(concentration=[0.008] * 3),
        f.Wishart(df=2.15, scale=np.eye(3)),
    ],
    ids=repr,
)
def test_samples_that_would_round_to_the_edge_can_be_fitted(p):
    x = p.sample(5000, rng=0)
    assert np.isfinite(p.logpdf(x)).all()
    assert p.kl_divergence(p.family.fit(x)) < 0.01


def test_samples_drawn_in_blocks_are_independent_and_the_same_on_any_threads():
    p = f.Exponential(rate=[1, 4])
    x = p.sample((700, 1000), rng=0)
    assert len(np.unique(x)) == x.size
    assert stats.kstest((x * [1, 4]).ravel(), "expon").pvalue > 1e-3
    with ig.threads(1):
        expected = p.sample((700, 1000), rng=0)
    assert np.array_equal(x, expected)


@pytest.mark.parametrize("shape", [(70_001,), (9001, 3), (401, 70), (47, 31), (9, 1100)])
@pytest.mark.parametrize("kind", ["centred", "far", "sorted", "outlier", "periodic", "huge"])
def test_moments_of_many_observations_keep_their_digits(kind, shape, rng, instruction_set):
    x = rng.normal(size=shape)
    x = {"far": x + 1e6, "sorted": np.sort(np.exp(3 * x), axis=0), "huge": 1e150 * x}.get(kind, x)
    if kind == "outlier":
        x[0] = 1e12
    if kind == "periodic":  # so that rows at an even spacing mislead
        x[:: max(len(x) // 256, 8) | 1] += 1e3
    fitted = ig.families.Normal.fit(x)
    for column in np.ndindex(shape[1:]):
        own = x[:, *column]
        mean = math.fsum(own) / len(x)
        variance = math.fsum((own - mean) ** 2) / len(x)
        assert abs(fitted.mean[column] - mean) <= 5e-16 * np.abs(own).mean()
        assert abs(fitted.variance[column] - variance) <= 1e-15 * variance
