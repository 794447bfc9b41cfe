"""How a solver converged."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from infogeo.plot._axes import current, styled


def convergence(result: Any, *, gap: bool = False, ax: Axes | None = None, **style: Any) -> Axes:
    """The `history` in a solver's record, against the iteration.

    The scale is logarithmic if the history is a residual, or if `gap` asks for its distance from
    its last value, which shows the rate. A record without a history gets a note instead.
    """
    if not (hasattr(result, "converged") and hasattr(result, "n_iter")):
        raise TypeError(f"result is a {type(result).__name__}, but must be a solver's record.")
    ax = current(ax)
    values = np.asarray(getattr(result, "history", []), np.float64)
    is_residual = len(values) > 0 and values[0] > 0 and np.array_equal(values[-1], result.residual)
    name = "residual" if is_residual else "objective"
    if gap:
        values, name = np.abs(values[:-1] - values[-1:]), f"distance from the last {name}"
    marker = "." if len(values) <= 50 else ""
    ax.plot(np.arange(1, len(values) + 1), values, **styled(style, marker=marker))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel("iteration")
    if not len(values):
        ending = "Converged" if np.all(result.converged) else "Stopped"
        note = f"{ending}, with no history"
        ax.text(0.5, 0.5 - 0.07 * len(ax.texts), note, ha="center", transform=ax.transAxes)
        return ax
    ax.set_ylabel(name)
    if (gap or is_residual) and (values > 0).any():
        ax.set_yscale("log", nonpositive="mask")
    return ax
