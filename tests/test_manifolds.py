"""The built-in manifolds: the law suite, and each against its own definition."""

import pickle

import exact
import numpy as np
import pytest
from exact import mp
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, stats

import infogeo as ig
from infogeo import manifolds as m


def masses(M, rng, n=30):
    return M.from_measure(rng.uniform(0.2, 4, (n, M.dim)))


def normal(M, rng, n=30):
    return rng.normal(size=(n, M.dim))


def matrices(M, rng, n=30):
    roots = rng.normal(size=(n, 3, 6))
    return M.pack(roots @ roots.mT)


def mixed(M, rng, n=30):
    draws = normal, normal, matrices
    return np.hstack([draw(factor, rng, n) for factor, draw in zip(M.factors, draws, strict=True)])


CASES = {
    "euclidean": (m.Euclidean(3), normal),
    "coin": (m.Simplex(2), normal),
    "simplex": (m.Simplex(outcomes=5), normal),
    **{f"alpha {a}": (m.AlphaMeasures(3, a), masses) for a in (-4, -1, 0, 0.3, 1 - 1e-11, 1, 3)},
    **{f"beta {b}": (m.BetaMeasures(3, b), masses) for b in (-2, -1, -0.4, 0, 1e-11, 1, 2.5)},
    "nmf alpha": (m.AlphaMeasures(2, 2, "nmf"), masses),
    "nmf beta": (m.BetaMeasures(2, 0.5, "nmf"), masses),
    "separable": (
        m.Separable(3, np.cosh, np.sinh, np.cosh, representation=(np.log, np.exp)),
        masses,
    ),
    "log-det": (m.LogDet(3), matrices),
    "von neumann": (m.VonNeumann(3), matrices),
    "product": (m.Product(m.Euclidean(2), m.Simplex(3), m.LogDet(3)), mixed),
}
every_manifold = pytest.mark.parametrize(("M", "draw"), CASES.values(), ids=CASES)


@every_manifold
def test_laws_hold_on_it_and_on_its_dual(M, draw, rng):
    theta = draw(M, rng)
    m.check_laws(pickle.loads(pickle.dumps(M)), theta, rtol=1e-8)
    m.check_laws(M.dual, M.to_expectation(theta), rtol=1e-8)


@every_manifold
def test_batches_broadcast_and_keep_their_precision(M, draw, rng):
    theta = draw(M, rng, 7)
    first, second = theta[:3, None], theta[3:]
    table = M.bregman_divergence(first, second)
    assert table.shape == (3, 4)
    assert_allclose(table[2, 1], M.bregman_divergence(theta[2], theta[4]), rtol=1e-12)
    assert type(M.potential(theta[0])) is np.float64
    assert M.metric(first).shape == (3, 1, M.dim, M.dim)
    for flat in "natural", "expectation":
        path = M.geodesic(first, second, np.linspace(0, 1, 5)[:, None, None], flat)
        assert_array_equal(path[[0, -1]], np.broadcast_arrays(first, second))
        assert M.parallel_transport(first, second, theta[0], flat).shape == (3, 4, M.dim)
    assert M.to_expectation(theta.astype(np.float32)).dtype == np.float32
    assert M.bregman_divergence(theta[:0], theta[0]).shape == (0,)
    assert M.to_natural(M.to_expectation(theta[:0])).shape == (0, M.dim)
    assert not np.shares_memory(M.to_expectation(theta), theta)


@every_manifold
@pytest.mark.parametrize("dual", [False, True])
def test_nearby_points_keep_their_digits(M, draw, dual, rng):
    original, (a, b) = M, draw(M, rng, 40).reshape(2, 20, -1)
    if dual:
        M, a, b = M.dual, M.to_expectation(a), M.to_expectation(b)
    assert not M.bregman_divergence(a, a).any()
    near = a + 1e-9 * (b - a)
    # The metric a third of the way along gives the divergence to second order in the gap.
    expected = M.inner_product(a + (near - a) / 3, near - a, near - a) / 2
    numerical = dual and isinstance(original, m.Separable)  # Newton rounds each point
    assert_allclose(M.bregman_divergence(near, a), expected, rtol=1e-4 if numerical else 1e-11)


