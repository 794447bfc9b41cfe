"""Amari's model: spins of -1 or +1, with fields, and couplings on products of spins."""

import functools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._checks import Array, as_real, count, entry, first_true
from infogeo._labels import match_labels
from infogeo.graphical._blocks import MOST_HEARD, MOST_SPREAD, Cliques
from infogeo.graphical._layout import MOST, Group, Layout
from infogeo.graphical._model import Model, as_list, as_matrix, read_scopes
from infogeo.graphical.factor_graph import FactorGraph

MOST_IN_A_TABLE = 24  # spins
_MOST_IN_A_MEMBER = 20
_STRONGEST = 1e100


def _read_numbers(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    given = as_real(value, name)
    if given.shape not in (shape, (), (math.prod(shape),)):
        raise ValueError(f"{name} has shape {given.shape}, but must be one number or {shape}.")
    if (wrong := ~(np.abs(given, dtype=np.float64) <= _STRONGEST)).any():
        index = first_true(wrong)
        raise ValueError(f"{entry(name, index)} is {given[index]}, but must be within ±1e100.")
    return np.broadcast_to(given.astype(np.float64).ravel(), math.prod(shape))


def by_order(cliques: Any) -> list[tuple[Any, Any]]:
    """For each length, which of the cliques have it, and those."""
    if isinstance(cliques, np.ndarray) and cliques.dtype != object:
        return [(slice(None), cliques)] if len(cliques) else []
    if not all(np.iterable(each) and not sparse.issparse(each) for each in cliques):
        raise ValueError("cliques must have a row of spins for each clique.")
    orders = np.array([len(clique) for clique in cliques])
    rows = [np.flatnonzero(orders == order) for order in np.unique(orders)]
    return [(own, [cliques[row] for row in own]) for own in rows]


class SpinModel(Model):
    """q(x) ∝ exp(fields @ x + Σ couplings[r] Π x[cliques[r]]), for x of -1 and +1.

    `cliques` is an array with a row of spins' indices for each, or tuples of any lengths.

    Examples
    --------
    >>> model = ig.graphical.SpinModel([0.5, 0, 0], [(0, 1), (0, 1, 2)], [1, -1])
    >>> ig.graphical.exact(model).means.round(4)
    array([ 0.4621,  0.3519, -0.58  ])
    """

    def __init__(self, fields: ArrayLike, cliques: Any = (), couplings: ArrayLike = 0) -> None:
        if len(shape := as_real(fields, "fields").shape) != 1:
            raise ValueError(f"fields has shape {shape}, but needs one for each spin.")
        self.fields = _read_numbers(fields, "fields", shape)
        if hasattr(cliques, "iloc"):
            match_labels("r...,r", cliques=cliques, couplings=couplings)
            cliques = cliques.to_numpy()
        if not (isinstance(cliques, np.ndarray) and cliques.ndim):
            cliques = as_list(cliques, "cliques", "tuples of spins")
        self.couplings = _read_numbers(couplings, "couplings", (len(cliques),))
        self.variables, self._indices = range(len(self.fields)), {}
        #: For each order, the places of its cliques among all, and their spins.
        self._orders = [
            (rows, read_scopes(own, len(self.fields), "cliques")) for rows, own in by_order(cliques)
        ]
        if self._orders and not self._orders[0][1].size:
            raise ValueError("A clique is empty.")

    @classmethod
    def from_matrix(cls, fields: ArrayLike, couplings: Any) -> Self:
        """Each pair once, from a dense or sparse matrix that is symmetric or triangular."""
        match_labels("i,ii", fields=fields, couplings=couplings)
        matrix, spins = as_matrix(couplings, "couplings"), as_real(fields, "fields").size
        if not spins or matrix.shape != (spins, spins) or matrix.diagonal().any():
            raise ValueError("couplings must have a row and column for each spin, and no diagonal.")
        upper, lower = sparse.triu(matrix, format="coo"), sparse.triu(matrix.T, format="coo")
        is_full, gap = upper.count_nonzero() and lower.count_nonzero(), abs(upper - lower).max()
        if is_full and gap > 1e-12 * abs(upper).max():
            raise ValueError(f"couplings must be symmetric or triangular, but is off by {gap:g}.")
        _read_numbers(matrix.data, "couplings.data", matrix.data.shape)
        pairs = upper if upper.count_nonzero() else lower
        return cls(fields, np.column_stack(pairs.coords), pairs.data)

    @classmethod
    def grid(
        cls, shape: Sequence[int], fields: ArrayLike, couplings: ArrayLike, periodic: bool = False
    ) -> Self:
        """Nearest neighbours. Spins are in C order, and pairs likewise along each axis in turn."""
        shape = tuple(
            count(length, "A length in shape") for length in as_list(shape, "shape", "lengths")
        )
        if not shape or 2 * math.prod(shape) > MOST:
            raise ValueError(
                f"shape is {shape}, but needs an axis, and at most {MOST // 2:,} spins."
            )
        spins, pairs = np.arange(math.prod(shape), dtype=np.int32).reshape(shape), []
        for axis, length in enumerate(shape):
            both = np.stack([spins, np.roll(spins, -1, axis)], axis=-1)
            kept = slice(length if periodic and length > 2 else length - 1)
            pairs.append(both[(slice(None),) * axis + (kept,)].reshape(-1, 2))
        return cls(_read_numbers(fields, "fields", shape), np.concatenate(pairs), couplings)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"{name} cannot be changed. Make a new model instead.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<SpinModel of {len(self.fields):,} spins and {len(self.couplings):,} cliques>"

    def _states_of(self, index: int) -> Sequence[Any]:
        return -1, 1

    @property
    def _terms(self) -> list[tuple[Array, Array]]:
        """Cliques and their couplings, by order, with the fields first."""
        alone = np.arange(len(self.fields), dtype=np.int32)[:, None], self.fields
        return [alone, *[(cliques, self.couplings[rows]) for rows, cliques in self._orders]]

    @cached_property
    def _layout(self) -> Layout:  # type: ignore[override]
        groups = [Group(cliques, np.outer(s, [1, -1])) for cliques, s in self._terms]
        return Layout(np.full(len(self.fields), 2), groups, parity=True)

    @cached_property
    def _alone(self) -> Layout:
        """The fields without the couplings, which is far smaller."""
        groups = [Group(c, np.outer(s, [1, -1])) for c, s in self._terms if c.shape[1] == 1]
        return Layout(np.broadcast_to(2, len(self.fields)), groups, parity=True)

    @cached_property
    def _blocks(self) -> Cliques | None:  # type: ignore[override]
        """None if a message could leave the range of odds."""
        terms = [(cliques, s) for cliques, s in self._terms if cliques.shape[1] > 1]
        if not terms or np.abs(self.couplings).max() > MOST_SPREAD / 2:
            return None
        n = len(self.fields)
        pulls = sum(np.bincount(spins, np.abs(s), n) for cliques, s in terms for spins in cliques.T)
        strengths = [np.exp(2 * s) for _, s in terms]
        hubs = np.flatnonzero(pulls > MOST_HEARD / 2)
        return Cliques(n, [cliques for cliques, _ in terms], strengths, hubs)

    def _among_first(self, spins: int) -> Layout:
        """The graph of some of the spins, without its strengths."""
        inside = [cliques[(cliques < spins).all(axis=1)] for _, cliques in self._orders]
        groups = [Group(cliques, np.zeros((1, 2))) for cliques in inside if len(cliques)]
        return Layout(np.full(spins, 2), groups, parity=True)

    def _tables(self) -> Iterator[Group]:
        for cliques, s in self._terms:
            if cliques.shape[1] > MOST_IN_A_TABLE:
                raise ValueError(f"A table holds {MOST_IN_A_TABLE} spins, not {cliques.shape[1]}.")
            signs = functools.reduce(np.multiply.outer, [np.array([-1.0, 1])] * cliques.shape[1])
            yield Group(cliques, np.multiply.outer(s, signs))

    def to_factor_graph(self) -> FactorGraph:
        """The same distribution, with a table for each field and each clique."""
        graph = FactorGraph([(-1, 1)] * len(self.fields))
        for cliques, logs in self._tables():
            graph.add_factors(cliques, logs, log=True)
        return graph

    def as_member(self) -> Any:
        """In `FiniteFeatures`, with θ the fields and then the couplings. Outcomes count in binary.

        The first spin is the highest digit, and +1 is the digit 1.
        """
        from infogeo.families import FiniteFeatures

        if (n := len(self.fields)) > _MOST_IN_A_MEMBER:
            raise ValueError(f"There are {n} spins, but a member may have {_MOST_IN_A_MEMBER}.")
        x = (2 * (np.arange(1 << n)[:, None] >> np.arange(n)[::-1] & 1) - 1).astype(np.int8)
        products = np.empty((len(x), len(self.couplings)))
        for rows, cliques in self._orders:
            products[:, rows] = x[:, cliques].prod(axis=-1)
        family = FiniteFeatures.family(features=np.hstack([x, products]))
        return family.from_natural(np.append(self.fields, self.couplings))
