"""Passes over many rows: checks made on the way, averages, and the kernels that have two routes."""

import math

import mpmath as mp
import numpy as np
import pytest
from catalogue import ALL, over
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import infogeo as ig
from infogeo import families as f
from infogeo._variants import core
from infogeo.families.exponential import average, centre
from infogeo.reference import families as twins

pytestmark = pytest.mark.usefixtures("instruction_set")


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60):
        yield


@over(ALL)
@pytest.mark.parametrize("batch", [(), (1500,)])
def test_one_bad_entry_among_many_is_named(make, batch, rng):
    p = make(rng, batch)
    x = np.array(p.sample(() if batch else 1500, rng), np.float64)
    x[1499] = np.nan
    with pytest.raises(ValueError, match=r"\[1499.*nan"):
        p.logpdf(x)


@pytest.mark.parametrize(
    ("p", "good", "bad"),
    [
        (f.Exponential(rate=2), 0, -5e-324),
        (f.Normal(mean=0, variance=1), 1e308, np.inf),
        (f.Poisson(rate=2), 2.0**53, 2.5),
        (f.Categorical(probabilities=[0.5, 0.5]), 1, 2),
        (f.Dirichlet(concentration=[1, 2]), [0.5, 0.5 + 1e-9], [0.5, 0.5 + 1e-7]),
        (f.Dirichlet(concentration=[1, 2]), [0, 1], [-0.5, 1.5]),
        (f.Multinomial(n=3, probabilities=[0.5, 0.5]), [0, 3], [1.5, 1.5]),
        (f.VonMisesFisher(direction=[1, 0], concentration=2), [0.6, -0.8], [0.6, 0.81]),
    ],
    ids=repr,
)
def test_the_edges_of_a_support(p, good, bad):
    x = np.array([good] * 3000 + [bad])
    assert_allclose(p.logpdf(x[:-1]), p.logpdf(good), rtol=1e-15)
    with pytest.raises(ValueError, match=r"x\[3000\] is"):
        p.logpdf(x)


@pytest.mark.parametrize(
    ("first", "second", "x"),
    [
        (f.Poisson(rate=1), f.Poisson(rate=5), [2, 2.5]),
        (f.Exponential(rate=1), f.Exponential(rate=0.1), [7, -1]),
        ([0.2, 0.8], [0.9, 0.1], [0, 7]),
        ([0.2, 0.8], [0.9, 0.1], [1, np.nan]),
    ],
    ids=repr,
)
def test_a_fit_on_an_arc_refuses_what_is_outside_the_support(first, second, x):
    arc = f.BhattacharyyaArc.family(first=first, second=second)
    with pytest.raises(ValueError, match=r"x\[1\] is .* support"):
        arc.fit(x)
    for product in f.Independent.family(arc), f.Repeated.family(arc):
        with pytest.raises(ValueError, match="support"):
            product.fit(np.array(x)[:, None])


@pytest.mark.parametrize("shape", [(1,), (5, 0), (40_001,), (9000, 3), (70, 2, 600)])
def test_averages_are_exact_sums(shape, rng):
    x, shares = rng.random(shape), rng.dirichlet(np.ones(shape[0]))
    expected = [math.fsum(shares * column) for column in x.reshape(len(x), x[0].size).T]
    assert_allclose(average(x, shares).ravel(), expected, rtol=1e-15)
    hidden = np.concatenate([x, np.full_like(x[:1], np.nan)])
    assert_allclose(average(hidden, np.append(shares, 0)).ravel(), expected, rtol=1e-15)


@pytest.mark.parametrize("first", [None, 0, 1e6, 1e300])
@pytest.mark.parametrize("origin", [0, 1e9])
def test_a_long_mean_is_right_whatever_comes_first(first, origin, rng):
    x = origin + rng.exponential(size=30_011)
    x[0] = x[0] if first is None else first
    found = centre(x, np.broadcast_to(1 / len(x), len(x)))
    assert_allclose(found, math.fsum(x) / len(x), rtol=1e-15)


@pytest.mark.parametrize("value", [0, 0.1, 1, -1e9 - 0.3, 1.7e308, 1e-290])
def test_the_mean_of_many_equal_values_is_their_value(value):
    assert f.NormalMean.family(variance=1).fit(np.full(300_007, value)).mean == value


def test_long_fits_are_the_same_on_any_threads(rng):
    x = rng.gamma(3, size=(300_001, 2))
    with ig.threads(1):
        alone = f.Gamma.fit(x[:200_000, 0]), f.MultivariateNormal.fit(x)
    assert alone == (f.Gamma.fit(x[:200_000, 0]), f.MultivariateNormal.fit(x))
    assert_allclose(alone[1].covariance, np.cov(x.T, bias=True), atol=1e-13)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "i8", "f2", "f8"])
