"""Members as a user meets them, made within the call, against SciPy."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special, stats

import infogeo as ig
from bench.survey.cases import case
from infogeo import families as f

FROM_ZERO = {"floc": 0}
#: Our member, SciPy's distribution and its arguments, and what its fit holds fixed.
SCALARS = {
    "Normal": (partial(f.Normal, mean=1, variance=4), stats.norm, (1, 2), {}),
    "Gamma": (partial(f.Gamma, shape=0.7, rate=1), stats.gamma, (0.7,), FROM_ZERO),
    "Beta": (partial(f.Beta, a=0.8, b=30), stats.beta, (0.8, 30), {"floc": 0, "fscale": 1}),
    "Exponential": (partial(f.Exponential, rate=1), stats.expon, (), FROM_ZERO),
    "LogNormal": (partial(f.LogNormal, mean_log=0, variance_log=1), stats.lognorm, (1,), FROM_ZERO),
    "InverseGaussian": (
        partial(f.InverseGaussian, mean=2, shape=1),
        stats.invgauss,
        (2,),
        FROM_ZERO,
    ),
    "VonMises": (partial(f.VonMises, mean=0, concentration=9), stats.vonmises, (9,), {"fscale": 1}),
    "Cauchy": (partial(f.Cauchy, location=0, scale=1), stats.cauchy, (), {}),
    "Poisson": (partial(f.Poisson, rate=800), stats.poisson, (800,), None),
    "Binomial": (partial(f.Binomial, n=50, probability=0.1), stats.binom, (50, 0.1), None),
}


def scalar(name: str, work: str, n: int, rng: Any) -> tuple[Any, ...]:
    make, theirs, shapes, fixed = SCALARS[name]
    x = make().sample(n, rng)
    if work == "sample":
        return lambda: make().sample(n, rng), lambda: theirs.rvs(*shapes, size=n, random_state=rng)
    if work == "fit":
        return partial(make().family.fit, x), partial(theirs.fit, x, **fixed)
    density = theirs.logpmf if fixed is None else theirs.logpdf
    return lambda: make().logpdf(x), lambda: density(x, *shapes)


for name, (*_, fixed) in SCALARS.items():
    for work in ["logpdf", "sample"] + ["fit"] * (fixed is not None):
        usual = 10_000 if (name, work) == ("Cauchy", "fit") else 200_000
        case("Families", f"{name}, {work}", 10, usual)(partial(scalar, name, work))


def entropies(name: str, n: int, rng: Any) -> tuple[Any, ...]:
    a = rng.uniform(0.5, 20, n)
    return {
        "Gamma": (lambda: f.Gamma(shape=a, rate=1).entropy(), lambda: stats.gamma._entropy(a)),
        "Poisson": (lambda: f.Poisson(rate=a).entropy(), lambda: poisson_entropy(a[:, None])),
        "Beta": (lambda: f.Beta(a=a, b=2).entropy(), lambda: beta_entropy(a, 2)),
    }[name]


def poisson_entropy(rate: Any) -> Any:
    counts = np.arange(80)
    logs = counts * np.log(rate) - rate - special.gammaln(counts + 1)
    return -np.vecdot(np.exp(logs), logs)


def beta_entropy(a: Any, b: Any) -> Any:
    terms = (a + b - 2) * special.psi(a + b) - (a - 1) * special.psi(a) - (b - 1) * special.psi(b)
    return special.betaln(a, b) + terms


for name in "Gamma", "Poisson", "Beta":
    case("Families", f"{name}, entropy", 10, 20_000)(partial(entropies, name))


def vectors(name: str, dim: int, work: str, n: int, rng: Any) -> tuple[Any, ...]:
    mean, roots = rng.uniform(1, 5, dim), rng.normal(size=(dim, 2 * dim))
    unit, covariance = mean / np.linalg.norm(mean), roots @ roots.T
    make, theirs = {
        "MultivariateNormal": (
            partial(f.MultivariateNormal, mean=mean, covariance=covariance),
            partial(stats.multivariate_normal, mean, covariance),
        ),
        "Dirichlet": (partial(f.Dirichlet, concentration=mean), partial(stats.dirichlet, mean)),
        "VonMisesFisher": (
            partial(f.VonMisesFisher, direction=unit, concentration=30),
            partial(stats.vonmises_fisher, unit, 30),
        ),
    }[name]
    x = make().sample(max(n, dim + 5) if work == "fit" else n, rng)
    if work == "sample":
        return lambda: make().sample(n, rng), lambda: theirs().rvs(n, random_state=rng)
    if work == "fit":
        peers = [partial(theirs.func.fit, x)] if hasattr(theirs.func, "fit") else []
        return partial(make.func.fit, x), *peers
    return lambda: make().logpdf(x), lambda: theirs().logpdf(x.T if name == "Dirichlet" else x)


for name in "MultivariateNormal", "Dirichlet", "VonMisesFisher":
    for dim, usual in (3, 100_000), (200, 2000):
        for work in "logpdf", "sample", "fit":
            title = f"{name} of {dim}, {work}"
            case("Families", title, 10, usual)(partial(vectors, name, dim, work))


@case("Families", "Categorical of 1000, sample", 10, 200_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p = rng.dirichlet(np.ones(1000))
    return lambda: f.Categorical(probabilities=p).sample(n, rng), lambda: rng.choice(1000, n, p=p)


@case("Families", "Categorical of 1000, fit", 10, 200_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    x = rng.integers(1000, size=n)
    return partial(f.Categorical.fit, x), lambda: np.bincount(x) / n


@case("Families", "pairwise_kl of normals of 10", 3, 100)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    roots = rng.normal(size=(n, 10, 20))
    p = f.MultivariateNormal(mean=rng.normal(size=(n, 10)), covariance=roots @ roots.mT)
    return (partial(p.pairwise_kl, p[:100]),)


@case("Families", "Chernoff information of two vectors", 10, 20_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, q = rng.dirichlet(np.ones(n), 2)

    def theirs() -> Any:
        ratio = np.log(p / q)
        return optimize.minimize_scalar(lambda a: np.exp(a * ratio) @ q, (0, 0.5, 1))

    return partial(ig.chernoff_information, p, q), theirs


@case("Families", "Chernoff information of gammas", 1, 2000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, q = (f.Gamma(shape=a, rate=b) for a, b in rng.uniform(0.3, 30, (2, 2, n)))
    return (partial(ig.chernoff_information, p, q),)
