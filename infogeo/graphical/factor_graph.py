"""Discrete variables, and tables of weights on them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, check_non_negative, count, entry, first_true
from infogeo._labels import check_states
from infogeo.graphical._blocks import Tables
from infogeo.graphical._layout import MOST, Group, Layout
from infogeo.graphical._model import Model, as_list, read_scopes


class FactorGraph(Model):
    """A distribution in proportion to a product of tables.

    `variables` maps each name to its states' names, or to their number. A list of those alone
    gives variables that go by their indices.

    Examples
    --------
    >>> model = ig.graphical.FactorGraph({"rain": ["no", "yes"], "grass": ["dry", "wet"]})
    >>> model = model.add_factor(["rain"], [0.8, 0.2])
    >>> model = model.add_factor(["rain", "grass"], [[0.75, 0.25], [0, 1]])
    >>> ig.graphical.exact(model, {"grass": "wet"}).marginals["rain"].round(9)
    array([0.5, 0.5])
    """

    def __init__(self, variables: Mapping[str, Any] | Sequence[Any] | Array) -> None:
        if isinstance(variables, Mapping):
            self.variables, given = tuple(variables), list(variables.values())
            if wrong := [name for name in variables if not isinstance(name, str)]:
                raise TypeError(f"A variable's name must be text, but one is {wrong[0]!r}.")
            self._indices = {name: index for index, name in enumerate(variables)}
        else:
            given = as_list(variables, "variables", "states, or a dict of them")
            self.variables, self._indices = range(len(given)), {}
        self._states = [_read_states(*pair) for pair in zip(self.variables, given, strict=True)]
        self._sizes = np.fromiter(map(len, self._states), np.int64, len(given))
        if self._sizes.sum() > MOST:
            raise ValueError(f"There are {self._sizes.sum():,} states; the limit is {MOST:,}.")
        self._groups: list[Group] = []

    def __repr__(self) -> str:
        factors = sum(len(group.scopes) for group in self._groups)
        return f"<FactorGraph of {len(self.variables):,} variables and {factors:,} factors>"

    def _snapshot(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _layout=self._layout, _groups=self._groups.copy())
        return twin

    def _states_of(self, index: int) -> Sequence[Any]:
        return self._states[index]

    @cached_property
    def _layout(self) -> Layout:  # type: ignore[override]
        return Layout(self._sizes, self._groups)

    @property
    def _blocks(self) -> Tables | None:  # type: ignore[override]
        kept = vars(self._layout)  # which the snapshots share
        if "blocks" not in kept:
            kept["blocks"] = Tables.of(self._layout)
        return kept["blocks"]

    def add_factor(self, scope: Sequence[Any], table: ArrayLike, *, log: bool = False) -> Self:
        """The table has an axis for each variable of the scope: weights, or their logarithms."""
        row = [self.index(variable) for variable in as_list(scope, "scope", "variables")]
        check_states(table, "table", map(self._states_of, row))
        return self.add_factors([row], table, log=log)

    def add_factors(self, scopes: Any, tables: ArrayLike, *, log: bool = False) -> Self:
        """A row of variables for each factor; and a table for each, or one that they share."""
        if not isinstance(scopes, np.ndarray) or scopes.dtype.kind in "UO":
            scopes = self._indexed(scopes)
        rows = read_scopes(scopes, len(self.variables), "scopes")
        if not len(rows):
            return self
        given, shapes = as_real(tables, "table"), self._sizes[rows]
        is_shared = given.ndim == rows.shape[1]
        stack = given[None] if is_shared else given
        fits = stack.ndim == rows.shape[1] + 1 and (is_shared or len(stack) == len(rows))
        if not fits or (shapes != stack.shape[1:]).any():
            row = first_true(shapes != stack.shape[1:])[0] if fits else 0
            raise ValueError(
                f"The table has shape {given.shape}, but the scope {rows[row].tolist()} needs "
                f"{tuple(shapes[row].tolist())}, or that for each of the {len(rows)} factors."
            )
        stack = stack if stack.strides[0] else stack[:1]  # a broadcast table is shared too
        with np.errstate(all="ignore"):
            logs = stack.astype(np.float64) if log else np.log(stack, dtype=np.float64)
        tops = logs.reshape(len(logs), -1).max(axis=1)
        if not np.isfinite(tops).all():
            if not log:
                check_non_negative(table=given)
            if (wrong := ~(given < np.inf)).any():
                index = first_true(wrong)
                raise ValueError(f"{entry('table', index)} is {given[index]}, not a log-weight.")
            raise ValueError(f"The table on {rows[tops.argmin()].tolist()} allows no state.")
        self._groups.append(Group(rows, logs))
        vars(self).pop("_layout", None)
        return self

    def _indexed(self, scopes: Any) -> Array:
        with suppress(TypeError, ValueError):
            if (rows := as_real(scopes, "scopes")).dtype.kind in "iu":
                return rows
        return np.vectorize(self.index, otypes=[int])(np.array(scopes, object))

    def factors(self) -> Iterator[tuple[tuple[Any, ...], Array]]:
        """Each factor's scope and the logarithm of its table, in the order of their adding."""
        for scopes, logs in self._groups:
            tables = np.broadcast_to(logs, (len(scopes), *logs.shape[1:]))
            for scope, table in zip(scopes.tolist(), tables, strict=True):
                yield tuple(self.variables[index] for index in scope), table


def _read_states(name: Any, given: Any) -> Sequence[Any]:
    if type(given) in (str, int) or not hasattr(given, "__iter__"):
        if count(given, f"The number of states of {name!r}") > MOST:
            raise ValueError(f"{name!r} has {given:,} states; the limit is {MOST:,}.")
        return range(given)
    states = tuple(given)
    if not states or len(set(states)) < len(states):
        raise ValueError(f"{name!r} has the states {states}, but needs one or more, all distinct.")
    return states
