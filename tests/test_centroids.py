"""Centroids, bisectors, Voronoi cells and enclosing balls."""

import numpy as np
import pytest
from catalogue import EXPONENTIAL, over
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special
from test_projections import divergence, either_argument, on_manifolds

import infogeo as ig
from infogeo import families as f
from infogeo import projections as pr

P, Q = [0.1, 0.2, 0.7], [0.5, 0.4, 0.1]


def test_known_values():
    assert_allclose(
        pr.centroid([P, Q], divergence="jensen_shannon").point,
        [0.2958147, 0.3253744, 0.3788109],
        atol=5e-8,
    )
    assert_allclose(
        pr.centroid([P, Q], divergence="jeffreys").point,
        [0.2953942, 0.3330839, 0.3715218],
        atol=5e-8,
    )
    assert_allclose(pr.centroid([P, Q], [3, 1]).point, np.average([P, Q], 0, [3, 1]))
    geometric = np.sqrt(np.multiply(P, Q))
    assert_allclose(pr.centroid([P, Q], argument="first").point, geometric / geometric.sum())


@on_manifolds
@pytest.mark.parametrize("kind", ["first", "second", "jeffreys", "jensen", "dual jensen"])
def test_no_nearby_point_does_better(M, draw, kind, rng):
    points, weights = draw(rng, 10).reshape(2, 5, -1), rng.dirichlet([1] * 5, 2)
    options, between = {
        "first": ({"argument": "first"}, lambda c: M.bregman_divergence(c, points)),
        "second": ({}, lambda c: M.bregman_divergence(points, c)),
        "jeffreys": ({"divergence": "jeffreys"}, lambda c: M.symmetrized_divergence(points, c)),
        "jensen": (
            {"divergence": "jensen", "skew": 0.3},
            lambda c: M.jensen_divergence(points, c, 0.3),
        ),
        "dual jensen": (
            {"divergence": "jensen", "flat": "expectation"},
            lambda c: M.dual.jensen_divergence(M.to_expectation(points), M.to_expectation(c)),
        ),
    }[kind]
    found = pr.centroid(points, 7 * weights, manifold=M, **options)
    assert found.converged
    assert_allclose(found.divergence, np.vecdot(weights, between(found.point[:, None])))
    nudges = 1e-4 * np.eye(M.dim)[:, None, None]
    up, down = (
        np.vecdot(weights, between(found.point[:, None] + n)) - found.divergence
        for n in (nudges, -nudges)
    )
    assert (np.abs(up - down) < 0.01 * (up + down)).all()


@over(EXPONENTIAL)
def test_centroids_of_members_are_means(make, rng):
    p, weights = make(rng, (2, 5)), np.array([0.1, 0, 0.2, 0.3, 0.4])
    assert_allclose(pr.centroid(p, weights).point.expectation, weights @ p.expectation, rtol=1e-9)
    found = pr.centroid(p, weights, argument="first")
    assert_allclose(found.point.natural, weights @ p.natural, rtol=1e-9)
    assert_allclose(found.divergence, found.point[:, None].kl_divergence(p) @ weights)


def test_members_far_from_the_origin():
    found = pr.centroid([f.Normal(mean=1e9 + shift, variance=1) for shift in (-1, 0, 1)])
    assert_allclose(found.point.variance, 5 / 3, rtol=1e-12)


@pytest.mark.parametrize("kind", ["jeffreys", "jensen_shannon"])
def test_histograms_agree_with_scipy(kind, rng):
    rows, weights = rng.dirichlet([0.7] * 4, 6), rng.dirichlet([1] * 6)
    function = getattr(ig, f"{kind}_divergence")
    best = optimize.minimize(
        lambda u: weights @ function(rows, special.softmax(u), axis=1), np.zeros(4), tol=1e-9
    )
    found = pr.centroid(np.pad(rows, [(0, 0), (1, 0)]), weights, kind)
    assert_allclose(found.point, np.append(0, special.softmax(best.x)), atol=1e-6)
    assert_allclose(found.divergence, best.fun)


