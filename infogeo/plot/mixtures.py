"""A fitted mixture over its data."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, count
from infogeo._labels import match_columns, match_labels
from infogeo.learning import FittedMixture
from infogeo.learning._rows import read_weights
from infogeo.plot._axes import current, styled

_MASSES = [0.9, 0.5]


def _density(members: Any, rows: Array) -> Array:
    """With a column for each member, and 0 outside the support."""
    x = rows.reshape(len(rows), *members.event_shape)
    inside = members.support.contains(x).reshape(len(x), -1).all(axis=1)
    values = np.zeros((len(x), len(members)))
    values[inside] = members.pdf(x[inside][:, None])
    return values


def _whole_columns(members: Any, rows: Array) -> Array:
    """Which columns are counts or outcomes."""
    halves = (rows[0] + np.eye(rows.shape[1]) / 2).reshape(-1, *members.event_shape)
    allowed = members.support.contains(halves).reshape(len(halves), -1).all(axis=1)
    return ~allowed & (rows % 1 == 0).all(axis=0)


def _spaced(low: float, high: float, most: int, whole: bool) -> Array:
    """Evenly, from one to the other or a little beyond."""
    if not whole:
        return np.linspace(low, high, most)
    low, high = math.floor(low), math.ceil(high)
    step = max(math.ceil((high - low) / most), 1)
    return np.arange(low, high + step, step, dtype=np.float64)


def _on_line(
    ax: Axes, model: FittedMixture, x: Array, weights: Array, bins: int | None, style: Any
) -> None:
    [whole], low, high = _whole_columns(model.components, x[:, None]), x.min(), x.max()
    if whole:
        edges = _spaced(low, high + 1, bins or 100, True) - 0.5
        grid = _spaced(low, high, 2000, True)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        edges = np.histogram_bin_edges(x, bins or int(np.clip(1.5 * np.sqrt(len(x)), 10, 100)))
        # The quantiles find a component that is too narrow for the even grid.
        quantiles = np.quantile(x, np.linspace(0, 1, 500))
        grid = np.union1d(np.linspace(edges[0], edges[-1], 1000), quantiles)
    heights = np.histogram(x, edges, weights=weights, density=True)[0]
    ax.stairs(heights, edges, fill=True, color="0.85")
    parts = model.weights * _density(model.components, grid[:, None])
    total = parts.sum(axis=1)
    marks = {"marker": "o", "markersize": 3} if whole and len(grid) <= 100 else {}
    ax.plot(grid, total, **styled(style, color="black", linewidth=2, **marks))
    for i, part in enumerate(parts.T):
        ax.plot(grid, part, color=f"C{i}", linewidth=1.2)
    if total.argmax() in (0, len(grid) - 1) and total.max() > 3 * heights.max():
        ax.set_ylim(0, 1.5 * heights.max())  # a pole at the edge would flatten all the rest
    ax.set_ylabel("probability" if whole else "density")


def _in_plane(ax: Axes, model: FittedMixture, rows: Array, weights: Array, style: Any) -> None:
    whole = _whole_columns(model.components, rows)
    posteriors = model.posteriors(rows.reshape(len(rows), *model.components.event_shape))
    marks = {"linestyle": "none", "marker": ".", "markersize": 3, "alpha": 0.5, "zorder": 1}
    for i in range(len(model.weights)):
        own = rows[posteriors.argmax(axis=1) == i]
        ax.plot(*own.T, **styled(style | ({"label": None} if i else {}), color=f"C{i}", **marks))
    seen = ax.dataLim.get_points().copy()
    for i, shares in enumerate((posteriors * weights[:, None]).T):
        if not shares.any():
            continue
        # Each component has a grid about its own data, since their sizes may be far apart.
        mean = np.average(rows, axis=0, weights=shares)
        reach = 5 * np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=shares)) + whole
        low = np.where(whole, np.maximum(mean - reach, 0), mean - reach)
        xs, ys = map(_spaced, low, mean + reach, (200, 200), whole, strict=True)
        grid = np.stack(np.meshgrid(xs, ys), axis=-1)
        density = _density(model.components[[i]], grid.reshape(-1, 2))[:, 0]
        ordered = np.sort(density[density < np.inf])[::-1]
        ranks = np.searchsorted(np.cumsum(ordered) * (xs[1] - xs[0]) * (ys[1] - ys[0]), _MASSES)
        levels = np.unique(ordered[ranks[ranks < len(ordered)]])
        if len(levels):
            drawn = ax.contour(xs, ys, density.reshape(grid.shape[:2]), levels, colors=f"C{i}")
            drawn.sticky_edges.x[:] = drawn.sticky_edges.y[:] = []
            seen = np.vstack([seen, *[np.asarray(path.vertices) for path in drawn.get_paths()]])
    ax.dataLim.update_from_data_xy(seen, ignore=True)  # the grids are wider than their contours
    ax.autoscale_view()


def mixture(
    fit: Any,
    X: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    bins: int | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A mixture over data of one or two columns. Rows with a missing entry are left out.

    One column is a histogram, under the mixture's density or probabilities, which keywords style,
    and each weighted component. Two are a scatter, which keywords style, coloured by the likeliest
    component, under the contours that hold 50% and 90% of each.

    Parameters
    ----------
    fit : FittedMixture, or the record of a fit
    bins : int, optional
        Of the histogram. Those of counts have whole widths, so there may be fewer.
    """
    model = getattr(fit, "mixture", fit)
    if not isinstance(model, FittedMixture):
        raise TypeError(f"fit is a {type(fit).__name__}, but must be a fitted mixture.")
    match_labels("n...,n", X=X, sample_weight=sample_weight)
    match_columns(X, model.components)
    event = model.components.event_shape
    if (columns := math.prod(event)) > 2:
        raise ValueError(f"The mixture is of {columns} columns, but a picture needs 1 or 2.")
    x = np.asarray(as_real(X, "X"), np.float64)
    if not x.ndim or math.prod(x.shape[1:]) != columns:
        raise ValueError(f"X has shape {x.shape}, but must have rows of {columns}.")
    rows, weights = x.reshape(len(x), columns), read_weights(sample_weight, len(x))
    kept = ~np.isnan(rows).any(axis=1) & (weights > 0)
    if not kept.any():
        raise ValueError("X has no complete row to draw.")
    rows, weights = rows[kept], weights[kept]
    model.components.support.check(rows.reshape(-1, *event), "X", " to lie in the support")
    bins = None if bins is None else count(bins, "bins")
    ax = current(ax)
    if columns == 1:
        _on_line(ax, model, rows[:, 0], weights, bins, style)
    else:
        _in_plane(ax, model, rows, weights, style)
    return ax
