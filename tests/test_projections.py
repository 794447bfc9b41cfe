"""Projections against Pythagoras's theorem and SciPy's constrained optimiser."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from catalogue import EXPONENTIAL, definite, over
from numpy.testing import assert_allclose
from scipy import optimize

import infogeo as ig
from infogeo import families as f
from infogeo import manifolds as m
from infogeo import projections as pr

NUMERICAL = m.BregmanManifold.from_potential(lambda t: np.exp(t).sum(-1) + np.exp(t.sum(-1)), dim=3)
# Each with a way to draw points from a small convex part of it
MANIFOLDS = {
    "euclidean": (m.Euclidean(4), lambda r, n: r.normal(size=(n, 4))),
    "simplex": (m.Simplex(5), lambda r, n: r.normal(size=(n, 4)) / 2),
    "alpha": (m.AlphaMeasures(4, 2), lambda r, n: r.uniform(-0.5, 0.5, (n, 4))),
    "beta": (m.BetaMeasures(4, -1), lambda r, n: r.uniform(1, 2, (n, 4))),
    "log-det": (m.LogDet(2), lambda r, n: m.LogDet(2).pack(definite(r, (n,), 2) + 3 * np.eye(2))),
    "numerical": (NUMERICAL, lambda r, n: r.normal(size=(n, 3)) / 3),
}
on_manifolds = pytest.mark.parametrize(("M", "draw"), MANIFOLDS.values(), ids=MANIFOLDS)
either_argument = pytest.mark.parametrize("argument", ["first", "second"])


def divergence(M, free, fixed, argument):
    return M.bregman_divergence(*((free, fixed) if argument == "first" else (fixed, free)))


def chart(M, coordinates):
    if coordinates == "natural":
        return (lambda theta: theta), (lambda theta: theta)
    return M.to_expectation, M.to_natural


def suited(argument):
    return "natural" if argument == "first" else "expectation"


@on_manifolds
@either_argument
def test_pythagoras(M, draw, argument, rng):
    there, back = chart(M, suited(argument))
    points, corners = draw(rng, 6), there(draw(rng, 3))
    others = back(rng.dirichlet([1] * 3, 6) @ corners)
    normals = np.linalg.svd(corners[1:] - corners[0])[2][2:]
    for onto in (
        pr.Span(corners[0], corners[1:] - corners[0], suited(argument)),
        pr.Affine(normals, normals @ corners[0], suited(argument)),
    ):
        found = pr.project(points, onto, argument=argument, manifold=M)
        legs = found.divergence + divergence(M, others, found.point, argument)
        assert_allclose(
            divergence(M, others, points, argument), legs, rtol=1e-7 if M is NUMERICAL else 1e-12
        )
        assert_allclose(
            (there(found.point) - corners[0]) @ normals.T, 0, atol=1e-8 if M is NUMERICAL else 1e-14
        )
        assert found.converged
        assert (found.residual < (1e-7 if M is NUMERICAL else 1e-12)).all()


def by_slsqp(M, point, argument, coordinates, start, constraints):
    back = chart(M, coordinates)[1]

    def objective(x):
        try:
            return divergence(M, back(x), point, argument)
        except ValueError:
            return 1e3

    return optimize.minimize(objective, start, method="SLSQP", constraints=constraints, tol=1e-13)


@pytest.mark.parametrize("name", [name for name in MANIFOLDS if name != "numerical"])
@either_argument
@pytest.mark.parametrize("coordinates", ["natural", "expectation"])
def test_planes_and_half_spaces_in_either_coordinates(name, argument, coordinates, rng):
    M, draw = MANIFOLDS[name]
    there = chart(M, coordinates)[0]
    point, other = draw(rng, 2)
    normal = there(point) - there(other) + rng.normal(size=M.dim) / 100
    bound = normal @ there(other)
    best = by_slsqp(
        M,
        point,
        argument,
        coordinates,
        there(other),
        [optimize.LinearConstraint(normal, bound, bound)],
    )
    for onto in pr.Affine(normal, bound, coordinates), pr.HalfSpace(normal, bound, coordinates):
        found = pr.project(point, onto, argument=argument, manifold=M)
        assert_allclose(found.divergence, best.fun, rtol=1e-8)
        assert_allclose(there(found.point), best.x, atol=1e-5)
    inside = pr.project(
        point, pr.HalfSpace(-normal, -bound, coordinates), argument=argument, manifold=M
    )
    assert_allclose(inside.point, point, rtol=1e-13)


@pytest.mark.parametrize("name", [name for name in MANIFOLDS if name != "numerical"])
@either_argument
def test_intersections(name, argument, rng):
    M, draw = MANIFOLDS[name]
    coordinates = suited(argument)
    there, back = chart(M, coordinates)
    points, (centre,) = draw(rng, 3), draw(rng, 1)
    normals = rng.normal(size=(5, M.dim))
    bounds = normals @ there(centre) + np.array([0, 1, 1, 2, 3]) * np.ptp(there(points)) / 40
    sets = [
        pr.Affine(normals[0], bounds[0], coordinates),
        *[pr.HalfSpace(*each, coordinates) for each in zip(normals[1:], bounds[1:], strict=True)],
    ]
    found = pr.project(points, pr.Intersection(*sets), argument=argument, manifold=M)
    assert found.converged
    assert (np.diff(found.history) <= 1e-12).all()
    constraints = [
        optimize.LinearConstraint(normals[:1], bounds[0], bounds[0]),
        optimize.LinearConstraint(normals[1:], ub=bounds[1:]),
    ]
    for point, foot, least in zip(points, found.point, found.divergence, strict=True):
        best = by_slsqp(M, point, argument, coordinates, there(centre), constraints)
        assert_allclose(least, best.fun, rtol=1e-8)
        assert_allclose(foot, back(best.x), atol=1e-4)


@either_argument
def test_a_ball_cut_by_a_half_space(argument, rng):
    M, draw = MANIFOLDS["simplex"]
    coordinates = suited(argument)
    there, back = chart(M, coordinates)
    point, centre = draw(rng, 2)
    ball = pr.Ball(centre, 0.01, argument=argument, manifold=M)

    def near(x):  # the optimiser tries points off the simplex
        return x if argument == "first" else np.abs(x) / max(1, 1.001 * np.abs(x).sum())

    within = {
        "type": "ineq",
        "fun": lambda x: 0.01 - divergence(M, back(near(x)), centre, argument),
    }
    found = pr.project(point, ball, argument=argument, manifold=M)
    assert_allclose(
        found.divergence, by_slsqp(M, point, argument, coordinates, there(centre), [within]).fun
    )

    normal = there(found.point) - there(centre) + 0.01
    cut = pr.HalfSpace(normal, normal @ there(centre), coordinates)
    found = pr.project(point, pr.Intersection(ball, cut), argument=argument, manifold=M)
    best = by_slsqp(
        M,
        point,
        argument,
        coordinates,
        there(centre),
        [within, optimize.LinearConstraint(normal, ub=cut.bound)],
    )
    assert_allclose(found.divergence, best.fun)


@over(EXPONENTIAL, without=["BhattacharyyaArc"])
def test_e_and_m_projections_of_members(make, rng):
    p, a, b = make(rng, (4,)), make(rng, ()), make(rng, ())
    family = p.family
    if family.manifold.dim == 1:
        b = a
    other = family.from_natural(0.3 * a.natural + 0.7 * b.natural)
    found = pr.m_projection(p, pr.Span(a.natural, b.natural - a.natural, "e"))
    assert_allclose(
        p.kl_divergence(other), found.divergence + found.point.kl_divergence(other), rtol=1e-9
    )
    other = family.from_expectation(0.3 * a.expectation + 0.7 * b.expectation)
    found = pr.e_projection(p, pr.Span(a.expectation, b.expectation - a.expectation, "m"))
    assert_allclose(
        other.kl_divergence(p), found.divergence + other.kl_divergence(found.point), rtol=1e-9
    )


def test_e_and_m_mean_the_same_on_a_mixture_family(rng):
    weights = rng.dirichlet([2] * 3)
    mixture, plain = (
        f.Mixture(components=np.eye(3), weights=weights),
        f.Categorical(probabilities=weights),
    )
    for projection, coordinates in (pr.e_projection, "m"), (pr.m_projection, "e"):
        onto = pr.Affine([1, 2], 0.7, coordinates)
        assert_allclose(
            projection(mixture, onto).point.weights, projection(plain, onto).point.probabilities
        )


def test_points_on_the_edge():
    independent = [pr.Span([0, 0, 0], [[1, 0, 1], [0, 1, 1]], "e"), pr.Affine([1, 1, -1], 0, "e")]
    for onto in independent:
        found = pr.m_projection(f.Categorical(probabilities=[0, 0.25, 0.5, 0.25]), onto)
        assert_allclose(found.point.probabilities, np.outer([0.25, 0.75], [0.5, 0.5]).ravel())
    found = pr.e_projection(
        f.Categorical(probabilities=[0.5, 0, 0.25, 0.25]), pr.Affine([1, 1, 0], 0.5, "m")
    )
    assert_allclose(found.point.probabilities, [1 / 3, 0, 0.5, 1 / 6])


def test_far_points_and_odd_units():
    onto = pr.Affine([1, 1], [[1e-30], [1e30]], "m")
    found = pr.e_projection(f.Repeated(f.Poisson(rate=[1, 3])), onto)
    assert_allclose(found.point.rate, np.outer([1e-30, 1e30], [0.25, 0.75]), rtol=1e-12)
    for unit in 1e-9, 1e9:
        found = pr.e_projection(
            f.Normal(mean=unit, variance=unit**2), pr.Affine([1, 0], 3 * unit, "m")
        )
        assert_allclose([found.point.variance, found.divergence], [unit**2, 2], rtol=1e-12)


def hardy_weinberg(u):
    return np.hstack([2 * u * (1 - u), u**2])


@pytest.mark.parametrize("jacobian", [None, lambda u: np.stack([2 - 4 * u, 2 * u], axis=1)])
def test_a_curved_model(jacobian, rng):
    rows = rng.dirichlet([0.5] * 3, 200)
    p, model = (
        f.Categorical(probabilities=rows),
        pr.Curved(hardy_weinberg, [0.5], "expectation", jacobian),
    )
    found = pr.m_projection(p, model)
    assert_allclose(found.parameters[:, 0], rows @ [0, 0.5, 1], rtol=1e-9)
    found = pr.e_projection(p[:5], model)
    for row, least in zip(rows[:5], found.divergence, strict=True):
        best = optimize.minimize_scalar(
            lambda u, row=row: ig.kl_divergence([(1 - u) ** 2, 2 * u * (1 - u), u * u], row),
            bounds=(0, 1),
            options={"xatol": 1e-10},
        )
        assert least >= best.fun - 1e-12
    assert (found.residual < 1e-7).all()


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_curved_normal_in_any_units(unit):
    model = pr.Curved(lambda u: np.hstack([1 / u, -0.5 / u**2]), [3 * unit], "natural")
    found = pr.m_projection(f.Normal(mean=unit, variance=5 * unit**2), model)
    assert_allclose(found.parameters, 2 * unit, rtol=1e-9)


@pytest.mark.parametrize("alpha", [-3, -1, 0, 0.4, 1, 3])
@pytest.mark.parametrize("simplex", [False, True])
def test_alpha_projections(alpha, simplex, rng):
    p, other = rng.dirichlet([3] * 5, 2)
    normals = rng.normal(size=(2, 5))
    constraints = [optimize.LinearConstraint(np.ones(5), 1, 1)] * simplex
    for onto, constraint in [
        (
            pr.Affine(normals, normals @ other, "masses"),
            optimize.LinearConstraint(normals, normals @ other, normals @ other),
        ),
        (
            pr.HalfSpace(p - other, (p - other) @ other, "masses"),
            optimize.LinearConstraint(p - other, ub=(p - other) @ other),
        ),
    ]:
        found = pr.alpha_projection(p, onto, alpha, simplex=simplex)
        best = optimize.minimize(
            lambda q: ig.alpha_divergence(p, q, alpha),
            other,
            method="SLSQP",
            bounds=[(1e-9, 9)] * 5,
            constraints=[constraint, *constraints],
            tol=1e-14,
        )
        assert_allclose(found.divergence, best.fun, rtol=1e-8)
        assert_allclose(found.point, best.x, atol=1e-6)


def test_alpha_projections_on_models_and_with_zeros():
    def model(u):
        return np.hstack([(1 - u) ** 2, hardy_weinberg(u)])

    p = np.array([0.6, 0, 0.4])
    found = pr.alpha_projection(p, pr.Curved(model, [0.3], "masses"), 0, simplex=True)
    best = optimize.minimize_scalar(
        lambda u: ig.alpha_divergence(p, model(np.array([u])), 0),
        bounds=(0, 0.5),
        options={"xatol": 1e-10},
    )
    assert_allclose(found.divergence, best.fun)
    # Chi-squared reaches a mass of exactly zero.
    found = pr.alpha_projection([1, 1, 1], pr.Affine([1, 2, 30], 1, "masses"), 3)
    assert found.point[2] == 0
    assert_allclose(found.point[:2], [0.6, 0.2])


def test_the_alpha_projection_on_a_flat_set_obeys_pythagoras(rng):
    M, (p, a, b) = m.AlphaMeasures(4, 0.4), rng.uniform(0.5, 2, (3, 4))
    ends = M.to_expectation(M.from_measure([a, b]))
    found = pr.alpha_projection(p, pr.Span(ends[0], ends[1] - ends[0], "expectation"), 0.4)
    assert_allclose(
        ig.alpha_divergence(p, a, 0.4), found.divergence + ig.alpha_divergence(found.point, a, 0.4)
    )


def test_precision_shapes_and_pickling():
    onto = pickle.loads(pickle.dumps(pr.Affine([[1, 1], [2, 2]], [[[1, 2]], [[3, 6]]], "natural")))
    found = pr.project(
        np.float32([[0, 0], [1, 0], [5, 5]]), onto, argument="first", manifold=m.Euclidean(2)
    )
    assert (found.point.shape, found.point.dtype, found.divergence.dtype) == ((2, 3, 2), "f4", "f4")
    assert_allclose(pickle.loads(pickle.dumps(found)).point.sum(axis=-1), [[1] * 3, [3] * 3])
    empty = pr.project(
        np.zeros((0, 2)), pr.HalfSpace([1, 1], 1, "e"), argument="first", manifold=m.Euclidean(2)
    )
    assert empty.point.shape == (0, 2)


UNIFORM = f.Categorical(probabilities=[1 / 3] * 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: pr.e_projection(UNIFORM, pr.Affine([1, 1], [[0.5], [1.5]], "m")),
            r"point\[1\]: the set misses",
        ),
        (lambda: pr.e_projection(UNIFORM, pr.HalfSpace([1, 0], -0.1, "m")), "the set misses"),
        (lambda: pr.m_projection(UNIFORM, pr.Affine([1, 1], 1.5, "m")), "the set misses"),
        (lambda: pr.Affine([[1, 1], [2, 2]], [1, 3], "m"), "agree with the other constraints"),
        (lambda: pr.Affine([[1, 1]], [1, 3], "m"), "values has shape"),
        (lambda: pr.Affine([1, np.nan], 1, "m"), r"matrix\[1\] is nan"),
        (lambda: pr.Affine([1, 1], 1, "left"), "coordinates is 'left'"),
        (lambda: pr.HalfSpace([0, 0], 1, "m"), "not be zero"),
        (lambda: pr.e_projection(UNIFORM, pr.Affine([1, 1, 1], 1, "m")), "3 coordinates"),
        (lambda: pr.e_projection(UNIFORM, pr.Affine([1, 1], 1, "masses")), "alpha_projection"),
        (
            lambda: pr.e_projection(UNIFORM, pr.Intersection(pr.HalfSpace([1, 0], 0, "e"))),
            "not convex",
        ),
        (lambda: pr.m_projection(UNIFORM, pr.Curved(hardy_weinberg, [2], "m")), "start is"),
        (
            lambda: pr.e_projection(
                UNIFORM,
                pr.Intersection(pr.HalfSpace([1, 0], 0.2, "m"), pr.HalfSpace([-1, 0], -0.3, "m")),
            ),
            "no point",
        ),
        (
            lambda: pr.e_projection(
                UNIFORM,
                pr.Intersection(pr.HalfSpace([0, -1], -0.6, "m"), pr.HalfSpace([-1, 0], -0.6, "m")),
            ),
            "no point",
        ),
        (
            lambda: pr.m_projection(
                UNIFORM,
                pr.Intersection(*[pr.HalfSpace(n, -1, "e") for n in ([1, 0], [0, 1], [-1, -1])]),
            ),
            "no point",
        ),
    ],
)
def test_problems_without_a_solution(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def categorical(*probabilities):
    return f.Categorical(probabilities=probabilities)


def in_the_plane(point, onto):
    return pr.project(point, onto, argument="first", manifold=m.Euclidean(len(point)))


def test_the_foot_is_on_the_set_when_the_other_coordinates_cannot_tell():
    found = pr.m_projection(categorical(0.02, 0.01, 0.97), pr.Affine([1, 4], -30, "e"))
    assert_allclose([found.point.natural @ [1, 4], found.divergence], [-30, 0.39980], rtol=2e-5)
    found = pr.m_projection(categorical(0.2, 0.3, 0.5), pr.Affine([1, 0], -40, "e"))
    assert_allclose(found.point.natural, [-40, 0], atol=1e-12)
    found = pr.e_projection(f.Gamma(shape=3, rate=1), pr.Affine([0, 1], 1e10, "m"))
    assert_allclose([found.point.shape, found.point.rate], [3, 3e-10], rtol=1e-12)
    assert_allclose(
        pr.e_projection(UNIFORM, pr.Affine([1, 0], 1e-14, "m")).point.probabilities[1], 1e-14
    )
    found = pr.m_projection(f.Normal(mean=1e5, variance=1), pr.Affine([1, 0], 1, "e"))
    assert_allclose(found.point.variance, 99999.5, rtol=1e-9)
    found = pr.alpha_projection(
        [1e-6, 0.5, 0.499999], pr.Affine([1, 0, 0], 0.5, "masses"), -5, simplex=True
    )
    assert_allclose(found.point, [0.5, 0.25, 0.25], atol=1e-6)
    p = np.array([0.5, 0.3, 0.2])  # here the divergence is flat to within its rounding
    found = pr.alpha_projection(p, pr.Affine([1, 1, 1], 100, "masses"), -20)
    assert_allclose(
        [found.point.sum(), found.divergence],
        [100, ig.alpha_divergence(p, 100 * p, -20)],
        rtol=1e-14,
    )


def test_an_alpha_projection_is_on_its_set_or_refused(rng):
    solved = 0
    for _ in range(150):
        p, other = rng.dirichlet([0.3] * 4, 2) * 0.999996 + 1e-6
        normal = rng.normal(size=4)
        with suppress(ValueError):
            onto = pr.Affine(normal, normal @ other, "masses")
            foot = pr.alpha_projection(p, onto, rng.uniform(-6, 6), simplex=True).point
            solved += 1
            assert_allclose([foot.sum(), foot @ normal], [1, normal @ other], atol=1e-9)
    assert solved >= 145


def test_nearly_parallel_constraints():
    assert_allclose(
        in_the_plane([3, 0], pr.Affine([[1, 1], [1, 1 + 1e-7]], [1, 1 + 1e-7], "m")).point,
        [0, 1],
        atol=1e-8,
    )
    assert_allclose(
        in_the_plane([3, 5, 1], pr.Span([0, 0, 0], [[1, 1, 0], [1, 1 + 1e-8, 0]], "m")).point,
        [3, 5, 0],
    )
    wedge = pr.Intersection(*[pr.HalfSpace([sign, 1e-5], -1, "m") for sign in (1, -1)])
    assert_allclose(in_the_plane([0, 0], wedge).point, [0, -1e5], atol=1e-3)
    nested = pr.Intersection(pr.HalfSpace([0, 1], 0.1001, "m"), pr.HalfSpace([0, 1], 0.1, "m"))
    assert_allclose(pr.e_projection(UNIFORM, nested).point.probabilities, [0.45, 0.45, 0.1])
    with pytest.raises(ValueError, match="agree with the other"):
        pr.Affine([[1, 0], [0, 1], [0, 1]], [1e10, 1, 2], "m")
    with pytest.raises(ValueError, match="no point"):
        in_the_plane(
            [0, 1e12], pr.Intersection(*[pr.HalfSpace([sign, 0], -1, "m") for sign in (1, -1)])
        )
    with pytest.raises(ValueError, match="no point"):
        pr.e_projection(
            UNIFORM,
            pr.Intersection(
                pr.HalfSpace([1, 0], 0.3, "m"),
                pr.HalfSpace([0, 1], 0.3, "m"),
                pr.HalfSpace([-1, -1], -0.7, "m"),
            ),
        )


def test_an_impossible_reference_outcome():
    p = categorical(0, 0.5, 0.5)
    assert_allclose(
        pr.e_projection(p, pr.HalfSpace([1, 0], 0.9, "m")).point.probabilities, [0, 0.5, 0.5]
    )
    assert_allclose(
        pr.e_projection(p, pr.Affine([1, 0], 0.3, "m")).point.probabilities, [0, 0.3, 0.7]
    )
    with pytest.raises(ValueError, match=r"No foot|be finite"):
        pr.e_projection(p, pr.Affine([1, 1], 0.5, "m"))


def test_a_stationary_start_is_not_taken_for_a_minimum():
    circle = pr.Curved(lambda u: np.hstack([np.cos(u), np.sin(u)]), [0], "natural")
    assert_allclose(in_the_plane([-2, 0], circle).divergence, 0.5)


def test_options():
    onto = pr.Affine([1, 0], 0.9, "m")
    with pytest.warns(ig.ConvergenceWarning):
        assert not pr.e_projection(UNIFORM, onto, max_iter=2).converged
    with pytest.raises(TypeError, match="tol is neither"):
        pr.e_projection(UNIFORM, onto, tol=1)
    ball = pr.Ball(f.Binomial(n=100, probability=0.5), 0.1, argument="first")
    with pytest.raises(TypeError, match="another manifold"):
        pr.e_projection(f.Binomial(n=10, probability=0.9), ball)
