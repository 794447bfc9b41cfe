"""Solvers that take a user's functions, the less usual families, files and pictures."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

import infogeo as ig
from bench.benchmarks.common import peer
from bench.benchmarks.learning import clusters
from bench.survey.cases import case
from bench.survey.geometry import categoricals, gammas
from infogeo import families as f
from infogeo import fisher_rao, learning, manifolds, projections
from infogeo import graphical as g


@case("Learning", "em, against its plain loop", 100, 10_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    """The weights of five known densities."""
    means, start = np.arange(0, 10, 2), np.full(5, 0.2)
    densities = stats.norm.pdf(rng.normal(rng.choice(means, (n, 1))), means)

    def counts(w: Any) -> Any:
        return w * ((1 / (densities @ w)) @ densities)

    def loop(w: Any = start) -> None:
        while np.abs(w - (w := counts(w) / n)).max() > 1e-9:
            pass

    return partial(learning.em, counts, lambda c: c / n, start), loop


@case("Families", "IsotropicNormal, logpdf", 10, 50_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    x, mean = rng.normal(size=(n, 8)), np.ones(8)
    return (
        lambda: f.IsotropicNormal(mean=mean, variance=2).logpdf(x),
        lambda: stats.multivariate_normal.logpdf(x, mean, 2),
    )


@case("Families", "NormalMean, fit", 10, 200_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    x = rng.normal(size=n)
    return partial(f.NormalMean.family(variance=2).fit, x), partial(stats.norm.fit, x, fscale=2)


@case("Families", "Repeated Bernoulli, logpdf", 10, 5000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, x = rng.random(100), rng.integers(2, size=(n, 100))
    return (
        lambda: f.Repeated(f.Bernoulli(probability=p)).logpdf(x),
        lambda: stats.bernoulli.logpmf(x, p).sum(axis=1),
    )


@case("Divergences", "a user's own term", 10, 1_000_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    class Triangular(ig.Divergence):
        def term(self, p: Any, q: Any) -> Any:
            return (p - q) ** 2 / (p + q)

    (p, q), own = rng.random((2, n)), Triangular()
    return partial(own, p, q), lambda: own.term(p, q).sum()


def rank_one(n: int, rng: Any) -> Any:
    X = rng.random((n, 50))
    return partial(
        projections.alternating_minimization,
        lambda u, v: np.sum((X - np.outer(u, v)) ** 2),
        (np.ones(n), np.ones(50)),
        first=lambda v: X @ v / (v @ v),
        second=lambda u: u @ X / (u @ u),
    )


def between(n: int, rng: Any) -> Any:
    features = rng.normal(size=(2, n - 1))
    data = projections.Affine(features, features @ rng.dirichlet(np.ones(n))[1:], "m")
    model = projections.Span(np.zeros(n - 1), rng.normal(size=(1, n - 1)), "e")
    start = f.Categorical(probabilities=np.full(n, 1 / n))
    return partial(learning.geometric_em, data, model, start)


def descent(n: int, rng: Any) -> Any:
    x = rng.gamma(3, size=n)
    return partial(
        learning.natural_gradient_descent,
        lambda p: -p.logpdf(x).mean(),
        f.Gamma(shape=1, rate=1),
        lambda p: -p.score(x).mean(axis=0),
    )


def arc(n: int, rng: Any) -> Any:
    first, second = rng.dirichlet(np.ones(n), 2)
    return lambda: f.BhattacharyyaArc(first=first, second=second, t=0.3).entropy()


def accumulate(n: int, rng: Any) -> Any:
    x, prior = rng.gamma(3, size=n), f.ConjugatePrior(f.Gamma(shape=1, rate=1), count=2)
    return partial(f.Gamma.fit, x, rng.random(n), prior)


def separable(n: int, rng: Any) -> Any:
    M = manifolds.Separable(6, np.cosh, np.sinh, np.cosh)
    return partial(M.to_natural, rng.normal(size=(n, 6)))


def curvature(n: int, rng: Any) -> Any:
    geometry = fisher_rao.Geometry.of_family(f.Gamma)
    return partial(geometry.sectional_curvature, gammas(n, rng).natural, [1, 0], [0, 1])


def alist(n: int, rng: Any) -> Any:
    """A ring of n checks, of two bits each."""
    bits = np.arange(n)
    columns, rows = (np.column_stack([bits, (bits + step) % n]) + 1 for step in (-1, 1))
    text = " ".join(map(str, [n, n, 2, 2, *[2] * (2 * n), *columns.flat, *rows.flat]))

    def call() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "ring.alist")).write_text(text)
            return g.read_alist(path)

    return call


def picture(draw: Any) -> Any:
    figure = peer("matplotlib.figure").Figure
    return lambda: draw(ax=figure().add_subplot())


def mixture_picture(n: int, rng: Any) -> Any:
    X = clusters(rng, n + 50, 2, 3, 5)
    fit = learning.fit_mixture(X[:1000], f.MultivariateNormal, 3, rng=0)
    return picture(partial(ig.plot.mixture, fit, X))


def triples(n: int, rng: Any) -> Any:
    return rng.dirichlet(np.full(3, 3), n)


#: The usual size; and from a size and a generator, the call.
CALLS: dict[str, tuple[int, Any]] = {
    "alternating_minimization": (2000, rank_one),
    "geometric_em, n outcomes": (30, between),
    "natural_gradient_descent": (20_000, descent),
    "weighted fit with a prior": (200_000, accumulate),
    "Separable, to_natural": (10_000, separable),
    "sectional_curvature": (200, curvature),
    "read_alist": (5000, alist),
    "bisector": (
        1000,
        lambda n, r: partial(
            projections.bisector, categoricals(n, r), categoricals(n, r), argument="first"
        ),
    ),
    "BhattacharyyaArc, n outcomes": (10_000, arc),
    "self_organize, n units": (
        20,
        lambda n, r: partial(
            learning.self_organize, special.softmax(r.normal(size=(500, 8)), 1) ** 0.5, n, rng=0
        ),
    ),
    "SoftmaxMixture": (
        2000,
        lambda n, r: partial(
            learning.ying_yang,
            clusters(r, n + 100, 3, 3, 5),
            learning.SoftmaxMixture(f.MultivariateNormal, 3),
            rng=0,
        ),
    ),
    "plot.geodesic": (
        20,
        lambda n, r: picture(partial(ig.plot.geodesic, triples(n, r), triples(n, r), "fisher_rao")),
    ),
    "plot.voronoi": (
        20,
        lambda n, r: picture(partial(ig.plot.voronoi, triples(n, r), argument="first")),
    ),
    "plot.mixture": (10_000, mixture_picture),
}

for name, (usual, make) in CALLS.items():
    case("No peer", name, 5, usual)(lambda n, rng, make=make: (make(n, rng),))
