"""An Axes with its chart, and curves sampled as finely as its view needs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from infogeo._checks import Array, refuse_unless
from infogeo.plot._axes import current, styled
from infogeo.plot._chart import CORNERS, Chart

#: From parameters to places in the picture, which are NaN outside the space.
Curve = Callable[[Array], Array]

_STEP = 1 / 300  # of the view
_MOST_PIECES = 16  # into which a step is cut at once
_ROUNDS = 10
_MOST_VERTICES = 20_000
_HORIZON = 1e6  # views; renderers overflow far beyond


class Canvas(Artist):
    """It is an invisible artist of its Axes, so that clearing the Axes forgets the chart."""

    def __init__(self, chart: Chart, ax: Axes, labels: Sequence[Any] | None = None) -> None:
        super().__init__()
        names = chart.names if labels is None else [str(label) for label in labels]
        if len(names) != len(chart.names):
            raise ValueError(f"labels has {len(names)} entries, but needs {len(chart.names)}.")
        self.chart, self.ax = chart, ax
        self.set_visible(False)
        ax.add_artist(self)
        if chart.coordinates != "triangle":
            ax.set_xlabel(names[0], parse_math=False)
            ax.set_ylabel(names[1], parse_math=False)
            ax.margins(0.15)
            return
        chart.outcomes = [] if labels is None else list(labels)
        ax.add_patch(Polygon(CORNERS, fill=False, edgecolor="0.3", zorder=1.5))
        for name, corner, rise in zip(names, CORNERS, (-10, -10, 9), strict=True):
            self.write(name, corner, (0, rise), ha="center", va="center")
        ax.set(xlim=(-0.05, 1.05), ylim=(-0.08, 0.95), aspect="equal")
        ax.set_axis_off()

    @classmethod
    def on(cls, ax: Axes | None, given: Any, name: str) -> Canvas:
        """That of the Axes, or else a new one for these points."""
        ax = current(ax)
        for artist in reversed(ax.artists):
            if isinstance(artist, cls):
                return artist
        if given is None:
            raise ValueError(f"Give {name}, or first call plot.simplex() or plot.chart(space).")
        return cls(Chart.suiting(given, name), ax)

    @property
    def view(self) -> tuple[Array, Array]:
        """Its centre and its size."""
        limits = np.array([self.ax.get_xlim(), self.ax.get_ylim()])
        return limits.mean(axis=1), np.ptp(limits, axis=1)

    def include(self, xy: Array) -> None:
        """Widen the view, unless its limits are fixed."""
        self.ax.update_datalim(xy)
        self.ax.autoscale_view()

    def show(self, points: Any, name: str) -> Array:
        """The places of some points, which are brought into view."""
        xy = self.chart.locate(points)
        finite = np.isfinite(xy).all(axis=-1)
        refuse_unless(finite, xy, f"The place of {name}", "be finite in the chart's coordinates")
        self.include(xy)
        return xy

    def trace(self, curve: Curve, low: float, high: float, *, include: bool = False) -> Array:
        """Vertices a pixel or two apart, which run right up to where the curve leaves the space."""
        t = np.linspace(low, high, 129)
        xy = curve(t)
        if include and np.isfinite(xy).any():
            # A curve that leaves the space may run off to infinity, so show only most of it.
            spare = 0 if np.isfinite(xy).all() else 0.05
            self.include(np.nanquantile(xy, [spare, 1 - spare], axis=0, method="nearest"))
        centre, size = self.view
        for _ in range(_ROUNDS):
            # What is out of view is sampled too, ever more coarsely, since the view may yet grow.
            seen = np.arctan((xy - centre) / size)
            lengths, lost = np.hypot(*np.diff(seen, axis=0).T), np.isnan(seen.sum(axis=1))
            pieces = np.where(lengths > _STEP, np.ceil(1.25 * lengths / _STEP), 1)
            # Close in on an end until the curve beside it has all but stopped moving.
            beside = np.pad(lengths, 1, constant_values=np.nan)
            ending = (lost[1:] != lost[:-1]) & ~(np.fmax(beside[2:], beside[:-2]) < _STEP / 100)
            pieces = np.where(ending, _MOST_PIECES, np.minimum(pieces, _MOST_PIECES))
            if not len(pieces) < pieces.sum() < _MOST_VERTICES:
                break
            old = np.append(0, np.cumsum(pieces)).astype(int)
            t = np.interp(np.arange(old[-1] + 1), old, t)
            new = np.setdiff1d(np.arange(len(t)), old)
            xy = np.concatenate([xy, curve(t[new])])[np.argsort(np.append(old, new))]
        if include and np.isfinite(xy).all():
            self.include(xy)
        return xy

    def stroke(self, paths: list[Array], style: dict[str, Any], **defaults: Any) -> Line2D:
        """All the paths as one line, which leaves the view as it is."""
        gap = np.full((1, 2), np.nan)
        xy = np.concatenate([part for path in paths for part in (gap, path)] or [gap])[1:]
        centre, size = self.view
        xy[~(np.abs(xy - centre) < _HORIZON * size).all(axis=1)] = np.nan
        [line] = self.ax.plot([], [], **styled(style, **defaults))
        line.set_data(*xy.T)
        return line

    def dots(self, xy: Array, style: dict[str, Any], **defaults: Any) -> Line2D:
        ours = {"linestyle": "none", "marker": "o", "markersize": 5, "zorder": 3}
        return self.stroke([xy], style, **ours | defaults)

    def shade(self, xy: Array, color: Any, alpha: float = 0.2) -> None:
        centre, size = self.view
        xy = np.clip(xy, centre - _HORIZON * size, centre + _HORIZON * size)
        if len(xy := xy[~np.isnan(xy).any(axis=1)]):
            self.ax.add_artist(Polygon(xy, facecolor=color, alpha=alpha, linewidth=0))

    def write(self, text: Any, xy: Array, offset: tuple[float, float], **style: Any) -> None:
        self.ax.annotate(
            str(text), tuple(xy), offset, textcoords="offset points", parse_math=False, **style
        )
