"""Observations, checked against a family and ready for passes over their rows."""

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo import families
from infogeo._arithmetic import dot
from infogeo._blocks import add, over_blocks
from infogeo._checks import Array, as_real, gives_single
from infogeo._foreign import is_lazy
from infogeo._labels import UNLABELLED, Labels, match_labels, only
from infogeo._variants import core
from infogeo.families._factors import read_factor
from infogeo.families.domains import REAL
from infogeo.families.family import Family
from infogeo.learning import _missing
from infogeo.learning._rows import LazyRows, Rows, distinct, read_weights, sample_rows
from infogeo.learning._statistics import Quadratics, Squares, Statistics

_NORMALS: dict[Any, str] = {
    families.MultivariateNormal: "full",
    families.DiagonalNormal: "diagonal",
    families.IsotropicNormal: "isotropic",
    families.Normal: "isotropic",
}
_MANY_COLUMNS = 12  # from which the statistics of normals are better not written out
_MOST_KEPT = 1 << 24  # numbers in the statistics that are kept from one pass to the next


def _family_for(given: Any, x: Array) -> Family[Any]:
    """A family of single numbers, on rows of several, stands for independent columns."""
    family = read_factor(given, "family")
    if x.ndim == 2 and family.kind.event_shape is families.Distribution.event_shape:
        is_normal = family.kind is families.Normal
        family = families.DiagonalNormal.family if is_normal else families.Repeated.family(family)
    return family._for_data(x)


def _has_nan(x: Array) -> bool:
    return x.dtype.kind == "f" and not REAL.contains_all(x) and bool(np.isnan(x).any())


def _greatest(parts: list[Array]) -> Array:
    """The rows with the greatest value of each column. They settle a family, and observe all."""
    x = np.concatenate(parts) if len(parts) > 1 else parts[0]
    flat = x.reshape(len(x), -1)
    return x[np.unique(np.argmax(flat == np.fmax.reduce(flat, axis=0), axis=0))]


def _survey(x: Array, *_: Any) -> tuple[bool, Array]:
    return _has_nan(x), _greatest([x])


def _merge_surveys(parts: list[tuple[bool, Array]]) -> tuple[bool, Array]:
    return any(part[0] for part in parts), _greatest([part[1] for part in parts])


def _check_shape(shape: tuple[int, ...], family: Family[Any]) -> None:
    event = family._blank.event_shape
    if shape[1:] != event or not shape:
        wanted = ", ".join(["observations", *map(str, event)])
        raise ValueError(f"X has shape {shape}, but for {family} must be ({wanted}).")


def _read_rows(X: Any, sample_weight: Any, may_be_empty: bool = False) -> Rows:
    if is_lazy(X):
        return LazyRows(X, sample_weight)
    x = as_real(X, "X")
    if not x.ndim:
        raise ValueError("X is one number, but must have a row for each observation.")
    is_empty = may_be_empty and not len(x) and sample_weight is None
    return Rows(x, np.zeros(0) if is_empty else read_weights(sample_weight, len(x)))


def _letters(X: Any) -> str:
    return "n" + "o" * (getattr(X, "ndim", 2) - 1)