def exact_simplex(theta1, theta2):
    p, q = ([1, *map(mp.exp, exact.numbers(theta))] for theta in (theta2, theta1))
    return mp.fsum(exact.kl(x / mp.fsum(p), y / mp.fsum(q)) for x, y in zip(p, q, strict=True))


@pytest.mark.parametrize("spread", [1, 20, 500])
def test_simplex_against_mpmath(spread, rng):
    M, first = m.Simplex(4), rng.normal(0, spread, (60, 3))
    second = first + rng.normal(size=(60, 3)) * np.geomspace(1e-12, 3 * spread, 60)[:, None]
    with mp.workdps(1500):
        expected = np.array(
            [float(exact_simplex(*pair)) for pair in zip(first, second, strict=True)]
        )
    usable = expected > 1e-280
    assert_allclose(M.bregman_divergence(first, second)[usable], expected[usable], rtol=1e-11)


def test_simplex_with_impossible_outcomes():
    M, p, q = m.Simplex(3), [0.25, 0, 0.75], [0.5, 0.25, 0.25]
    a, b = M.from_probabilities([p, q])
    assert a[0] == -inf
    assert_allclose(M.probabilities(a), p)
    assert_allclose(M.bregman_divergence(b, a), ig.kl_divergence(p, q))
    assert M.bregman_divergence(a, b) == inf
    assert M.bregman_divergence(a, a) == 0
    assert_allclose(M.jensen_divergence(a, b), ig.bhattacharyya_divergence(p, q))
    assert_allclose(M.dual.jensen_divergence(p[1:], q[1:]), ig.jensen_shannon_divergence(p, q))
    assert_allclose(M.dual_potential([[0, 0.75], [0, 1]]), [-stats.entropy(p), 0])
    assert_allclose(M.fenchel_young_divergence(b, [0, 1]), np.log(4))
    assert_allclose(M.probabilities(M.geodesic(a, b, 0.5, "m")), np.mean([p, q], axis=0))
    assert M.probabilities(M.geodesic(a, b, 0.5, "e"))[1] == 0


def test_the_metric_of_the_simplex_is_fishers():
    M = m.Simplex(2)
    assert_allclose(M.metric([[0], [50]])[:, 0, 0], [0.25, np.exp(-50)], rtol=1e-13)


@pytest.mark.parametrize("name", [name for name in CASES if "alpha" in name or "beta" in name])
def test_measures_have_the_array_divergences(name, rng):
    M = CASES[name][0]
    z, y = rng.uniform(0.2, 4, (2, 20, M.dim))
    assert_allclose(M.to_measure(M.from_measure(z)), z, rtol=1e-13)
    expected = [sum(exact.terms(M.divergence, *pair)) for pair in zip(z, y, strict=True)]
    exact.assert_close(M.bregman_divergence(M.from_measure(z), M.from_measure(y)), expected, 1e-12)


@pytest.mark.parametrize(
    "M", [m.AlphaMeasures(2, a) for a in (-2, 0.3, 1)] + [m.BetaMeasures(2, 0)]
)
def test_zero_masses(M):
    z, y = [0, 2], [1, 3]
    a, b = M.from_measure([z, y])
    assert_allclose(M.to_measure(a), z)
    found = M.bregman_divergence([a, b, a], [b, a, a])
    assert_allclose(found, M.divergence([z, y, z], [y, z, z], axis=1))


def test_e_and_m_mean_the_same_whichever_coordinate_is_natural():
    z, y = [1, 4], [9, 1]
    for M in m.AlphaMeasures(2, 1), m.AlphaMeasures(2, -1), m.BetaMeasures(2, 0):
        ends = M.from_measure([z, y])
        assert_allclose(M.to_measure(M.geodesic(*ends, 0.5, "e")), [3, 2])
        assert_allclose(M.to_measure(M.geodesic(*ends, 0.5, "m")), [5, 2.5])
        eta = M.dual.geodesic(*M.to_expectation(ends), 0.5, "e")
        assert_allclose(M.to_measure(M.to_natural(eta)), [3, 2])


