"""CCCP, which only ever lowers Bethe's free energy."""

from typing import Any, Literal, Unpack

import numpy as np

from infogeo._checks import Array, check_choice
from infogeo._iteration import ARRAYS, Options, Step, iterate
from infogeo.graphical._messages import Logs
from infogeo.graphical._model import Model, over_evidence
from infogeo.graphical.results import Inference
from infogeo.graphical.spins import SpinModel


class _Descent:
    """Each outer step holds the m-condition, by inner sweeps, and moves towards the e-condition."""

    def __init__(self, logs: Logs, tol: float) -> None:
        self.logs, self.engine, self.tol = logs, logs.engine(), tol
        self.degrees = np.maximum(np.diff(logs.layout.incidence[0]), 1)
        self.length, self.residual = 1.0, 1.0

    def _settle(self, anchor: Array, shares: Array) -> float:
        """Meet the m-condition, and return what is left of it."""
        # The error that this leaves in the free energy must be less than the step's gain.
        enough = max(min(1e-4 * self.residual, 1e-9), self.tol / 100, 1e-14)
        logs, engine = self.logs, self.engine
        inertia = logs.layout.each(np.where(shares > 0, 1 / shares - 1, 0))

        def sweeps(count: int) -> float:
            engine.hold(anchor, shares)  # or a sweep could change beliefs, and yet no message
            while (left := logs.visit(engine, 0, anchor, shares)) > enough and count > 1:
                count -= 1
            return left

        def ascend(messages: Array) -> Step[Array]:
            """Sweeps raise a concave dual, slowly if couplings are strong. So extrapolate them."""
            logs.messages[:] = messages
            left, gaps = sweeps(8), np.where(logs.beliefs > -np.inf, logs.beliefs - anchor, 0)
            dual = logs.free_energy(engine) + np.sum(inertia * logs.probabilities() * gaps)
            return Step(logs.messages.copy(), -dual, left, len(shares))

        if (left := sweeps(40)) <= enough:
            return left
        run = iterate(ascend, logs.messages.copy(), name=None, tol=enough, chart=ARRAYS)
        return run.report["residual"]

    def _pull(self) -> Array:
        """From the beliefs to those of the e-condition, less its mean under each belief."""
        logs, layout = self.logs, self.logs.layout
        target = Logs(logs.model, logs.unary, "SUM", logs.messages).beliefs
        gaps = np.where(logs.beliefs > -np.inf, target - logs.beliefs, 0)
        return gaps - layout.each(np.add.reduceat(logs.probabilities() * gaps, layout.offsets[:-1]))

    def _taken(self, left: float) -> Step[Array]:
        # However improbable a state is, it matters while it is being pulled up.
        self.residual = float(self._pull().max())
        energy = self.logs.free_energy(self.engine)
        return Step(self.logs.beliefs.copy(), energy, max(self.residual, left), len(self.degrees))

    def full(self, anchor: Array) -> Step[Array]:
        return self._taken(self._settle(anchor, 1 / self.degrees))

    def simplified(self, beliefs: Array) -> Step[Array]:
        held = np.zeros(len(self.degrees))
        self._settle(beliefs, held)
        here, pull, messages = self.logs.free_energy(self.engine), self._pull(), self.logs.messages
        slope, saved = np.sum(self.logs.probabilities() * pull**2), messages.copy()
        while True:
            left = self._settle(beliefs + self.length * pull, held)
            fall = here - self.logs.free_energy(self.engine)
            # Once rounding hides the fall, only the slope can tell whether the step was too long.
            if self.length * slope < 1e-11 * (abs(here) + len(held)):
                is_good = np.sum(self.logs.probabilities() * pull * self._pull()) >= 0
            else:
                is_good = fall >= self.length * slope / 4
            if is_good or self.length < 1e-12:
                self.length = min(2 * self.length, 1)
                return self._taken(left)
            self.length, messages[:], self.logs.beliefs[:] = self.length / 2, saved, beliefs


@over_evidence
def cccp(
    model: Model,
    evidence: Any = None,
    *,
    form: Literal["full", "simplified"] = "full",
    tol: float = 1e-9,
    **options: Unpack[Options],
) -> Any:
    """A minimum of Bethe's free energy, which is a fixed point of BP, even where BP never settles.

    The history is the free energy. The "simplified" form, for spins, is natural-gradient descent
    with a line search. The residual bounds those of the e- and m-conditions.

    Examples
    --------
    >>> pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    >>> found = ig.graphical.cccp(ig.graphical.SpinModel([0.1, 0.2, 0.3, 0.4], pairs, -1))
    >>> found.means.round(6), round(found.log_partition, 6)
    (array([-0.02207 ,  0.008535,  0.039476,  0.069944]), 5.394763)
    """
    check_choice(form, "form", "full", "simplified")
    if form == "simplified" and not isinstance(model, SpinModel):
        raise ValueError("The simplified form is for a SpinModel.")
    logs = Logs(model._snapshot(), model._unary(evidence), "SUM")
    descent, chart = _Descent(logs, tol), ARRAYS if form == "full" else None
    step = descent.full if form == "full" else descent.simplified
    report = iterate(step, logs.beliefs.copy(), name="cccp", tol=tol, chart=chart, **options).report
    return Inference(
        method="cccp",
        model=logs.model,
        probabilities=logs.probabilities(),
        _messages=logs,
        **report,
    )
