"""Fisher information, connections, and Rao's distance and geodesics."""

from infogeo.fisher_rao.connections import Geometry
from infogeo.fisher_rao.estimation import cramer_rao_bound, information, reparameterize
from infogeo.fisher_rao.means import frechet_mean
from infogeo.fisher_rao.models import model_information
from infogeo.fisher_rao.rao import distance, distance_bounds, exp_map, geodesic, log_map, pairwise

__all__ = [
    "Geometry",
    "cramer_rao_bound",
    "distance",
    "distance_bounds",
    "exp_map",
    "frechet_mean",
    "geodesic",
    "information",
    "log_map",
    "model_information",
    "pairwise",
    "reparameterize",
]
