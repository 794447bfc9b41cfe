"""Divergences as objects, a user's own families, sets and pairs, and the remaining small tools."""

import tempfile
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import optimize, stats
from sklearn import mixture

import infogeo as ig
from bench.benchmarks.common import peer
from bench.benchmarks.learning import clusters
from bench.benchmarks.manifolds import simplex_divergence
from bench.survey.cases import Calls, case
from bench.survey.geometry import gammas, spins
from bench.survey.learning import compared
from bench.survey.tools import picture, triples
from infogeo import estimators, fisher_rao, learning, manifolds, projections
from infogeo import families as f
from infogeo import graphical as g


@case("Divergences", "gradient of alpha", 40, 100_000)
def _(n: int, rng: Any) -> Calls:
    p, q = rng.standard_exponential((2, n))
    return partial(ig.AlphaDivergence(0.4).gradient, p, q), lambda: (1 - (q / p) ** 0.7) / 0.7


def matrix(divergence: Any, textbook: Any, n: int, rng: Any) -> Calls:
    X, Y = rng.dirichlet(np.ones(60), n), rng.dirichlet(np.ones(60), min(n, 200))
    return partial(ig.pairwise, X, Y, divergence), partial(textbook, X, Y)


def jeffreys(X: Any, Y: Any) -> Any:
    a, b = np.log(X), np.log(Y)
    return np.vecdot(X, a)[:, None] + np.vecdot(Y, b) - np.hstack([X, a]) @ np.hstack([b, Y]).T


for name, pair in {
    "chi_squared": ("chi_squared", lambda X, Y: X**2 @ (1 / Y).T - 1),
    "jeffreys": ("jeffreys", jeffreys),
    "Renyi": (ig.RenyiDivergence(2.5), lambda X, Y: np.log(X**2.5 @ (Y**-1.5).T) / 1.5),
}.items():
    case("Pairwise", f"{name}, 60 columns", 5, 1000)(partial(matrix, *pair))


class Rayleigh(f.ExponentialFamily):
    support = f.domains.POSITIVE
    manifold = manifolds.BregmanManifold.from_potential(lambda t: -np.log(-t[:, 0]), dim=1)

    def statistic(self, x: Any) -> Any:
        return x[..., None] ** 2 / 2

    def log_carrier(self, x: Any) -> Any:
        return np.log(x)


@case("Families", "a user's own family, fit and logpdf", 10, 50_000)
def _(n: int, rng: Any) -> Calls:
    x = rng.rayleigh(2, n)
    return lambda: Rayleigh.fit(x).logpdf(x), lambda: stats.rayleigh.logpdf(
        x, *stats.rayleigh.fit(x, floc=0)
    )


@case("Families", "Independent from_scipy, logpdf", 10, 30_000)
def _(n: int, rng: Any) -> Calls:
    parts = [stats.norm(1, 2), stats.gamma(3), stats.beta(2, 5)]
    x = np.column_stack([part.rvs(n, random_state=rng) for part in parts])
    return lambda: f.from_scipy(parts).logpdf(x), lambda: sum(
        part.logpdf(column) for part, column in zip(parts, x.T, strict=True)
    )


@case("Manifolds", "Product of Euclidean and simplex, divergence", 1, 10_000)
def _(n: int, rng: Any) -> Calls:
    M = manifolds.Product(manifolds.Euclidean(3), manifolds.Simplex(4))
    x, y = rng.normal(size=(2, n, 6))
    return (
        partial(M.bregman_divergence, x, y),
        lambda: (
            np.sum((x[:, :3] - y[:, :3]) ** 2 / 2, axis=1) + simplex_divergence(x[:, 3:], y[:, 3:])
        ),
    )


@case("Projections", "m_projection on a Curved, n outcomes", 3, 30)
def _(n: int, rng: Any) -> Calls:
    p, places = rng.dirichlet(np.full(n, 5)), np.linspace(0, 1, n)[1:]

    def curve(u: Any) -> Any:
        return u[..., :1] * np.sin(u[..., 1:] * places)

    def loss(u: Any) -> Any:
        return np.log1p(np.exp(theta := curve(u)).sum()) - p[1:] @ theta

    p = p * np.exp(np.append(0, curve(np.array([2, 2.5]))))
    p /= p.sum()
    model = projections.Curved(curve, [1, 2], "e")
    return partial(projections.m_projection, f.Categorical(probabilities=p), model), partial(
        optimize.minimize, loss, [1, 2], jac="3-point", tol=1e-9
    )


@case("Fisher-Rao", "reparameterize", 1, 10_000)
def _(n: int, rng: Any) -> Calls:
    roots, slopes = rng.normal(size=(2, n, 3, 3))
    matrix = roots @ roots.mT
    return partial(fisher_rao.reparameterize, matrix, slopes), lambda: slopes.mT @ matrix @ slopes


