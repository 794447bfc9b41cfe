"""What is drawn, against formulas written out here."""

import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr

import infogeo as ig
from infogeo import families as f
from infogeo import manifolds, plot, projections
from infogeo.learning import FittedMixture

plt.switch_backend("Agg")

P, Q = np.array([0.7, 0.2, 0.1]), np.array([0.05, 0.25, 0.7])
SITES = np.array([P, Q, [0.15, 0.75, 0.1], [0.35, 0.3, 0.35], [0.45, 0.05, 0.5]])
NORMALS = np.array([[-1, 0.5], [2, 1], [0, 3], [1, 0.3], [0.5, 1.2]])
ARGUMENTS = pytest.mark.parametrize("argument", ["first", "second"])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def vertices(line):
    xy = line.get_xydata()
    xy = xy[~np.isnan(xy).any(axis=1)]
    assert len(xy)
    return xy


def probabilities(xy, coordinates="triangle"):
    x, y = np.transpose(xy)
    if coordinates == "natural":
        masses = np.exp(np.stack([0 * x, x, y], -1) - np.maximum(np.maximum(x, y), 0)[..., None])
        return masses / masses.sum(axis=-1, keepdims=True)
    if coordinates == "triangle":
        x, y = x - y / np.sqrt(3), 2 * y / np.sqrt(3)
    return np.maximum(np.stack([1 - x - y, x, y], axis=-1), 0)


def normals(rows):
    return f.Normal(mean=rows[..., 0], variance=rows[..., 1])


def moments(xy, coordinates):
    """The means and variances of the normals at these places."""
    x, y = xy.T
    if coordinates == "natural":
        return np.stack([-x / (2 * y), -1 / (2 * y)], axis=-1)
    return xy if coordinates == "usual" else np.stack([x, y - x**2], axis=-1)


def kl(p, q):
    return rel_entr(p, q).sum(axis=-1)


def normal_kl(p, q):
    ratio = p[..., 1] / q[..., 1]
    return (ratio - 1 - np.log(ratio) + (p[..., 0] - q[..., 0]) ** 2 / q[..., 1]) / 2


def itakura_saito(p, q):
    return np.sum(p / q - np.log(p / q) - 1, axis=-1)


def ordered(divergence, free, fixed, argument):
    return divergence(free, fixed) if argument == "first" else divergence(fixed, free)


def assert_straight(points):
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    assert spread[1] < 1e-9 * spread[0]


def right_angles(ax):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == "right angle"]


@pytest.mark.parametrize("coordinates", ["triangle", "natural", "expectation"])
@pytest.mark.parametrize(
    ("given", "power"),
    [({"kind": "m"}, 1), ({"kind": "e"}, 0), ({}, 0.5), ({"alpha": 0.5}, 0.25), ({"alpha": 3}, -1)],
)
def test_geodesics_of_the_simplex_are_planar_in_a_power(ax, coordinates, given, power):
    assert plot.geodesic(P, Q, **given, ax=plot.simplex(coordinates, ax=ax)) is ax
    path = probabilities(vertices(ax.lines[0]), coordinates)
    assert_allclose(path[[0, -1]], [P, Q], atol=1e-14)
    if power:
        assert_allclose(path**power @ np.cross(P**power, Q**power), 0, atol=1e-11)
    else:
        assert_straight(np.log(path[:, 1:] / path[:, :1]))


def test_geodesics_reach_edges_and_pair_up(ax):
    plot.geodesic([0, 0.5, 0.5], [[1, 0, 0], [0, 1, 0]], "m", ax=ax)
    xy = ax.lines[0].get_xydata()
    [gap] = np.flatnonzero(np.isnan(xy[:, 0]))
    assert_allclose(probabilities(xy[[gap - 1, -1]]), np.eye(3)[:2], atol=1e-15)


