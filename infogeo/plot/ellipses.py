"""Tissot's ellipses: how the picture distorts the metric."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from infogeo._checks import positive_number, refuse_unless
from infogeo.plot._canvas import Canvas
from infogeo.plot._chart import CORNERS, is_regular

_ROWS = 8


def _grid(canvas: Canvas) -> Any:
    """The points of the space among some that are spread evenly over the view."""
    steps = np.indices((_ROWS, _ROWS)).reshape(2, -1).T + 0.5
    centre, size = canvas.view
    if canvas.chart.coordinates == "triangle":
        xy = steps[steps.sum(axis=1) <= _ROWS] / (_ROWS + 0.5) @ CORNERS[1:]
    else:
        xy = centre + size * (steps / _ROWS - 0.5)
    points = canvas.chart.points_at(xy)
    if not len(points):
        raise ValueError("The view holds no point of the space. Give points, or set its limits.")
    canvas.ax.set(xlim=canvas.ax.get_xlim(), ylim=canvas.ax.get_ylim())
    return points


def tissot(
    points: Any = None, radius: float | None = None, *, ax: Axes | None = None, **style: Any
) -> Axes:
    """At each point, the tangent vectors whose length in the metric is `radius`.

    Without points it covers the present view, and fixes its limits. The default radius is one at
    which the ellipses of that grid do not overlap.
    """
    canvas = Canvas.on(ax, points, "points")
    chosen = _grid(canvas) if points is None else canvas.chart.read(points, "points")
    xy, metric = canvas.show(chosen, "points"), canvas.chart.metric(chosen)
    regular = is_regular(metric)
    if points is not None:
        refuse_unless(regular, xy, "The place of points", "be off the edge, to have an ellipse")
    angles = np.linspace(0, 2 * np.pi, 97)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    shapes = circle @ np.linalg.inv(np.linalg.cholesky(metric[regular]))
    if radius is None:
        radius = 0.36 / _ROWS / np.abs(shapes / canvas.view[1]).max()
    ellipses = xy[regular, None] + positive_number(radius, "radius") * shapes
    canvas.include(ellipses.reshape(-1, 2))
    canvas.stroke(list(ellipses), style, color="0.5", linewidth=0.8, zorder=1.4)
    return canvas.ax
