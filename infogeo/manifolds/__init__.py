"""Dually flat manifolds: one convex potential, and everything else derived from it."""

from infogeo.manifolds.base import BregmanManifold, Product
from infogeo.manifolds.euclidean import Euclidean
from infogeo.manifolds.laws import check_laws
from infogeo.manifolds.matrices import LogDet, VonNeumann
from infogeo.manifolds.measures import AlphaMeasures, BetaMeasures
from infogeo.manifolds.potential import Potential
from infogeo.manifolds.separable import Separable
from infogeo.manifolds.simplex import Simplex

__all__ = [
    "AlphaMeasures",
    "BetaMeasures",
    "BregmanManifold",
    "Euclidean",
    "LogDet",
    "Potential",
    "Product",
    "Separable",
    "Simplex",
    "VonNeumann",
    "check_laws",
]
