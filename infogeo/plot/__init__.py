"""Pictures, by matplotlib. Each function takes `ax`, by default the current Axes, and returns it.

`chart` or `simplex` says what an Axes shows, and the Axes remembers it. Otherwise the first points
drawn decide. Other keywords style the main line or markers, as they do in ``Axes.plot``.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "infogeo.plot needs matplotlib. Install the extra plot: pip install 'infogeo[plot]'.",
        name=error.name,
    ) from error

from infogeo.plot.ellipses import tissot
from infogeo.plot.feet import chernoff, projection
from infogeo.plot.frames import chart, points, simplex
from infogeo.plot.geodesics import geodesic
from infogeo.plot.mixtures import mixture
from infogeo.plot.regions import ball, bisector, voronoi
from infogeo.plot.solvers import convergence

__all__ = [
    "ball",
    "bisector",
    "chart",
    "chernoff",
    "convergence",
    "geodesic",
    "mixture",
    "points",
    "projection",
    "simplex",
    "tissot",
    "voronoi",
]
