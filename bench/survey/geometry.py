"""Manifolds, projections, Fisher-Rao geometry and graphical models. Few of them have a peer."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bench.benchmarks.common import ALPHA, peer
from bench.benchmarks.manifolds import TEXTBOOK
from bench.benchmarks.projections import by_l_bfgs, rake_by_numpy
from bench.survey.cases import case
from infogeo import families as f
from infogeo import fisher_rao, manifolds, projections
from infogeo import graphical as g
from infogeo.reference.graphical import spin_means

MANIFOLDS = {
    "simplex": manifolds.Simplex(7),
    "alpha": manifolds.AlphaMeasures(6, ALPHA),
    "beta": manifolds.BetaMeasures(6, 0.5),
    "von Neumann": manifolds.VonNeumann(3),
    "own potential": manifolds.BregmanManifold.from_potential(lambda x: np.cosh(x).sum(-1), dim=6),
}


def on_manifold(name: str, method: str, n: int, rng: Any) -> tuple[Any, ...]:
    M, points = MANIFOLDS[name], rng.random((2, n, 6)) / 4 + [1, 0, 0, 1, 0, 1]
    arguments = points if method == "bregman_divergence" else points[:1]
    arguments = M.to_expectation(arguments) if method == "to_natural" else arguments
    formulas = dict(zip(["to_expectation", "bregman_divergence"], TEXTBOOK.get(name, ())))  # noqa: B905
    peers = [partial(formulas[method], *arguments)] if method in formulas else []
    return partial(getattr(M, method), *arguments), *peers


for name in MANIFOLDS:
    for method in "potential", "to_expectation", "to_natural", "metric", "bregman_divergence":
        usual = 300 if name == "own potential" else 10_000
        case("Manifolds", f"{name}, {method}", 1, usual)(partial(on_manifold, name, method))


def centroid(divergence: str, n: int, rng: Any) -> tuple[Any, ...]:
    return (partial(projections.centroid, rng.dirichlet(np.ones(50), n), None, divergence),)


for name in "kl", "jeffreys", "jensen_shannon":
    case("Projections", f"centroid, {name}", 3, 5000)(partial(centroid, name))


def categoricals(n: int, rng: Any) -> Any:
    return f.Categorical(probabilities=rng.dirichlet(np.ones(10), n))


@case("Projections", "e_projection", 1, 2000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    plane = projections.Affine(np.arange(1.0, 10), 3, "m")
    return (partial(projections.e_projection, categoricals(n, rng), plane),)


@case("Projections", "enclosing_ball", 3, 2000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    return (partial(projections.enclosing_ball, categoricals(n, rng), argument="first"),)


@case("Projections", "voronoi_cells", 3, 10_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, sites = categoricals(n, rng), categoricals(100, rng)
    return partial(projections.voronoi_cells, p, sites, argument="first"), lambda: np.argmax(
        p.probabilities @ np.log(sites.probabilities).T, axis=1
    )


@case("Projections", "maximum_entropy, 5 features", 20, 100_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    features = rng.gamma(2, size=(n, 5))
    problem = features, special.softmax(-features[:, 0]) @ features
    return tuple(
        partial(solve, *problem, tol=1e-7) for solve in (projections.maximum_entropy, by_l_bfgs)
    )


@case("Projections", "rake, n x 5 x 20", 2, 1000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    table, truth = rng.lognormal(size=(2, n, 5, 20))
    margins = {(0, 1): truth.sum(2), (0, 2): truth.sum(1), (1, 2): truth.sum(0)}
    return tuple(
        partial(solve, table, margins, tol=1e-9) for solve in (projections.rake, rake_by_numpy)
    )


@case("Projections", "sinkhorn, n x 100", 5, 2000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    ot, clouds = peer("ot"), (rng.random((n, 3)), rng.random((100, 3)))
    problem = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(100)), ot.dist(*clouds), 0.03
    return partial(projections.sinkhorn, *problem), partial(ot.sinkhorn, *problem)


def gammas(n: int, rng: Any) -> Any:
    return f.Gamma(shape=rng.uniform(0.3, 30, n), rate=rng.uniform(0.3, 30, n))


@case("Fisher-Rao", "distance of categoricals", 1, 50_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, q = categoricals(n, rng), categoricals(n, rng)
    return partial(
        fisher_rao.distance, p, q
    ), lambda: 2 * np.arccos(np.sqrt(p.probabilities * q.probabilities).sum(-1))


@case("Fisher-Rao", "geodesic of gammas", 1, 100)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    return (partial(fisher_rao.geodesic, gammas(n, rng), gammas(n, rng), 0.3),)


@case("Fisher-Rao", "frechet_mean of categoricals", 3, 5000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    return (partial(fisher_rao.frechet_mean, categoricals(n, rng)),)


@case("Fisher-Rao", "information of gammas", 1, 50_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p = gammas(n, rng)
    return partial(fisher_rao.information, p, coordinates="natural"), partial(
        special.polygamma, 1, p.shape
    )


def spins(shape: str, n: int, rng: Any) -> tuple[Any, Any, Any]:
    later = np.arange(1, n)
    hubs = (later * rng.random((2, n - 1)) ** 4).astype(int)
    earlier = {"chain": [later - 1], "star": [0 * later], "hubs": hubs}[shape]
    cliques = np.unique(np.vstack([np.column_stack([e, later]) for e in earlier]), axis=0)
    return rng.normal(size=n), cliques, rng.normal(0, 0.5, len(cliques))


def propagation(shape: str, n: int, rng: Any) -> tuple[Any, ...]:
    """Thirty sweeps, with the making of the model."""
    model = spins(shape, n, rng)
    return (
        lambda: g.belief_propagation(g.SpinModel(*model), tol=0, max_iter=30).probabilities,
        partial(spin_means, *model, 30),
    )


def inference(solver: Any, shape: str, n: int, rng: Any) -> tuple[Any, ...]:
    model = spins(shape, n, rng)
    return (lambda: solver(g.SpinModel(*model)).log_partition,)


for shape in "chain", "star", "hubs":
    case("Graphical", f"belief_propagation, {shape}", 10, 20_000)(partial(propagation, shape))
for solver, shape in (
    (g.exact, "chain"),
    (g.exact, "star"),
    (g.cccp, "chain"),
    (g.mean_field, "hubs"),
    (g.infer, "hubs"),
):
    case("Graphical", f"{solver.__name__}, {shape}", 10, 5000)(partial(inference, solver, shape))
