"""Observations, checked against a family and ready for passes over their rows."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo import families
from infogeo._blocks import over_blocks
from infogeo._checks import Array, as_real, gives_single
from infogeo._variants import core
from infogeo.families._factors import read_factor
from infogeo.families.domains import NON_NEGATIVE, REAL
from infogeo.families.family import Family
from infogeo.learning import _missing
from infogeo.manifolds.potential import dot

_NORMALS: dict[Any, str] = {
    families.MultivariateNormal: "full",
    families.DiagonalNormal: "diagonal",
    families.IsotropicNormal: "isotropic",
    families.Normal: "isotropic",
}
_MOST_KEPT = 1 << 24  # numbers in the statistics that are kept from one pass to the next


def read_weights(sample_weight: ArrayLike | None, count: int) -> Array:
    if not count:
        raise ValueError("X has no observations.")
    if sample_weight is None:
        return np.broadcast_to(1.0, count)
    weights = np.asarray(as_real(sample_weight, "sample_weight"), np.float64)
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {count} observations."
        )
    NON_NEGATIVE.check(weights, "sample_weight")
    if not 0 < weights.sum() < np.inf:
        raise ValueError(
            f"sample_weight sums to {weights.sum()}, but must not be all zero or overflow."
        )
    return weights


def subsample(weights: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The indices and weights of at most `size` rows that stand for all."""
    if weights.strides == (0,) and len(weights) > size:
        return np.sort(rng.choice(len(weights), size, replace=False)), np.ones(size)
    rows = np.flatnonzero(weights)
    if len(rows) <= size:
        return rows, weights[rows]
    rows, counts = np.unique(
        rng.choice(len(weights), size, p=weights / weights.sum()), return_counts=True
    )
    return rows, counts.astype(np.float64)


