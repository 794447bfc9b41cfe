"""Shapes that are simple in θ or in η, as curves in the picture."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize.elementwise import find_root

from infogeo._arithmetic import between
from infogeo._checks import Array
from infogeo.manifolds._domain import inside, where_inside
from infogeo.plot._canvas import Canvas, Curve
from infogeo.plot._chart import Chart
from infogeo.projections._space import Side

_FAR = 1e8  # in the units of the metric, this stands for infinity
_NO_NORMALS = np.zeros((0, 2))


def segment(chart: Chart, start: Array, end: Array, natural: bool) -> Curve:
    return lambda t: chart.place(between(start, end, t), natural)


def crossing(start: Array, end: Array, normal: Array, bound: Array) -> Array:
    """Where a segment meets the line normal @ x == bound."""
    return start + (end - start) * (bound - normal @ start) / (normal @ (end - start))


def _reach(
    contains: Callable[[Array], Array], centre: Array, rays: Array, most: Array, halvings: int = 44
) -> tuple[Array, Array]:
    """Bounds on the multiple of each ray, up to `most`, at which it leaves a convex set."""
    low, high = most.copy(), most.copy()
    short = ~contains(centre + most[:, None] * rays)
    if short.any():
        rays, t, step = rays[short], np.zeros(short.sum()), np.arcsinh(most[short])
        for _ in range(halvings):
            step = step / 2
            t += step * contains(centre + np.sinh(t + step)[:, None] * rays)
        low[short], high[short] = np.sinh(t), np.sinh(t + step)
    return low, high


@np.errstate(all="ignore")
def line(
    canvas: Canvas,
    origin: Array,
    normal: Array,
    natural: bool,
    normals: Array = _NO_NORMALS,
    bounds: Array = _NO_NORMALS[:, 0],
) -> list[Array]:
    """The part, if any, with normals @ x <= bounds of the line through a point of the space."""
    chart = canvas.chart
    basis = chart.basis(origin, natural)
    a, b = basis @ normal
    direction = np.array([-b, a]) @ basis / np.hypot(a, b)
    rates, room = normals @ direction, bounds - normals @ origin
    low = np.max(room / rates, where=rates < 0, initial=-_FAR)
    high = np.min(room / rates, where=rates > 0, initial=_FAR)
    if low >= high or (room[rates == 0] < 0).any():
        return []
    # Points outside the space can be slow to recognise, so find roughly where it ends.
    contains = partial(inside, chart.potential(natural))
    rays, most = np.array([-direction, direction]), np.maximum([-low, high], 0)
    back, forth = _reach(contains, origin, rays, most, 8)[1]
    low, high = max(low, -back), min(high, forth)

    def curve(t: Array) -> Array:
        return chart.place(origin + np.sinh(t)[:, None] * direction, natural)

    return [canvas.trace(curve, np.arcsinh(low), np.arcsinh(high))] if low < high else []


def _rays(basis: Array, angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ basis


def ball_outline(chart: Chart, side: Side, centre: Array, radius: float, *, closed: bool) -> Curve:
    """Of an angle about θ, from which the divergence grows along every ray, in either order.

    Where the edge of the space cuts the ball, only a closed outline follows it.
    """
    F, basis = chart.manifold.primal, chart.basis(centre, True) * np.sqrt(2 * radius)

    def divergence(x: Array) -> Array:
        return F.divergence(x, centre) if side.is_natural else F.divergence(centre, x)

    def excess(reach: Array, angles: Array) -> Array:
        """From -1 at the centre, through 0 on the sphere, to 1 outside the space."""
        found = where_inside(F, divergence, centre + reach[:, None] * _rays(basis, angles))
        return 1 - 2 / (1 + np.sqrt(found / radius))

    @np.errstate(all="ignore")
    def curve(angles: Array) -> Array:
        # A user's potential may lose its digits far away, so go no further than the ball does.
        most, within = np.ones(len(angles)), np.ones(len(angles), bool)
        while within.any():
            within[within] = (excess(most[within], angles[within]) < 0) & (most[within] < _FAR)
            most[within] *= 2
        found = find_root(
            excess, (0 * most, most), args=(angles,), tolerances={"xrtol": 1e-12, "fatol": 1e-11}
        )
        is_met = np.asarray(np.abs(found.f_x) < 1e-6)
        reach = np.where(is_met, found.x, np.where(found.success, found.bracket[0], most))
        xy = chart.place(centre + reach[:, None] * _rays(basis, angles), True)
        return xy if closed else np.where(is_met[:, None], xy, np.nan)

    return curve


@np.errstate(all="ignore")
def walls(chart: Chart, side: Side, site: Array, normals: Array, bounds: Array) -> Array:
    """The indices of the half-planes normals @ x <= bounds, less those that others make idle."""
    x, y = chart.basis(site, side.is_natural) @ normals.T
    x, y, room = np.array([x, y, bounds - normals @ site]) / np.hypot(x, y)
    kept = np.argsort(room)
    for most in 12, len(kept):  # the nearest few rule out nearly all
        j, k = kept[:, None], kept[:most]
        rates = x[j] * y[k] - y[j] * x[k]
        slack = room[k] - room[j] * (x[j] * x[k] + y[j] * y[k])
        slack += 1e-9 * (np.abs(room[j]) + np.abs(room[k]))  # in doubt, a wall stays
        low = np.max(slack / rates, axis=1, where=rates < 0, initial=-np.inf)
        high = np.min(slack / rates, axis=1, where=rates > 0, initial=np.inf)
        kept = kept[~((low > high) | ((rates == 0) & (slack < 0)).any(axis=1))]
    return np.sort(kept)


def cell_outline(chart: Chart, side: Side, site: Array, normals: Array, bounds: Array) -> Curve:
    """Of an angle, around the part of the space with normals @ x <= bounds."""
    basis, room = chart.basis(site, side.is_natural), bounds - normals @ site

    @np.errstate(all="ignore")
    def curve(angles: Array) -> Array:
        rays = _rays(basis, angles)
        rates = rays @ normals.T
        most = np.min(room / rates, axis=1, where=rates > 0, initial=_FAR)
        reach = _reach(partial(inside, side.own), site, rays, most)[0]
        return chart.place(site + reach[:, None] * rays, side.is_natural)

    return curve
