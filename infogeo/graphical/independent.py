"""Mean field: the nearest distribution of independent variables."""

from typing import Any, Unpack

import numpy as np

from infogeo._checks import Array
from infogeo._iteration import ARRAYS, Options, Step, iterate
from infogeo._variants import core
from infogeo.graphical._layout import Layout
from infogeo.graphical._model import Model, over_evidence
from infogeo.graphical.results import Inference


class _Sweeps:
    """On the logarithms of the beliefs, with a penalty in place of the tables' log 0."""

    def __init__(self, layout: Layout, unary: Array, penalty: float) -> None:
        self.layout = layout
        self.engine = core.graphs.MeanField(layout, unary, np.maximum(layout.logs, penalty))

    def free_energy(self, beliefs: Array) -> float:
        return self.engine.free_energy(beliefs) - self.layout.constant

    def __call__(self, before: Array) -> Step[Array]:
        self.engine.sweep(after := before.copy())
        matters = np.maximum(before, after) > self.layout.negligible
        residual = np.abs(after - before).max(where=matters, initial=0)
        return Step(after, self.free_energy(after), residual)


@over_evidence
def mean_field(
    model: Model, evidence: Any = None, *, tol: float = 1e-9, **options: Unpack[Options]
) -> Any:
    """The e-projection on independent variables. Its `log_partition` is a lower bound.

    That is -inf if it finds no independent variables that keep clear of the tables' zeros.
    The residual is the greatest relative change of a probability that matters.

    Examples
    --------
    >>> model = ig.graphical.SpinModel([0.5, 0], [(0, 1)], 0.5)
    >>> ig.graphical.mean_field(model).log_partition < ig.graphical.exact(model).log_partition
    True
    """
    model = model._snapshot()
    layout, unary = model._layout, model._unary(evidence)
    if (tops := layout.maxima(unary)).min() == -np.inf:
        raise model._impossible(int(tops.argmin()))
    mild, strict = (_Sweeps(layout, unary, each) for each in (layout.deepest, -np.inf))
    run = iterate(mild, unary, name="mean_field", tol=tol, chart=ARRAYS, **options)
    beliefs = run.after
    if (energy := strict.free_energy(beliefs)) == np.inf:  # what is forbidden has some chance left
        untied = beliefs + 1e-9 * np.sin(np.arange(len(beliefs)))
        harsh = _Sweeps(layout, unary, -1e280)
        beliefs = iterate(harsh, untied, name=None, tol=tol, max_iter=100).after
        energy = strict.free_energy(beliefs)
    return Inference(
        method="mean_field",
        model=model,
        probabilities=np.exp(beliefs),
        _log_partition=-energy,
        **run.report,
    )
