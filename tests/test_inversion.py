"""from_expectation where it has no closed form. The error must be what rounding η implies."""

import mpmath as mp
import numpy as np
import pytest
from catalogue import definite, unit
from numpy.testing import assert_allclose
from scipy import special

import infogeo as ig
from infogeo import families as f

EPS = np.finfo(float).eps


def test_gammas(rng, instruction_set):
    shape, rate = 10 ** rng.uniform(-3, 6, 10**5), 10 ** rng.uniform(-3, 3, 10**5)
    eta = np.stack([special.digamma(shape) - np.log(rate), shape / rate], axis=-1)
    found = f.Gamma.from_expectation(eta)
    rounding = EPS * (1 + np.abs(special.digamma(shape)) + np.abs(np.log(rate)))
    implied = rounding / (shape * special.polygamma(1, shape) - 1)
    assert (np.abs(found.shape / shape - 1) <= 4 * implied).all()
    assert_allclose(found.shape / found.rate, eta[:, 1], rtol=4 * EPS)


def test_gamma_inversion_itself_is_exact(instruction_set):
    spreads = 10.0 ** np.arange(-30, 31, 1.5)
    shapes = f.Gamma.from_expectation(np.stack([-spreads, spreads**0], axis=-1)).shape
    with mp.workdps(80):
        assert_allclose([float(mp.log(a) - mp.digamma(a)) for a in shapes], spreads, rtol=1e-15)
    extreme = f.Gamma.from_expectation([[-1e-300, 1], [-1e300, 1]])
    assert_allclose(extreme.shape, [5e299, 1e-300])


def implied_for_dirichlet(a, eta):
    """|H⁻¹| applied to the rounding of η, relative to a. H⁻¹ has no negative entry."""
    inverse = 1 / special.polygamma(1, a)
    slack = 1 / special.polygamma(1, a.sum(-1)) - inverse.sum(-1)
    shared = np.vecdot(inverse, np.abs(eta)) / slack
    return EPS * (1 + inverse * (np.abs(eta) + shared[:, None]) / a)


@pytest.mark.parametrize(
    ("dim", "count"), [(2, 40000), (3, 30000), (5, 20000), (20, 8000), (100, 1700), (1000, 300)]
)
def test_dirichlets(dim, count, rng, instruction_set):
    # Half of the rows span the whole range, and half have a scale of their own.
    low, high = np.sort(rng.uniform(-2, 3, (2, count, 1)), axis=0)
    low[::2], high[::2] = -2, 3
    a = 10 ** rng.uniform(low, high, (count, dim))
    eta = f.Dirichlet(concentration=a).expectation
    assert_allclose(
        eta, special.digamma(a) - special.digamma(a.sum(-1))[:, None], rtol=1e-13, atol=1e-14
    )
    found = f.Dirichlet.from_expectation(eta).concentration
    assert (np.abs(found / a - 1) <= 8 * implied_for_dirichlet(a, eta)).all()


def test_extreme_dirichlets(rng, instruction_set):
    p = f.Dirichlet(concentration=10 ** rng.uniform(-12, 9, (5000, 3)))
    found = f.Dirichlet.from_expectation(p.expectation)
    assert_allclose(found.expectation, p.expectation, rtol=1e-9)
    assert_allclose(found.concentration, p.concentration, rtol=1e-4)


def test_von_mises_fishers(rng, instruction_set):
    for dim, count in [
        (2, 40000),
        (3, 30000),
        (10, 20000),
        (59, 5000),
        (63, 4000),
        (400, 700),
        (2000, 300),
    ]:
        kappa, direction = 10 ** rng.uniform(-3, 5, count), unit(rng, (count,), dim)
        found = f.VonMisesFisher.from_expectation(
            f.VonMisesFisher(direction=direction, concentration=kappa).expectation
        )
        implied = EPS * (1 + 2 * kappa / (dim - 1))
        assert (np.abs(found.concentration / kappa - 1) <= 16 * implied).all()
        assert_allclose(found.direction, direction, atol=1e-15)