@pytest.mark.parametrize("alpha", [-41, -1, 0, 1 - 1e-12, 1, 3, 30])
@pytest.mark.parametrize("spread", [1, 150])
def test_alpha_means_against_mpmath(alpha, spread, rng):
    z, weights = np.exp(rng.uniform(-4, 4, (5, 6)) * spread), rng.dirichlet(np.full(5, 0.2))
    a, w = (1 - mp.mpf(alpha)) / 2, np.array(exact.numbers(weights))
    w /= sum(w)
    columns = [np.array(exact.numbers(column)) for column in z.T]
    expected = [mp.fdot(w, x**a) ** (1 / a) if a else mp.fprod(x**w) for x in columns]
    exact.assert_close(m.AlphaMeasures(6, alpha).mean(z, 3 * weights), expected, 1e-12)


def test_alpha_means_with_zeros():
    z = [[0, 0, 4], [2, 0, 1]]
    assert_allclose(m.AlphaMeasures(3, -1).mean(z), [1, 0, 2.5])
    assert_allclose(m.AlphaMeasures(3, 1).mean(z), [0, 0, 2])
    assert_allclose(m.AlphaMeasures(3, 3).mean(z), [0, 0, 1.6])
    assert_allclose(m.AlphaMeasures(3, 3).mean(z, [0, 1]), z[1])


@pytest.mark.parametrize("alpha", [-2, 0.4, 1])
def test_alpha_integration_is_the_minimiser_on_the_simplex(alpha, rng):
    M, p, weights = m.AlphaMeasures(3, alpha), rng.dirichlet(np.ones(3), 4), rng.random(4)
    best = optimize.minimize(
        lambda x: weights @ M.divergence(p, ig.softmax(x), 1), np.zeros(3), tol=1e-12
    )
    assert_allclose(M.mean(p, weights, normalize=True), ig.softmax(best.x), rtol=1e-5)
    path = M.to_measure(M.geodesic(*M.from_measure(p[:2]), [0, 0.3, 1]))
    assert_allclose(M.interpolate(p[0], p[1], [0, 0.3, 1]), path, rtol=1e-12)


def test_matrices_against_scipy(rng):
    roots = rng.normal(size=(2, 4, 7))
    P, Q = roots @ roots.mT
    M, ratio = m.LogDet(4), linalg.solve(Q, P)
    assert_allclose(M.pack(P) @ M.pack(Q), np.trace(P @ Q))
    expected = np.trace(ratio) - np.log(linalg.det(ratio)) - 4
    assert_allclose(M.bregman_divergence(M.pack(P), M.pack(Q)), expected, rtol=1e-12)
    units = np.outer(*[[1e-40, 1, 1e7, 1e50]] * 2)
    assert_allclose(
        M.bregman_divergence(M.pack(P * units), M.pack(Q * units)), expected, rtol=1e-11
    )

    M = m.VonNeumann(4)
    log_P, log_Q = M.unpack(M.to_expectation(M.pack([P, Q])))
    assert_allclose(linalg.expm([log_P, log_Q]), [P, Q], rtol=1e-11)
    expected = np.trace(P @ (log_P - log_Q) - P + Q)
    assert_allclose(M.bregman_divergence(M.pack(P), M.pack(Q)), expected, rtol=1e-12)


