"""Mixtures fitted by EM: known fits, scikit-learn's steps, missing values and the traps."""

import pickle
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from catalogue import EXPONENTIAL, over
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import datasets, metrics, mixture

import infogeo as ig
from infogeo import families as f
from infogeo.learning import FittedMixture, OnlineMixture, fit_mixture, harmony_mixture

FAITHFUL = Path(__file__).parents[2] / "shared" / "data" / "faithful.csv"
DAYS = [162, 267, 271, 185, 111, 61, 27, 8, 3, 1]


def steps(X, start, count, **options):
    with warnings.catch_warnings(action="ignore", category=ig.ConvergenceWarning):
        family, k = start.components.family, len(start.weights)
        return fit_mixture(
            X, family, k, start=start, tol=0, max_iter=count, accelerate=False, **options
        )


def blobs(rng, rows=600, dim=3, k=3, apart=6):
    centres = rng.normal(size=(k, dim))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=-1) + np.diag([np.inf] * k)
    labels = np.arange(rows) % k
    return centres[labels] * apart / gaps.min() + rng.normal(size=(rows, dim)), labels


@pytest.mark.skipif(not FAITHFUL.exists(), reason="the Old Faithful data is not here")
@pytest.mark.parametrize("seed", range(5))
def test_old_faithful(seed):
    X = np.loadtxt(FAITHFUL, delimiter=",", skiprows=1)
    fit = fit_mixture(X, f.MultivariateNormal, 2, rng=seed)
    assert_allclose(fit.log_likelihood, -1130.26396, atol=1e-3)
    assert_allclose(np.sort(fit.mixture.weights), [0.355873, 0.644127], atol=1e-3)
    fit = fit_mixture(X[:, 1], f.Normal, 2, rng=seed)
    assert_allclose(fit.log_likelihood, -1034.00175, atol=1e-3)
    assert_allclose(np.sort(fit.mixture.components.mean), [54.6149, 80.0911], atol=0.02)


def test_hasselblad_is_not_stopped_early():
    for seed in range(20):
        given = (np.repeat(np.arange(10), DAYS), None) if seed % 2 else (np.arange(10), DAYS)
        fit = fit_mixture(given[0], f.Poisson, 2, given[1], rng=seed)
        assert_allclose(fit.log_likelihood, -1989.94586, atol=1e-3)
        assert_allclose(np.sort(fit.mixture.components.rate), [1.256095, 2.663404], atol=0.01)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("count", [1, 7])
def test_plain_em_follows_scikit_learn(kind, count, rng, instruction_set):
    X, even = blobs(rng, 5000, apart=2)[0] + 50, np.full(3, 1 / 3)
    members, ones = {
        "diag": (f.DiagonalNormal(mean=X[:3], variance=1), np.ones((3, 3))),
        "spherical": (f.IsotropicNormal(mean=X[:3], variance=1), np.ones(3)),
        "full": (f.MultivariateNormal(mean=X[:3], covariance=np.eye(3)), [np.eye(3)] * 3),
        "tied": (f.MultivariateNormal(mean=X[:3], covariance=np.eye(3)), np.eye(3)),
    }[kind]
    theirs = mixture.GaussianMixture(
        3,
        covariance_type=kind,
        tol=0,
        reg_covar=0,
        max_iter=count,
        weights_init=even,
        means_init=X[:3],
        precisions_init=ones,
    )
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X)
    fit = steps(X, FittedMixture(even, members), count, tied=kind == "tied")
    mean, spread = fit.mixture.components.parameters.values()
    assert_allclose(mean, theirs.means_, rtol=1e-11)
    assert_allclose(
        spread, np.broadcast_to(theirs.covariances_, spread.shape), rtol=1e-8, atol=1e-10
    )
    assert_allclose(fit.log_likelihood, theirs.score(X) * len(X), rtol=1e-11)
    assert_allclose(fit.mixture.posteriors(X), theirs.predict_proba(X), atol=1e-8)
    assert_allclose([fit.mixture.bic(X), fit.mixture.aic(X)], [theirs.bic(X), theirs.aic(X)])