@pytest.mark.parametrize("alpha", [0, 0.5, -0.5, -3])
@pytest.mark.parametrize("ends", [NORMALS[:2], [[0, 1], [100, 0.01]]], ids=["near", "far"])
def test_geodesics_of_normals_are_parabolas(ax, alpha, ends):
    """The variance is a parabola in the mean, whose leading term is -(1 - alpha)/2."""
    plot.geodesic(*normals(np.array(ends)), alpha=alpha, ax=ax)
    path = vertices(ax.lines[0])
    assert_allclose(path[[0, -1]], ends, atol=1e-10)
    fit = np.polynomial.Polynomial.fit(*path.T, 2)
    assert_allclose(fit(path[:, 0]), path[:, 1], atol=1e-6 * path[:, 1].max())
    assert fit.convert().coef[2] == pytest.approx(-(1 - alpha) / 2, rel=1e-6)


def test_a_geodesic_of_normals_is_refused_only_if_its_parabola_leaves_them(ax):
    plot.geodesic(*f.Normal(mean=[-0.99, 0.99], variance=1), alpha=3, ax=ax)
    assert vertices(ax.lines[0])[:, 1].min() == pytest.approx(1 - 0.99**2, abs=1e-3)
    with pytest.raises(ValueError, match="may leave the space"):
        plot.geodesic(*f.Normal(mean=[-1.01, 1.01], variance=1), alpha=3, ax=ax)


@pytest.mark.parametrize("sign", [1, -1])
def test_alpha_geodesics_of_a_given_potential_and_its_dual(ax, sign):
    """Burg's entropy is its own conjugate, and its alpha-geodesics are straight in a power."""
    burg = manifolds.BregmanManifold.from_potential(lambda x: -np.log(x).sum(axis=-1), dim=2)
    plot.chart(burg if sign > 0 else burg.dual, ax=ax)
    plot.geodesic(*sign * np.array([[1, 4], [9, 1]]), alpha=sign / 2, ax=ax)
    assert_allclose(np.sqrt(sign * vertices(ax.lines[-1])) @ [1, 2], 5, atol=1e-7)


def test_geodesics_of_cauchy_are_semicircles(ax):
    plot.geodesic(*f.Cauchy(location=[-3, 4], scale=[4, 3]), ax=ax)
    assert_allclose(np.hypot(*vertices(ax.lines[0]).T), 5)


def test_geodesics_on_a_manifold(ax):
    """Here θ is the masses and is m-flat, and the metric is flat in their square roots."""
    plot.chart(manifolds.BetaMeasures(2, 0), ax=ax)
    for kind, flat in ("m", np.array), ("e", np.log), ("expectation", np.log):
        assert_straight(flat(vertices(plot.geodesic([1, 4], [3, 1], kind, ax=ax).lines[-1])))
    roots = np.sqrt(vertices(plot.geodesic([1, 4], [9, 1], ax=ax).lines[-1]))
    assert_allclose(roots @ [1, 2], 5, atol=1e-7)


@ARGUMENTS
@pytest.mark.parametrize("coordinates", ["usual", "natural", "expectation"])
def test_balls_of_normals(ax, coordinates, argument):
    plot.chart(f.Normal, coordinates, ax=ax)
    plot.ball(normals(NORMALS[0]), 0.7, argument=argument, ax=ax)
    xy = ax.lines[0].get_xydata()
    assert_allclose(ordered(normal_kl, moments(xy, coordinates), NORMALS[0], argument), 0.7)
    assert_allclose(xy[0], xy[-1])
    assert all(ax.viewLim.contains(*point) for point in xy)
    assert np.abs(np.diff(xy, axis=0) / ax.viewLim.size).max() < 0.01


@pytest.mark.parametrize(
    ("centre", "argument"), [(P, "first"), ([0, 0.3, 0.7], "second"), ([0.5, 0.5, 0], "second")]
)
def test_balls_that_the_edge_cuts(ax, rng, centre, argument):
    plot.ball(centre, 0.5, argument=argument, fill=True, ax=ax)
    outline = probabilities(vertices(ax.lines[0]))
    assert_allclose(ordered(kl, outline, centre, argument), 0.5, rtol=1e-5)
    assert outline.min() < 1e-5
    xy = rng.dirichlet([1, 1, 1], 500)[:, 1:] @ [[1, 0], [0.5, np.sqrt(0.75)]]
    excess = ordered(kl, probabilities(xy), centre, argument) - 0.5
    shaded = ax.patches[-1].get_path().contains_points(xy)
    assert (shaded == (excess < 0))[np.abs(excess) > 0.005].all()