def test_outcomes_of_any_type_are_counted(dtype, rng):
    x = rng.integers(200, size=3001)
    found = f.Categorical.fit(x.astype(dtype)[::-2]).probabilities
    assert_allclose(found, np.bincount(x[::2]) / 1501, rtol=1e-7)
    with pytest.raises(ValueError, match=r"x\[1\] is -1"):
        f.Categorical.fit([2, -1])


@pytest.mark.parametrize("columns", [(), (2,)])
def test_long_sums_of_equal_weights_lose_no_digits(columns, rng):
    x = (rng.random(200_001) < 0.9).astype(np.int8)
    weights = np.full(x.shape + columns, 0.1)
    for fitted in f.Categorical.fit(x, weights), f.Categorical.fit(x[:, None]):
        assert_allclose(fitted.probabilities[..., 1], x.sum() / len(x), rtol=5e-16)
    assert_allclose(f.Normal.fit(x, weights).variance, f.Normal.fit(x).variance, rtol=2e-15)


@pytest.mark.parametrize(
    "shapes", [[(1500,)] * 2, [(700, 3), (700, 1)], [(700, 1, 2), (700, 3, 1)]]
)
@pytest.mark.parametrize("order", "CF")
def test_weighted_outcomes_are_counted(shapes, order, rng):
    x, weights = rng.integers(5, size=shapes[0], dtype="u1"), rng.random(shapes[1])
    masses = np.sum(weights[..., None] * np.eye(5)[x], axis=0)
    found = f.Categorical.fit(np.asarray(x, order=order), weights[::-1].copy()[::-1])
    assert_allclose(found.probabilities, masses / masses.sum(-1, keepdims=True), rtol=1e-13)


def test_small_formulas(rng):
    x, y, z = rng.uniform(0.5, 4, (3, 1001))
    kernels = core.batches
    assert_allclose(kernels.scaled_gap(x, y, z), (x - y) * z, rtol=1e-15)
    assert_allclose(kernels.scaled_squared_gap(x, y, z), (x - y) ** 2 * z, rtol=1e-15)
    assert_allclose(kernels.inverse_gaussian_deviation(x, y), (x - y) ** 2 / y**2 / x, rtol=1e-15)
    assert_allclose(kernels.box_cox_log(x, y), np.log1p(x * y) / y, rtol=1e-15)
    assert_allclose(kernels.beta_rest(x, y), -stats.beta.logpdf(x / (x + y), x, y), atol=1e-14)


def test_only_an_argument_that_fits_is_overwritten(rng):
    x, y = rng.random((2, 3, 2000))
    expected, fixed = x - y, y.copy()
    fixed.flags.writeable = False
    for unfit in fixed, y[0], y.astype(np.float32), np.asfortranarray(y):
        assert not np.shares_memory(core.batches.difference(x, unfit, overwrite=True), unfit)
    assert core.batches.difference(x, y, overwrite=True) is y
    assert_array_equal(y, expected)


def test_an_extreme_neighbour_changes_nothing(rng):
    shape, rate = 10 ** rng.uniform(-3, 16, 200), 10 ** rng.uniform(-50, 50, 200)
    x = f.Gamma(shape=shape, rate=rate).sample(rng=rng).clip(1e-70)
    for kernel, others in (
        (core.batches.gamma_logpdf, (shape, rate, np.zeros(200))),
        (core.batches.burg, (shape / rate,)),
    ):
        beside = kernel(np.append(x, 1e-300), *[np.append(each, 1) for each in others])
        assert_allclose(kernel(x, *others), beside[:-1], rtol=1e-15, atol=1e-15 * (len(others) > 1))


def test_poisson_entropy(rng):
    def entropy(rate):
        logs = [k * mp.log(rate) - rate - mp.loggamma(k + 1) for k in range(int(2 * rate) + 80)]
        return float(-mp.fsum(mp.exp(log) * log for log in logs))

    rates = [1e-300, 1e-20, 1e-9, 1e-3, 0.5, 1, *rng.uniform(1, 45, 8), 31.999, 32, 200]
    found = f.Poisson(rate=rates).entropy()
    assert_allclose(found, [entropy(mp.mpf(rate)) for rate in rates], rtol=2e-15)
    assert_allclose(twins.poisson_entropy(np.array(rates)), found, rtol=1e-12)
    assert f.Poisson(rate=0).entropy() == 0


