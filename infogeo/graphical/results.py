"""What every method of inference returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infogeo._checks import Array
from infogeo._iteration import Report
from infogeo.graphical._layout import flatten
from infogeo.graphical._messages import Logs
from infogeo.graphical._model import ByVariable, as_list
from infogeo.graphical.spins import SpinModel
from infogeo.log_sum_exp import softmax


class Geometry(NamedTuple):
    """Amari's coordinates. ξ and ζ have a row for each clique, and are stored on its own spins."""

    theta: Array
    zeta: Any
    xi: Any
    #: How far θ is from the sum of the ξ, at most.
    e_residual: float
    #: How far the m-projection of any clique's model is from θ, at most.
    m_residual: float


@dataclass(frozen=True, kw_only=True)
class Inference(Report):
    """Marginals, exact or not, given some evidence."""

    #: "exact", "belief_propagation", "cccp" or "mean_field".
    method: str
    model: Any
    #: The marginals of all the variables, end to end.
    probabilities: Array = field(repr=False)
    _messages: Any = field(default=None, repr=False)
    _log_partition: float | None = field(default=None, repr=False)
    _assignment: Array | None = field(default=None, repr=False)

    def _marginal(self, index: int) -> Array:
        offsets = self.model._alone.offsets
        return self.probabilities[offsets[index] : offsets[index + 1]]

    @property
    def marginals(self) -> Mapping[Any, Array]:
        """By a variable's name or index. Under max-product they are max-marginals, normalised."""
        return ByVariable(self.model, self._marginal)

    @cached_property
    def log_partition(self) -> float:
        """log Z given the evidence: exact, Bethe's estimate, or mean field's lower bound."""
        if self._log_partition is not None:
            return self._log_partition
        logs = self._logs("Bethe's estimate of log Z", "SUM")
        return -logs.free_energy(logs.engine())

    @cached_property
    def assignment(self) -> Array:
        """The index of each variable's likeliest state. Only `maximize` makes them agree."""
        if self._assignment is not None:
            return self._assignment
        return self.model._alone.argmax(self.probabilities)

    @property
    def means(self) -> Array:
        """The mean of each spin."""
        self._spins("means")
        return self.probabilities[1::2] - self.probabilities[::2]

    @property
    def spins(self) -> Array:
        """The spins, -1 or +1, of `assignment`."""
        self._spins("spins")
        return 2 * self.assignment - 1

    def _spins(self, wanted: str) -> SpinModel:
        if not isinstance(self.model, SpinModel):
            raise AttributeError(f"Only a SpinModel has {wanted}.")
        return self.model

    def _logs(self, wanted: str, *rules: str) -> Logs:
        if self._messages is None or self._messages.rule not in rules:
            raise ValueError(f"{wanted} needs the result of sum-product BP or of CCCP.")
        return self._messages.as_logs

    def clique_belief(self, scope: Sequence[Any]) -> Array:
        """The joint belief of the first factor on just these variables, with an axis for each."""
        wanted = [self.model.index(variable) for variable in as_list(scope, "scope", "variables")]
        logs = self._logs("A clique's belief", "SUM")
        layout, edge = logs.layout, 0
        if len(wanted) == 1:
            return self._marginal(wanted[0])
        for group in layout.groups:
            scopes, tables = group
            matches = np.isin(scopes, wanted).all(axis=1) & (scopes.shape[1] == len(wanted))
            if matches.any():
                break
            edge += scopes.size
        else:
            raise ValueError(f"No factor has the scope {scope}.")
        row = int(matches.argmax())
        own, table = scopes[row].tolist(), tables[row % len(tables)]
        if layout.parity:
            table = table[np.sum(1 - np.indices((2,) * len(own)), axis=0) % 2]
        for axis, variable in enumerate(own):
            belief = logs.beliefs[layout.offsets[variable] : layout.offsets[variable + 1]]
            message = logs.messages[layout.edge_offsets[edge + row * len(own) + axis] :]
            cavity = belief - np.where(belief > -np.inf, message[: len(belief)], 0)
            table = table + cavity.reshape(-1, *[1] * (len(own) - 1 - axis))
        return softmax(table, None).transpose([own.index(variable) for variable in wanted])

    @cached_property
    def geometry(self) -> Geometry:
        """For spins, after BP or CCCP. A clique of one spin counts as a field."""
        model, logs = self._spins("geometry"), self._logs("The geometric state", "SUM")
        scope, n = logs.layout.scope, len(model.fields)

        def halves(pairs: Array) -> Array:
            return (pairs[1::2] - pairs[::2]) / 2

        xi = halves(logs.messages)
        sums = np.bincount(scope, xi, n)
        with np.errstate(invalid="ignore"):
            theta = halves(logs.beliefs) - halves(logs.unary)
        theta = np.where(np.isfinite(theta), theta, sums)  # an observed spin has no freedom
        trial = Logs(model, logs.unary, "SUM", logs.messages.copy())
        trial.beliefs[:] = logs.beliefs
        m_residual = trial.engine().send_all(0, 0, len(logs.layout.table_starts))
        numbers = np.arange(len(model.couplings))
        orders = [(own, c.shape[1]) for own, c in model._orders if c.shape[1] > 1]
        places = flatten([np.repeat(numbers[own], k) for own, k in orders], np.int64), scope
        zeta, each = (
            sparse.csr_array((v, places), (len(numbers), n)) for v in (theta[scope] - xi, xi)
        )
        return Geometry(theta, zeta, each, float(np.abs(theta - sums).max()), m_residual)


def check_result(given: Any, name: str) -> None:
    if not isinstance(given, Inference):
        raise TypeError(f"{name} must be one Inference. A list of evidence gives a list of them.")
