"""Rao's distance against known values and its own curves; information; connections."""

import numpy as np
import pytest
from catalogue import ALL, EXPONENTIAL, definite, over
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import infogeo as ig
from infogeo import families as f
from infogeo import fisher_rao as fr
from infogeo.fisher_rao._chains import ChainPaths
from infogeo.fisher_rao._lift import NormalPaths

HAN_PARK = f.MultivariateNormal(
    mean=[[0, 0], [1, 1]], covariance=np.eye(2) * [[[1, 0.1]], [[0.1, 1]]]
)


@pytest.mark.parametrize(
    ("pair", "expected", "error"),
    [
        (f.Normal(mean=[0, 2], variance=[1, 0.25]), 2.6124004675, 1e-10),
        (f.MultivariateNormal(mean=[[0], [2]], covariance=[[[1]], [[0.25]]]), 2.6124004675, 1e-10),
        (HAN_PARK, 3.1329316711, 1e-10),
        (f.MultivariateNormal(mean=[[0, 0], [3, 4]], covariance=np.eye(2)), 3.7750424, 1e-7),
        (f.Gamma(shape=[2, 5], rate=[2, 5 / 3]), 1.93139, 1e-5),
        (f.Gamma(shape=[0.5, 50], rate=[0.5, 2.5]), 5.071, 1e-3),
        (f.Beta(a=[2, 5], b=[5, 2]), 2.247627287115, 1e-9),  # by SciPy's solve_bvp
        (f.Dirichlet(concentration=[[0.1, 0.1, 20], [50, 1, 0.2]]), 6.998, 2e-3),
        (f.Categorical(probabilities=[[1, 0], [0, 1]]), np.pi, 1e-15),
        (f.Poisson(rate=[0, 4]), 4, 1e-15),
        (f.Normal(mean=[1e9, 1e9 + 2**-20], variance=4), 2**-21, 1e-20),
    ],
    ids=lambda value: type(value).__name__,
)
def test_known_distances(pair, expected, error):
    assert_allclose(fr.distance(pair, pair[::-1]), expected, atol=error, rtol=0)
    assert not fr.distance(pair, pair).any()


def test_han_and_parks_midpoint_and_bounds():
    middle = fr.geodesic(*HAN_PARK, 0.5)
    assert_allclose(middle.mean, [0.739070, 0.260930], atol=1e-6)
    assert_allclose(middle.covariance, [[0.406985, 0.055776], [0.055776, 0.406985]], atol=1e-6)
    assert_allclose(fr.distance_bounds(*HAN_PARK), [3.0470193, 4.3703547], atol=1e-7)


def wide(rng, shape):
    return 10 ** rng.uniform(-1, 2, shape)


FAR = {
    "far gammas": lambda r, s: f.Gamma(shape=wide(r, s), rate=wide(r, s) ** 2),
    "far betas": lambda r, s: f.Beta(a=wide(r, s), b=wide(r, s)),
    "far Dirichlets": lambda r, s: f.Dirichlet(concentration=wide(r, (*s, 3))),
    "far normals": lambda r, s: f.MultivariateNormal(
        mean=r.normal(0, 10, (*s, 2)), covariance=definite(r, s, 2) * wide(r, (*s, 1, 1))
    ),
}


def check_paths(make, rng, count):
    p, q, r = (make(rng, (count,)) for _ in range(3))
    lengths = fr.distance(p, q)
    assert_allclose(fr.distance(q, p), lengths, rtol=1e-6)
    assert (lengths <= (fr.distance(p, r) + fr.distance(r, q)) * (1 + 1e-6)).all()
    curve = fr.geodesic(p, q, np.linspace(0, 1, 129)[:, None])
    assert_allclose([curve[0].kl_divergence(p), curve[-1].kl_divergence(q)], 0, atol=1e-10)
    fine, coarse, coarsest = (
        np.sqrt(curve[:-n:n].jeffreys_divergence(curve[n::n])) for n in (1, 2, 4)
    )
    assert_allclose((64 * fine.sum(0) - 20 * coarse.sum(0) + coarsest.sum(0)) / 45, lengths, 1e-6)
    assert_allclose(fine / fine.mean(axis=0), 1, rtol=0.01)


