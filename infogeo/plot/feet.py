"""Where a geodesic meets a curve at a right angle: projections, and the Chernoff point."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import brentq

from infogeo import projections
from infogeo._arithmetic import between
from infogeo._checks import Argument, Array, check_choice
from infogeo.families import ExponentialFamily, chernoff_information
from infogeo.plot._canvas import Canvas, Curve
from infogeo.plot._chart import are_members, is_regular
from infogeo.plot._flat import line, segment
from infogeo.plot.geodesics import alpha_curve
from infogeo.plot.regions import bisecting_line, spheres
from infogeo.projections import Ball, Curved, HalfSpace, Intersection
from infogeo.projections._space import Points
from infogeo.projections.sets import Set

_MARK = 0.035  # of the view


def _right_angle(canvas: Canvas, foot: Any, leaving: Curve, color: Any) -> None:
    """A parallelogram's far corner. Its sides are along the curve and orthogonal to it."""
    [metric] = canvas.chart.metric(foot)
    corner, near, nearer = leaving(np.array([0, 2e-5, 1e-5]))
    along = 4 * (nearer - corner) - (near - corner)
    if not (is_regular(metric) and np.isfinite(along).all() and along.any()):
        return
    a, b = metric @ along
    along, across = (_MARK * v / np.hypot(*v / canvas.view[1]) for v in (along, np.array([-b, a])))
    path = corner + np.array([along, along + across, across])
    canvas.stroke([path], {}, color=color, linestyle="-", linewidth=1, gid="right angle")


def _boundary(
    canvas: Canvas, part: Any, foot: Any, parameters: Any, extent: tuple[float, float] | None
) -> list[Array]:
    """Nothing, for a set that is not bounded by a curve."""
    chart = canvas.chart
    if isinstance(part, Ball):
        centre, radius = chart.read(part.centre, "centre"), np.ravel(part.radius)
        return spheres(canvas, centre, radius, part.argument) if radius.all() else []
    manifold = chart.manifold
    natural = manifold._is_natural(part.coordinates)
    if isinstance(part, Curved):
        if part.start.shape != (1,):
            raise ValueError("A Curved set must have one parameter and one start, to be drawn.")
        reach = 4 * max(abs(parameters[0]), abs(part.start[0]), 1)
        low, high = (parameters[0] - reach, parameters[0] + reach) if extent is None else extent
        return [canvas.trace(lambda u: chart.place(part._point(u[:, None]), natural), low, high)]
    flat = part.boundary if isinstance(part, HalfSpace) else part
    if len(flat.normals) != 1:
        return []
    [normal], [value], [near] = flat.normals, flat.values, chart.flat(foot, natural)
    # The line is followed from a point of the space, and its own origin need not be one.
    if not np.isclose(normal @ near, value, rtol=1e-9, atol=0):
        own = manifold if natural else manifold.dual
        onto = projections.Affine(normal, value, "natural")
        try:
            near = projections.project(near, onto, argument="first", manifold=own).point
        except ValueError:  # a half-space that holds all the space
            return []
    return line(canvas, near, normal, natural)


@np.errstate(all="ignore")
def projection(
    point: Any,
    onto: Set,
    kind: Literal["e", "m"] | None = None,
    *,
    argument: Argument | None = None,
    extent: tuple[float, float] | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A set's boundary, the geodesic from a point to its foot there, and the right angle.

    The angle is right in the metric, so it seldom looks it. A foot at a corner has none.

    Parameters
    ----------
    onto : Set
        One of those of `infogeo.projections`.
    kind : {"e", "m"}
        As in `e_projection` and `m_projection`. Or else give `argument`, as in `project`.
    extent : pair of float, optional
        The range of a `Curved` set's parameter to draw. The default is some way about the foot.
    """
    canvas = Canvas.on(ax, point, "point")
    chart = canvas.chart
    point = chart.read(point, "point", single=True)
    manifold = chart.manifold_for(point)
    if kind is not None and argument is None:
        check_choice(kind, "kind", "e", "m")
        argument = Points(point, manifold, "point").argument_of(kind)
    elif kind is not None or argument is None:
        raise TypeError("Give either kind, 'e' or 'm', or argument, 'first' or 'second'.")
    natural = not chart.side(point, argument).is_natural
    found = projections.project(point[0], onto, argument=argument, manifold=manifold)
    if np.ndim(found.divergence):
        raise ValueError("onto is a batch of sets, but must be one.")
    foot = chart.read(found.point, "The foot")
    ends = np.vstack([canvas.show(point, "point"), canvas.show(foot, "the foot")])
    if chart.is_simplex:
        curve = alpha_curve(chart, foot, point, 1 if natural else -1)
    else:
        curve = segment(chart, chart.flat(foot, natural), chart.flat(point, natural), natural)
    path = canvas.trace(curve, 0, 1, include=True)

    paths, is_square = [], False
    for part in onto.sets if isinstance(onto, Intersection) else [onto]:
        own = projections.project(point[0], part, argument=argument, manifold=manifold)
        paths += (boundary := _boundary(canvas, part, foot, own.parameters, extent))
        is_square |= bool(boundary) and own.divergence > found.divergence * (1 - 1e-8)
    color = canvas.stroke([path[::-1]], style).get_color()
    canvas.stroke(paths, {}, color="0.2", linestyle="-", linewidth=1.2, zorder=1.9)
    canvas.dots(ends, {}, color=color)
    if is_square and np.abs((ends[0] - ends[1]) / canvas.view[1]).max() > 1e-9:
        _right_angle(canvas, foot, curve, color)
    return canvas.ax


def chernoff(p: Any, q: Any, *, ax: Axes | None = None, **style: Any) -> Axes:
    """The Chernoff point, where the e-geodesic from p to q meets their m-flat bisector.

    On a manifold, the geodesic is straight in θ and the bisector in η. There is no bisector if p
    or q is on an edge. Keywords style the geodesic.
    """
    canvas = Canvas.on(ax, p, "p")
    chart = canvas.chart
    p, q = (chart.members(each) for each in chart.read_pair(p, q, single=True))
    if are_members(p) and not isinstance(p, ExponentialFamily):
        raise TypeError(f"The Chernoff point of two members of {p.family!r} is not a member.")
    ends = np.vstack([canvas.show(p, "p"), canvas.show(q, "q")])
    start, end = chart.flat(p, True), chart.flat(q, True)
    if (ends[0] == ends[1]).all():
        raise ValueError("p and q are equal, but a Chernoff point lies between different ones.")
    if are_members(p):
        point = chernoff_information(p, q).point
        curve, leaving = alpha_curve(chart, p, q, 1), alpha_curve(chart, point, p, 1)
    else:
        B = chart.manifold.bregman_divergence

        def excess(t: float) -> float:
            middle = between(start, end, np.array(t))
            return float(B(start, middle)[0] - B(end, middle)[0])

        point = between(start, end, np.array(brentq(excess, 0, 1)))
        curve, leaving = segment(chart, start, end, True), segment(chart, point, start, True)
    color = canvas.stroke([canvas.trace(curve, 0, 1, include=True)], style).get_color()
    canvas.dots(ends, {}, color=color)
    canvas.dots(chart.locate(point), {}, color=color, markerfacecolor="white", markersize=7)
    if np.isfinite(start).all() and np.isfinite(end).all():
        bisector = bisecting_line(canvas, p, q, "first" if are_members(p) else "second")
        canvas.stroke(bisector, {}, color="0.2", linestyle="--", linewidth=1, zorder=1.9)
        _right_angle(canvas, point, leaving, color)
    return canvas.ax