@over(EXPONENTIAL)
def test_a_step_is_the_textbook_one_for_every_family(make, rng):
    truth = FittedMixture([0.3, 0.7], make(rng, (2,)))
    X, weights = truth.sample(500, rng), rng.random(500)
    joint = truth.components.logpdf(X[:, None]) + np.log(truth.weights)
    assert_allclose(truth.logpdf(X), special.logsumexp(joint, axis=1))
    shares = special.softmax(joint, axis=1) * weights[:, None]
    fit, expected = (
        steps(X, truth, 1, sample_weight=weights),
        truth.components.family.fit(X, shares),
    )
    assert_allclose(fit.mixture.weights, shares.sum(axis=0) / weights.sum())
    assert_allclose(fit.mixture.components.expectation, expected.expectation, atol=1e-10)
    assert_allclose(fit.history[0], -weights @ truth.logpdf(X) / weights.sum())


@over(EXPONENTIAL, without=["BhattacharyyaArc"])
def test_the_fit_beats_the_truth_and_never_falls_back(make, rng):
    truth = FittedMixture([0.4, 0.6], make(rng, (2,)))
    X = truth.sample(1500, rng)
    fit = fit_mixture(X, truth.components.family, 2, rng=0)
    assert fit.log_likelihood > truth.logpdf(X).sum() - 1e-3
    assert_allclose(fit.log_likelihood, fit.mixture.logpdf(X).sum())
    assert (np.diff(fit.history) < 1e-10).all()
    assert_array_equal(pickle.loads(pickle.dumps(fit)).mixture.predict(X), fit.mixture.predict(X))


@pytest.mark.parametrize("family", [f.MultivariateNormal, f.Normal, f.IsotropicNormal, f.Gamma])
def test_units_change_no_assignment(family, rng):
    X = np.exp(blobs(rng, apart=3)[0] / 10)
    labels = [
        fit_mixture(X * unit, family, 3, rng=0).mixture.predict(X * unit) for unit in (1, 1e-9, 1e9)
    ]
    assert_array_equal(labels[1:], [labels[0]] * 2)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_the_likelihood_is_right_in_extreme_units(unit, rng):
    x = unit * (rng.normal(size=200) + 3 * rng.integers(2, size=200))
    fit = fit_mixture(x, f.Normal, 2, rng=0)
    p = fit.mixture.components
    logs = np.log(stats.norm.pdf(x[:, None], p.mean, np.sqrt(p.variance)) @ fit.mixture.weights)
    assert_allclose(fit.log_likelihood, logs.sum(), rtol=1e-13)
    assert_allclose(fit.mixture.logpdf(x), logs, rtol=1e-13)
    assert_allclose(
        logs.sum(), fit_mixture(x / unit, f.Normal, 2, rng=0).log_likelihood - 200 * np.log(unit)
    )


@pytest.mark.parametrize("family", [f.MultivariateNormal, f.Normal, f.IsotropicNormal, f.Gamma])
def test_a_distant_cluster_keeps_its_variance(family, rng):
    near, far = rng.normal(size=(2, 400, 2)) + 10
    fit = fit_mixture(np.vstack([near, far + 1e9]), family, 2, rng=0, tol=1e-8)
    alone = [fit_mixture(x, family, 1).log_likelihood for x in (near, far + 1e9)]
    assert_allclose(fit.log_likelihood, sum(alone) - 800 * np.log(2), rtol=1e-8)
    assert_allclose(alone[1], -400 * 2 * stats.norm.entropy(), rtol=0.05)
    assert not fit.collapsed.any()