@over(ALL | FAR)
def test_the_curve_has_the_length_of_the_distance(make, rng):
    check_paths(make, rng, 4)


@over(ALL)
def test_the_exponential_undoes_the_logarithm(make, rng):
    p = make(rng, (2,))
    q = fr.geodesic(p, make(rng, ()), 0.3)
    v = fr.log_map(p, q)
    squares = np.einsum("ni,nij,nj->n", v, p.fisher_information(), v)
    assert_allclose(squares, fr.distance(p, q) ** 2, rtol=1e-7)
    assert_allclose(fr.exp_map(p, v).kl_divergence(q), 0, atol=1e-10)


@pytest.mark.parametrize(
    "name",
    ["InverseGaussian", "Categorical", "MultivariateNormal", "Poisson", "Gamma", "Dirichlet"],
)
@np.errstate(all="ignore")
def test_the_general_solver_agrees_with_the_special_ones(name, rng):
    p, q = ALL[name](rng, (20,)), ALL[name](rng, (20,))
    assert_allclose(ChainPaths(p, q).lengths(), fr.distance(p, q), rtol=1e-7)


def gamma_geometry(x, v):
    """The metric, and the third derivative of the cumulant along v, in (shape, -rate)."""
    (a, b), (da, db) = x, v
    metric = [[special.polygamma(1, a), -1 / b], [-1 / b, a / b**2]]
    skew = [special.polygamma(2, a) * da**2 + (db / b) ** 2, 2 * db / b**2 * (da - a * db / b)]
    return np.array(metric), np.array(skew)


def dirichlet_geometry(a, v):
    metric = np.diag(special.polygamma(1, a)) - special.polygamma(1, a.sum())
    return metric, special.polygamma(2, a) * v**2 - special.polygamma(2, a.sum()) * v.sum() ** 2


@pytest.mark.parametrize(
    ("geometry", "kind", "shift", "start", "v"),
    [
        (gamma_geometry, f.Gamma, [1, 0], [30, -0.2], [4, 0.15]),
        (gamma_geometry, f.Gamma, [1, 0], [0.05, -3], [0.2, -9]),
        (dirichlet_geometry, f.Dirichlet, 1, [25, 0.5], [-20, 2]),
        (dirichlet_geometry, f.Dirichlet, 1, [0.1, 3, 8, 1], [0.3, -6, 5, 2]),
        (dirichlet_geometry, f.Dirichlet, 1, [0.1, 3, 8, 1, 40, 2], [0.3, -6, 5, 2, -30, 1]),
    ],
)
def test_paths_end_where_scipy_integrates_them_to(geometry, kind, shift, start, v):
    def rates(_, state):
        x, v = np.split(state, 2)
        return np.append(v, -np.linalg.solve(*geometry(x, v)) / 2)

    found = integrate.solve_ivp(rates, (0, 1), start + v, "DOP853", [0, 0.4, 1], rtol=1e-13, atol=0)
    p, between, q = kind.from_natural(found.y[: len(v)].T - shift)
    metric, _ = geometry(np.array(start), np.array(v))
    assert_allclose(fr.distance(p, q), np.sqrt(v @ metric @ v), rtol=1e-11)
    assert_allclose(fr.geodesic(p, q, 0.4).natural + shift, between.natural + shift, rtol=1e-8)
    assert_allclose(fr.log_map(p, q), v, rtol=1e-7)


