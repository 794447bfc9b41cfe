"""Exponential and mixture families. An object is one member, or a batch of them."""

from infogeo.families import domains
from infogeo.families.accumulator import Accumulator
from infogeo.families.arc import BhattacharyyaArc
from infogeo.families.bayes import ConjugatePrior
from infogeo.families.categorical import Categorical, Multinomial
from infogeo.families.cauchy import Cauchy
from infogeo.families.chernoff import ChernoffResult, chernoff_information
from infogeo.families.counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from infogeo.families.directional import VonMises, VonMisesFisher
from infogeo.families.dirichlet import Beta, Dirichlet
from infogeo.families.distribution import Distribution
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter
from infogeo.families.finite import FiniteFeatures
from infogeo.families.gamma import Exponential, Gamma, InverseGamma, Weibull
from infogeo.families.independent import Independent
from infogeo.families.inverse_gaussian import InverseGaussian
from infogeo.families.laws import check_laws
from infogeo.families.mixture import Mixture
from infogeo.families.multivariate_normal import MultivariateNormal
from infogeo.families.normal import IsotropicNormal, LogNormal, Normal, NormalMean
from infogeo.families.repeated import DiagonalNormal, Repeated
from infogeo.families.wishart import Wishart

from_scipy = Distribution.from_scipy

__all__ = [
    "Accumulator",
    "Bernoulli",
    "Beta",
    "BhattacharyyaArc",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChernoffResult",
    "ConjugatePrior",
    "DiagonalNormal",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "ExponentialFamily",
    "Family",
    "FiniteFeatures",
    "Fixed",
    "Gamma",
    "Geometric",
    "Independent",
    "InverseGamma",
    "InverseGaussian",
    "IsotropicNormal",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "NormalMean",
    "Parameter",
    "Poisson",
    "Repeated",
    "VonMises",
    "VonMisesFisher",
    "Weibull",
    "Wishart",
    "check_laws",
    "chernoff_information",
    "domains",
    "from_scipy",
]
