"""EM, mixtures, k-means, Ying-Yang machines, robust fits, NMF and natural gradient."""

from infogeo.learning.clustering import kmeans
from infogeo.learning.factorization import nmf
from infogeo.learning.fitted import FittedMixture
from infogeo.learning.gaussian_search import fit_gaussian, xnes
from infogeo.learning.harmony import harmony_mixture
from infogeo.learning.latent import em, geometric_em
from infogeo.learning.machines import LinearGaussian, Pair, SoftmaxMixture, ying_yang
from infogeo.learning.mixtures import fit_mixture
from infogeo.learning.natural_gradient import natural_gradient_descent
from infogeo.learning.online import OnlineMixture
from infogeo.learning.robust import robust_fit
from infogeo.learning.self_organizing import self_organize

__all__ = [
    "FittedMixture",
    "LinearGaussian",
    "OnlineMixture",
    "Pair",
    "SoftmaxMixture",
    "em",
    "fit_gaussian",
    "fit_mixture",
    "geometric_em",
    "harmony_mixture",
    "kmeans",
    "natural_gradient_descent",
    "nmf",
    "robust_fit",
    "self_organize",
    "xnes",
    "ying_yang",
]