def test_a_thousand_concentrations():
    """The symmetric Dirichlets lie along a geodesic, whose length is an integral."""

    def speed(a):
        return np.sqrt(1000 * special.polygamma(1, a) - 1e6 * special.polygamma(1, 1000 * a))

    p, q = f.Dirichlet(concentration=np.outer([0.1, 30], np.ones(1000)))
    assert_allclose(fr.distance(p, q), integrate.quad(speed, 0.1, 30, epsabs=0)[0], rtol=1e-11)


def test_a_sharp_path_among_smooth_ones():
    p, q = f.Beta(a=[[2, 5e5, 3], [5, 4e7, 1]], b=[[5, 4e8, 1], [2, 5e5, 9]])
    lengths, v = fr.distance(p, q), fr.log_map(p, q)
    assert_allclose(lengths, list(map(fr.distance, p, q, strict=True)), rtol=1e-12)
    assert_allclose(
        fr.distance(p, fr.geodesic(p, q, [[0.3], [0.6]])) / lengths, [[0.3] * 3, [0.6] * 3], 1e-6
    )
    assert_allclose(np.einsum("ni,nij,nj->n", v, p.fisher_information(), v), lengths**2, 1e-5)


@pytest.mark.parametrize("name", ["Gamma", "Dirichlet"])
def test_near_members_keep_their_digits(name, rng):
    p = ALL[name](rng, (5,))
    q = type(p).from_natural(p.natural * (1 + 1e-7 * rng.normal(size=p.natural.shape)))
    assert_allclose(fr.distance(p, q) ** 2, p.jeffreys_divergence(q), rtol=1e-11)


def test_pairs_with_a_narrow_valley_between_them():
    p = f.Gamma(shape=[2.85, 1.435, 29.75], rate=[0.01237, 3613, 0.2206])
    q = f.Gamma(shape=[0.2484, 63.15, 2.097], rate=[822.5, 0.0227, 5996])
    assert_allclose(fr.distance(p, q), 2 * fr.distance(fr.geodesic(p, q, 0.5), q), rtol=1e-6)


@pytest.mark.parametrize("dim", [2, 5])
def test_normals_are_invariant_and_within_their_bounds(dim, rng):
    p = f.MultivariateNormal(
        mean=rng.normal(0, 3, (2, 50, dim)), covariance=definite(rng, (2, 50), dim)
    )
    A = rng.normal(size=(dim, dim))
    moved = f.MultivariateNormal(mean=p.mean @ A.T + 7, covariance=A @ p.covariance @ A.T)
    lengths, (lower, upper) = fr.distance(*p), fr.distance_bounds(*p)
    assert_allclose(fr.distance(*moved), lengths, rtol=1e-9)
    assert ((lower <= lengths) & (lengths <= upper)).all()


@pytest.mark.parametrize("name", ["Normal", "Gamma", "Categorical", "MultivariateNormal", "Cauchy"])
def test_the_mean_is_least(name, rng):
    members, weights = ALL[name](rng, (12,)), rng.random(12)
    found = fr.frechet_mean(members, weights)
    nearby = fr.geodesic(found.point, members, 0.01)
    assert (fr.pairwise(nearby, members) ** 2 @ weights / weights.sum() > found.variance).all()
    assert_allclose(np.average(fr.distance(found.point, members) ** 2, 0, weights), found.variance)


def test_means_on_an_edge_and_far_from_the_origin():
    masses = np.array([[0.2, 0.8], [0.7, 0.3], [0.5, 0.5]])
    middle = np.sin(np.arcsin(np.sqrt(masses[:, 0])).mean()) ** 2  # on an arc, that of the angles
    for place in range(3):
        found = fr.frechet_mean(f.Categorical(probabilities=np.insert(masses, place, 0, axis=1)))
        assert_allclose(found.point.probabilities, np.insert([middle, 1 - middle], place, 0), 1e-6)
    counts = f.Repeated(f.Poisson(rate=[[0, 1], [0, 9], [0, 4]]))
    assert_allclose(fr.frechet_mean(counts).point.copies.rate, [0, 4], 1e-6)
    near, far = (fr.frechet_mean(f.Normal(mean=np.add([0, 1, 5], c), variance=1)) for c in (0, 1e9))
    assert_allclose(far.point.variance, near.point.variance)


