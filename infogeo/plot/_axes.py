"""What every picture asks of matplotlib."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D


def current(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax is a {type(ax).__name__}, but must be one matplotlib Axes.")
    return pyplot.gca() if ax is None else ax


def styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """The user's keywords for a line, over ours. A legend shows the label as plain text."""
    merged = defaults | normalize_kwargs(style, Line2D)
    if merged.get("label") is not None:
        merged["label"] = str(merged["label"]).replace("$", r"\$")
    return merged
