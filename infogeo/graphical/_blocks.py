"""Factors in blocks, side by side, as the core reads them to send messages as odds."""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from infogeo._checks import Array
from infogeo.graphical._layout import Layout, flatten, incidence_of, starts_of

_CLIQUES = 64  # in a block of the core's
# Odds stay in range while the logarithms of a table, and of all that a variable hears, span this.
MOST_SPREAD, MOST_HEARD = 160, 250
_MOST_ENTRIES = 1024  # of a table; a larger one fills vectors by itself


class Blocks:
    """Each array of cliques is taken in the order that `orders` gives.

    A hub hears so much that the product could overflow. The core leaves its messages out.
    """

    strengths: Array
    #: For each block, the number of rows of its tables, or 0; and where its strengths start.
    tables: Array

    def __init__(self, spins: int, cliques: list[Array], orders: list[Array], hubs: Any) -> None:
        self.shapes, self.orders = [each.shape for each in cliques], orders
        self.scope = self.packed(cliques, spins, np.int32)
        counts, lengths = np.array(self.shapes, np.int64).reshape(-1, 2).T
        self.starts = starts_of(np.repeat(lengths * _CLIQUES, -(-counts // _CLIQUES)))
        # Among near spins, those of one degree are visited together, for the branch predictor.
        degrees = np.minimum(np.bincount(self.scope, minlength=spins + 1)[:spins], 255)
        keys = degrees.astype(np.uint8), (np.arange(spins) >> 12).astype(np.uint16)
        self.visits = np.lexsort(keys).astype(np.int32)
        turns = np.full(spins + 1, spins, np.int32)
        turns[self.visits] = np.arange(spins)
        self.hubs = np.asarray(hubs, np.intp)
        turns[self.hubs] = spins + 1 + np.arange(len(hubs))
        starts, self.incident = incidence_of(turns[self.scope], spins + 1 + len(hubs))
        self.incident_starts = starts[: spins + 1]
        self.hub_edges = self.incident[starts[spins + 1] :].astype(np.intp)
        self.hub_starts = starts[spins + 1 : -1] - starts[spins + 1]

    def packed(self, groups: list[Array], filler: float, dtype: Any) -> Array:
        """From a row for each clique to the core's order."""
        padded = []
        for each, order in zip(groups, self.orders, strict=True):
            spare = np.full((-len(each) % _CLIQUES, each.shape[1]), filler, each.dtype)
            padded.append(np.concatenate([each.take(order, axis=0), spare]))
        return flatten([each.reshape(-1, _CLIQUES, each.shape[1]).mT for each in padded], dtype)

    def unpacked(self, values: Array) -> Array:
        """From the core's order to rows for the cliques, end to end."""
        parts, start = [], 0
        for (count, order), rows in zip(self.shapes, self.orders, strict=True):
            stop = start + (count + -count % _CLIQUES) * order
            blocks = values[start:stop].reshape(-1, order, _CLIQUES)
            parts.append(blocks.mT.reshape(-1, order)[np.argsort(rows)])
            start = stop
        return flatten(parts, values.dtype)


class Cliques(Blocks):
    """Of spins. `strengths` has each one's exp(2 s)."""

    def __init__(
        self, spins: int, cliques: list[Array], strengths: list[Array], hubs: Any = ()
    ) -> None:
        # In the order of their first spins, cliques read memory that is near at hand.
        orders = [np.argsort(each[:, 0], kind="stable").astype(np.int32) for each in cliques]
        super().__init__(spins, cliques, orders, hubs)
        self.strengths = self.packed([each[:, None] for each in strengths], 1, np.float64)
        self.tables = np.outer(np.arange(len(self.starts) - 1, dtype=np.int64), [0, _CLIQUES])


class Tables(Blocks):
    """Of two variables each. Every state counts as a spin, so a table is a clique of states."""

    @classmethod
    def of(cls, layout: Layout) -> Self | None:
        """None unless the factors are all small tables of pairs, whose odds stay in range."""
        if not layout.groups or layout.longest > 2 or layout.widest > _MOST_ENTRIES:
            return None
        firsts, which = np.unique(layout.table_starts, return_inverse=True)
        spreads = -np.minimum.reduceat(layout.logs, firsts)
        heard = np.bincount(layout.scope, spreads[which].repeat(2))
        uses, entries = np.bincount(which), np.diff(firsts, append=len(layout.logs))
        copied = np.minimum(uses, 3 * _CLIQUES) @ entries
        if spreads.max() > MOST_SPREAD or heard.max() > MOST_HEARD:
            return None
        if copied > len(layout.logs) + (1 << 24):
            return None
        return cls(layout, np.where(uses > _CLIQUES, firsts, -1)[which])

    def __init__(self, layout: Layout, shared: Array) -> None:
        """`shared` names each factor's table, if many have it: their blocks can share it too."""
        pairs = layout.scope.reshape(-1, 2)
        shapes = layout.sizes[pairs] @ [_MOST_ENTRIES, 1]
        cliques, orders, strengths, tables, self.places, size = [], [], [], [], [], 0
        for shape in np.unique(shapes):
            (m, n), own = divmod(shape, _MOST_ENTRIES), np.flatnonzero(shapes == shape)
            firsts = layout.offsets.astype(np.int32)[pairs[own]]
            cliques.append(firsts.repeat([m, n], axis=1) + np.r_[:m, :n].astype(np.int32))
            orders.append(np.lexsort([firsts[:, 0], shared[own]]))
            self.places.append((layout.edge_offsets[2 * own], m + n))
            starts = np.append(layout.table_starts[own[orders[-1]]], [-1] * (-len(own) % _CLIQUES))
            blocks = starts.astype(np.intp).reshape(-1, _CLIQUES)
            is_new = np.append(True, (blocks[1:] != blocks[:-1]).any(axis=1))
            logs = sliding_window_view(layout.logs, m * n)[blocks[is_new]]
            logs[blocks[is_new] < 0] = 0  # a spare table has nothing to say
            strengths.append(logs.mT)
            places = size + (np.cumsum(is_new) - 1) * m * n * _CLIQUES
            tables.append(np.column_stack([np.full_like(places, m), places]))
            size += strengths[-1].size
        super().__init__(len(layout.unary), cliques, orders, ())
        self.strengths, self.tables = flatten(strengths, np.float64), np.vstack(tables)
        np.exp(self.strengths, out=self.strengths)

    def unpacked(self, values: Array) -> Array:
        """From the core's order to that of the messages of the `Layout`."""
        places = flatten([starts[:, None] + np.arange(n) for starts, n in self.places], np.int64)
        ordered = np.empty(len(places))
        ordered[places] = super().unpacked(values)
        return ordered