@pytest.mark.parametrize("dim", [1, 2, 5, 30])
def test_wisharts(dim, rng, instruction_set):
    excess, scale = 10 ** rng.uniform(-3, 5, 300), definite(rng, (300,), dim)
    found = f.Wishart.from_expectation(f.Wishart(df=dim - 1 + excess, scale=scale).expectation)
    assert_allclose(found.df - (dim - 1), excess, rtol=1e-8)
    assert_allclose(found.scale, scale, rtol=1e-8)


@pytest.mark.parametrize(
    ("outcomes", "dim", "count"), [(2, 1, 999), (6, 2, 5000), (200, 12, 200), (3000, 8, 5)]
)
def test_finite_features(outcomes, dim, count, rng, instruction_set):
    units = 10 ** rng.uniform(-6, 6, dim)
    features = (rng.standard_t(4, (outcomes, dim)) + 10) * units
    family = f.FiniteFeatures.family(features=features, base=10 ** rng.uniform(-3, 0, outcomes))
    masses = rng.dirichlet(np.full(outcomes, 0.3), count) + 1e-7
    eta = masses / masses.sum(axis=1, keepdims=True) @ features
    assert_allclose(family.from_expectation(eta).probabilities @ features, eta, rtol=1e-12)


def test_finite_features_far_from_the_base():
    family = f.FiniteFeatures.family(features=[[0], [1], [2]], base=[1, 1e-100, 1e-250])
    for mean in 1e-200, 1e-30, 0.5, 1.9999:
        assert_allclose(family.from_expectation([mean]).expectation, mean, rtol=1e-11)


def test_maximum_entropy_die():
    die = f.FiniteFeatures.family(features=np.arange(1, 7)[:, None]).from_expectation([4.5])
    expected = [0.0543532, 0.0787715, 0.1141600, 0.1654468, 0.2397744, 0.3474941]
    assert_allclose(die.probabilities, expected, atol=5e-8)


SQUARE = f.FiniteFeatures.family(features=[[0, 0], [1, 0.1], [0.3, 1], [0.2, 0.3]])


@pytest.mark.parametrize(
    ("family", "good", "bad"),
    [
        (f.Gamma, [0, 2], [[0, 1], [1, 1], [0, -1], [np.nan, 1], [-np.inf, 1], [0, np.inf]]),
        (f.Beta, [-1, -1], [[-0.5, -0.5], [0, -np.inf], [-np.inf, -1], [1, -9], [np.nan, -1]]),
        (f.VonMisesFisher, [0, 0.5], [[0, 1], [1, 1], [np.nan, 0], [np.inf, 0]]),
        (f.Wishart, [1, 0, 1, -1], [[1, 0, 1, 0], [1, 2, 1, -9], [1, 0, 1, -np.inf]]),
        (f.Normal, [1, 2], [[1, 1], [2, 1], [0, np.inf]]),
        (f.Categorical, [0.5, 0.5], [[0.5, 0.6], [-0.1, 0.5], [np.nan, 0]]),
        (f.Geometric, [0], [[-0.5], [-3], [np.inf]]),
        (SQUARE, [0.3, 0.3], [[0, 0], [0.65, 0.55], [0.5, 0.05], [1, 1], [1e9, 0], [np.nan, 0]]),
    ],
    ids=repr,
)
def test_a_point_outside_is_named(family, good, bad, instruction_set):
    family.from_expectation(good)
    for eta in bad:
        with pytest.raises(ValueError, match=r"eta\[1, 2\] is .* but must"):
            family.from_expectation([[good] * 3, [good, good, eta]])


def test_from_potential_matches_the_gamma_family(rng):
    def F(theta):
        return special.gammaln(theta[:, 0] + 1) - (theta[:, 0] + 1) * np.log(-theta[:, 1])

    M = ig.manifolds.BregmanManifold.from_potential(F, dim=2, domain=lambda theta: theta[:, 0] > -1)
    p = f.Gamma(shape=10 ** rng.uniform(-2, 3, 50), rate=10 ** rng.uniform(-2, 2, 50))
    assert_allclose(M.to_expectation(p.natural), p.expectation, rtol=1e-6)
    assert_allclose(M.to_natural(p.expectation), p.natural, rtol=1e-6)
    assert_allclose(M.dual_potential(p.expectation), -p.entropy(), rtol=1e-6)
    assert_allclose(p.family.manifold.dual_potential(p.expectation), -p.entropy(), rtol=1e-9)
