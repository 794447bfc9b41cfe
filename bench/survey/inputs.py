"""Calls that are timed elsewhere too, here on other shapes, types, layouts, laws and graphs."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special, stats
from sklearn import cluster, decomposition, metrics, mixture

import infogeo as ig
from bench.benchmarks.common import peer
from bench.benchmarks.learning import clusters
from bench.survey.arrays import both
from bench.survey.cases import Calls, case
from bench.survey.learning import compared
from infogeo import estimators, fisher_rao, manifolds, projections
from infogeo import families as f
from infogeo import graphical as g
from infogeo.reference.graphical import spin_means


@case("Divergences", "KL of uint8 images, by channel", 1, 30)
def _(n: int, rng: Any) -> Calls:
    return both("kl_divergence", *rng.integers(1, 256, (2, n, 32, 32, 3), np.uint8), (1, 2))


@case("Divergences", "Itakura-Saito of spectra to their mean", 2, 200)
def _(n: int, rng: Any) -> Calls:
    p = rng.lognormal(0, 4, (n, 513)).astype("f").T
    return both("itakura_saito_divergence", p, p.mean(axis=1, keepdims=True), 0)


@case("Log-sum-exp", "logsumexp of 3, in the middle axis", 1, 5000)
def _(n: int, rng: Any) -> Calls:
    x = rng.normal(size=(n, 3, 7))
    return *both("logsumexp", x, 1), partial(np.logaddexp.reduce, x, 1)


@case("Log-sum-exp", "softmax under a causal mask", 1, 20)
def _(n: int, rng: Any) -> Calls:
    x = np.where(np.tri(77), rng.normal(0, 3, (n, 77, 77)), -np.inf).astype("f")
    return *both("softmax", x, -1), partial(special.softmax, x, -1)


@case("Pairwise", "nearest 100, among repeated rows", 100, 2000)
def _(n: int, rng: Any) -> Calls:
    rows = rng.dirichlet(np.ones(12), n // 10)
    return both("nearest", rows[rng.integers(len(rows), size=100)], np.tile(rows, (10, 1)), 100)


@case("Pairwise", "total_variation of sparse counts", 5, 100)
def _(n: int, rng: Any) -> Calls:
    X, Y = (sparse.csr_matrix(rng.poisson(0.02, (rows, 3000))) for rows in (n, min(n, 100)))
    return partial(ig.pairwise, X, Y, "total_variation"), partial(
        metrics.pairwise.manhattan_distances, X, Y
    )


@case("Families", "Poisson, int16 counts against 30 rates", 1, 2000)
def _(n: int, rng: Any) -> Calls:
    x, rates = rng.geometric(0.1, (n, 1)).astype(np.int16), rng.uniform(1, 30, 30)
    return lambda: f.Poisson(rate=rates).logpdf(x), partial(stats.poisson.logpmf, x, rates)


@case("Families", "Normal, fit of n float32 columns of 8", 2, 10_000)
def _(n: int, rng: Any) -> Calls:
    x = rng.normal(100, 1, (8, n)).astype("f")
    return partial(f.Normal.fit, x), lambda: (x.mean(axis=0), x.var(axis=0))


@case("Families", "Multinomial of 2000 words, logpdf", 1, 30)
def _(n: int, rng: Any) -> Calls:
    p = special.softmax(-np.log(np.arange(1, 2001)))
    x = rng.multinomial(80, p, n)
    return lambda: f.Multinomial(n=80, probabilities=p).logpdf(x), partial(
        stats.multinomial.logpmf, x, 80, p
    )


@case("Manifolds", "log-det of 40 x 40, against one", 1, 30)
def _(n: int, rng: Any) -> Calls:
    M, roots = manifolds.LogDet(40), rng.normal(size=(n + 1, 40, 60))
    points = M.pack(P := roots @ roots.mT)

    def textbook() -> Any:
        logs = np.linalg.slogdet(P)[1]
        return np.tensordot(P[1:], np.linalg.inv(P[0])) - logs[1:] + logs[0] - 40

    return partial(M.bregman_divergence, points[1:], points[0]), textbook


@case("Projections", "sinkhorn of histograms on a line", 5, 60)
def _(n: int, rng: Any) -> Calls:
    x = np.linspace(0, 1, n)
    a, b = (special.softmax(-30 * (x - centre) ** 2) for centre in (0.3, 0.6))
    problem = a, b, np.abs(x - x[:, None]), 0.02
    return partial(projections.sinkhorn, *problem), partial(peer("ot").sinkhorn, *problem)


@case("Projections", "rake, n x 3^6 with zeros, by each axis", 2, 20)
def _(n: int, rng: Any) -> Calls:
    table = rng.poisson(1, (n, *[3] * 6))
    truth = table * rng.lognormal(size=table.shape)
    others = [(*range(axis), *range(axis + 1, 7)) for axis in range(7)]
    margins = [truth.sum(axes, keepdims=True) for axes in others]

    def loop() -> None:
        found, change = table + 0.0, 1.0
        while change > 1e-9:
            change = 0
            for axes, margin in zip(others, margins, strict=True):
                found *= (ratio := margin / found.sum(axes, keepdims=True))
                change = max(change, np.abs(ratio - 1).max())

    return partial(projections.rake, table, dict(enumerate(map(np.ravel, margins))), tol=1e-9), loop


@case("Fisher-Rao", "pairwise of normals", 3, 50)
def _(n: int, rng: Any) -> Calls:
    m, s = rng.standard_cauchy(n), rng.lognormal(size=n)

    def textbook() -> Any:
        chords = (m[:, None] - m) ** 2 / 2 + (s[:, None] - s) ** 2
        return np.sqrt(2) * np.arccosh(1 + chords / np.outer(2 * s, s))

    return partial(fisher_rao.pairwise, f.Normal(mean=m, variance=s * s)), textbook


@case("Fisher-Rao", "distance of diagonal normals of 64, to one", 1, 1000)
def _(n: int, rng: Any) -> Calls:
    m, s = rng.normal(size=(n + 1, 64)), rng.lognormal(size=(n + 1, 64))
    p = f.DiagonalNormal(mean=m, variance=s * s)

    def textbook() -> Any:
        chords = (m[1:] - m[0]) ** 2 / 2 + (s[1:] - s[0]) ** 2
        return np.sqrt(2) * np.linalg.norm(np.arccosh(1 + chords / (2 * s[0] * s[1:])), axis=1)

    return partial(fisher_rao.distance, p[1:], p[0]), textbook


@case("Fisher-Rao", "n points on one geodesic of categoricals", 3, 2000)
def _(n: int, rng: Any) -> Calls:
    ends, t = rng.dirichlet(np.full(40, 0.2), 2), np.linspace(0, 1, n)

    def textbook() -> Any:
        angle = np.arccos(np.sqrt(ends[0] * ends[1]).sum())
        return (np.sin(np.column_stack([1 - t, t]) * angle) @ np.sqrt(ends) / np.sin(angle)) ** 2

    return partial(fisher_rao.geodesic, *f.Categorical(probabilities=ends), t), textbook


@case("Graphical", "belief_propagation, complete graph of n pairs", 10, 2000)
def _(n: int, rng: Any) -> Calls:
    size = round((2 * n) ** 0.5)
    pairs = np.transpose(np.triu_indices(size, 1))
    model = rng.normal(size=size), pairs, rng.normal(0, size**-0.5, len(pairs))
    return (
        lambda: g.belief_propagation(g.SpinModel(*model), tol=0, max_iter=30).probabilities,
        partial(spin_means, *model, 30),
    )


@case("Graphical", "exact, hidden Markov chain of 50 states", 3, 100)
def _(n: int, rng: Any) -> Calls:
    moves, seen = rng.dirichlet(np.ones(50), 50), rng.random((n, 50))
    pairs = np.arange(n - 1)[:, None] + [0, 1]

    def ours() -> Any:
        model = g.FactorGraph([50] * n).add_factors(pairs, np.broadcast_to(moves, (n - 1, 50, 50)))
        return g.exact(model.add_factors(np.arange(n)[:, None], seen)).probabilities

    def forward_backward() -> Any:
        ahead, behind = seen.copy(), np.ones((n, 50))
        for i in range(1, n):
            ahead[i] *= ahead[i - 1] @ moves / ahead[i - 1].sum()
            behind[-1 - i] = moves @ (behind[-i] * seen[-i]) / behind[-i].sum()
        return ahead * behind / np.vecdot(ahead, behind)[:, None]

    return ours, forward_backward


@case("Learning", "k-means of uint8 pixels, k = 16", 100, 3000)
def _(n: int, rng: Any) -> Calls:
    X = (255 * rng.beta(2, 2, (n, 1)) * rng.beta(5, 1, (n, 3))).astype(np.uint8)
    pair = estimators.BregmanKMeans(16, random_state=0), cluster.KMeans(16, random_state=0)
    return compared(pair, "fit", X)


@case("Learning", "spherical mixture of heavy tails, Fortran order", 100, 2000)
def _(n: int, rng: Any) -> Calls:
    makers = estimators.MixtureModel, mixture.GaussianMixture
    pair = [make(5, covariance_type="spherical", random_state=0) for make in makers]
    X = clusters(rng, n, 12, 5, 8) + rng.standard_t(3, (n, 12))
    return compared(pair, "fit", np.asfortranarray(X))


@case("Learning", "NMF of 12 long float32 rows, Itakura-Saito", 20, 500)
def _(n: int, rng: Any) -> Calls:
    X = rng.gamma(1, size=(12, 3)) @ rng.gamma(1, size=(3, n)) * rng.exponential(size=(12, n))
    settings = {"beta_loss": "itakura-saito", "random_state": 0}
    pair = estimators.NMF(3, **settings), decomposition.NMF(3, solver="mu", **settings)
    return compared(pair, "fit", X.astype("f"))
