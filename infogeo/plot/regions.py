"""Bregman balls, bisectors and Voronoi cells. `argument` is the one that their points take."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from infogeo import projections
from infogeo._checks import Argument, Array, as_real, broadcast_batches
from infogeo._labels import match_labels
from infogeo.families.domains import POSITIVE
from infogeo.plot._canvas import Canvas
from infogeo.plot._chart import is_searched
from infogeo.plot._flat import ball_outline, cell_outline, crossing, line, walls


def spheres(
    canvas: Canvas, centres: Any, radii: Array, argument: Argument, *, closed: bool = False
) -> list[Array]:
    chart = canvas.chart
    side = chart.side(centres, argument)
    theta = chart.flat(chart.inward(centres, side, "centre"), True)
    [count] = broadcast_batches({"centre": (len(theta),), "radius": radii.shape})
    pairs = zip(np.broadcast_to(theta, (count, 2)), np.broadcast_to(radii, count), strict=True)
    curves = [ball_outline(chart, side, x, radius, closed=closed) for x, radius in pairs]
    return [canvas.trace(curve, 0, 2 * np.pi, include=not closed) for curve in curves]


def ball(
    centre: Any,
    radius: ArrayLike,
    *,
    argument: Argument,
    fill: bool = False,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The points x whose divergence is `radius`: D(x, centre) if x is the "first" argument.

    There may be several centres or radii. The outline stops where the space ends, and `fill`
    shades the inside.
    """
    match_labels("...o,...", centre=centre, radius=radius)
    radii = np.asarray(as_real(radius, "radius"), np.float64)
    POSITIVE.check(radii, "radius")
    canvas = Canvas.on(ax, centre, "centre")
    centres = canvas.chart.read(centre, "centre")
    canvas.show(centres, "centre")
    outline = canvas.stroke(spheres(canvas, centres, radii.ravel(), argument), style)
    if fill:
        for path in spheres(canvas, centres, radii.ravel(), argument, closed=True):
            canvas.shade(path, outline.get_color())
    return canvas.ax


def bisecting_line(canvas: Canvas, p: Any, q: Any, argument: Argument) -> list[Array]:
    chart = canvas.chart
    side = chart.side(p, argument)
    p, q = chart.inward(p, side, "p"), chart.inward(q, side, "q")
    half = projections.bisector(p[0], q[0], argument=argument, manifold=chart.manifold_for(p))
    [start], [end] = chart.flat(p, side.is_natural), chart.flat(q, side.is_natural)
    return line(canvas, crossing(start, end, half.normal, half.bound), half.normal, side.is_natural)


def bisector(p: Any, q: Any, *, argument: Argument, ax: Axes | None = None, **style: Any) -> Axes:
    """The points x that are equally far from p and q: D(x, p) = D(x, q) if x is the "first"."""
    canvas = Canvas.on(ax, p, "p")
    p, q = canvas.chart.read_pair(p, q)
    canvas.show(p, "p")
    canvas.show(q, "q")
    lines = [bisecting_line(canvas, p[[i]], q[[i]], argument) for i in range(len(p))]
    canvas.stroke([path for paths in lines for path in paths], style)
    return canvas.ax


def voronoi(
    sites: Any,
    *,
    argument: Argument,
    fill: bool | Sequence[Any] | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The sites, and the cells of the points x nearest to each: in D(x, site) if x is the "first".

    `fill` says whether to shade the cells, or gives their colours in turn. They are shaded unless
    they are convex in an η that takes Newton's method to invert. Keywords style the edges.
    """
    canvas = Canvas.on(ax, sites, "sites")
    chart = canvas.chart
    sites = chart.read(sites, "sites")
    places, side = canvas.show(sites, "sites"), chart.side(sites, argument)
    if len(np.unique(places, axis=0)) < max(len(places), 2):
        raise ValueError("sites must be two or more points, all different.")
    if is_searched(side.own) and fill is not None and fill is not False:
        raise ValueError("These cells are too slow to shade: η is inverted by Newton's method.")
    fill = not is_searched(side.own) if fill is None else fill
    sites = chart.inward(sites, side, "sites")
    own, edges, cells = chart.flat(sites, side.is_natural), [], []
    for i, site in enumerate(own):
        others = np.delete(np.arange(len(own)), i)
        halves = projections.bisector(
            sites[i], sites[others], argument=argument, manifold=chart.manifold_for(sites)
        )
        kept = walls(chart, side, site, halves.normal, halves.bound)
        normals, bounds, others = halves.normal[kept], halves.bound[kept], others[kept]
        cells.append(cell_outline(chart, side, site, normals, bounds))
        for j in np.flatnonzero(others > i):
            origin = crossing(site, own[others[j]], normals[j], bounds[j])
            rest = np.delete(normals, j, axis=0), np.delete(bounds, j)
            edges += line(canvas, origin, normals[j], side.is_natural, *rest)
    if fill is not False:
        usual = rcParams["axes.prop_cycle"].by_key().get("color", ["C0"])
        colors = usual if fill is True else [fill] if isinstance(fill, str) else fill
        for cell, color in zip(cells, cycle(colors)):
            canvas.shade(canvas.trace(cell, 0, 2 * np.pi), color, alpha=0.3)
    drawn = canvas.stroke(edges, style, color="0.2", linewidth=1)
    canvas.dots(places, {}, color=drawn.get_color(), markersize=4)
    return canvas.ax