def test_known_traps():
    fit = fit_mixture([-1, 0, 1, 5, 5, 5], f.Normal, 2, rng=0)
    order = np.argsort(fit.mixture.components.mean)
    assert_allclose(fit.mixture.components.mean[order], [0, 5], atol=1e-6)
    assert_allclose(fit.mixture.components.variance[order][0], 2 / 3)
    assert fit.collapsed[order].tolist() == [False, True]
    assert_allclose(
        fit_mixture([-1e-6, 0, 1e-6], f.Normal, 1).mixture.components.variance, 2e-12 / 3
    )
    fit = fit_mixture(np.float32([[-100, -100], [100, 100]]), f.MultivariateNormal, 1)
    covariance = fit.mixture.components.covariance
    assert (covariance.dtype, fit.collapsed[0]) == ("f4", True)
    assert np.isfinite(np.linalg.cholesky(covariance)).all()


def test_degenerate_data():
    assert fit_mixture([3.0] * 5, f.Normal, 2, rng=0).collapsed.all()
    assert fit_mixture([0] * 5, f.Poisson, 1).log_likelihood == 0
    fit = fit_mixture([[0, 1], [0, 1], [1, 0], [1, 0]], f.Bernoulli, 2, rng=0)
    assert_allclose(fit.log_likelihood, 4 * np.log(0.5), atol=1e-4)
    sure = FittedMixture([0.25, 0.75], f.Poisson(rate=[0, 0]))
    assert sure.logpdf([1]) == -np.inf
    assert_allclose(sure.posteriors([1]), [[0.25, 0.75]])


def test_hard_assignment_is_k_mle(rng):
    X = blobs(rng, apart=3)[0]
    fit = fit_mixture(X, f.MultivariateNormal, 3, assignment="hard", rng=0)
    members = np.eye(3)[fit.mixture.predict(X)]
    assert_allclose(fit.mixture.weights, members.mean(axis=0))
    assert_allclose(
        fit.mixture.components.covariance, f.MultivariateNormal.fit(X[:, None], members).covariance
    )


MIXED = f.Independent.family(
    f.Normal, f.Categorical, f.Gamma, f.VonMises, f.MultivariateNormal.family(2)
)


@pytest.mark.parametrize(
    "family", [f.MultivariateNormal, f.Normal, f.IsotropicNormal, MIXED], ids=repr
)
def test_with_missing_values_the_fit_is_a_maximum_of_what_is_seen(family, rng):
    whole, labels = blobs(rng, 400, 6, 2, apart=5)
    if family is MIXED:
        whole[:, 1], whole[:, 2] = rng.binomial(2, 0.2 + 0.6 * labels), np.exp(whole[:, 2] / 3)
    X = np.where(rng.random(whole.shape) < 0.2, np.nan, whole)
    fit = fit_mixture(X, family, 2, rng=0, tol=1e-9)
    assert (np.diff(fit.history) < 1e-10).all()
    components = fit.mixture.components
    for _ in range(5):
        nudged = components.family.from_natural(
            components.natural + 1e-3 * rng.normal(size=components.natural.shape)
        )
        assert FittedMixture(fit.mixture.weights, nudged).logpdf(X).sum() < fit.log_likelihood
    filled = fit.mixture.impute(X)
    assert_array_equal(filled[X == X], X[X == X])
    assert np.mean((filled - whole)[:, 4:] ** 2) < np.mean(
        (np.where(X == X, X, np.nanmean(X, 0)) - whole)[:, 4:] ** 2
    )


def test_what_is_seen_of_a_normal_is_its_marginal():
    one = FittedMixture([1], f.MultivariateNormal(mean=[[1, 2]], covariance=[[4, 1], [1, 2]]))
    X = [[3, np.nan], [np.nan, np.nan]]
    assert_allclose(one.logpdf(X), [stats.norm.logpdf(3, 1, 2), 0], atol=1e-15)
    assert_allclose(one.impute(X), [[3, 2.5], [1, 2]])


def test_online_updates_approach_the_full_fit(rng):
    X = blobs(rng, 20000, apart=3)[0]
    online = OnlineMixture(f.MultivariateNormal, 3, rng=0)
    for batch in np.split(X, 100):
        online.update(batch)
    with pytest.raises(ValueError, match="must be finite"):
        online.update([[0, 0, np.inf]])
    assert online.weight == len(X)
    assert (
        online.mixture.logpdf(X).sum()
        > fit_mixture(X, f.MultivariateNormal, 3, rng=0).log_likelihood - 40
    )


