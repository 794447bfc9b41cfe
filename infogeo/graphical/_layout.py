"""A model as the flat arrays that the core reads."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infogeo._checks import Array

MOST = 1 << 28  # states of all the variables, or entries of all the messages


class Group(NamedTuple):
    """Factors of one shape: a row of variables for each, and a table for each or one for all."""

    scopes: Array
    logs: Array


def starts_of(lengths: Any) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def flatten(parts: list[Array], dtype: Any) -> Array:
    return np.concatenate(parts, axis=None, dtype=dtype) if parts else np.zeros(0, dtype)


def incidence_of(scope: Array, count: int) -> tuple[Array, Array]:
    """Where each variable's edges start, in a list of them."""
    ones, rows = np.ones(len(scope), bool), np.arange(len(scope) + 1, dtype=np.int32)
    by_variable = sparse.csr_array((ones, scope, rows), (len(scope), count)).tocsc()
    return by_variable.indptr.astype(np.int64), np.asarray(by_variable.indices, np.int32)


class Layout:
    """Factors of one variable go into `unary`, and each other table's maximum into `constant`.

    With `parity`, a table of spins has two entries: for a product of +1, and of -1.
    """

    def __init__(self, sizes: Array, groups: list[Group], parity: bool = False) -> None:
        self.sizes, self.offsets, self.parity = sizes, starts_of(sizes), parity
        self.unary, self.constant = np.zeros(self.offsets[-1]), 0.0
        for scopes, logs in groups:
            if scopes.shape[1] == 1:
                places = self.offsets[scopes] + np.arange(logs.shape[1])
                values = np.broadcast_to(logs[:, ::-1] if parity else logs, places.shape)
                np.add.at(self.unary, places.ravel(), values.ravel())  # only quick if flat
            elif not scopes.shape[1]:
                self.constant += np.broadcast_to(logs, len(scopes)).sum()
        self.groups = kept = [group for group in groups if group.scopes.shape[1] > 1]
        shapes = [(*scopes.shape, len(logs), math.prod(logs.shape[1:])) for scopes, logs in kept]
        counts, orders, tables, entries = np.array(shapes, np.int64).reshape(-1, 4).T
        self.scope = flatten([group.scopes for group in kept], np.int32)
        self.scope_starts = starts_of(np.repeat(orders, counts))
        self.longest = int(orders.max(initial=1))
        self.widest = int(max(entries.max(initial=1), self.longest * sizes.max(initial=1)))

        self.logs, lengths = flatten([g.logs for g in kept], np.float64), np.repeat(entries, tables)
        starts, uses = starts_of(lengths)[:-1], np.repeat(counts // tables, tables)
        tops = np.maximum.reduceat(self.logs, starts)
        self.logs -= np.repeat(tops, lengths)
        self.constant += float(np.sum(tops * uses))
        self.table_starts = np.repeat(starts, uses)

    @cached_property
    def spread(self) -> float:
        """The greatest range of a table's finite logarithms."""
        return -float(self.logs.min(initial=0, where=self.logs > -np.inf))

    @property
    def negligible(self) -> float:
        """A logarithm too low to matter, even after a table has favoured it."""
        return -40 - self.spread

    @property
    def deepest(self) -> float:
        """A finite logarithm that is as good as log 0."""
        return -1e4 - 4 * self.spread

    @cached_property
    def weights(self) -> Array:
        return self.logs if self.parity else np.exp(np.where(self.logs > -600, self.logs, -np.inf))

    @cached_property
    def edge_offsets(self) -> Array:
        starts = starts_of(self.sizes[self.scope])
        if starts[-1] > MOST:
            raise ValueError(f"The messages need {starts[-1]:,} numbers; the limit is {MOST:,}.")
        return starts

    @cached_property
    def factor_of(self) -> Array:
        orders = np.diff(self.scope_starts)
        return np.repeat(np.arange(len(orders), dtype=np.int32), orders)

    @cached_property
    def incidence(self) -> tuple[Array, Array]:
        return incidence_of(self.scope, len(self.sizes))

    def each(self, values: Array) -> Array:
        """A value for each variable, repeated for each of its states."""
        return np.repeat(values, self.sizes)

    def maxima(self, values: Array) -> Array:
        """For each variable, the greatest value of its states."""
        return np.maximum.reduceat(values, self.offsets[:-1])

    def argmax(self, values: Array) -> Array:
        """For each variable, its first state with the greatest value."""
        starts = self.offsets[:-1]
        best = np.flatnonzero(values == self.each(self.maxima(values)))
        return best[np.searchsorted(best, starts)] - starts
