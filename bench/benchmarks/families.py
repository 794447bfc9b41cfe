"""Densities, divergences and Legendre inversion on batches of members."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from infogeo import families as f
from infogeo.reference import families as twins

from .common import Call, Timed, peer

Shape = tuple[int, ...]


def decades(rng: Any, shape: Shape, low: float = -0.5, high: float = 2) -> Any:
    return 10 ** rng.uniform(low, high, shape)


def definite(rng: Any, shape: Shape, dim: int) -> Any:
    roots = rng.normal(size=(*shape, dim, 2 * dim))
    return roots @ roots.mT


def normals(dim: int) -> Callable[[Any, Shape], Any]:
    return lambda r, s: f.MultivariateNormal(
        mean=r.normal(size=(*s, dim)), covariance=definite(r, s, dim)
    )


def directions(rng: Any, shape: Shape, dim: int) -> Any:
    x = rng.normal(size=(*shape, dim))
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


# How many members or observations; how to make members; and PyTorch's class with its arguments
FAMILIES: dict[str, tuple[int, Callable[[Any, Shape], Any], Callable[[Any], tuple[Any, ...]]]] = {
    "Bernoulli": (
        10**6,
        lambda r, s: f.Bernoulli(probability=r.uniform(0.01, 0.99, s)),
        lambda p: ("Bernoulli", p.probability),
    ),
    "Binomial": (
        10**6,
        lambda r, s: f.Binomial(n=50, probability=r.uniform(0.01, 0.99, s)),
        lambda p: ("Binomial", p.n, p.probability),
    ),
    "Geometric": (
        10**6,
        lambda r, s: f.Geometric(probability=r.uniform(0.01, 0.99, s)),
        lambda p: ("Geometric", p.probability),
    ),
    "NegativeBinomial": (
        10**6,
        lambda r, s: f.NegativeBinomial(n=3.5, probability=r.uniform(0.01, 0.99, s)),
        lambda p: ("NegativeBinomial", p.n, 1 - p.probability),
    ),
    "Poisson": (10**6, lambda r, s: f.Poisson(rate=decades(r, s)), lambda p: ("Poisson", p.rate)),
    "Categorical 10": (
        10**6,
        lambda r, s: f.Categorical(probabilities=r.dirichlet([1] * 10, s)),
        lambda p: ("Categorical", p.probabilities),
    ),
    "Multinomial 10": (
        10**5,
        lambda r, s: f.Multinomial(n=50, probabilities=r.dirichlet([1] * 10, s)),
        lambda p: ("Multinomial", p.n, p.probabilities),
    ),
    "Exponential": (
        10**6,
        lambda r, s: f.Exponential(rate=decades(r, s)),
        lambda p: ("Exponential", p.rate),
    ),
    "Gamma": (
        10**6,
        lambda r, s: f.Gamma(shape=decades(r, s), rate=decades(r, s)),
        lambda p: ("Gamma", p.shape, p.rate),
    ),
    "InverseGamma": (
        10**6,
        lambda r, s: f.InverseGamma(shape=decades(r, s), scale=decades(r, s)),
        lambda p: ("InverseGamma", p.shape, p.scale),
    ),
    "InverseGaussian": (
        10**6,
        lambda r, s: f.InverseGaussian(mean=decades(r, s), shape=decades(r, s)),
        lambda p: ("none",),
    ),
    "Weibull": (
        10**6,
        lambda r, s: f.Weibull(shape=1.7, scale=decades(r, s)),
        lambda p: ("Weibull", p.scale, p.shape),
    ),
    "Beta": (
        10**6,
        lambda r, s: f.Beta(a=decades(r, s), b=decades(r, s)),
        lambda p: ("Beta", p.a, p.b),
    ),
    "Dirichlet 5": (
        10**5,
        lambda r, s: f.Dirichlet(concentration=decades(r, (*s, 5))),
        lambda p: ("Dirichlet", p.concentration),
    ),
    "Normal": (
        10**6,
        lambda r, s: f.Normal(mean=r.normal(size=s), variance=decades(r, s)),
        lambda p: ("Normal", p.mean, p.variance**0.5),
    ),
    "LogNormal": (
        10**6,
        lambda r, s: f.LogNormal(mean_log=r.normal(size=s), variance_log=decades(r, s)),
        lambda p: ("LogNormal", p.mean_log, p.variance_log**0.5),
    ),
    "DiagonalNormal 16": (
        10**5,
        lambda r, s: f.DiagonalNormal(mean=r.normal(size=(*s, 16)), variance=decades(r, (*s, 16))),
        lambda p: ("Normal", p.mean, p.variance**0.5),
    ),
    **{
        f"MultivariateNormal {dim}": (
            size,
            normals(dim),
            lambda p: ("MultivariateNormal", p.mean, p.covariance),
        )
        for dim, size in [(3, 10**5), (16, 10**4), (64, 10**3)]
    },
    "Wishart 3": (
        10**5,
        lambda r, s: f.Wishart(df=4 + decades(r, s), scale=definite(r, s, 3)),
        lambda p: ("Wishart", p.df, p.scale),
    ),
    "VonMises": (
        10**6,
        lambda r, s: f.VonMises(mean=r.uniform(-3, 3, s), concentration=decades(r, s)),
        lambda p: ("VonMises", p.mean, p.concentration),
    ),
    "VonMisesFisher 10": (
        10**5,
        lambda r, s: f.VonMisesFisher(direction=directions(r, s, 10), concentration=decades(r, s)),
        lambda p: ("none",),
    ),
    "Cauchy": (
        10**6,
        lambda r, s: f.Cauchy(location=r.normal(size=s), scale=decades(r, s)),
        lambda p: ("Cauchy", p.location, p.scale),
    ),
}


def in_torch(name: str, member: Any) -> Any:
    torch = peer("torch")
    kind, *arguments = FAMILIES[name][2](member)
    if kind == "none":
        raise NotImplementedError("PyTorch lacks this family")
    tensors = [x if type(x) is int else torch.tensor(np.array(x)) for x in arguments]
    made = getattr(torch.distributions, kind)(*tensors, validate_args=False)
    diagonal = isinstance(member, f.DiagonalNormal)
    return torch.distributions.Independent(made, 1, validate_args=False) if diagonal else made


def scipy_logpdf(member: Any, x: Any) -> Call:
    try:
        frozen = member.to_scipy()
    except ValueError as error:
        raise NotImplementedError("SciPy has no batches of this family") from error
    if isinstance(member, f.Normal):  # the newer interface is the faster
        frozen = stats.Normal(mu=member.mean, sigma=member.variance**0.5)
    if isinstance(member, f.Dirichlet | f.Wishart):
        x = np.ascontiguousarray(np.moveaxis(x, 0, -1))
    return partial(getattr(frozen, "logpmf" if x.dtype.kind == "i" else "logpdf"), x)


class Families(Timed):
    """Members are made beforehand, and the peers check nothing where they can be told not to."""

    params = (list(FAMILIES), ["one member", "a member each", "kl"], ["core", "torch", "scipy"])
    param_names = ("family", "work", "implementation")
    rounds = 1

    def prepare(self, name: str, work: str, implementation: str) -> Call:
        size, make, _ = FAMILIES[name]
        rng = np.random.default_rng(1)
        p = make(rng, () if work == "one member" else (size,))
        if work == "kl":
            q = make(rng, (size,))
            if implementation == "core":
                return partial(p.kl_divergence, q)
            if implementation == "scipy":
                raise NotImplementedError("SciPy has no KL between members")
            call = partial(
                peer("torch").distributions.kl_divergence, in_torch(name, p), in_torch(name, q)
            )
            call()  # raises NotImplementedError where PyTorch has none
            return call
        x = p.sample(max(size, 10**5) if work == "one member" else (), rng)
        if implementation == "torch":
            data = x if isinstance(p, f.Categorical) else x.astype(float)
            return partial(in_torch(name, p).log_prob, peer("torch").from_numpy(data))
        return partial(p.logpdf, x) if implementation == "core" else scipy_logpdf(p, x)

    def time_call(self, *_: str) -> None:
        self.call()


def gamma_by_numpy(eta: Any) -> Any:
    shape = twins.wishart_least_shape(np.log(eta[:, 1]) - eta[:, 0])
    return shape, shape / eta[:, 1]


FEATURES = np.random.default_rng(1).normal(size=(20, 3))
INVERSIONS = {
    "1e6 gammas": (
        lambda r: f.Gamma(shape=decades(r, (10**6,), -3, 6), rate=decades(r, (10**6,))),
        gamma_by_numpy,
    ),
    "1e5 Dirichlets of 5": (
        lambda r: f.Dirichlet(concentration=decades(r, (10**5, 5), -2, 3)),
        twins.dirichlet_concentration,
    ),
    "1e5 von Mises-Fishers of 10": (
        lambda r: FAMILIES["VonMisesFisher 10"][1](r, (10**5,)),
        lambda eta: twins.sphere_concentration(np.sqrt(np.vecdot(eta, eta)), 10),
    ),
    "1e4 with 3 features on 20 outcomes": (
        lambda r: f.FiniteFeatures(features=FEATURES, theta=r.normal(size=(10**4, 3))),
        partial(twins.tilt, FEATURES),
    ),
}


class Inversion(Timed):
    params = (list(INVERSIONS), ["core", "numpy"])
    param_names = ("members", "implementation")

    def prepare(self, name: str, implementation: str) -> Call:
        make, by_numpy = INVERSIONS[name]
        p = make(np.random.default_rng(1))
        return partial(
            p.family.from_expectation if implementation == "core" else by_numpy, p.expectation
        )

    def time_call(self, *_: str) -> None:
        self.call()