def test_paths_at_the_ends_of_float64_are_right_or_refused():
    p, q = f.Weibull(shape=50, scale=[1e8, 1])
    assert_allclose(fr.distance(p, q), 50 * np.log(1e8))
    assert_allclose(fr.geodesic(p, q, 0.5).scale, 1e4)
    p, q = f.Normal(mean=[1e200, 0], variance=1e-320)
    for call in lambda: fr.distance(p, q), lambda: fr.geodesic(p, q, 0.3):
        with pytest.raises(ValueError, match="too far apart"):
            call()


def test_a_base_that_overflows_is_refused():
    class Narrow(f.LogNormal):
        _base_family = f.Exponential.family

        def _to_base(self):
            return {"rate": self.variance_log**-2}

    with pytest.raises(ValueError, match="too extreme"):
        fr.distance(*Narrow(mean_log=0, variance_log=[1e-200, 1]))


def test_lengths_whose_squares_leave_the_range():
    steps = np.array([0, 1e-300, 1e-160, 1e-141, 1e-20, 1e160, 1e300])
    p, q = (f.Repeated(f.NormalMean(mean=np.outer(s, [3, 4]), variance=1)) for s in (0, steps))
    assert_allclose(fr.distance(p, q), 5 * steps, rtol=1e-15)
    found = fr.distance(f.Normal(mean=0, variance=1), f.Normal(mean=steps, variance=1))
    assert_allclose(found, np.sqrt(8) * np.arcsinh(steps / np.sqrt(8)), rtol=1e-15)


def test_many_points_on_a_few_paths(rng):
    (p, q), t = rng.dirichlet(np.ones(40), (2, 3)), rng.random((2000, 1, 1))
    angles = np.arccos(np.sqrt(p * q).sum(axis=1, keepdims=True))
    roots = np.sin((1 - t) * angles) * np.sqrt(p) + np.sin(t * angles) * np.sqrt(q)
    found = fr.geodesic(*f.Categorical(probabilities=[p, q]), t[..., 0])
    assert_allclose(found.probabilities, (roots / np.sin(angles)) ** 2, rtol=1e-13)


@pytest.mark.parametrize(
    ("pair", "kind"),
    [
        (f.Beta(a=[5e5, 4e7], b=[4e8, 5e5]), ChainPaths),
        (f.MultivariateNormal(mean=[[0, 0], [3000, 4000]], covariance=np.eye(2)), NormalPaths),
    ],
)
def test_more_points_do_not_repeat_the_search_for_a_path(pair, kind, monkeypatch):
    made, make, t = [], kind.__init__, np.linspace(0, 1, 21)
    monkeypatch.setattr(kind, "__init__", lambda *given: made.append(make(*given)))
    monkeypatch.setattr(fr.rao, "_BLOCK", 8)
    found = fr.geodesic(*pair, t)
    assert 1 <= len(made) <= 2
    assert_allclose(fr.distance(pair[0], found[3::7]) / fr.distance(*pair), t[3::7], 1e-6)


def test_information_in_each_kind_of_coordinates():
    p = f.Gamma(shape=[3, 0.2], rate=2)
    by_hand = [[[special.polygamma(1, a), -0.5], [-0.5, a / 4]] for a in p.shape]
    assert_allclose(fr.information(p, "usual"), by_hand, rtol=1e-7)
    assert_allclose(fr.reparameterize(fr.information(p, "natural"), np.diag([1, -1])), by_hand)
    assert_allclose(
        fr.information(p, "expectation") @ fr.information(p, "natural"), [np.eye(2)] * 2, atol=1e-9
    )
    die = f.Categorical(probabilities=[0.2, 0.3, 0.5])
    assert_allclose(fr.information(die, "usual"), np.diag([1 / 0.3, 2]) + 5, rtol=1e-7)
    normal = f.MultivariateNormal(mean=[5, 6], covariance=np.eye(2))
    assert_allclose(fr.information(normal, "usual"), np.diag([1, 1, 0.5, 1, 0.5]), atol=1e-7)


