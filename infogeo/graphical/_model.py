"""What all models share: variables and states by name or index, and evidence on them."""

import difflib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from infogeo._checks import Array, as_real, check_non_negative, first_true, real_parameter
from infogeo._labels import check_states
from infogeo.graphical._blocks import Blocks
from infogeo.graphical._layout import Layout

#: For each observed variable a state, or a likelihood for each state. A list of them is a batch.
type Evidence = Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | None


def _is_integer(value: Any) -> bool:
    return hasattr(value, "__index__") and not getattr(value, "ndim", 0)


def as_list(given: Any, name: str, items: str) -> list[Any]:
    if isinstance(given, str) or not np.iterable(given):
        raise TypeError(f"{name} is {given!r}, but must be a list of {items}.")
    return list(given)


def as_matrix(given: Any, name: str) -> Any:
    """A sparse copy, of a matrix that is dense or sparse."""
    matrix: Any = given if sparse.issparse(given) else as_real(given, name)
    as_real(np.empty(0, matrix.dtype), name)
    if matrix.ndim != 2:
        raise ValueError(f"{name} has shape {matrix.shape}, but must be a matrix.")
    return sparse.csr_array(matrix, dtype=np.float64, copy=True)


class ByVariable(Mapping[Any, Any]):
    """A value for each variable, by its name or its index."""

    def __init__(self, model: Model, value: Callable[[int], Any]) -> None:
        self._model, self._value = model, value

    def __getitem__(self, variable: Any) -> Any:
        try:
            index = self._model.index(variable)
        except ValueError as error:
            raise KeyError(*error.args) from None
        return self._value(index)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._model.variables)

    def __len__(self) -> int:
        return len(self._model.variables)

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 100 else f"<for each of {len(self):,} variables>"


class Model:
    #: Their names; or their indices, where they have none.
    variables: Sequence[Any]
    _indices: dict[str, int]
    _layout: Layout
    #: None if messages cannot be sent as odds.
    _blocks: Blocks | None

    def _states_of(self, index: int) -> Sequence[Any]:
        raise NotImplementedError

    def _snapshot(self) -> Self:
        """For a result, which must not change if factors are added later."""
        return self

    @property
    def _alone(self) -> Layout:
        """A layout that need hold only the factors of one variable."""
        return self._layout

    @property
    def states(self) -> Mapping[Any, Sequence[Any]]:
        """The names of each variable's states."""
        return ByVariable(self, self._states_of)

    def index(self, variable: Any) -> int:
        """The index of a variable, from its name or its index."""
        if isinstance(variable, str) and variable in self._indices:
            return self._indices[variable]
        if _is_integer(variable) and 0 <= variable < len(self.variables):
            return operator.index(variable)
        near = difflib.get_close_matches(str(variable), self._indices, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise ValueError(f"{variable!r} is not among the {len(self.variables):,} variables.{hint}")

    def _state(self, index: int, state: Any) -> int:
        states, name = self._states_of(index), self.variables[index]
        if not isinstance(state, bool | np.bool_) or isinstance(states[0], bool | np.bool_):
            if state in states:
                return states.index(state)
            is_index = _is_integer(state) and 0 <= state < len(states)
            if is_index and isinstance(states[0], str):
                if str(state) in states and states[state] != str(state):
                    raise ValueError(
                        f"For {name!r}, {state} could be the state '{state}' or the index of "
                        f"{states[state]!r}. Pass the name, as text."
                    )
                return operator.index(state)
        raise ValueError(f"{name!r} has no state {state!r}. Its states are {states}.")

    def _unary(self, evidence: Mapping[Any, Any] | None) -> Array:
        """The log-weight of each state of each variable alone, given the evidence."""
        layout = self._alone
        unary = layout.unary.copy() if evidence else layout.unary
        for variable, seen in (evidence or {}).items():
            index = self.index(variable)
            own, name = unary[layout.offsets[index] : layout.offsets[index + 1]], "evidence"
            is_state = isinstance(seen, tuple) and seen in self._states_of(index)
            if not is_state and (isinstance(seen, list | tuple) or np.ndim(seen)):
                likelihoods, name = as_real(seen, name), f"evidence[{variable!r}]"
                check_states(seen, name, [self._states_of(index)])
                check_non_negative(**{name: likelihoods})
                if likelihoods.shape != own.shape:
                    raise ValueError(f"{name} has shape {likelihoods.shape}, not {own.shape}.")
                own += np.log(likelihoods, dtype=np.float64)
            else:
                state = self._state(index, seen)
                own[:state] = own[state + 1 :] = -np.inf
        return unary

    def _impossible(self, index: int | None = None) -> ValueError:
        where = "" if index is None else f": no state of {self.variables[index]!r} is left"
        return ValueError(f"The evidence, or the model itself, has probability 0{where}.")


def read_scopes(scopes: Any, count: int, name: str) -> Array:
    """A row of distinct variables' indices for each factor."""
    rows = as_real(scopes, name)
    if rows.ndim != 2 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(f"{name} must have a row of variables for each factor.")
    if rows.size and not 0 <= rows.min() <= rows.max() < count:
        row = first_true((rows < 0) | (rows >= count))[0]
        raise ValueError(f"{name} has {rows[row]}, but the variables are 0 to {count - 1}.")
    ordered = rows if rows.shape[1] < 3 else np.sort(rows)
    if (repeats := ordered[:, 1:] == ordered[:, :-1]).any():
        raise ValueError(f"{name} has {rows[first_true(repeats)[0]]}, which repeats a variable.")
    return rows.astype(np.int32, order="C")


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model is {model!r}, but must be a SpinModel or a FactorGraph.")
    if not model.variables:
        raise ValueError("The model has no variables.")


def over_evidence[Solver: Callable[..., Any]](solver: Solver) -> Solver:
    """Give a list of results for a list of evidence."""

    @functools.wraps(solver)
    @np.errstate(all="ignore")
    def solve(model: Any, evidence: Evidence = None, *extra: Any, **options: Any) -> Any:
        check_model(model)
        if not real_parameter(tol := options.get("tol", 0), "tol") >= 0:
            raise ValueError(f"tol is {tol}, but must be at least 0.")
        if evidence is None or isinstance(evidence, Mapping):
            return solver(model, evidence, *extra, **options)
        if not isinstance(evidence, list | tuple) or not all(
            isinstance(each, Mapping) for each in evidence
        ):
            raise TypeError("evidence must be a dict from variables to states, or a list of them.")
        return [solver(model, each, *extra, **options) for each in evidence]

    return solve  # type: ignore[return-value]