def test_threads_and_memory(rng):
    X = blobs(rng, 400_000, 8, 12)[0]
    with ig.threads(1):
        alone = fit_mixture(X, f.MultivariateNormal, 12, rng=0)
    tracemalloc.start()
    fit = fit_mixture(X, f.MultivariateNormal, 12, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert fit.mixture.components == alone.mixture.components


def test_digits():
    X, digits = datasets.load_digits(return_X_y=True)
    for family, data in (f.Bernoulli, X > 7), (f.Poisson, X), (f.IsotropicNormal, X):
        labels = fit_mixture(data, family, 10, rng=0).mixture.predict(data)
        assert metrics.adjusted_rand_score(digits, labels) > 0.5


def separated(name, rng):
    """From 1 to 8 clusters, in 2 to 10 dimensions, with centres six deviations apart."""
    k, dim = rng.integers(1, 9), rng.integers(2, 11)
    noise, labels = blobs(rng, 200 * k, dim, k, 0)
    centres = blobs(rng, k, dim, k, 1e9)[0] * 6e-9 if k > 1 else np.zeros((1, dim))
    if name == "normal":
        return k, f.MultivariateNormal, centres[labels] + noise
    if name == "Poisson":  # twice the root of a count has a deviation of 1
        return k, f.Poisson, rng.poisson(((centres - centres.min() + 6) / 2)[labels] ** 2)
    return k, f.Gamma, rng.gamma(100, np.exp(centres / 10)[labels])


@pytest.mark.parametrize("name", ["normal", "Poisson", "gamma"])
def test_harmony_finds_the_number_of_clusters(name, rng):
    layouts = [separated(name, rng) for _ in range(40)]
    found = [
        len(harmony_mixture(X, family, rng=0).mixture.weights) == k for k, family, X in layouts
    ]
    assert sum(found) >= 38


def test_a_rare_cluster_survives_harmony(rng):
    X = np.vstack([blobs(rng, 5970, 2, 2)[0], rng.normal(30, 1, (30, 2))])
    assert_allclose(
        np.sort(harmony_mixture(X, f.MultivariateNormal, rng=0).mixture.weights),
        [0.005, 0.4975, 0.4975],
        atol=0.002,
    )


def test_harmony_with_uneven_weights_and_a_point_mass(rng):
    X = blobs(rng, 900, 2)[0]
    fit = harmony_mixture(X, f.MultivariateNormal, 12, rng.random(900), rng=0)
    assert len(fit.mixture.weights) == 3
    fit = harmony_mixture(np.append(rng.normal([10, 20], 1, (300, 2)), [0] * 50), f.Normal, rng=0)
    assert_allclose(np.sort(fit.mixture.components.mean), [0, 10, 20], atol=0.2)


def test_a_feature_never_seen():
    X = [[9, 0, 0], [8, 0, 0], [10, 0, 0], [0, 9, 0], [0, 8, 0]]
    online = OnlineMixture(f.Poisson, 2, rng=0).update(X)
    assert_array_equal(*np.split(online.mixture.predict([[0, 20, 0], [0, 20, 1]]), 2))
    assert online.mixture.logpdf([[0, 20, 1]]) == -np.inf
    assert np.isfinite(online.update([[0, 20, 1]]).mixture.logpdf([[0, 20, 1]]))


@pytest.mark.parametrize("seed", range(5))
def test_small_and_distant_clusters_are_found(seed, rng):
    truth = np.repeat([0, 1, 2], [10, 20000, 20000])
    few = truth, rng.normal(size=(len(truth), 2)) + np.array([[1000], [0], [10]])[truth]
    X, truth = blobs(rng, apart=12)
    for labels, rows in few, (np.append(truth, truth + 3), np.vstack([X, X + 1e12])):
        k = labels.max() + 1
        mixed = fit_mixture(rows, f.MultivariateNormal, k, rng=seed).mixture
        for found in mixed, ig.learning.kmeans(rows, k, "euclidean", rng=seed):
            assert metrics.adjusted_rand_score(labels, found.predict(rows)) == 1


@pytest.mark.parametrize(
    ("X", "family", "options", "message"),
    [
        ([1, 2.5], f.Poisson, {}, r"X\[1\] is 2.5"),
        ([1, 0], f.Gamma, {}, "edge of the support"),
        ([1], f.Normal, {}, "only 1 observations"),
        ([], f.Normal, {}, "no observations"),
        ([1, 2], f.MultivariateNormal, {}, "X has shape"),
        ([1, 2], f.Normal, {"sample_weight": [1, -1]}, r"sample_weight\[1\]"),
        ([1, 2], f.Poisson, {"tied": True}, "Only normals"),
        ([1, 2], f.Normal, {"regularization": -1}, "regularization is -1"),
        ([0, 0], f.Exponential, {}, "all 0"),
        ([[1, np.nan], [2, np.nan]], f.Normal, {}, "no observed value"),
        ([[0.5, np.nan], [0.2, 0.8]], f.Dirichlet, {}, "as a whole"),
    ],
)
def test_bad_input(X, family, options, message):
    with pytest.raises(ValueError, match=message):
        fit_mixture(X, family, 2, **options)


def test_spikes_on_rounded_data_win_no_choice_of_k(rng):
    x = np.round(rng.normal(size=500))
    assert len(ig.learning.harmony_mixture(x, f.Normal, rng=0).mixture.weights) == 1
    assert np.argmin([fit_mixture(x, f.Normal, k, rng=0).mixture.bic(x) for k in (1, 4, 5)]) == 0
    constant = np.column_stack([rng.normal(size=50), np.ones(50)])
    assert np.isfinite(fit_mixture(constant, f.Normal, 1).mixture.bic(constant))
    with pytest.warns(ig.ConvergenceWarning, match="max_components=2"):
        ig.learning.harmony_mixture(
            rng.normal([0, 20, 40], size=(99, 3)).ravel(), f.Normal, 2, rng=0
        )


def test_a_component_without_weight_is_never_chosen():
    assert FittedMixture([0, 1], f.Beta(a=[0.5, 1], b=2)).predict([0]) == 1
    x = f.Beta(a=np.float32(0.1), b=np.float32(0.1)).sample(1000, rng=0)
    assert 0 < x.min() < x.max() < 1


@pytest.mark.parametrize(("kind", "dim"), [("diag", 11), ("diag", 71), ("full", 13), ("full", 16)])
@pytest.mark.parametrize("k", [1, 6])
def test_a_step_in_many_dimensions(kind, dim, k, rng, instruction_set):
    X, even = rng.normal(size=(1003, dim)) + 5, np.full(k, 1 / k)
    means = 5 + rng.normal(size=(k, dim)) / dim
    if kind == "diag":
        members = f.DiagonalNormal(mean=means, variance=1)
    else:
        members = f.MultivariateNormal(mean=means, covariance=np.eye(dim))
    shares = special.softmax(-np.sum((X - means[:, None]) ** 2, axis=2) / 2, axis=0)
    spreads = np.array([np.cov(X.T, aweights=own, bias=True) for own in shares])
    fit = steps(X, FittedMixture(even, members), 1)
    mean, spread = fit.mixture.components.parameters.values()
    assert_allclose(fit.mixture.weights, shares.mean(axis=1), 1e-12)
    assert_allclose(mean, shares @ X / shares.sum(axis=1)[:, None], 1e-12)
    assert_allclose(spread, spreads.diagonal(0, 1, 2) if kind == "diag" else spreads, 0, 1e-12)


@pytest.mark.parametrize("family", ["Normal", "MultivariateNormal", "IsotropicNormal"])
@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_a_variance_out_of_range_is_refused(family, scale, rng):
    with pytest.raises(ValueError, match="overflows" if scale > 1 else "underflows"):
        fit_mixture(scale * rng.normal(size=(60, 2)), getattr(ig.families, family), 2, rng=0)
