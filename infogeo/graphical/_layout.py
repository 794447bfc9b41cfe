"""A model as the flat arrays that the core reads."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from infogeo._cached import cached_property
from infogeo._checks import Array

MOST = 1 << 28  # states of all the variables, or entries of all the messages
_CLIQUES = 64  # in a block of the core's


class Group(NamedTuple):
    """Factors of one shape: a row of variables for each, and a table for each or one for all."""

    scopes: Array
    logs: Array


def starts_of(lengths: Any) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def joined(parts: list[Array], dtype: Any) -> Array:
    return np.concatenate(parts, axis=None, dtype=dtype) if parts else np.zeros(0, dtype)


def _incidence(scope: Array, count: int) -> tuple[Array, Array]:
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
                np.add.at(self.unary, places, logs[:, ::-1] if parity else logs)
            elif not scopes.shape[1]:
                self.constant += np.broadcast_to(logs, len(scopes)).sum()
        self.groups = kept = [group for group in groups if group.scopes.shape[1] > 1]
        shapes = [(*scopes.shape, len(logs), math.prod(logs.shape[1:])) for scopes, logs in kept]
        counts, orders, tables, entries = np.array(shapes, np.int64).reshape(-1, 4).T
        self.scope = joined([group.scopes for group in kept], np.int32)
        self.scope_starts = starts_of(np.repeat(orders, counts))
        self.longest = int(orders.max(initial=1))
        self.widest = int(max(entries.max(initial=1), self.longest * sizes.max(initial=1)))

        self.logs, lengths = joined([g.logs for g in kept], np.float64), np.repeat(entries, tables)
        starts, uses = starts_of(lengths)[:-1], np.repeat(counts // tables, tables)
        tops = np.maximum.reduceat(self.logs, starts)
        self.logs -= np.repeat(tops, lengths)
        self.constant += float(np.sum(tops * uses))
        self.table_starts = np.repeat(starts, uses)

    @cached_property
    def spread(self) -> float:
        """The greatest range of a table's finite logarithms."""
        return -float(self.logs.min(initial=0, where=self.logs > -np.inf))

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
        return _incidence(self.scope, len(self.sizes))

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


class Blocks:
    """Cliques of spins, laid out for messages as odds. `strengths` has each one's exp(2 s).

    A hub hears so much that the product could overflow. The core leaves its messages out.
    """

    def __init__(
        self, spins: int, cliques: list[Array], strengths: list[Array], hubs: Any = ()
    ) -> None:
        self.shapes = [each.shape for each in cliques]
        # In the order of their first spins, cliques read memory that is near at hand.
        self.orders = [np.argsort(each[:, 0], kind="stable").astype(np.int32) for each in cliques]
        self.scope = self.packed(cliques, spins, np.int32)
        self.strengths = self.packed([each[:, None] for each in strengths], 1, np.float64)
        counts, orders = np.array(self.shapes, np.int64).reshape(-1, 2).T
        self.starts = starts_of(np.repeat(orders * _CLIQUES, -(-counts // _CLIQUES)))
        # Among near spins, those of one degree are visited together, for the branch predictor.
        degrees = np.bincount(self.scope, minlength=spins + 1)[:spins]
        visits = np.lexsort([degrees, np.arange(spins) >> 12]).astype(np.int32)
        turns = np.full(spins + 1, spins, np.int32)
        turns[visits] = np.arange(spins)
        self.hubs = np.asarray(hubs, np.intp)
        turns[self.hubs] = spins + 1 + np.arange(len(hubs))
        starts, incident = _incidence(turns[self.scope], spins + 1 + len(hubs))
        self.arrays = self.starts, self.scope, self.strengths, visits, starts[: spins + 1], incident
        self.hub_edges = incident[starts[spins + 1] :].astype(np.intp)
        self.hub_starts = starts[spins + 1 : -1] - starts[spins + 1]

    def packed(self, groups: list[Array], filler: float, dtype: Any) -> Array:
        """From a row for each clique to the core's order."""
        padded = []
        for each, order in zip(groups, self.orders, strict=True):
            spare = np.full((-len(each) % _CLIQUES, each.shape[1]), filler, each.dtype)
            padded.append(np.concatenate([each.take(order, axis=0), spare]))
        return joined([each.reshape(-1, _CLIQUES, each.shape[1]).mT for each in padded], dtype)

    def unpacked(self, values: Array) -> Array:
        """From the core's order to that of the edges of a `Layout`."""
        parts, start = [], 0
        for (count, order), rows in zip(self.shapes, self.orders, strict=True):
            stop = start + (count + -count % _CLIQUES) * order
            blocks = values[start:stop].reshape(-1, order, _CLIQUES)
            parts.append(blocks.mT.reshape(-1, order)[np.argsort(rows)])
            start = stop
        return joined(parts, values.dtype)