def test_theta_on_the_simplex_has_the_reversed_divergence(ax):
    plot.ball(np.log(P[1:] / P[0]), 0.2, argument="first", ax=plot.simplex(ax=ax))
    assert_allclose(kl(P, probabilities(vertices(ax.lines[0]))), 0.2)


@ARGUMENTS
def test_a_potential_of_ones_own(ax, argument):
    burg = manifolds.BregmanManifold.from_potential(
        lambda x: -np.log(x).sum(axis=-1), lambda x: -1 / x, dim=2
    )
    plot.ball([1, 2], 0.3, argument=argument, ax=plot.chart(burg, ax=ax))
    assert_allclose(ordered(itakura_saito, vertices(ax.lines[0]), np.array([1, 2]), argument), 0.3)
    if argument == "second":
        with pytest.raises(ValueError, match="too slow to shade"):
            plot.voronoi([[1, 2], [2, 1]], argument=argument, fill=True, ax=ax)


@ARGUMENTS
def test_bisectors_run_from_edge_to_edge(ax, argument):
    path = probabilities(vertices(plot.bisector(P, Q, argument=argument, ax=ax).lines[0]))
    assert path[[0, -1]].min(axis=1).max() < 1e-4
    path = path[path.min(axis=1) > 1e-6]
    assert_allclose(ordered(kl, path, P, argument), ordered(kl, path, Q, argument))


@pytest.mark.parametrize(
    ("sites", "argument"),
    [
        (SITES, "first"),
        (SITES, "second"),
        (np.array([[0, 0.3, 0.7], [0.6, 0.4, 0], [0, 1, 0], [0.3, 0.3, 0.4]]), "second"),
        (NORMALS, "first"),
        (NORMALS, "second"),
    ],
)
def test_voronoi_cells(ax, rng, sites, argument):
    if sites is NORMALS:
        plot.voronoi(normals(sites), argument=argument, ax=ax)
        divergence, read, xy = normal_kl, np.array, rng.uniform([-3, 0.01], [4, 5], (1000, 2))
    else:
        plot.voronoi(sites, argument=argument, ax=ax)
        divergence, read = kl, probabilities
        xy = rng.dirichlet([1, 1, 1], 1000)[:, 1:] @ [[1, 0], [0.5, np.sqrt(0.75)]]
    edges = read(vertices(ax.lines[0]))
    edges = edges[(edges[:, 1:].min(axis=1) > 1e-4) & (np.abs(edges).min(axis=1) > 1e-4)]
    nearest = np.sort(ordered(divergence, edges[:, None], sites, argument))
    assert_allclose(nearest[:, 0], nearest[:, 1], rtol=1e-6)
    apart = ordered(divergence, read(xy)[:, None], sites, argument)
    clear = np.diff(np.sort(apart))[:, 0] > 0.01
    for i, cell in enumerate(ax.patches[-len(sites) :]):
        assert (cell.get_path().contains_points(xy) == (apart.argmin(axis=1) == i))[clear].all()


@pytest.mark.parametrize("coordinates", ["triangle", "natural", "expectation"])
def test_small_ellipses_are_balls_of_the_simplex(ax, coordinates):
    plot.tissot(P, 1e-4, ax=plot.simplex(coordinates, ax=ax))
    assert_allclose(2 * kl(P, probabilities(vertices(ax.lines[0]), coordinates)), 1e-8, rtol=1e-3)


