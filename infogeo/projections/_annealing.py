"""Transport at a small regularisation, by way of larger ones, each a start for the next."""

from typing import Any, Unpack

import numpy as np

from infogeo._checks import Array
from infogeo._iteration import Options
from infogeo.projections._scaling import Scaling

#: The range of the costs, in regularisations, that needs no annealing.
EASY = 300


class _Reduced:
    """Costs with the potentials so far taken out, so that those which matter keep their digits."""

    def __init__(self, cost: Array, targets: list[Array], potentials: list[Array]) -> None:
        self.cost, self.targets, self.potentials = cost, targets, potentials

    def take_out(self, k: int, potential: Array) -> None:
        self.cost -= potential
        self.potentials[k] = self.potentials[k] + potential

    def scaling(self, regularization: float) -> Scaling:
        return Scaling(self.cost.shape, self.targets, lambda: self.cost / -regularization, None)

    def cool(self, regularization: float, spread: float, tol: float) -> list[Array]:
        """Quarter the regularisation each time. Returns the logs to start the last stage from."""
        stages = int(
            np.ceil((np.log2(max(spread / EASY, regularization)) - np.log2(regularization)) / 2)
        )
        start = masses = [np.log(target) / 2 for target in self.targets]
        for stage in range(stages, 0, -1):
            warm = float(np.ldexp(regularization, 2 * stage))
            logs = self.scaling(warm).run(start, None, tol).after
            for k, (own, mass) in enumerate(zip(logs, masses, strict=True)):
                self.take_out(k, warm * np.where(mass > -np.inf, own - mass, 0))
            if stage < stages:  # potentials are nearly linear in it, so carry on as they last moved
                start = logs
        return start


def solve(
    cost: Array,
    targets: list[Array],
    regularization: float,
    total: float,
    tol: float,
    **options: Unpack[Options],
) -> tuple[Array, list[Array], dict[str, Any]]:
    """The plan, the potentials and a report."""
    plain = _Reduced(np.array(cost, np.float64), targets, [np.zeros(t.shape) for t in targets])
    for k, target in enumerate(targets):
        axis = tuple(a for a in (0, 1) if target.shape[a] != cost.shape[a])
        plain.take_out(k, np.nan_to_num(plain.cost.min(axis, keepdims=True), posinf=0))
    finite = plain.cost < np.inf
    spread = plain.cost.max(where=finite, initial=0)

    # Annealing from a huge cost that nothing uses would round the others away. So cap the costs,
    # and raise the cap only if the plan turns out to use one that was capped.
    cheapest = plain.cost.min(where=plain.cost > 0, initial=np.inf)
    cap = min(1e6 * max(regularization, cheapest), spread)
    while True:
        capped = finite & (plain.cost > cap)
        reduced = _Reduced(np.where(capped, cap, plain.cost), targets, list(plain.potentials))
        start = reduced.cool(regularization, cap, max(tol, 1e-4))
        scaling = reduced.scaling(regularization)
        _, logs, report = scaling.run(start, "sinkhorn", tol, **options)
        plan = scaling.table(logs, total, overwrite=True)
        if not (capped & (plan > tol * total * np.minimum(*targets))).any():
            plan[capped] = 0
            return (
                plan,
                [p + regularization * x for p, x in zip(reduced.potentials, logs, strict=True)],
                report,
            )
        cap = min(1e4 * plain.cost[capped].min(), spread)
