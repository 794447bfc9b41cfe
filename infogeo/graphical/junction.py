"""Exact inference, by a junction tree."""

from typing import Any

import numpy as np

from infogeo._checks import Array, real_parameter
from infogeo._iteration import exact_report
from infogeo._variants import core
from infogeo.graphical._layout import Layout
from infogeo.graphical._model import Model, over_evidence
from infogeo.graphical.results import Inference
from infogeo.graphical.spins import MOST_IN_A_TABLE, SpinModel

_MOST_BYTES = 1 << 34  # the core's places in a table have 32 bits
_PROBE = 3000  # variables
_SLIGHT = 1 << 20  # bytes


class TooLarge(ValueError):
    def __init__(self, needed: float, allowed: float, is_all: bool = False) -> None:
        super().__init__(
            f"Exact inference needs {'' if is_all else 'at least '}{needed:.3g} bytes, but "
            f"max_memory is {allowed:.3g}. Raise it, up to {_MOST_BYTES:.3g}, or call infer."
        )


def _neighbourhood(layout: Layout, free: Array) -> Array:
    """Some free variables near one another. If even they cost too much, so do all."""
    (starts, incident), near = layout.incidence, np.zeros(len(free), bool)
    found = [int(np.flatnonzero(free)[free.sum() // 2])]
    near[found] = True
    for variable in found:
        edges = incident[starts[variable] : starts[variable + 1]][:_PROBE]
        for factor in np.searchsorted(layout.scope_starts, edges, "right").tolist():
            scope = layout.scope[layout.scope_starts[factor - 1] : layout.scope_starts[factor]]
            found += [other for other in scope.tolist() if free[other] and not near[other]]
            near[scope] = True
        if len(found) > _PROBE:
            break
    return near & free


def _cliques(layout: Layout, free: Array, max_memory: float) -> list[list[int]]:
    is_large = np.count_nonzero(free) > _PROBE
    for some in [_neighbourhood(layout, free), free] if is_large else [free]:
        limit = max_memory / 8 if is_large else max(max_memory / 8, 1e18)
        cliques, entries = core.graphs.eliminate(layout, some.view(np.uint8), limit)
        if 8 * entries > max_memory:
            raise TooLarge(8 * entries, max_memory, cliques is not None)
    return cliques


def _with_tables(model: SpinModel, free: Array, max_memory: float) -> Layout:
    """Laid out for the tree, unless the tables or a part of the graph show that it is too large."""
    orders = [cliques.shape for _, cliques in model._orders]
    needed = sum(8 * count * 2.0 ** min(order, 900) for count, order in orders)
    if any(order > MOST_IN_A_TABLE for _, order in orders) or needed > max(max_memory, _SLIGHT):
        raise TooLarge(needed, max_memory)
    if (part := len(free) // 16) > _PROBE:
        _cliques(model._among_first(part), free[:part], max_memory)
    return Layout(np.full(len(free), 2), list(model._tables()))


@over_evidence
def exact(
    model: Model, evidence: Any = None, *, maximize: bool = False, max_memory: float = 2**31
) -> Any:
    """Exact marginals and log Z. With `maximize`, `assignment` is the likeliest joint state.

    If the tables need more than `max_memory` bytes, it raises ValueError before it makes any.

    Examples
    --------
    >>> model = ig.graphical.FactorGraph([2, 2]).add_factor([0, 1], [[4, 0], [3, 3]])
    >>> found = ig.graphical.exact(model, maximize=True)
    >>> found.marginals[0], found.assignment
    (array([0.4, 0.6]), array([0, 0]))
    """
    if not 0 < real_parameter(max_memory, "max_memory") <= _MOST_BYTES:
        raise ValueError(f"max_memory is {max_memory}, but must be from 1 to {_MOST_BYTES:.3g}.")
    model = model._snapshot()
    alone, unary = model._alone, model._unary(evidence)
    possible = unary > -np.inf
    choices = np.add.reduceat(possible, alone.offsets[:-1])
    if not choices.all():
        raise model._impossible(int(choices.argmin()))
    free = choices > 1  # a variable with one state left takes no part in the tree
    layout = _with_tables(model, free, max_memory) if isinstance(model, SpinModel) else alone
    cliques = _cliques(layout, free, max_memory)
    states = np.where(free, -1, layout.argmax(unary))
    tops = layout.maxima(unary)  # a huge field must not round the rest away
    tree = core.graphs.JunctionTree(layout, unary - layout.each(tops), states, cliques)
    log_partition = tree.collect(False) + layout.constant + float(tops.sum())
    probabilities = possible.astype(np.float64)
    if log_partition == -np.inf:
        raise model._impossible()
    tree.distribute(probabilities)
    if maximize:
        tree.collect(True)
    return Inference(
        method="exact",
        model=model,
        probabilities=probabilities,
        _log_partition=log_partition,
        _assignment=tree.backtrack() if maximize else None,
        **exact_report(),
    )
