"""The Bhattacharyya arc: the normalised geometric means of two distributions."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._arithmetic import dot, minus, times
from infogeo._checks import Array
from infogeo.families import _nodes
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape
from infogeo.families.domains import UNIT_INTERVAL, Domain
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.fields import Fixed, Parameter
from infogeo.families.mixture import as_member, check_alike

# At its ends the arc is continued by its limits, which keep to the support that both share.
_LEAST_POWER = 1e-300


def powers(exponent: Any) -> tuple[Array, Array]:
    return np.maximum(exponent, _LEAST_POWER), np.maximum(1 - exponent, _LEAST_POWER)


def _mean_log_ratio(p: Any, q: Any, exponent: Any) -> Array:
    """The mean of log(q/p) under the member ∝ p**exponent q**(1 - exponent). It decreases."""
    _, to_first, to_second = p._split(q, *powers(exponent))
    return minus(to_first, to_second)


def find_exponent(p: Any, q: Any, target: Array) -> tuple[Array, Array, int]:
    """Where that mean meets a target, or else the nearer end; the miss; and the steps taken."""
    from scipy.optimize.elementwise import find_root

    shape = np.broadcast_shapes(p.batch_shape, q.batch_shape, target.shape)
    p, q, targets = p._flat(shape), q._flat(shape), np.broadcast_to(target, shape).ravel()

    def miss(exponent: Array, rows: Array) -> Array:
        ends = (p, q) if len(rows) == len(targets) else (p[rows], q[rows])
        return np.clip(_mean_log_ratio(*ends, exponent) - targets[rows], -1e300, 1e300)

    if not len(rows := np.arange(len(targets))):
        return np.empty(shape), np.empty(shape), 0
    found = find_root(miss, (0.0, 1.0), args=(rows,), tolerances={"xrtol": 1e-14, "fatol": 0})
    # Where no step was taken, the bracket is still the two ends.
    (at_zero, at_one), inner = found.f_bracket, found.nit > 0
    cases = [inner, (at_zero == 0) & (at_one == 0), at_zero <= 0]
    exponent = np.select(cases, [found.x, 0.5, 0], 1).reshape(shape)
    misses = np.select(cases, [found.f_x, 0, at_zero], at_one).reshape(shape)
    return exponent, misses, int(found.nit.max())


class _Shared(Domain):
    requirement = "have a positive, finite density under both ends of the arc"

    def __init__(self, arc: BhattacharyyaArc) -> None:
        self.arc = arc

    def contains(self, x: Array) -> Array:
        return np.asarray(np.isfinite(sum(self.arc._shared_logs(np.asarray(x, np.float64)))))

    def contains_all(self, x: Array) -> bool:
        # Outside the support, a formula for the density may well be finite.
        return self.arc.support.contains_all(x) and super().contains_all(x)


class BhattacharyyaArc(ClosedForm):
    """The one-parameter exponential family ∝ first**(1 - t) * second**t, for t from 0 to 1.

    The ends are two members with one support, or two probability vectors. The statistic is
    log(second/first), θ is t, and the cumulant is minus the skew Bhattacharyya divergence.

    Examples
    --------
    >>> arc = ig.families.BhattacharyyaArc.family(first=[0.5, 0.5], second=[0.1, 0.9])
    >>> arc.member(t=0.5).pdf([0, 1])
    array([0.25, 0.75])
    """

    t = Parameter(UNIT_INTERVAL)
    first = Fixed(as_member)
    second = Fixed(as_member)
    _dim = 1
    _requirements = "be from 0 to 1", "lie between the means of log(second/first) at the two ends"
    _no_fit = "the likelihood still rises at an end of the arc"

    def _check_structure(self) -> None:
        check_alike([self.first, self.second])

    @cached_property
    def _ends(self) -> tuple[Any, Any, Array | None]:
        """Two members of one exponential family; if need be, finite ones on some nodes."""
        if self._values:
            return self.family._blank._ends
        p, q = self.first._wide, self.second._wide
        points = None
        with np.errstate(all="ignore"):
            if not (isinstance(p, ExponentialFamily) and p.family == q.family):
                nodes = _nodes.exact([p, q])
                points, p, q = (
                    nodes.points,
                    *[_nodes.OnNodes.of(nodes, row) for row in nodes.log_masses],
                )
            if p._skew(q, 0.5, 0.5) == np.inf:
                raise ValueError("first and second have no mass in common, so no arc joins them.")
        return p, q, points

    @cached_property
    def _point(self) -> Any:
        p, q, points = self._ends
        point = p._between(q, *powers(self.t)[::-1])
        if points is not None:
            point.nodes.check(point.probabilities)
        return point

    @property
    def support(self) -> Domain:
        return self.first.support

    @property
    def _interior(self) -> Domain:
        return _Shared(self)

    @property
    def event_shape(self) -> Shape:
        return self.first.event_shape

    def _shared_logs(self, x: Array) -> tuple[Array, Array]:
        first, second = self.first._wide._logpdf(x), self.second._wide._logpdf(x)
        shared = (first > -np.inf) & (second > -np.inf)
        return np.where(shared, first, -np.inf), np.where(shared, second, -np.inf)

    def statistic(self, x: Array) -> Array:
        first, second = self._shared_logs(x)
        return minus(second, first)[..., None]

    def log_carrier(self, x: Array) -> Array:
        return self._shared_logs(x)[0]

    def _natural(self) -> Array:
        return self.t[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(t=theta[..., 0])

    def _cumulant(self) -> Array:
        p, q, _ = self._ends
        return -p._skew(q, *powers(self.t)[::-1])

    def _expectation(self) -> Array:
        p, q, _ = self._ends
        return minus(self._point._kl(p), self._point._kl(q))[..., None]

    def _from_expectation(self, eta: Array) -> Self:
        p, q, _ = self._ends
        exponent, miss, _ = find_exponent(p, q, eta[..., 0])
        reached = ((exponent > 0) & (exponent < 1)) | (np.abs(miss) <= 1e-12 * np.abs(eta[..., 0]))
        return self._with(t=np.where(reached & np.isfinite(eta[..., 0]), 1 - exponent, np.nan))

    def _fisher_times(self, v: Array) -> Array:
        return self._point._variance_of_log_ratio(*self._ends[:2])[..., None] * v

    def _logpdf(self, x: Array) -> Array:
        if self._ends[2] is None:
            return self._point._logpdf(x)
        first, second = self._shared_logs(x)
        blend = times(1 - self.t, first) + times(self.t, second)
        return np.where(first > -np.inf, blend, -np.inf) - self._cumulant()

    def _entropy(self) -> Array:
        points = self._ends[2]
        if points is None:
            return self._point._entropy()
        return -dot(self._point.probabilities, self[..., None]._logpdf(points))

    def _kl(self, other: Self) -> Array:
        return self._point._kl(other._point)

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return self._point._skew(other._point, a, b)  # the member between may be beyond the ends

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        x, points = self._point._sample(shape, rng), self._ends[2]
        if points is not None and not getattr(self.support, "whole", False):
            raise NotImplementedError(
                "A continuous arc is sampled only within an exponential family."
            )
        return x if points is None else points[x].astype(np.int64)

    def _sigma_points(self) -> tuple[Array, Array]:
        (x, weights), points = self._point._sigma_points(), self._ends[2]
        return x if points is None else points[x], weights
