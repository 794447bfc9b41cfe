"""Projections and alternating minimisation: maximum entropy, raking, Sinkhorn and centroids."""

from infogeo.projections.alpha import alpha_projection
from infogeo.projections.alternating import (
    GradientStep,
    alternating_minimization,
    divergence_between,
)
from infogeo.projections.balls import Ball, bisector, enclosing_ball, voronoi_cells
from infogeo.projections.bregman import e_projection, m_projection, project
from infogeo.projections.centroids import centroid
from infogeo.projections.entropy import maximum_entropy
from infogeo.projections.intersection import Intersection
from infogeo.projections.raking import rake
from infogeo.projections.sets import Affine, Curved, HalfSpace, Span
from infogeo.projections.transport import sinkhorn

__all__ = [
    "Affine",
    "Ball",
    "Curved",
    "GradientStep",
    "HalfSpace",
    "Intersection",
    "Span",
    "alpha_projection",
    "alternating_minimization",
    "bisector",
    "centroid",
    "divergence_between",
    "e_projection",
    "enclosing_ball",
    "m_projection",
    "maximum_entropy",
    "project",
    "rake",
    "sinkhorn",
    "voronoi_cells",
]
