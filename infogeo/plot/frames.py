"""Saying what an Axes shows, and marking points on it."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from infogeo._labels import match_labels
from infogeo.manifolds import Simplex
from infogeo.plot._axes import current
from infogeo.plot._canvas import Canvas
from infogeo.plot._chart import Chart, Coordinates


def chart(
    space: Any,
    coordinates: Coordinates | None = None,
    *,
    labels: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Make the Axes show a two-dimensional family or manifold.

    Parameters
    ----------
    space : family or BregmanManifold
        The points of a family are its members, between which the divergence is KL. Those of a
        manifold are θ, whatever the coordinates of the picture, and the divergence is B(θ1 : θ2).
    coordinates : {"natural", "expectation", "usual", "triangle"}, optional
        The default is the triangle for three probabilities, and otherwise a family's usual
        parameters. Manifolds and families of directions default to natural coordinates.
    labels : sequence of str, optional
        For the two axes, or the three corners.
    """
    return Canvas(Chart(space, coordinates), current(ax), labels).ax


def simplex(
    coordinates: Coordinates = "triangle",
    *,
    labels: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The `chart` of three outcomes, whose points may be probability vectors.

    The triangle has outcome 0 at (0, 0), outcome 1 at (1, 0) and outcome 2 at the top.
    """
    return chart(Simplex(outcomes=3), coordinates, labels=labels, ax=ax)


def points(
    points: Any, labels: Sequence[Any] | str | None = None, *, ax: Axes | None = None, **style: Any
) -> Axes:
    """Mark some points, and write a label beside each."""
    match_labels("...o,...", points=points, labels=labels)
    canvas = Canvas.on(ax, points, "points")
    xy = canvas.show(canvas.chart.read(points, "points"), "points")
    texts = [] if labels is None else [labels] if isinstance(labels, str) else list(labels)
    if labels is not None and len(texts) != len(xy):
        raise ValueError(f"labels has {len(texts)} entries, but there are {len(xy)} points.")
    canvas.dots(xy, style, color="black")
    for text, place in zip(texts, xy, strict=False):
        # Outwards, to keep clear of curves between the points.
        shift, end = (-6, "right") if place[0] < xy[:, 0].mean() else (6, "left")
        canvas.write(text, place, (shift, 0), ha=end, va="center")
    return canvas.ax