def test_sparse_and_lopsided_histograms(rng):
    rows = (
        rng.dirichlet([0.02] * 30, (200, 7)) * (rng.random((200, 7, 30)) < 0.5)
        + 1e-9 * np.eye(30)[:7]
    )
    rows /= rows.sum(axis=-1, keepdims=True)
    weights = rng.dirichlet([0.3] * 7, 200)
    found = pr.centroid(rows, weights, "jensen_shannon")
    slopes = np.einsum(
        "bn,bnk->bk", weights, np.log1p(rows / np.maximum(found.point, 1e-200)[:, None])
    )
    spread = np.where(found.point > 1e-200, slopes - np.vecdot(found.point, slopes)[:, None], 0)
    assert_allclose(spread, 0, atol=1e-10)
    assert pr.centroid((rows + 1e-100) / (1 + 3e-99), weights, "jeffreys").converged
    assert_allclose(pr.centroid(np.eye(3), divergence="jensen_shannon").point, 1 / 3)


@on_manifolds
@either_argument
def test_bisectors_and_cells(M, draw, argument, rng):
    points, sites = draw(rng, 40), draw(rng, 3)
    distances = divergence(M, points[:, None], sites, argument)
    assert_array_equal(
        pr.voronoi_cells(points, sites, argument=argument, manifold=M), distances.argmin(axis=1)
    )
    half = pr.bisector(*sites[:2], argument=argument, manifold=M)
    coordinates = points if argument == "first" else M.to_expectation(points)
    assert_allclose(
        coordinates @ half.normal - half.bound, distances[:, 0] - distances[:, 1], atol=1e-8
    )
    ball = pr.Ball(sites[0], np.median(distances[:, 0]), argument=argument, manifold=M)
    assert_array_equal(ball.contains(points), distances[:, 0] <= ball.radius)


def test_the_chernoff_point_is_on_the_bisector():
    p, q = f.Gamma(shape=2, rate=1), f.Gamma(shape=7, rate=2)
    foot = pr.e_projection(p, pr.bisector(p, q, argument="first").boundary).point
    assert_allclose(foot.natural, ig.chernoff_information(p, q).point.natural)
    sites = f.Poisson(rate=[0, 5])
    assert pr.voronoi_cells(f.Poisson(rate=[[0, 1e-9]]), sites, argument="first").tolist() == [
        [0, 1]
    ]
    assert pr.voronoi_cells(f.Poisson(rate=1), sites[:1], argument="first") == -1


@on_manifolds
@either_argument
@pytest.mark.parametrize("count", [1, 2, 60])
def test_the_enclosing_ball_is_certified(M, draw, argument, count, rng):
    points = draw(rng, count)
    found = pr.enclosing_ball(
        points, argument=argument, manifold=M, tol=1e-7 if count == 60 else 1e-8
    )
    assert found.ball.contains(points).all()
    # No centre can beat the centroid's mean divergence, under any weights.
    other = "second" if argument == "first" else "first"
    floor = pr.centroid(points, found.weights, argument=other, manifold=M).divergence
    assert_allclose(found.ball.radius - found.gap, floor, rtol=1e-7, atol=1e-15)
    assert found.gap <= 2e-7 * found.ball.radius + 1e-15