class Data:
    #: Those of one observation.
    labels: Labels = UNLABELLED

    def __init__(
        self, family: Family[Any], source: Rows, single: bool, donors: Array | None = None
    ) -> None:
        self.family, self.blank, self.single = family, family._blank, single
        self.source, self.x, self.weights = source, source.x, source.weights
        self.total, self.dim = float(self.weights.sum()), family.manifold.dim
        #: If entries are missing, a few rows that between them have every entry.
        self.donors, self.has_missing = donors, donors is not None
        #: For normals, whose statistics the core makes about a centre.
        self.kind = _NORMALS.get(family.kind)
        self.is_quadratic = self.kind == "full" and self.blank.dim >= _MANY_COLUMNS
        self.has_long_rows = self.kind == "diagonal" and self.blank.dim >= _MANY_COLUMNS
        self._kept: dict[tuple[int, int], Statistics] = {}

    @classmethod
    def to_fit(cls, X: ArrayLike, family: Any, sample_weight: ArrayLike | None) -> Data:
        labels = match_labels(f"{_letters(X)},n", X=X, sample_weight=sample_weight)
        rows = _read_rows(X, sample_weight)
        has_missing, x = False, rows.x
        if is_lazy(x) or _has_nan(x):
            has_missing, x = rows.gather(_survey, _merge_surveys)
        family = _family_for(family, np.nan_to_num(x) if has_missing else x)
        _check_shape(rows.x.shape, family)
        data = cls(family, rows, gives_single((X, x)), x if has_missing else None)
        data.labels = only(labels, "o")
        data.check(to_fit=True)
        return data

    @classmethod
    def to_score(cls, X: ArrayLike, members: Any, sample_weight: ArrayLike | None = None) -> Data:
        given = {"X": X, "sample_weight": sample_weight, "the fit": members}
        match_labels(f"{_letters(X)},n,o", **given)
        rows = _read_rows(X, sample_weight, may_be_empty=True)
        _check_shape(rows.x.shape, members.family)
        has_missing = rows.gather(lambda x, *_: _has_nan(x), any)
        # New rows may all lack the same entry, so a member lends one that has it.
        donors = members[0].sigma_points()[0][:1] if has_missing else None
        data = cls(members.family, rows, members._is_single((X, rows.x)), donors)
        data.check(to_fit=False)
        return data

    def _filled(self, x: Array, rng: np.random.Generator) -> Array:
        if self.donors is None:
            return x
        return _missing.filled(self.blank, np.concatenate([x, self.donors]), rng)[: len(x)]

    def check(self, to_fit: bool) -> None:
        def in_part(part: Data) -> tuple[()]:
            blank, x = part.blank, part._filled(part.x, np.random.default_rng(0))
            blank.support.check(x, "X", f" to lie in the support of {type(blank).__name__}")
            if to_fit and blank._interior is not blank.support:
                blank._interior.check(x, "X", ": on the edge of the support no fit is finite")
            return ()

        self._gather(in_part, add)

    def _gather(self, work: Callable[[Data], Any], merge: Callable[[list[Any]], Any]) -> Any:
        if not isinstance(self.source, LazyRows):
            return work(self)
        bare = copy.copy(self)
        del bare.source, bare.x, bare.weights  # the workers need none of these

        def in_part(x: Array, weights: Array, _: int) -> Any:
            part = copy.copy(bare)
            part.source, part.x, part.weights, part._kept = Rows(x, weights), x, weights, {}
            return work(part)

        return self.source.gather(in_part, merge)

    def over_blocks(
        self, work: Callable[[Data, slice], Any], rows: int, merge: Callable[..., Any] = add
    ) -> Any:
        """Merge what ``work(data in memory, block of its rows)`` makes of all the blocks."""
        if self.kind:
            self.centre  # noqa: B018, so that all the parts share it
        return self._gather(
            lambda part: over_blocks(partial(work, part), len(part.x), rows, merge), merge
        )

    def rows(self, block: slice) -> Array:
        return np.ascontiguousarray(self.x[block], np.float64)

    def sample(self, size: int, rng: np.random.Generator) -> Data:
        """Complete, distinct rows, for starts and scales."""
        x, weights = sample_rows(self.source, size, rng)
        x = self._filled(np.asarray(x, np.float64), rng)
        rows, weights = distinct(x, weights)
        return Data(self.family, Rows(x[rows], weights), self.single)

    @cached_property
    def centre(self) -> Array:
        some = np.asarray(self.source.spaced(1000), np.float64)
        return np.asarray(np.nansum(some, axis=0) / np.maximum(np.sum(some == some, axis=0), 1))

    def shifted(self, members: Any, sign: int, centre: Any = None) -> Any:
        """Normals, moved with the data: by -1 to where the statistics are taken, and by 1 back."""
        if not self.kind:
            return members
        centre = self.centre if centre is None else centre
        return members._with(**members._values | {"mean": members.mean + sign * centre})

    def statistics(self, block: slice) -> Statistics:
        if (key := (block.start, block.stop)) in self._kept:
            return self._kept[key]
        x = self.rows(block)
        if self.is_quadratic:
            return Quadratics(x, self.centre)
        if self.has_long_rows:
            return Squares(x, self.centre)
        table = np.empty((self.dim + 1, len(x)))
        if self.kind:
            core.batches.normal_statistics(
                x.reshape(len(x), -1), self.centre.ravel(), self.kind, table
            )
            return Statistics(table)
        table[0], table[1:] = 1, self.blank._checked_statistic(x).T
        if len(self.x) * (self.dim + 1) <= _MOST_KEPT:
            self._kept[key] = Statistics(table)
        return Statistics(table)

    @cached_property
    def carrier(self) -> float:
        """The weighted sum of the log-carrier."""

        def work(data: Data, block: slice) -> tuple[Array]:
            return (dot(data.weights[block], data.blank.log_carrier(data.rows(block))),)

        rows = (1 << 16) // max(math.prod(self.x.shape[1:]), 1) + 1
        return 0.0 if self.kind else float(self.over_blocks(work, rows)[0])