@pytest.mark.parametrize("coordinates", ["usual", "natural", "expectation"])
def test_small_ellipses_are_balls_of_normals(ax, coordinates):
    plot.tissot(normals(NORMALS[0]), 1e-4, ax=plot.chart(f.Normal, coordinates, ax=ax))
    found = moments(vertices(ax.lines[0]), coordinates)
    assert_allclose(2 * normal_kl(NORMALS[0], found), 1e-8, rtol=1e-3)


def test_ellipses_cover_the_part_of_the_view_that_is_in_the_space(ax):
    plot.chart(f.Normal, ax=ax).set(xlim=(0, 8), ylim=(-4, 4))
    xy = vertices(plot.tissot(ax=ax).lines[0])
    assert xy[:, 1].min() > 0
    assert len(np.unique(np.floor(xy), axis=0)) == 32


def test_an_e_projection_and_its_right_angle(ax):
    plot.projection(P, projections.Affine([1, 2], 1.3, "m"), "e", ax=ax)
    path, boundary = (probabilities(vertices(line)) for line in ax.lines[:2])
    foot = path[-1]
    assert_allclose(path[0], P)
    assert_straight(np.log(path[:, 1:] / path[:, :1]))
    assert_allclose(boundary @ [0, 1, 2], 1.3)
    assert_allclose(kl(boundary, P), kl(boundary, foot) + kl(foot, P))  # Pythagoras
    [mark] = right_angles(ax)
    along, _, across = probabilities(mark) - foot
    assert abs(np.sum(along * across / foot)) < 1e-12
    assert across @ [0, 1, 2] == pytest.approx(0, abs=1e-8)


def test_an_m_projection_on_a_curved_model(ax):
    model = projections.Curved(lambda u: np.hstack([u, 2 * u**2]), [1], "expectation")
    plot.projection(f.Normal(mean=1, variance=5), model, argument="second", extent=(1, 3), ax=ax)
    assert_allclose(vertices(ax.lines[0])[[0, -1]], [[1, 5], [2, 4]])
    means, variances = vertices(ax.lines[1]).T
    assert_allclose(variances, means**2)
    assert_allclose(means[[0, -1]], [1, 3])
    across = right_angles(ax)[0][2] - [2, 4]
    assert across[1] / across[0] == pytest.approx(4)


@pytest.mark.parametrize(("point", "marks"), [([0.2, 0.6, 0.2], 0), ([0.1, 0.2, 0.7], 1), (Q, 1)])
def test_a_foot_at_a_corner_has_no_right_angle(ax, point, marks):
    limits = projections.HalfSpace([1, 0], 0.1, "m"), projections.HalfSpace([0, -1], -0.6, "m")
    plot.projection(point, projections.Intersection(*limits), "e", ax=ax)
    assert len(right_angles(ax)) == marks


def test_a_projection_on_a_ball(ax):
    ball = projections.Ball(f.Categorical(probabilities=Q), 0.1, argument="first")
    plot.projection(P, ball, "e", ax=ax)
    outline, foot = probabilities(vertices(ax.lines[1])), probabilities(vertices(ax.lines[0]))[-1]
    assert_allclose(kl(np.vstack([outline, foot]), Q), 0.1, rtol=1e-5)
    assert kl(foot, P) == pytest.approx(kl(outline, P).min(), abs=1e-4)


@pytest.mark.parametrize("q", [Q, np.array([0, 0.3, 0.7])])
def test_the_chernoff_point(ax, q):
    best = minimize_scalar(lambda a: np.sum(P**a * q ** (1 - a)), bounds=(0, 1))
    [point] = probabilities(vertices(plot.chernoff(P, q, ax=ax).lines[2]))
    assert_allclose(point, P**best.x * q ** (1 - best.x) / best.fun, atol=1e-4)
    assert len(right_angles(ax)) == q.all()


def test_the_chernoff_point_of_a_manifold(ax):
    ends = np.array([[1.0, 4], [3, 1]])
    plot.chernoff(*ends, ax=plot.chart(manifolds.BetaMeasures(2, -1), ax=ax))
    assert_straight(np.vstack([ends, vertices(ax.lines[2])]))
    for xy in vertices(ax.lines[2]), vertices(ax.lines[3]):
        assert_allclose(itakura_saito(ends[0], xy), itakura_saito(ends[1], xy), rtol=1e-6)


