"""Conversion to and from the frozen distributions of scipy.stats."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from infogeo import families as f

_TO_SCIPY: dict[type, Callable[[Any], Any]] = {
    f.Bernoulli: lambda p: stats.bernoulli(p.probability),
    f.Binomial: lambda p: stats.binom(p.n, p.probability),
    f.Poisson: lambda p: stats.poisson(p.rate),
    f.Geometric: lambda p: stats.geom(p.probability, loc=-1),
    f.NegativeBinomial: lambda p: stats.nbinom(p.n, p.probability),
    f.Exponential: lambda p: stats.expon(scale=1 / p.rate),
    f.Gamma: lambda p: stats.gamma(p.shape, scale=1 / p.rate),
    f.InverseGamma: lambda p: stats.invgamma(p.shape, scale=p.scale),
    f.InverseGaussian: lambda p: stats.invgauss(p.mean / p.shape, scale=p.shape),
    f.Weibull: lambda p: stats.weibull_min(p.shape, scale=p.scale),
    f.LogNormal: lambda p: stats.lognorm(np.sqrt(p.variance_log), scale=np.exp(p.mean_log)),
    f.Beta: lambda p: stats.beta(p.a, p.b),
    f.Normal: lambda p: stats.norm(p.mean, np.sqrt(p.variance)),
    f.NormalMean: lambda p: stats.norm(p.mean, np.sqrt(p.variance)),
    f.VonMises: lambda p: stats.vonmises(p.concentration, loc=p.mean),
    f.Cauchy: lambda p: stats.cauchy(p.location, p.scale),
    f.Multinomial: lambda p: stats.multinomial(p.n, p.probabilities),
    f.Independent: lambda p: [factor.to_scipy() for factor in p.factors],
    f.Repeated: lambda p: p.copies.to_scipy(),
}


def _finite(p: Any) -> Any:
    return stats.rv_discrete(values=(np.arange(len(p.probabilities)), p.probabilities))()


def _diagonal(p: Any) -> Any:
    variances = np.broadcast_to(p.variance, p.dim)
    return stats.multivariate_normal(p.mean, stats.Covariance.from_diagonal(variances))


# SciPy has no batches of these.
_SINGLE_TO_SCIPY: dict[type, Callable[[Any], Any]] = {
    f.Categorical: _finite,
    f.FiniteFeatures: _finite,
    f.Dirichlet: lambda p: stats.dirichlet(p.concentration),
    f.MultivariateNormal: lambda p: stats.multivariate_normal(p.mean, p.covariance),
    f.DiagonalNormal: _diagonal,
    f.IsotropicNormal: _diagonal,
    f.VonMisesFisher: lambda p: stats.vonmises_fisher(p.direction, p.concentration),
    f.Wishart: lambda p: stats.wishart(p.df, p.scale),
}

# By SciPy's name, from its own arguments. Those with no `loc` here must have the usual one.
_FROM_SCIPY: dict[str, Callable[..., Any]] = {
    "bernoulli": lambda p: f.Bernoulli(probability=p),
    "binom": lambda n, p: f.Binomial(n=n, probability=p),
    "poisson": lambda mu: f.Poisson(rate=mu),
    "geom": lambda p: f.Geometric(probability=p),
    "nbinom": lambda n, p: f.NegativeBinomial(n=n, probability=p),
    "expon": lambda scale: f.Exponential(rate=1 / scale),
    "gamma": lambda a, scale: f.Gamma(shape=a, rate=1 / scale),
    "erlang": lambda a, scale: f.Gamma(shape=a, rate=1 / scale),
    "chi2": lambda df, scale: f.Gamma(shape=df / 2, rate=0.5 / scale),
    "invgamma": lambda a, scale: f.InverseGamma(shape=a, scale=scale),
    "invgauss": lambda mu, scale: f.InverseGaussian(mean=mu * scale, shape=scale),
    "weibull_min": lambda c, scale: f.Weibull(shape=c, scale=scale),
    "lognorm": lambda s, scale: f.LogNormal(mean_log=np.log(scale), variance_log=s * s),
    "beta": lambda a, b: f.Beta(a=a, b=b),
    "norm": lambda loc, scale: f.Normal(mean=loc, variance=scale * scale),
    "vonmises": lambda kappa, loc: f.VonMises(mean=loc, concentration=kappa),
    "cauchy": lambda loc, scale: f.Cauchy(location=loc, scale=scale),
}

# By the name of the class, from its attributes
_FROM_OBJECT: dict[str, Callable[[Any], Any]] = {
    "dirichlet_frozen": lambda d: f.Dirichlet(concentration=d.alpha),
    "multinomial_frozen": lambda d: f.Multinomial(n=d.n, probabilities=d.p),
    "multivariate_normal_frozen": lambda d: f.MultivariateNormal(mean=d.mean, covariance=d.cov),
    "vonmises_fisher_frozen": lambda d: f.VonMisesFisher(direction=d.mu, concentration=d.kappa),
    "wishart_frozen": lambda d: f.Wishart(df=d.df, scale=d.scale),
    "Normal": lambda d: f.Normal(mean=d.mu, variance=d.sigma**2),
    "StandardNormal": lambda d: f.Normal(mean=0, variance=1),
    "Binomial": lambda d: f.Binomial(n=d.n, probability=d.p),
    "list": lambda factors: f.Independent(*map(from_scipy, factors)),
}


def to_scipy(member: Any) -> Any:
    for kind in type(member).__mro__:
        if kind in _SINGLE_TO_SCIPY and member.batch_shape:
            raise ValueError(f"SciPy has no batches of {kind.__name__}. Convert one member, p[i].")
        if convert := _SINGLE_TO_SCIPY.get(kind) or _TO_SCIPY.get(kind):
            return convert(member)
    raise TypeError(f"SciPy has no counterpart of {type(member).__name__}.")


def _arguments(frozen: Any) -> dict[str, Any]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return {
        name: float(x) if np.ndim(x) == 0 else np.asarray(x, np.float64)
        for name, x in given.items()
    }


def _from_table(table: Any, loc: Any) -> Any:
    outcomes = table.xk + loc
    probabilities = f.Categorical.fit(outcomes, table.pk).probabilities
    return f.Categorical(probabilities=probabilities)


def from_scipy(frozen: Any) -> Any:
    if type(frozen).__name__ in _FROM_OBJECT and not isinstance(frozen, f.Distribution):
        return _FROM_OBJECT[type(frozen).__name__](frozen)
    generator = getattr(frozen, "dist", frozen)
    if hasattr(generator, "xk"):
        return _from_table(generator, 0 if generator is frozen else _arguments(frozen)["loc"])
    name = getattr(generator, "name", None)
    if generator is frozen or name not in _FROM_SCIPY:
        raise TypeError(f"{name or frozen!r} is not a frozen distribution of one of our families.")
    build, arguments = _FROM_SCIPY[name], _arguments(frozen)
    taken = build.__code__.co_varnames[: build.__code__.co_argcount]
    if not np.all(arguments["scale"] > 0):
        raise ValueError(f"scale is {arguments['scale']}, but must be positive.")
    for key, usual in {"loc": -1 if name == "geom" else 0, "scale": 1}.items():
        if key not in taken and np.any(arguments[key] != usual):
            raise ValueError(
                f"{name} has {key}={arguments[key]}, but only {key}={usual} is in our family."
            )
    return build(*[arguments[key] for key in taken])
