"""Manifolds from a user's potential, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import digamma, gammaln, polygamma

import infogeo as ig
from infogeo.manifolds import BregmanManifold, Separable, Simplex, check_laws

from_potential = BregmanManifold.from_potential


def gamma_potential(theta):
    shape, rate = theta[..., 0] + 1, -theta[..., 1]
    return gammaln(shape) - shape * np.log(rate)


def gamma_gradient(theta):
    shape, rate = theta[..., 0] + 1, -theta[..., 1]
    return np.stack([digamma(shape) - np.log(rate), shape / rate], axis=-1)


def gamma_hessian(theta):
    shape, rate = theta[..., 0] + 1, -theta[..., 1]
    entries = [polygamma(1, shape), 1 / rate, 1 / rate, shape / rate**2]
    return np.stack(entries, axis=-1).reshape(-1, 2, 2)


def gammas(rng, n, least, most):
    shape, rate = np.exp(rng.uniform(np.log([least, 1e-6]), np.log([most, 1e6]), (n, 2))).T
    return np.stack([shape - 1, -rate], axis=-1)


@pytest.mark.parametrize(
    ("derivatives", "most", "rtol"),
    [((), 1e4, 1e-6), ((gamma_gradient,), 1e4, 1e-8), ((gamma_gradient, gamma_hessian), 1e4, 1e-9)],
)
def test_the_gamma_family(derivatives, most, rtol, rng):
    M, theta = from_potential(gamma_potential, *derivatives, dim=2), gammas(rng, 500, 0.01, most)
    eta = gamma_gradient(theta)
    assert_allclose(M.to_expectation(theta), eta, rtol=rtol)
    assert_allclose(M.metric(theta), gamma_hessian(theta), rtol=rtol)
    assert_allclose(M.to_natural(eta) + np.array([1, 0]), theta + np.array([1, 0]), rtol=rtol)
    assert_allclose(
        M.dual_potential(eta), np.vecdot(theta, eta) - gamma_potential(theta), rtol=rtol
    )


def test_log_sum_exp_alone_gives_the_simplex(rng):
    M, known = from_potential(lambda t: ig.logsumexp_plus(t, -1), dim=4), Simplex(5)
    theta = rng.normal(0, 2, (2, 30, 4))
    check_laws(M, theta[0])
    assert_allclose(M.to_natural(known.to_expectation(theta)), theta, atol=1e-7)
    near = theta[0] + np.geomspace(1e-12, 1, 30)[:, None] * theta[1]
    assert_allclose(
        M.bregman_divergence(near, theta[0]), known.bregman_divergence(near, theta[0]), 1e-6
    )


@pytest.mark.parametrize("scale", [1e-40, 1e-8, 1, 1e9, 1e40])
def test_any_units(scale, rng):
    M = from_potential(lambda t: -np.log(t).sum(-1), dim=2)
    theta = scale * rng.uniform(0.1, 10, (20, 2))
    assert_allclose(M.to_expectation(theta), -1 / theta, rtol=1e-8)
    assert_allclose(M.to_natural(-1 / theta), theta, rtol=1e-8)


def test_the_function_is_never_called_outside_its_domain():
    def entropy(x):
        assert (x > 0).all()
        return np.sum(x * np.log(x) - x, axis=-1)

    M = from_potential(entropy, dim=2, domain=lambda x: (x > 0).all(axis=-1), e_flat="expectation")
    assert_allclose(M.to_natural([[-9, 0], [2, 5]]), np.exp([[-9, 0], [2, 5]]), rtol=1e-6)
    eta = np.random.default_rng(0).uniform(-9, 3, (200, 2))  # no step may end on the very edge
    assert_allclose(M.to_natural(eta), np.exp(eta), rtol=1e-6)
    assert_allclose(M.geodesic([1, 1], [9, 4], 0.5, "e"), [3, 2], rtol=1e-8)


@pytest.mark.parametrize("bad", [[0, -1], [1, 1], [5, 1], [np.nan, 1]])
def test_a_gradient_that_no_point_has_is_named(bad):
    M, eta = from_potential(gamma_potential, dim=2), [[-1, 1], bad, [0, 2]]
    for method in M.to_natural, M.dual_potential, M.dual_metric:
        with pytest.raises(ValueError, match=r"eta\[1\] is .* range of the potential's gradient"):
            method(eta)
    assert_array_equal(M.dual.contains(eta), [True, False, True])


@pytest.mark.parametrize("derivatives", [(), (np.exp, np.exp)])
def test_separable_inverts_each_entry_by_itself(derivatives):
    M, eta = Separable(3, np.exp, *derivatives), np.array([[1e-60, 1, 1e60], [1, 0, 1]])
    assert_allclose(np.exp(M.to_natural(eta[0])), eta[0], rtol=1e-8)
    with pytest.raises(ValueError, match=r"eta\[1\] is"):
        M.to_natural(eta)


def test_a_domain_far_from_the_origin_needs_a_start():
    def F(t):
        return -np.log(t[..., 0] - 1000)

    with pytest.raises(ValueError, match="Pass one as start"):
        from_potential(F, dim=1)
    assert_allclose(from_potential(F, dim=1, start=[2000]).to_natural([-4]), [1000.25], rtol=1e-10)


@pytest.mark.parametrize(
    ("F", "message"),
    [
        (lambda t: np.sum(t**2), "must turn a batch of points"),
        (lambda t: t[0] ** 2 + t[1] ** 2, "must turn a batch of points"),
        (lambda t: -np.sum(t**2, axis=-1), "strictly convex"),
        (lambda t: ig.logsumexp(t, -1), "strictly convex"),
    ],
)
def test_a_faulty_potential_is_reported(F, message):
    with pytest.raises(ValueError, match=message):
        from_potential(F, dim=2)


@pytest.mark.parametrize(
    ("derivatives", "law"),
    [
        ((lambda t: 1.001 * gamma_gradient(t),), "the gradient is that of the potential"),
        ((gamma_gradient, lambda t: 1.001 * gamma_hessian(t)), "the metric is the Hessian"),
    ],
)
def test_the_law_suite_catches_a_wrong_derivative(derivatives, law, rng):
    with pytest.raises(AssertionError, match=law):
        check_laws(
            from_potential(gamma_potential, *derivatives, dim=2), rng.random((9, 2)) * [3, -2]
        )


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_newton_does_not_jump_the_poles_of_the_dirichlet_potential(dim, rng):
    M = from_potential(lambda a: gammaln(a).sum(-1) - gammaln(a.sum(-1)), dim=dim)
    a = np.exp(rng.uniform(np.log(0.01), np.log(1000), (150, dim)))
    assert_allclose(M.to_natural(digamma(a) - digamma(a.sum(-1, keepdims=True))), a, rtol=1e-5)


def test_a_minimum_with_no_curvature():
    M = Separable(2, lambda x: x**4 / 4, lambda x: x**3, lambda x: 3 * x**2)
    assert_allclose(M.to_natural([0, 8]), [0, 2], atol=1e-14)


def test_a_target_just_beyond_a_closed_domain_is_refused():
    M = from_potential(lambda t: np.sum(t * t, -1) / 2, dim=2, domain=lambda t: (t >= 0).all(-1))
    with pytest.raises(ValueError, match="range of the potential's gradient"):
        M.to_natural([-1e-12, 1])


def test_derivatives_that_are_lost_in_rounding_are_refused():
    M = from_potential(lambda t: np.exp(t).sum(-1), dim=2)
    for call in M.to_expectation, M.metric, lambda x: M.bregman_divergence([1, 30], x):
        with pytest.raises(ValueError, match="coordinate 0 on F is lost in rounding"):
            call([-5, 30])


def test_a_negative_divergence_is_not_hidden():
    with pytest.raises(ValueError, match="not convex"):
        from_potential(gamma_potential, dim=2).bregman_divergence([1, -1], [-1.5, -1])


@pytest.mark.parametrize("derivatives", [(), (np.log, np.reciprocal)])
def test_a_large_separable_batch_is_inverted_over_many_scales(derivatives, rng):
    M = Separable(3, lambda x: x * np.log(x) - x, *derivatives)
    eta = np.append(rng.normal(size=5997), [-60, 60, 0]).reshape(-1, 3)
    assert_allclose(M.to_natural(eta), np.exp(eta), rtol=1e-13 if derivatives else 1e-8)


def test_a_large_separable_batch_may_start_where_the_curvature_vanishes():
    eta = np.repeat([-1.0, 0, 1], [2098, 4, 2098])[:, None]
    M = Separable(1, lambda x: x**4 / 4, lambda x: x**3, lambda x: 3 * x**2)
    assert_allclose(M.to_natural(eta), np.cbrt(eta), atol=1e-15)


@pytest.mark.parametrize("power", [1.5, 3])
def test_the_search_for_a_start_passes_over_a_cusp_of_the_curvature(power):
    M = Separable(
        3, lambda x: abs(x) ** power / power, lambda x: np.sign(x) * abs(x) ** (power - 1)
    )
    eta = np.array([2, -1.3, 0.01])
    assert_allclose(M.to_natural(eta), np.sign(eta) * abs(eta) ** (1 / (power - 1)), rtol=1e-12)


def test_a_potential_may_live_on_a_tiny_scale():
    M = Separable(1, lambda x: np.cosh(1e30 * x), lambda x: 1e30 * np.sinh(1e30 * x))
    assert_allclose(M.to_natural([1e30]), np.arcsinh(1) / 1e30, rtol=1e-12)


def test_a_large_separable_batch_names_the_entry_out_of_range(rng):
    eta = rng.gamma(2, size=(2000, 3))
    eta[1234, 1] = -1
    with pytest.raises(ValueError, match=r"eta\[1234\] is"):
        Separable(3, np.exp, np.exp, np.exp).to_natural(eta)