@pytest.mark.parametrize(
    ("components", "density"),
    [
        (f.Normal(mean=[0, 5], variance=[1, 4]), stats.norm([0, 5], [1, 2]).pdf),
        (f.Poisson(rate=[2, 9]), stats.poisson([2, 9]).pmf),
    ],
)
def test_a_mixture_over_a_histogram(ax, components, density):
    model = FittedMixture([0.3, 0.7], components)
    data = model.sample(400, rng=0)
    plot.mixture(model, np.append(data, np.nan), ax=ax)
    x, total = ax.lines[0].get_data()
    parts = density(x[:, None]) * [0.3, 0.7]
    assert_allclose(total, parts.sum(axis=1))
    assert_allclose([line.get_ydata() for line in ax.lines[1:]], parts.T)
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights * np.diff(edges) * 400, np.histogram(data, edges)[0])
    if isinstance(components, f.Poisson):
        assert_allclose(edges, np.arange(data.min(), data.max() + 2) - 0.5)


def test_a_mixture_in_the_plane(ax):
    means, covariances = [[0, 0], [90, 9]], [[[1, 0.5], [0.5, 1]], [[40, 0], [0, 2]]]
    model = FittedMixture([0.5, 0.5], f.MultivariateNormal(mean=means, covariance=covariances))
    X = model.sample(300, rng=0)
    plot.mixture(model, X, ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), X[X[:, 0] < 30])
    for contours, mean, covariance in zip(ax.collections, means, covariances, strict=True):
        for path, mass in zip(contours.get_paths(), [0.9, 0.5], strict=True):
            away = path.vertices - mean
            squares = np.vecdot(away @ np.linalg.inv(covariance), away)
            assert_allclose(stats.chi2(2).cdf(squares), mass, atol=0.01)


def test_convergence(ax):
    spins = ig.graphical.SpinModel([0.1, 0.2, -0.3], [[0, 1], [1, 2], [0, 2]], [0.5, 0.6, -0.4])
    for result, name, scale in [
        (ig.graphical.belief_propagation(spins), "residual", "log"),
        (ig.graphical.cccp(spins), "objective", "linear"),
        (ig.learning.nmf([[1, 2], [4, 3]], 1, rng=0), "objective", "linear"),
    ]:
        ax.clear()
        x, y = plot.convergence(result, ax=ax).lines[0].get_data()
        assert (x[0], x[-1], ax.get_ylabel(), ax.get_yscale()) == (1, result.n_iter, name, scale)
        assert_allclose(y, result.history)
        gaps = plot.convergence(result, gap=True, ax=ax).lines[1].get_ydata()
        assert_allclose(gaps, np.abs(y - y[-1])[:-1])
    for result in ig.graphical.exact(spins), ig.chernoff_information(P, Q):
        assert "no history" in plot.convergence(result, ax=ax).texts[-1].get_text()


def test_labels_stay_text():
    text = r"$\nonsense{$"  # as mathtext it cannot be drawn
    figure = Figure()
    a, b = figure.subplots(2)
    plot.points(P, text, label=text, ax=plot.simplex(labels=[text] * 3, ax=a)).legend()
    plot.chart(f.Normal, labels=[text, text], ax=b)
    figure.draw_without_rendering()
    assert [each.get_text() for each in a.texts] == [text] * 4