SIMPLEX, LOG_DET = m.Simplex(3), m.LogDet(2)
MISUSE = [
    (
        lambda: SIMPLEX.potential([1, 2, 3]),
        r"theta has shape \(3,\), but must have shape \(\.\.\., 2\)",
    ),
    (lambda: SIMPLEX.metric([[0, 0], [0, np.nan]]), r"theta\[1\] is \[ 0\., nan\]"),
    (lambda: SIMPLEX.to_natural([[0.1, 0.2], [0.7, 0.7]]), r"eta\[1\] .* sum to at most 1"),
    (lambda: SIMPLEX.bregman_divergence(np.ones((3, 2)), np.ones((4, 2))), "do not broadcast"),
    (lambda: SIMPLEX.from_probabilities([0.5, 0.5, 0.5]), r"p\[:\] sums to 1.5"),
    (lambda: SIMPLEX.from_probabilities([0, 0.5, 0.5]), "the reference"),
    (
        lambda: SIMPLEX.geodesic([0, 0], [3, 3], [0.5, 9], "m"),
        r"t\[1\] is 9\., .* off the manifold",
    ),
    (lambda: SIMPLEX.geodesic([0, 0], [3, 3], 0.5, "left"), "flat is 'left'"),
    (lambda: SIMPLEX.jensen_divergence([0, 0], [3, 3], 2), "skew is 2"),
    (lambda: m.Simplex(1), "outcomes is 1"),
    (
        lambda: LOG_DET.potential([[1, 0, 1], [1, 9, 1], [1, 5, 1]]),
        r"theta\[1\] .* positive-definite",
    ),
    (lambda: LOG_DET.geodesic([1, 0, 1], [1, 9, 1], 0.1), "theta2 is"),
    (lambda: LOG_DET.to_natural([1, 0, 1]), "negative-definite"),
    (lambda: LOG_DET.pack([[1, 2], [0, 1]]), "be symmetric"),
    (lambda: m.VonNeumann(2).potential([1, 9, 1]), "positive-definite"),
    (lambda: m.AlphaMeasures(2, 0).potential([0, -3]), "at least -2"),
    (lambda: m.BetaMeasures(2, 0).from_measure([1, -1]), r"z\[1\] is -1"),
    (lambda: m.AlphaMeasures(1, 0).mean([[1], [2]], [0, 0]), "positive sum"),
    (lambda: m.Product(SIMPLEX, LOG_DET).geodesic(*np.ones((2, 5)), 0.5, "e"), "neither"),
]


@pytest.mark.parametrize(("call", "message"), MISUSE, ids=[row[1] for row in MISUSE])
def test_misuse(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_contains():
    assert_array_equal(
        LOG_DET.contains([[1, 0, 1], [1, 9, 1], [np.nan, 0, 1]]), [True, False, False]
    )


def test_dual_geodesics_and_transport_where_eta_has_no_digits_left():
    S = m.Product(m.Simplex(3), m.Product(m.Euclidean(1)))
    middle = np.log((np.exp(38) + np.exp(37)) / 2)
    assert_allclose(S.geodesic([38, 37, 0], [37, 38, 2], 0.5, "m"), [middle, middle, 1], rtol=1e-14)
    assert_allclose(S.parallel_transport([40, 39, 0], [40, 39, 0], [1, 2, 3], "m"), [1, 2, 3])
    assert_allclose(m.BetaMeasures(1, 2).geodesic([1e-9], [7e-9], 0.5, "e"), [5e-9])
    huge = [1e200, 0, 1e200]
    assert_allclose(LOG_DET.parallel_transport(huge, huge, [1, 1, 1], "e"), [1, 1, 1])


def test_a_geodesic_extends_beyond_its_ends():
    ends = SIMPLEX.from_probabilities([[0.4, 0.3, 0.3], [0.3, 0.3, 0.4]])
    path = SIMPLEX.probabilities(SIMPLEX.geodesic(*ends, [-1, 0.5, 3], "m"))
    assert_allclose(path[:, 0], [0.5, 0.35, 0.1])


def test_edges_survive_rounding():
    assert_allclose(SIMPLEX.dual_potential(np.float32([0.6, 0.4])), -stats.entropy([6, 4]), 1e-6)
    found = SIMPLEX.dual.bregman_divergence([0.3, 0.7], [0.1, 0.9])
    assert_allclose(found, ig.kl_divergence([0.3, 0.7], [0.1, 0.9]))
    for alpha in np.linspace(-3, 0.9, 20):
        M = m.AlphaMeasures(2, alpha)
        assert_array_equal(M.to_measure(M.from_measure(np.float32([0, 1]))), [0, 1])


def test_a_mass_that_underflows_keeps_its_logarithm():
    assert_allclose(m.AlphaMeasures(2, 1).bregman_divergence([-800, 0], [0, 0]), 799)
    assert_allclose(m.BetaMeasures(2, 0).fenchel_young_divergence([1, 1], [-800, 0]), 799)


def test_the_laws_hold_at_points_with_zeros():
    m.check_laws(SIMPLEX, [[0, 0], [1, 0], [0, 1], [1, 1]])
