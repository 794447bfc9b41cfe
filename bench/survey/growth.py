"""Calls that no other library has. They show whether time grows faster than the job."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.benchmarks.learning import clusters
from bench.survey.cases import case
from bench.survey.geometry import categoricals, gammas, spins
from infogeo import families as f
from infogeo import fisher_rao, learning, projections
from infogeo import graphical as g


def normals(n: int, rng: Any) -> Any:
    roots = rng.normal(size=(n, 3, 6))
    return f.MultivariateNormal(mean=rng.normal(size=(n, 3)), covariance=roots @ roots.mT)


def project(onto: str, n: int, rng: Any) -> Any:
    ball = projections.Ball(f.Categorical(probabilities=[0.1] * 10), 0.2, argument="first")
    half = projections.HalfSpace(np.arange(1.0, 10), 4, "m")
    sets = {"a ball": ball, "a half-space": half, "both": projections.Intersection(ball, half)}
    if onto in sets:
        return partial(projections.e_projection, categoricals(n, rng), sets[onto])
    span = projections.Span(np.zeros(9), rng.normal(size=(2, 9)), "e")
    return partial(projections.m_projection, categoricals(n, rng), span)


def exp_map(n: int, rng: Any) -> Any:
    p = normals(n, rng)
    return partial(fisher_rao.exp_map, p, fisher_rao.log_map(p, normals(n, rng)) / 4)


def model_information(n: int, rng: Any) -> Any:
    def logpdf(x: Any, theta: Any) -> Any:
        return -((x - theta[0]) ** 2 / theta[1] + np.log(2 * np.pi * theta[1])) / 2

    return partial(fisher_rao.model_information, logpdf, [0, 1], sample=rng.normal(size=n))


def online(n: int, rng: Any) -> Any:
    X = clusters(rng, n + 500, 5, 4, 5)
    return partial(learning.OnlineMixture(f.MultivariateNormal, 4, rng=0).update(X[n:]).update, X)


def correction(function: Any, n: int, rng: Any) -> Any:
    fields, pairs, couplings = spins("hubs", n, rng)
    return partial(function, g.belief_propagation(g.SpinModel(fields, pairs, couplings / 30)))


def chain(n: int, rng: Any) -> Any:
    model = g.FactorGraph([3] * n)
    for i in range(1, n):
        model = model.add_factor([i - 1, i], rng.random((3, 3)))
    return model


def round_trip(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        g.write_uai(model, path := Path(folder, "model.uai"))
        return g.read_uai(path)


def mixtures(n: int, rng: Any) -> Any:
    parts = f.Normal(mean=[-2, 0, 3], variance=[1, 0.3, 2])
    return f.Mixture(components=parts, weights=rng.dirichlet(np.ones(3), n))


def information(n: int, rng: Any) -> Any:
    return fisher_rao.information(gammas(n, rng), "usual")


#: The usual size; and from a size and a generator, the call.
CALLS: dict[str, tuple[int, Any]] = {
    **{
        f"projection on {onto}": (200, partial(project, onto))
        for onto in ("a ball", "a half-space", "both", "a span")
    },
    "alpha_projection, n outcomes": (
        200,
        lambda n, r: partial(
            projections.alpha_projection,
            r.dirichlet(np.full(n, 5)),
            projections.Affine(np.linspace(0, 1, n), 0.45, "masses"),
            0.3,
            simplex=True,
        ),
    ),
    "log_map of normals": (
        1000,
        lambda n, r: partial(fisher_rao.log_map, normals(n, r), normals(n, r)),
    ),
    "exp_map of normals": (1000, exp_map),
    "distance_bounds": (
        10_000,
        lambda n, r: partial(fisher_rao.distance_bounds, normals(n, r), normals(n, r)),
    ),
    "Rao distances to ten normals": (
        300,
        lambda n, r: partial(fisher_rao.pairwise, normals(n, r), normals(10, r)),
    ),
    "cramer_rao_bound": (
        10_000,
        lambda n, r: partial(fisher_rao.cramer_rao_bound, information(n, r)),
    ),
    "model_information of a sample": (50_000, model_information),
    "KL of mixtures": (1000, lambda n, r: partial(mixtures(n, r).kl_divergence, mixtures(n, r))),
    "Renyi divergence of gammas": (
        50_000,
        lambda n, r: partial(gammas(n, r).renyi_divergence, gammas(n, r), 0.3),
    ),
    "score of a normal": (50_000, lambda n, r: partial(normals(1, r).score, r.normal(size=(n, 3)))),
    "harmony_mixture": (
        5000,
        lambda n, r: partial(
            learning.harmony_mixture, clusters(r, 10 * n, 3, 4, 6), f.MultivariateNormal, rng=0
        ),
    ),
    "OnlineMixture.update": (20_000, online),
    "fit_gaussian, n dimensions": (
        10,
        lambda n, r: partial(learning.fit_gaussian, lambda w: w + np.tanh(w), np.ones(n), rng=0),
    ),
    "curvature_correction, hubs": (1000, partial(correction, g.curvature_correction)),
    "cycle_correction, hubs": (300, partial(correction, g.cycle_correction)),
    "building a FactorGraph": (2000, lambda n, r: partial(chain, n, r)),
    "write_uai and read_uai": (2000, lambda n, r: partial(round_trip, chain(n, r))),
}

for name, (usual, make) in CALLS.items():
    case("No peer", name, 5, usual)(lambda n, rng, make=make: (make(n, rng),))
