"""Random ordinary members of every family, in a batch of any shape."""

import numpy as np
import pytest

from infogeo import families as f


def positive(rng, shape):
    return rng.uniform(0.6, 4, shape)


def chance(rng, shape):
    return rng.uniform(0.1, 0.9, shape)


def definite(rng, shape, dim):
    roots = rng.normal(size=(*shape, dim, 2 * dim))
    return roots @ roots.mT / dim


def unit(rng, shape, dim):
    x = rng.normal(size=(*shape, dim))
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


FEATURES = np.random.default_rng(1).normal(size=(7, 3))

EXPONENTIAL = {
    "Bernoulli": lambda r, s: f.Bernoulli(probability=chance(r, s)),
    "Binomial": lambda r, s: f.Binomial(n=12, probability=chance(r, s)),
    "Categorical": lambda r, s: f.Categorical(probabilities=r.dirichlet([3] * 4, s)),
    "Multinomial": lambda r, s: f.Multinomial(n=9, probabilities=r.dirichlet([3] * 3, s)),
    "Poisson": lambda r, s: f.Poisson(rate=positive(r, s)),
    "Geometric": lambda r, s: f.Geometric(probability=chance(r, s)),
    "NegativeBinomial": lambda r, s: f.NegativeBinomial(n=2.5, probability=chance(r, s)),
    "Exponential": lambda r, s: f.Exponential(rate=positive(r, s)),
    "Gamma": lambda r, s: f.Gamma(shape=positive(r, s), rate=positive(r, s)),
    "InverseGamma": lambda r, s: f.InverseGamma(shape=positive(r, s), scale=positive(r, s)),
    "InverseGaussian": lambda r, s: f.InverseGaussian(mean=positive(r, s), shape=positive(r, s)),
    "Weibull": lambda r, s: f.Weibull(shape=1.7, scale=positive(r, s)),
    "LogNormal": lambda r, s: f.LogNormal(mean_log=r.normal(size=s), variance_log=positive(r, s)),
    "Beta": lambda r, s: f.Beta(a=positive(r, s), b=positive(r, s)),
    "Dirichlet": lambda r, s: f.Dirichlet(concentration=positive(r, (*s, 3))),
    "Normal": lambda r, s: f.Normal(mean=r.normal(size=s), variance=positive(r, s)),
    "NormalMean": lambda r, s: f.NormalMean(mean=r.normal(size=s), variance=1.5),
    "MultivariateNormal": lambda r, s: f.MultivariateNormal(
        mean=r.normal(size=(*s, 3)), covariance=definite(r, s, 3)
    ),
    "DiagonalNormal": lambda r, s: f.DiagonalNormal(
        mean=r.normal(size=(*s, 3)), variance=positive(r, (*s, 3))
    ),
    "IsotropicNormal": lambda r, s: f.IsotropicNormal(
        mean=r.normal(size=(*s, 3)), variance=positive(r, s)
    ),
    "VonMises": lambda r, s: f.VonMises(mean=r.uniform(-3, 3, s), concentration=positive(r, s)),
    "VonMisesFisher": lambda r, s: f.VonMisesFisher(
        direction=unit(r, s, 4), concentration=positive(r, s) ** 3
    ),
    "Wishart": lambda r, s: f.Wishart(df=2 + 2 * positive(r, s), scale=definite(r, s, 3)),
    "FiniteFeatures": lambda r, s: f.FiniteFeatures(
        features=FEATURES, base=np.arange(1, 8), theta=r.normal(size=(*s, 3)) / 2
    ),
    "Independent": lambda r, s: f.Independent(
        *[EXPONENTIAL[name](r, s) for name in ["Gamma", "Categorical", "Dirichlet", "Wishart"]]
    ),
    "Repeated": lambda r, s: f.Repeated(EXPONENTIAL["Binomial"](r, (*s, 3))),
    "Repeated vectors": lambda r, s: f.Repeated(EXPONENTIAL["Dirichlet"](r, (*s, 2))),
    "BhattacharyyaArc": lambda r, s: f.BhattacharyyaArc(
        first=f.Gamma(shape=2, rate=1), second=f.Gamma(shape=9, rate=1.5), t=0.25 + chance(r, s) / 2
    ),
}

ALL = EXPONENTIAL | {
    "Cauchy": lambda r, s: f.Cauchy(location=r.normal(size=s), scale=positive(r, s)),
    "Mixture": lambda r, s: f.Mixture(
        components=f.Normal(mean=[-1, 0, 3], variance=[1, 0.3, 2]), weights=r.dirichlet([3] * 3, s)
    ),
}


def over(catalogue, without=()):
    """Runs a test on each family, with `make(rng, batch_shape)`."""
    names = [name for name in catalogue if name not in without]
    return pytest.mark.parametrize("make", [catalogue[name] for name in names], ids=names)
