"""Geodesics of every connection."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from infogeo import fisher_rao
from infogeo._checks import check_choice, real_parameter
from infogeo.fisher_rao._alpha import alpha_path
from infogeo.manifolds import AlphaMeasures
from infogeo.plot._canvas import Canvas, Curve
from infogeo.plot._chart import Chart, are_members, is_searched
from infogeo.plot._flat import segment

Kind = Literal["fisher_rao", "e", "m", "natural", "expectation"]


def alpha_curve(chart: Chart, p: Any, q: Any, alpha: float) -> Curve:
    """From one point, at 0, to another, at 1."""
    p, q = chart.members(p), chart.members(q)
    if chart.is_simplex:
        if alpha >= 1 and not ((p.probabilities > 0) & (q.probabilities > 0)).any():
            raise ValueError(
                "p and q share no outcome, so only a geodesic of alpha < 1 joins them."
            )
        measures = AlphaMeasures(3, alpha)

        def normalised(t: Any) -> Any:
            found = measures.interpolate(p.probabilities, q.probabilities, t, normalize=True)
            return chart.locate(p._with(probabilities=found))

        return normalised
    if alpha == 0 and are_members(p):
        return lambda t: chart.locate(fisher_rao.geodesic(p, q, t))
    manifold = chart.manifold
    tilt = alpha if alpha == 0 or manifold._is_natural("e") else -alpha  # 1 is straight in θ
    natural = tilt == 1 if abs(tilt) == 1 else not is_searched(manifold.primal)
    [start], [end] = chart.flat(p, natural), chart.flat(q, natural)
    if abs(alpha) == 1 or (start == end).all():
        return segment(chart, start, end, natural)
    path = alpha_path(chart.potential(natural), start, end, tilt if natural else -tilt)
    return lambda t: chart.place(path(t)[0], natural)


def geodesic(
    p: Any,
    q: Any,
    kind: Kind | None = None,
    *,
    alpha: float | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The geodesic from p to q, or one for each pair. Amari's alpha is 1 for e and -1 for m.

    Parameters
    ----------
    kind : {"fisher_rao", "e", "m", "natural", "expectation"}, optional
        The default is the shortest path. The others are straight in those coordinates.
    alpha : float, optional
        In place of `kind`; 0 is Fisher-Rao. Off the simplex the path is searched for, and it is
        an error if none is found.
    """
    if alpha is None:
        kind = "fisher_rao" if kind is None else kind
        check_choice(kind, "kind", "fisher_rao", "e", "m", "natural", "expectation")
        alpha = {"fisher_rao": 0, "e": 1, "m": -1}.get(kind)
    elif kind is not None:
        raise TypeError("Give either kind or alpha, not both.")
    elif not np.isfinite(alpha := real_parameter(alpha, "alpha")):
        raise ValueError(f"alpha is {alpha}, but must be finite.")
    canvas = Canvas.on(ax, p, "p")
    chart, natural = canvas.chart, kind == "natural"
    p, q = chart.read_pair(p, q)
    canvas.show(p, "p")
    canvas.show(q, "q")
    if alpha is None and chart.is_simplex:
        alpha = 1 if natural else -1

    def curve(a: Any, b: Any) -> Curve:
        if alpha is None:
            return segment(chart, chart.flat(a, natural), chart.flat(b, natural), natural)
        return alpha_curve(chart, a, b, alpha)

    curves = [curve(p[[i]], q[[i]]) for i in range(len(p))]
    canvas.stroke([canvas.trace(each, 0, 1, include=True) for each in curves], style)
    return canvas.ax
