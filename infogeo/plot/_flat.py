"""Shapes that are simple in θ or in η, as curves in the picture."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import Array
from infogeo.manifolds._domain import inside, where_inside
from infogeo.manifolds.potential import between
from infogeo.plot._canvas import Canvas, Curve
from infogeo.plot._chart import Chart
from infogeo.projections._space import Side

_FAR = 1e8  # in the units of the metric, this stands for infinity


def segment(chart: Chart, start: Array, end: Array, natural: bool) -> Curve:
    return lambda t: chart.place(between(start, end, t), natural)


def crossing(start: Array, end: Array, normal: Array, bound: Array) -> Array:
    """Where a segment meets the line normal @ x == bound."""
    return start + (end - start) * (bound - normal @ start) / (normal @ (end - start))


def line(
    canvas: Canvas,
    origin: Array,
    normal: Array,
    natural: bool,
    normals: Array | None = None,
    bounds: Array | None = None,
) -> list[Array]:
    """The line through a point of the space; or its part, if any, with normals @ x <= bounds."""
    basis = canvas.chart.basis(origin, natural)
    a, b = basis @ normal
    direction = np.array([-b, a]) @ basis / np.hypot(a, b)
    low, high = -_FAR, _FAR
    if normals is not None and bounds is not None:
        rates, room = normals @ direction, bounds - normals @ origin
        with np.errstate(all="ignore"):
            low = np.max(room / rates, where=rates < 0, initial=low)
            high = np.min(room / rates, where=rates > 0, initial=high)
        if low >= high or (room[rates == 0] < 0).any():
            return []

    def curve(t: Array) -> Array:
        return canvas.chart.place(origin + np.sinh(t)[:, None] * direction, natural)

    return [canvas.trace(curve, np.arcsinh(low), np.arcsinh(high))]


def _rays(basis: Array, angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ basis


def _exits(contains: Callable[[Array], Array], centre: Array, rays: Array, most: Array) -> Array:
    """The last point of a convex set on each ray, at most that many times its length away."""
    ends = centre + most[:, None] * rays
    short = ~contains(ends)
    if short.any():
        rays, low, step = rays[short], np.zeros(short.sum()), np.arcsinh(most[short])
        for _ in range(44):
            step = step / 2
            low += step * contains(centre + np.sinh(low + step)[:, None] * rays)
        ends[short] = centre + np.sinh(low)[:, None] * rays
    return ends


def ball_outline(chart: Chart, side: Side, centre: Array, radius: float, *, closed: bool) -> Curve:
    """Of an angle. Where the edge of the space cuts the ball, only a closed outline follows it."""
    basis = chart.basis(centre, side.is_natural) * np.sqrt(2 * radius)

    def divergence(x: Array) -> Array:
        return where_inside(side.own, lambda x: side.own.divergence(x, centre), x)

    @np.errstate(all="ignore")
    def curve(angles: Array) -> Array:
        rays, most = _rays(basis, angles), np.full(len(angles), _FAR)
        ends = _exits(lambda x: divergence(x) <= radius, centre, rays, most)
        xy = chart.place(ends, side.is_natural)
        if not closed:
            xy[divergence(ends) < radius * (1 - 1e-6)] = np.nan
        return xy

    return curve


def cell_outline(chart: Chart, side: Side, site: Array, normals: Array, bounds: Array) -> Curve:
    """Of an angle, around the part of the space with normals @ x <= bounds."""
    basis, room = chart.basis(site, side.is_natural), bounds - normals @ site

    @np.errstate(all="ignore")
    def curve(angles: Array) -> Array:
        rays = _rays(basis, angles)
        rates = rays @ normals.T
        most = np.min(room / rates, axis=1, where=rates > 0, initial=_FAR)
        return chart.place(_exits(lambda x: inside(side.own, x), site, rays, most), side.is_natural)

    return curve
