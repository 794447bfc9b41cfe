"""The NumPy twins and the core agree wherever the textbook formulas are sound."""

import numpy as np
import pytest
from catalogue import ALL, FEATURES
from numpy.testing import assert_allclose, assert_array_equal

import infogeo as ig
from infogeo.divergences.matrices import NAMED
from infogeo.learning._statistics import Quadratics
from infogeo.reference import families as twins

CALLS = [
    *[(name if hasattr(ig, name) else f"{name}_divergence", ()) for name in NAMED],
    *[("alpha_divergence", (alpha,)) for alpha in (-4, -1, 0.3, 1, 2)],
    *[("beta_divergence", (beta, "nmf")) for beta in (-1, 0, 0.4, 1, 1.5, 3)],
    *[("renyi_divergence", (order,)) for order in (0, 0.3, 1, 3, np.inf)],
]


@pytest.mark.parametrize(("name", "parameters"), CALLS, ids=str)
def test_divergences(name, parameters, rng):
    p, q = rng.uniform(0.1, 2, (2, 200, 12)) * (rng.random((2, 200, 12)) < 0.9)
    options = {"axis": 1, "keepdims": True, "normalize": True}
    expected = getattr(ig, name)(p, q, *parameters, **options)
    found = getattr(ig.reference, name)(p, q, *parameters, **options)
    assert_allclose(found, expected, rtol=1e-10, atol=1e-15)
    assert getattr(ig.reference, name)(*np.float32([p, q]), *parameters, **options).dtype == "f4"


def test_f_divergence(rng):
    p, q = rng.random((2, 30, 4)) * (rng.random((2, 30, 4)) < 0.9)
    options = {"f": lambda u: u * np.log(u), "at_zero": 0, "at_infinity": np.inf, "axis": 1}
    assert_allclose(ig.reference.f_divergence(p, q, **options), ig.f_divergence(p, q, **options))


@pytest.mark.parametrize("name", ["logsumexp", "logsumexp_plus", "softmax", "log_softmax"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_log_sum_exp(name, axis, rng):
    x = rng.normal(700, 3, (30, 20))
    assert_allclose(getattr(ig.reference, name)(x, axis), getattr(ig, name)(x, axis), rtol=1e-10)


def test_coordinate_maps(rng):
    theta = rng.normal(size=(30, 5))
    eta = ig.reference.softmax_plus(theta)
    assert_allclose(eta, ig.softmax_plus(theta), rtol=1e-13)
    assert_allclose(ig.reference.logit_plus(eta), ig.logit_plus(eta), atol=1e-13)


@pytest.mark.parametrize("name", ["kl", "jensen_shannon", "total_variation"])
@pytest.mark.parametrize("argument", ["first", "second"])
def test_nearest(name, argument, rng):
    X, Y = rng.random((20, 6)), rng.random((50, 6))
    values, indices = ig.nearest(X, Y, 4, name, argument=argument)
    found = ig.reference.nearest(X, Y, 4, name, argument=argument)
    assert_allclose(found[0], values, rtol=1e-10)
    assert_array_equal(found[1], indices)


@pytest.mark.parametrize("name", [n for n in vars(twins) if n.endswith(("_logpdf", "_kl"))])
def test_families(name, rng):
    family, _, method = name.rpartition("_")
    p, q = ALL[family.title().replace("_", "")](rng, (2, 50))
    fixed, own = [getattr(p, each) for each in p._fixed if each != "dim"], p.parameters.values()
    if method == "logpdf":
        x = p.sample(rng=rng)
        assert_allclose(getattr(twins, name)(x, *fixed, *own), p.logpdf(x), atol=1e-13)
    else:
        arguments = *own, *q.parameters.values(), *([1] if family == "bernoulli" else fixed)
        assert_allclose(getattr(twins, name)(*arguments), p.kl_divergence(q), atol=1e-13)


def test_inversions(rng):
    p = ALL["Gamma"](rng, (50,))
    assert_allclose(twins.wishart_least_shape(p._moments().spread), p.shape)
    p = ALL["Wishart"](rng, (50,))
    assert_allclose(2 * twins.wishart_least_shape(p._moments().spread, 3) + 2, p.df)
    p = ALL["Dirichlet"](rng, (50,))
    assert_allclose(twins.dirichlet_concentration(p.expectation), p.concentration)
    p = ALL["VonMisesFisher"](rng, (50,))
    lengths = np.linalg.norm(p.expectation, axis=-1)
    assert_allclose(twins.sphere_concentration(lengths, 4), p.concentration)
    p = ig.families.FiniteFeatures(features=FEATURES, theta=rng.normal(size=(50, 3)))
    assert_allclose(twins.tilt(FEATURES, p.expectation), p.theta)


@pytest.mark.parametrize(
    ("rows", "dim", "count"), [(1, 1, 1), (33, 13, 5), (300, 18, 8), (64, 7, 3)]
)
def test_products_with_statistics_that_are_not_written_out(rows, dim, count, rng, instruction_set):
    x, centre = rng.normal(size=(rows, dim)), rng.normal(size=dim)
    statistic = ig.families.MultivariateNormal.family.statistic(x - centre)
    matrix, implicit = np.vstack([np.ones(rows), statistic.T]), Quadratics(x, centre)
    coefficients, weights = rng.normal(size=(count, len(matrix))), rng.random((count, rows))
    assert_allclose(implicit.combined(coefficients), coefficients @ matrix, atol=1e-12)
    assert_allclose(implicit.summed(weights), weights @ matrix.T, atol=1e-11)