def test_a_models_information_is_within_its_error(rng):
    def normal(x, theta):
        return stats.norm.logpdf(x, *theta)

    def binomial(x, theta):
        return stats.binom.logpmf(x, 9, theta[0])

    for found, truth, most in [
        (fr.model_information(binomial, [0.99], outcomes=range(10)), 9 / 0.0099, 0.1),
        (
            fr.model_information(normal, [1, 2], interval=(-np.inf, np.inf)),
            [[0.25, 0], [0, 0.5]],
            1e-5,
        ),
        (
            fr.model_information(normal, [1, 2], sample=rng.normal(1, 2, 9999)),
            [[0.25, 0], [0, 0.5]],
            0.1,
        ),
    ]:
        assert (np.abs(found.matrix - truth) <= 4 * found.error + 1e-12).all()
        assert found.error.max() < most
    with pytest.raises(ValueError, match="not normalised"):
        fr.model_information(binomial, [0.5], outcomes=range(5))


def test_differences_do_not_leap_a_period():
    found = fr.model_information(
        lambda x, t: stats.norm.logpdf(x, np.cos(2 * np.pi * t[0])), [10.2], interval=(-10, 10)
    )
    assert_allclose(found.matrix, (2 * np.pi * np.sin(0.4 * np.pi)) ** 2, rtol=1e-6)
    wound = fr.information(f.VonMises(mean=[0, 40], concentration=0.1), "usual")
    assert_allclose(*wound, atol=1e-8)


@over(EXPONENTIAL)
def test_the_two_informations_are_inverses(make, rng):
    product = fr.information(p := make(rng, (2,)), "expectation") @ fr.information(p, "natural")
    assert_allclose(product, [np.eye(product.shape[-1])] * 2, atol=1e-7)


def test_extreme_members():
    p, q = f.MultivariateNormal(mean=[[0, 0], [1e8, 0]], covariance=np.eye(2))
    assert fr.geodesic(p, q, 1).kl_divergence(q) < 1e-12
    assert_allclose(fr.information(f.Normal(mean=1e8, variance=1), "expectation")[1, 1], 0.5)
    assert_allclose(fr.frechet_mean(f.Poisson(rate=[0] * 8 + [4])).point.rate, 4 / 81, rtol=1e-4)
    with pytest.raises(ValueError, match="No geodesic"):
        fr.distance(*f.Beta(a=[1e-17, 1e-30], b=1))


def test_the_cramer_rao_bound():
    information = fr.information(f.Normal(mean=0, variance=3), "usual")
    assert_allclose(fr.cramer_rao_bound(information, 10), np.diag([0.3, 1.8]), atol=1e-7)
    with pytest.raises(ValueError, match="singular along"):
        fr.cramer_rao_bound([[1, 2], [2, 4]])


@pytest.mark.parametrize("alpha", [-1, 0, 0.4, 1])
def test_the_alpha_divergence_gives_the_alpha_connection(alpha):
    def divergence(x, y):
        return f.Gamma.from_natural(x).alpha_divergence(f.Gamma.from_natural(y), alpha)

    x, found = [1.5, -2], fr.Geometry.from_divergence(divergence)
    known = fr.Geometry.of_family(f.Gamma, alpha)
    assert_allclose(found.metric(x), known.metric(x), rtol=1e-7)
    assert_allclose(found.connection(x), known.connection(x), atol=1e-6)
    assert_allclose(found.dual.connection(x), known.dual.connection(x), atol=1e-6)