def written(text: str, suffix: str) -> Any:
    """A file that lasts as long as the object."""
    file = tempfile.NamedTemporaryFile("w", suffix=suffix, delete_on_close=False)  # noqa: SIM115
    file.write(text)
    file.close()
    return file


@case("Graphical", "read_bif", 3, 50)
def _(n: int, rng: Any) -> Calls:
    lines = [f"variable v{i} {{ type discrete [ 2 ] {{ a, b }}; }}" for i in range(n)]
    lines += ["probability ( v0 ) { table 0.5, 0.5; }"]
    for i in range(1, n):
        lines += [f"probability ( v{i} | v{rng.integers(i)} ) {{ (a) 0.2, 0.8; (b) 0.6, 0.4; }}"]
    file, agrum = written("\n".join(["network n { }", *lines]), ".bif"), peer("pyagrum")
    return lambda: g.read_bif(file.name), lambda: agrum.loadBN(file.name)


@case("Learning", "HarmonyMixture", 50, 100)
def _(n: int, rng: Any) -> Calls:
    theirs = mixture.BayesianGaussianMixture(n_components=12, random_state=0)
    pair = estimators.HarmonyMixture(12, random_state=0), theirs
    return compared(pair, "fit", clusters(rng, n, 2, 3, 6))


@case("Learning", "samples of a fitted mixture", 10, 20_000)
def _(n: int, rng: Any) -> Calls:
    X = clusters(rng, 500, 6, 4, 6)
    pair = estimators.MixtureModel(4, random_state=0), mixture.GaussianMixture(4, random_state=0)
    return tuple(partial(model.fit(X).sample, n) for model in pair)


class Shrinkage(learning.Pair):
    """Each row has a code of its own, which is drawn to a common centre. Steps are by gradient."""

    def start(self, X: Any, rng: Any) -> tuple[Any, Any]:
        self.X = X
        return X[:, 0], np.ones(1)

    def divergence(self, yang: Any, ying: Any) -> float:
        return float(np.sum((self.X[:, 0] - yang) ** 2 + (yang - ying) ** 2))

    @property
    def yang_step(self) -> Any:
        return projections.GradientStep(lambda z, w: 4 * z - 2 * (self.X[:, 0] + w))


def between(n: int, rng: Any) -> Any:
    p, q = f.Categorical(probabilities=rng.dirichlet(np.ones(n), 2))
    balls = (
        projections.Ball(p, 0.01, argument="first"),
        projections.Ball(q, 0.01, argument="second"),
    )
    return partial(projections.divergence_between, *balls, p)


def stream(n: int, rng: Any) -> Any:
    blocks, empty = (
        rng.normal(size=(n, 100, 4)),
        partial(f.Accumulator, f.MultivariateNormal.family(4)),
    )
    return lambda: reduce(f.Accumulator.merge, [empty().add(x) for x in blocks]).finish()


def transport(n: int, rng: Any) -> Any:
    x, geometry = gammas(n, rng).natural, fisher_rao.Geometry.of_family(f.Gamma)
    return partial(geometry.parallel_transport, x, x * [0, 0.3], [1, 0])


def laws(n: int, rng: Any) -> Any:
    p = gammas(n, rng)
    return lambda: (f.check_laws(p), manifolds.check_laws(p.family.manifold, p.natural))


def evidence(n: int, rng: Any) -> Any:
    model = g.SpinModel(*spins("chain", n, rng)).to_factor_graph()
    found, file = g.exact(model), written(f"{n} " + " ".join(f"{i} 1" for i in range(n)), ".evid")
    out = written("", ".MAR")
    return lambda: (g.read_uai_evidence(file.name), g.write_uai_result(found, out.name))


def figure(n: int, rng: Any) -> Any:
    points, line = triples(n, rng), projections.Affine([1, 2], 1, "m")
    run = projections.centroid(points, divergence="jeffreys")

    def draw(ax: Any) -> None:
        plot = ig.plot
        plot.tissot(ax=plot.points(points, ax=plot.simplex(ax=ax)))
        plot.ball(points, 0.02, argument="first", ax=ax)
        plot.bisector(*points[:2], argument="first", ax=ax)
        plot.chernoff(*points[:2], ax=plot.projection(points[0], line, "e", ax=ax))
        plot.convergence(run, ax=ax.figure.add_subplot())

    return picture(draw)


#: The usual size; and from a size and a generator, the call.
CALLS: dict[str, tuple[int, Any]] = {
    "a user's own Pair": (
        2000,
        lambda n, r: partial(learning.ying_yang, r.normal(size=(n, 1)), Shrinkage()),
    ),
    "divergence_between balls, n outcomes": (10, between),
    "Accumulator, n blocks": (30, stream),
    "parallel_transport": (30, transport),
    "check_laws": (100, laws),
    "UAI evidence and results": (1000, evidence),
    "the other pictures, with n balls": (5, figure),
}

for name, (usual, make) in CALLS.items():
    case("No peer", name, 4, usual)(lambda n, rng, make=make: (make(n, rng),))
