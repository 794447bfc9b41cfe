"""The call for those who just want marginals."""

from contextlib import suppress
from typing import Any

from infogeo.graphical._model import Model, over_evidence
from infogeo.graphical.junction import TooLarge, exact
from infogeo.graphical.propagation import propagate
from infogeo.graphical.variational import cccp


@over_evidence
def infer(
    model: Model, evidence: Any = None, *, tol: float = 1e-8, max_memory: float = 2**30
) -> Any:
    """Exact marginals if they fit in `max_memory` bytes; or else approximate ones.

    Those are of BP, of damped BP, or of CCCP. The default is about a second of work.
    The result's `method` says which. Any but "exact" can be far from the truth.

    Examples
    --------
    >>> [ig.graphical.infer(ig.graphical.SpinModel.grid((n, n), 0.1, 0.2)).method for n in (5, 50)]
    ['exact', 'belief_propagation']
    """
    with suppress(TooLarge):
        return exact(model, evidence, max_memory=max_memory)
    for damping in 0, 0.5:
        if (found := propagate(model, evidence, None, tol, damping)).converged:
            return found
    return cccp(model, evidence, tol=tol)