def test_the_current_axes_remembers_its_chart_until_it_is_cleared():
    figure, ax = plt.subplots()
    plt.close(plt.figure())
    assert plot.simplex("expectation") is ax
    plot.geodesic(P, Q, "m", c="red", lw=3)
    assert (ax.lines[0].get_color(), ax.lines[0].get_linewidth()) == ("red", 3)
    plt.close(figure)
    for each in ax, pickle.loads(pickle.dumps(figure)).axes[0]:
        assert_allclose(vertices(plot.points(P, ax=each).lines[-1]), [P[1:]])
    ax.clear()
    assert plot.points(f.Gamma(shape=2, rate=1), ax=ax).get_xlabel() == "shape"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda ax: plot.chart(f.Poisson, ax=ax), "dimension 1, but a picture needs 2"),
        (lambda ax: plot.chart(manifolds.Simplex(4), ax=ax), "dimension 3"),
        (lambda ax: plot.chart(f.Normal, "triangle", ax=ax), "coordinates is 'triangle'"),
        (lambda ax: plot.points([1, 2], ax=ax), r"first call plot.chart\(manifold\)"),
        (lambda ax: plot.points([0.5, 0.6, 0.1], ax=ax), "sum to 1"),
        (lambda ax: plot.points([1, 0, 0], ax=plot.simplex("natural", ax=ax)), "finite in the"),
        (lambda ax: plot.points(P, ax=plot.chart(f.Normal, ax=ax)), "must be members of Normal"),
        (lambda ax: plot.points(normals(NORMALS), ax=plot.simplex(ax=ax)), "this Axes shows"),
        (
            lambda ax: plot.points([1, -1], ax=plot.chart(manifolds.BetaMeasures(2, 0), ax=ax)),
            "non-negative",
        ),
        (lambda ax: plot.points(SITES, ["one"], ax=ax), "labels has 1 entries"),
        (lambda ax: plot.geodesic(P, Q, "e", alpha=1, ax=ax), "not both"),
        (lambda ax: plot.geodesic(SITES, SITES[:2], ax=ax), "do not pair"),
        (lambda ax: plot.geodesic([1, 0, 0], [0, 1, 0], "e", ax=ax), "share no outcome"),
        (lambda ax: plot.ball(P, -1, argument="first", ax=ax), "radius is -1"),
        (lambda ax: plot.ball(P, 1, argument="left", ax=ax), "argument is 'left'"),
        (lambda ax: plot.ball([0, 0.5, 0.5], 1, argument="first", ax=ax), "infinitely far"),
        (lambda ax: plot.ball(f.Cauchy(location=0, scale=1), 1, argument="first", ax=ax), "flat"),
        (lambda ax: plot.voronoi([P, Q, P], argument="first", ax=ax), "all different"),
        (lambda ax: plot.tissot([0.5, 0.5, 0], ax=ax), "off the edge"),
        (lambda ax: plot.tissot(ax=ax), "Give points"),
        (lambda ax: plot.chernoff(P, P, ax=ax), "are equal"),
        (lambda ax: plot.projection(P, projections.Affine([1, 0], 0.5, "m"), ax=ax), "Give either"),
        (lambda ax: plot.mixture(FittedMixture([1], f.Poisson(rate=[1])), [0.5], ax=ax), "support"),
        (lambda ax: plot.convergence([3, 2, 1], ax=ax), "solver's record"),
    ],
)
def test_errors(ax, draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(ax)


def test_matplotlib_is_optional():
    script = """
import sys, infogeo
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
import infogeo.plot
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'infogeo[plot]'" in done.stderr.splitlines()[-1]


def test_many_voronoi_cells_have_all_their_edges(ax, rng):
    sites = rng.dirichlet([2, 2, 2], 40)
    plot.voronoi(sites, argument="first", fill=False, ax=ax)

    def neighbours(points, gap):
        apart = kl(points[:, None], sites)
        is_on_edge = np.diff(np.sort(apart))[:, 0] < gap
        return {frozenset(pair) for pair in np.argsort(apart)[is_on_edge, :2].tolist()}

    edges = probabilities(vertices(ax.lines[0]))
    edges = edges[edges.min(axis=1) > 1e-4]
    nearest = np.sort(kl(edges[:, None], sites))
    assert_allclose(nearest[:, 0], nearest[:, 1], rtol=1e-6)
    assert neighbours(rng.dirichlet([1, 1, 1], 30_000), 1e-4) <= neighbours(edges, 1e-6)