@pytest.mark.parametrize("alpha", [-1, 0, 0.4, 1])
def test_the_simplex_has_constant_curvature(alpha):
    geometry = fr.Geometry.of_family(f.Categorical.family(3), alpha)
    found = geometry.sectional_curvature([0.3, -1], [1, 0], [1, 2])
    assert_allclose(found, (1 - alpha**2) / 4, atol=1e-6)


def test_the_distance_of_a_metric_of_ones_own():
    geometry = fr.Geometry.from_metric(lambda x: np.diag([1, 2]) / x[:, 1, None, None] ** 2)
    assert_allclose(geometry.distance([0, 1], [[2, 0.5], [0, 1]]), [2.6124004675, 0], rtol=1e-6)


@pytest.mark.parametrize(
    "pair",
    [
        f.Normal(mean=[1e4, 1e4 + 1], variance=[1, 2]),
        f.MultivariateNormal(mean=HAN_PARK.mean + 1e4, covariance=HAN_PARK.covariance),
    ],
    ids=["one", "two"],
)
def test_the_exponential_map_far_from_the_origin(pair):
    assert fr.exp_map(pair[0], fr.log_map(*pair)).kl_divergence(pair[1]) < 1e-12


def test_dual_transports_keep_inner_products():
    family, x, v, a, b = f.Gamma.family, np.array([1.5, -2]), [0.3, 0.2], [1, 2], [-1, 0.5]
    e, m, middle = (fr.Geometry.of_family(family, alpha) for alpha in (1, -1, 0))
    assert_allclose([e.geodesic(x, v), e.parallel_transport(x, v, a)], [x + v, a], atol=1e-7)
    to_eta = family.manifold.to_expectation
    assert_allclose(to_eta(end := m.geodesic(x, v)), to_eta(x) + m.metric(x) @ v, rtol=1e-7)
    assert_allclose(a @ m.metric(end) @ m.parallel_transport(x, v, b), a @ m.metric(x) @ b, 1e-7)
    moved = middle.parallel_transport(x, v, [a, b])
    assert_allclose(
        moved[0] @ m.metric(middle.geodesic(x, v)) @ moved[1], a @ m.metric(x) @ b, 1e-7
    )
    with pytest.raises(ValueError, match="reaches the edge"):
        e.geodesic(x, [0, 3])


@over(EXPONENTIAL)
def test_natural_gradient_descent_reaches_the_member_in_every_family(make, rng):
    target, start = make(rng, ()), make(rng, ())
    found = ig.learning.natural_gradient_descent(
        target.kl_divergence, start, lambda p: p.expectation - target.expectation
    )
    assert found.success
    assert found.nit <= 3
    assert_allclose(found.x.natural, target.natural, atol=1e-8)


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_the_exponential_map_of_normals_solves_the_geodesic_equation(dim, rng):
    roots = rng.normal(size=(dim, 3 * dim))
    p = f.MultivariateNormal(mean=rng.normal(size=dim), covariance=roots @ roots.T / dim / 3)
    v = rng.normal(0, 0.1, (2, 2, len(p.natural)))
    v[0, 0], v[0, 1, dim:], v[1, 0, :dim] = 0, 0, 0
    expected = fr.Geometry.of_family(p.family).geodesic(p.natural, v)
    assert_allclose(fr.exp_map(p, v).natural, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("reach", [13, 15])
def test_the_exponential_map_of_normals_on_long_paths(reach):
    p = f.MultivariateNormal(mean=[0], covariance=[[1]])
    assert_allclose(fr.exp_map(p, [0, reach / 2]).covariance, np.exp(reach), rtol=1e-5)


def test_normals_beyond_float64_are_refused_quietly(capfd):
    p, q = ig.families.MultivariateNormal(mean=[[1e308, 1e308], [0, 1]], covariance=np.eye(2) / 9)
    for measure in ig.fisher_rao.distance, ig.fisher_rao.distance_bounds:
        with pytest.raises(ValueError, match="float64"):
            measure(p, q)
    assert capfd.readouterr() == ("", "")