def test_the_enclosing_ball_of_a_channel_is_its_capacity(rng):
    erasure = f.Categorical(probabilities=[[0.25, 0.75, 0], [0.25, 0, 0.75], [0.5, 0.25, 0.25]])
    assert_allclose(pr.enclosing_ball(erasure, argument="first").ball.radius, 0.75 * np.log(2))
    cloud = rng.normal(size=(20000, 20))
    found = pr.enclosing_ball(cloud, argument="first", manifold=ig.manifolds.Euclidean(20))
    assert found.gap < 1e-9 * found.ball.radius


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: pr.centroid([[1, 0], [0.5, 0.5]], divergence="jeffreys"),
            "Outcome 1 is impossible",
        ),
        (lambda: pr.centroid([[1, 0], [0, 1]], argument="first"), "no mass in common"),
        (lambda: pr.centroid([P, Q], [0, 0]), "positive sum"),
        (lambda: pr.centroid([P, Q], [1, -1]), r"weights\[1\]"),
        (lambda: pr.centroid([P, Q], [1, 1, 1]), "weights has shape"),
        (lambda: pr.centroid([[1, 2], [3, 4]]), "sum to 1"),
        (lambda: pr.centroid(P), "at least one point"),
        (lambda: pr.centroid([P, Q], divergence="left"), "divergence is 'left'"),
        (
            lambda: pr.centroid(f.Poisson(rate=[1, 2]), divergence="jensen_shannon"),
            "probability vectors",
        ),
        (
            lambda: pr.bisector(f.Poisson(rate=1), f.Poisson(rate=1), argument="first"),
            "two different",
        ),
    ],
)
def test_problems_without_a_solution(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_neither_an_offset_nor_a_neighbour_in_the_batch_matters():
    near, far = (f.Normal(mean=[offset, offset + 2], variance=1) for offset in (0, 1e8))
    for kind in "jeffreys", "jensen":
        assert_allclose(*[pr.centroid(p, divergence=kind).point.variance for p in (near, far)])
    assert_allclose(*[pr.enclosing_ball(p, argument="first").ball.radius for p in (near, far)])
    M, masses = ig.manifolds.BetaMeasures(1, 0), np.array([[[1e-12], [9e-12]], [[1e6], [1e6]]])
    assert_allclose(
        *[
            pr.centroid(x, divergence="jensen", manifold=M).point.flat[0]
            for x in (masses, masses[0])
        ]
    )


def test_an_impossible_reference_outcome():
    rows = np.array([[0, 0.5, 0.5], [0, 0.2, 0.8]])
    assert_allclose(
        *[pr.centroid(x, divergence="jensen").point[-2:] for x in (rows, rows[:, 1:])], rtol=1e-8
    )
    balls = [
        pr.enclosing_ball(f.Categorical(probabilities=x), argument="first")
        for x in (rows, rows[:, 1:])
    ]
    assert_allclose(*[each.ball.radius for each in balls])


def test_jeffreys_ignores_a_point_on_an_edge_that_has_no_weight():
    found = pr.centroid(f.Poisson(rate=[0, 1, 4]), [0, 1, 1], "jeffreys")
    assert_allclose(found.point.rate, 2.5 / special.lambertw(np.e * 2.5 / 2).real)
    with pytest.raises(ValueError, match=r"points\[0\].*edge"):
        pr.centroid(f.Poisson(rate=[0, 1, 4]), divergence="jeffreys")


@either_argument
@pytest.mark.parametrize("variance", [1, 1e-13, 1e-20])
@pytest.mark.parametrize("mean", [0, 1, 1e8])
def test_voronoi_cells_of_sites_that_coordinates_cannot_tell_apart(argument, variance, mean, rng):
    sites = f.Normal(mean=mean, variance=variance * (1 + 1e-4 * rng.permutation(9)))
    points = f.Normal(mean=mean, variance=rng.uniform(0.999, 1.002, (50, 1)))
    table = points.kl_divergence(sites) if argument == "first" else sites.kl_divergence(points)
    assert_array_equal(pr.voronoi_cells(points[:, 0], sites, argument=argument), table.argmin(1))


@either_argument
@pytest.mark.parametrize("site_zeros", [0, 0.2])
def test_voronoi_cells_on_the_edges(argument, site_zeros, rng):
    def draw(count, zeros):
        masses = rng.random((count, 4)) * (rng.random((count, 4)) >= zeros)
        masses[:, 2] += 0.1
        return masses / masses.sum(axis=1, keepdims=True)

    p, q = draw(300, 0.2), draw(12, site_zeros)
    table = special.rel_entr(*((p[:, None], q) if argument == "first" else (q, p[:, None]))).sum(2)
    points, sites = (f.Categorical(probabilities=each) for each in (p, q))
    expected = np.where(table.min(axis=1) < np.inf, table.argmin(axis=1), -1)
    assert_array_equal(pr.voronoi_cells(points, sites, argument=argument), expected)