@pytest.mark.parametrize("alpha", [-7, -1, 0.4, 1 - 1e-9, 1, 3])
def test_the_change_between_alpha_coordinates(alpha, rng):
    def box_cox(log, order):
        return mp.expm1(order * log) / order if order else log

    M = ig.manifolds.AlphaMeasures(40, alpha)
    theta = M.from_measure(np.exp(rng.choice([-1, 1], 40) * 10 ** rng.uniform(-12, 0, 40)))
    own, other = mp.mpf(M.primal.own), mp.mpf(M.primal.other)
    logs = [mp.log1p(own * x) / own if own else mp.mpf(x) for x in theta]
    assert_allclose(M.to_expectation(theta), [float(box_cox(x, other)) for x in logs], rtol=1e-14)


def test_logarithms_of_any_size_keep_their_digits_as_masses(rng):
    logs = np.append(rng.uniform(-1, 1, 300) * 10 ** rng.uniform(-3, 2.85, 300), [709.1, -800])
    logs = np.append(logs, [-np.inf, 0, 5e-324, 1e-200])
    found = ig.manifolds.AlphaMeasures(len(logs), 1).to_expectation(logs)
    assert_allclose(found, [float(mp.expm1(x)) for x in logs], rtol=5e-16)
    beyond = core.batches.box_cox_change([709.78, 709.79, 1e300, np.inf, np.nan], 0, 1)
    assert_allclose(beyond, [math.expm1(709.78), np.inf, np.inf, np.inf, np.nan], rtol=5e-16)


@pytest.mark.parametrize("rare", [1e-20, 1e-32, 1e-100, 1e-290])
@pytest.mark.parametrize("ratio", [0.5, 1e-10])
def test_vectors_that_differ_only_in_a_rare_outcome(rare, ratio):
    found = ig.chernoff_information([1, rare * ratio], [1, rare])
    r = mp.mpf(rare * ratio) / rare  # they are as two Poissons
    a = mp.log((r - 1) / mp.log(r)) / mp.log(r)
    assert_allclose(found.exponent, float(a), rtol=1e-14)
    assert_allclose(found.information, float(rare * (a * r + 1 - a - r**a)), rtol=1e-14)


@pytest.mark.parametrize("size", [2, 7, 600])
@pytest.mark.parametrize("deviation", [1e-5, 1, 60])
def test_chernoff_information_of_vectors(size, deviation, rng):
    p = rng.dirichlet(np.ones(size))
    q = ig.softmax(np.log(p) + deviation * rng.normal(size=size))
    found = ig.chernoff_information(p, q)
    P, Q = (np.array([mp.mpf(x) for x in each]) for each in (p, q))
    P, Q = P / mp.fsum(P), Q / mp.fsum(Q)
    ratios, a = [mp.log(x) for x in P / Q], mp.mpf(found.exponent)
    for _ in range(3):
        point = [y * mp.exp(a * r) for y, r in zip(Q, ratios, strict=True)]
        a -= mp.fdot(point, ratios) / mp.fdot(point, [r * r for r in ratios])
    rtol = 1e-14 / min(deviation, 0.1)
    assert_allclose(found.information, float(-mp.log(mp.fsum(point))), rtol=rtol)
    assert_allclose(found.exponent, float(a), rtol=10 * rtol)
    assert_allclose(found.point, np.array(point, float) / float(mp.fsum(point)), rtol=1e-10)
    if deviation == 1:
        assert_allclose(twins.chernoff_exponent(p, q), found.exponent)


def test_the_search_of_vectors_agrees_with_that_of_any_family(rng):
    masses = rng.gamma(0.3, size=(2, 300, 5)) ** rng.choice([1, 20], (2, 300, 1))
    masses *= rng.random(masses.shape) < 0.7
    masses[..., 0] += 1e-200
    p, q = (f.Categorical(probabilities=x / x.sum(-1, keepdims=True)) for x in masses)
    expected = ig.chernoff_information(f.Independent(p), f.Independent(q)).information
    assert_allclose(ig.chernoff_information(p, q).information, expected, rtol=1e-11, atol=1e-15)


def test_tanh_is_right_to_the_last_digits(rng):
    x = rng.normal(size=3000) * np.repeat([1e-300, 1e-9, 0.3, 3, 20, 1e300], 500)
    x = np.append(x, [0, np.inf, -np.inf, np.nan])
    assert_allclose(core.batches.tanh(x), np.tanh(x), rtol=7e-16)


def test_a_factor_is_carried_on_by_a_power_of_its_ratio(rng):
    new, old = np.exp(rng.normal(size=(2, 300)))
    expected = np.maximum(new * np.clip(new / old, 0.5, 2) ** 0.7, 0.1)
    assert_allclose(core.batches.carried_on(new, old, 0.7, 0.1), expected, rtol=1e-15)