def with_farthest(x: Any, weights: Array, size: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """A subsample, and the 100 outermost rows, lest a small and distant cluster be missed."""
    rows, shares = subsample(weights, size, rng)
    if len(weights) <= size or not isinstance(x, np.ndarray):
        return rows, shares
    centre = np.nan_to_num(x[rows[:: len(rows) // 100 + 1]]).mean(axis=0, dtype=np.float64)

    def farthest(block: slice) -> Array:
        gaps = (x[block] - centre).reshape(block.stop - block.start, -1)
        lengths = np.fmax(np.einsum("ij,ij->i", gaps, gaps) * (weights[block] > 0), 0)
        return outermost([np.stack([lengths, np.arange(block.start, block.stop)])])

    def outermost(parts: list[Array]) -> Array:
        found = np.hstack(parts)
        return found[:, np.argpartition(-found[0], min(100, found.shape[1] - 1))[:100]]

    far = over_blocks(farthest, len(x), (1 << 18) // centre.size + 1, outermost)[1].astype(int)
    far = np.setdiff1d(far[weights[far] > 0], rows)
    return np.append(rows, far), np.append(shares, weights[far] * shares.sum() / weights.sum())


def distinct(x: Array, weights: Array) -> tuple[Array, Array]:
    """In an order of their own, so that neither repeats nor the order given can change a start."""
    flat = x.reshape(len(x), -1)
    keys = np.einsum("ij,j->i", flat, np.sqrt(np.arange(2.0, flat.shape[1] + 2)))
    order = np.argsort(keys, kind="stable")
    first = np.append(True, (flat[order[1:]] != flat[order[:-1]]).any(axis=1))
    return order[first], np.add.reduceat(weights[order], np.flatnonzero(first))


def family_for(given: Any, x: Array) -> Family[Any]:
    """A family of single numbers, on rows of several, stands for independent columns."""
    family = read_factor(given, "family")
    if x.ndim == 2 and family.kind.event_shape is families.Distribution.event_shape:
        is_normal = family.kind is families.Normal
        family = families.DiagonalNormal.family if is_normal else families.Repeated.family(family)
    return family._for_data(np.nan_to_num(x) if _has_nan(x) else x)


def _has_nan(x: Array) -> bool:
    return x.dtype.kind == "f" and not REAL.contains_all(x) and bool(np.isnan(x).any())


def _check_shape(x: Array, family: Family[Any]) -> None:
    event = family._blank.event_shape
    if x.shape[1:] != event or not x.ndim:
        wanted = ", ".join(["observations", *map(str, event)])
        raise ValueError(f"X has shape {x.shape}, but for {family} must be ({wanted}).")


class Data:
    def __init__(self, family: Family[Any], x: Array, weights: Array, single: bool) -> None:
        self.family, self.blank, self.x, self.weights = family, family._blank, x, weights
        self.single, self.total, self.has_missing = single, float(weights.sum()), _has_nan(x)
        self.dim = family.manifold.dim
        #: For normals, whose statistics the core makes about a centre.
        self.kind = _NORMALS.get(family.kind)
        self._kept: dict[tuple[int, int], Array] = {}

    @classmethod
    def to_fit(cls, X: ArrayLike, family: Any, sample_weight: ArrayLike | None) -> "Data":
        x = as_real(X, "X")
        family = family_for(family, x)
        _check_shape(x, family)
        data = cls(family, x, read_weights(sample_weight, len(x)), gives_single((X, x)))
        data._checked(x)
        data.check_interior()
        return data

    def check_interior(self) -> None:
        if self.blank._interior is not self.blank.support:
            reason = ": on the edge of the support no fit is finite"
            self.blank._interior.check(self._checked(self.x), "X", reason)

    @classmethod
    def to_score(cls, X: ArrayLike, members: Any, sample_weight: ArrayLike | None = None) -> "Data":
        x = as_real(X, "X")
        _check_shape(x, members.family)
        weights = (
            np.broadcast_to(1.0, len(x))
            if sample_weight is None
            else read_weights(sample_weight, len(x))
        )
        data = cls(members.family, x, weights, members._is_single((X, x)))
        # New rows may all lack the same entry, so a member lends one that has it.
        data._checked(
            np.concatenate([x, members[0].sigma_points()[0][:1]]) if data.has_missing else x
        )
        return data

    def _checked(self, x: Array) -> Array:
        whole = _missing.filled(self.blank, x, np.random.default_rng(0)) if self.has_missing else x
        self.blank.support.check(
            whole, "X", f" to lie in the support of {self.family.kind.__name__}"
        )
        return whole

    def rows(self, block: slice) -> Array:
        return np.ascontiguousarray(self.x[block], np.float64)

    def sample(self, size: int, rng: np.random.Generator) -> "Data":
        """Complete, distinct rows, for starts and scales."""
        rows, weights = with_farthest(self.x, self.weights, size, rng)
        x = np.asarray(self.x[rows], np.float64)
        if self.has_missing:
            x = _missing.filled(self.blank, np.asarray(self.x, np.float64), rng)[rows]
        rows, weights = distinct(x, weights)
        return Data(self.family, x[rows], weights, self.single)

    @cached_property
    def centre(self) -> Array:
        some = np.asarray(self.x[:: max(len(self.x) // 1000, 1)], np.float64)
        return np.asarray(np.nansum(some, axis=0) / np.maximum(np.sum(some == some, axis=0), 1))

    def shifted(self, members: Any, sign: int, centre: Any = None) -> Any:
        """Normals, moved with the data: by -1 to where the statistics are taken, and by 1 back."""
        if not self.kind:
            return members
        centre = self.centre if centre is None else centre
        return members._with(**members._values | {"mean": members.mean + sign * centre})

    def statistics(self, block: slice) -> Array:
        """A row of ones, and a row for each coordinate of t."""
        if (key := (block.start, block.stop)) in self._kept:
            return self._kept[key]
        x = self.rows(block)
        table = np.empty((self.dim + 1, len(x)))
        if self.kind:
            core.batches.normal_statistics(
                x.reshape(len(x), -1), self.centre.ravel(), self.kind, table
            )
            return table
        table[0], table[1:] = 1, self.blank._checked_statistic(x).T
        if len(self.x) * (self.dim + 1) <= _MOST_KEPT:
            self._kept[key] = table
        return table

    @cached_property
    def carrier(self) -> float:
        """The weighted sum of the log-carrier."""
        rows = (1 << 16) // max(math.prod(self.x.shape[1:]), 1) + 1
        starts = [] if self.kind else range(0, len(self.x), rows)
        blocks = (slice(start, start + rows) for start in starts)
        return float(
            sum(dot(self.weights[b], self.blank.log_carrier(self.rows(b))) for b in blocks)
        )
