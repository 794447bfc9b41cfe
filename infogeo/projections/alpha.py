"""The alpha-projection of positive measures and of probability vectors."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import throughout, times
from infogeo._checks import Array, as_real, gives_single
from infogeo._iteration import Options
from infogeo._labels import match_labels
from infogeo.divergences.alpha_beta import AlphaDivergence, Convention, alpha_powers
from infogeo.families.domains import NON_NEGATIVE, SIMPLEX
from infogeo.manifolds.measures import AlphaMeasures
from infogeo.manifolds.potential import Potential
from infogeo.projections._space import Side
from infogeo.projections.bregman import Projection, find_foot, project, report_of
from infogeo.projections.intersection import Intersection
from infogeo.projections.sets import Affine, Curved, FlatSet, Set


def _power_gap(log: Array, power: float) -> Array:
    """(r**power - 1)/power, from log(r)."""
    return np.expm1(power * log) / power if power else log


class _FromPoint(Potential):
    """D(p : q) as a convex function of the masses q. Its own divergence from p is D again."""

    def __init__(self, p: Array, a: float) -> None:
        self.p, self.a, self.dim, self.between = p, a, p.shape[-1], AlphaDivergence(a, "nmf")

    def contains(self, x: Array) -> Array:
        return throughout((x >= 0) & (x < np.inf))

    def value(self, x: Array) -> Array:
        return np.asarray(self.between(self.p, x, axis=-1))

    def _log_ratio(self, x: Array) -> Array:
        return np.where(self.p == 0, -np.inf, np.log(self.p / x))

    def gradient(self, x: Array) -> Array:
        return np.where(self.p == x, 0, -_power_gap(self._log_ratio(x), self.a))

    def hessian_times(self, x: Array, v: Array) -> Array:
        return times(np.exp(self.a * self._log_ratio(x)) / x, v)


class _Conjugate(Potential):
    """For a < 0 a mass reaches 0 at a finite slope, and stays there."""

    def __init__(self, p: Array, a: float) -> None:
        self.p, self.a, self.dim = p, a, p.shape[-1]

    def contains(self, x: Array) -> Array:
        return throughout(np.isfinite(x) & ((self.a * x < 1) | (self.a < 0)))

    def _log_growth(self, x: Array) -> Array:
        return -np.log1p(np.maximum(-self.a * x, -1)) / self.a if self.a else x

    def value(self, x: Array) -> Array:
        return times(self.p, _power_gap(self._log_growth(x), 1 - self.a)).sum(axis=-1)

    def gradient(self, x: Array) -> Array:
        return times(self.p, np.exp(self._log_growth(x)))

    def hessian_times(self, x: Array, v: Array) -> Array:
        return times(self.gradient(x), 1 / (1 - self.a * x)) * v


def _on_simplex(onto: Set) -> Set:
    if isinstance(onto, Curved):
        SIMPLEX.check(onto._point(onto.start), "The model at start")
        return onto
    if isinstance(onto, FlatSet) and onto.normals.ndim == 2:
        values = np.concatenate([onto.values, np.ones((*onto.values.shape[:-1], 1))], axis=-1)
        return Affine(np.vstack([onto.normals, np.ones(onto.dim)]), values, "masses")
    return Intersection(onto, Affine(np.ones(onto.dim), 1, "masses"))


@np.errstate(all="ignore")
def alpha_projection(
    point: ArrayLike,
    onto: Set,
    alpha: float,
    convention: Convention = "amari",
    *,
    simplex: bool = False,
    **options: Unpack[Options],
) -> Projection:
    """The x in a set with the least alpha-divergence D(point, x). Amari's -1 is KL(point‖x).

    With ``convention="nmf"``, 1 is. The alpha-geodesic meets the set at a right angle.

    Parameters
    ----------
    point : array_like
        Masses along the last axis.
    onto : Set
        In the coordinates "masses", or in those of `AlphaMeasures`. An affine set has a unique
        foot in "masses" and in "expectation", which is the representation for -alpha.
    simplex : bool
        Keep to probability vectors. The set must then be in masses.

    Examples
    --------
    >>> mean_of_one = ig.projections.Affine([0, 1, 2], 1, "masses")
    >>> found = ig.projections.alpha_projection([0.5, 0.3, 0.2], mean_of_one, -1, simplex=True)
    >>> found.point.round(8)
    array([0.35, 0.3 , 0.35])
    """
    given, divergence = as_real(point, "point"), AlphaDivergence(alpha, convention)
    match_labels("...o,o", point=point, onto=onto)
    if not given.ndim:
        raise ValueError("point must have its masses along a last axis.")
    (SIMPLEX if simplex else NON_NEGATIVE).check(given, "point")
    masses, dtype = (
        given.astype(np.float64),
        np.float32 if gives_single((point, given)) else np.float64,
    )
    if getattr(onto, "coordinates", "masses") != "masses":
        if simplex:
            raise ValueError("On the simplex, the set must be in the coordinates 'masses'.")
        M = AlphaMeasures(masses.shape[-1], alpha, convention)
        found = project(M.from_measure(masses), onto, argument="second", manifold=M, **options)
        foot = M.to_measure(found.point)
        return replace(
            found, point=foot.astype(dtype), divergence=dtype(divergence(masses, foot, axis=-1))
        )

    a = alpha_powers(alpha, convention)[0]
    side = Side(_FromPoint(masses, a), _Conjugate(masses, a), None)
    within = _on_simplex(onto) if simplex and isinstance(onto, Set) else onto
    best = find_foot(side, np.zeros(masses.shape), within, **options)
    return Projection(
        point=best.x.astype(dtype),
        divergence=dtype(divergence(masses, best.x, axis=-1)),
        parameters=best.parameters,
        **report_of(best),
    )
