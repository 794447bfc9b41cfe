"""The updates of NMF. Each lowers the objective, or a bound that touches it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._blas import one_blas_thread
from infogeo._blocks import over_blocks
from infogeo._checks import Array, as_real
from infogeo._variants import core
from infogeo.divergences._rows import as_dense
from infogeo.families.domains import NON_NEGATIVE
from infogeo.learning._geometries import entries, first_power, read_flat, read_matrix

# With X scaled to a mean near 1. A factor that reached 0 could never grow again.
LEAST = 1e-50
_CACHED = 1 << 17


class Factors(NamedTuple):
    W: Array
    H: Array


class Updates(ABC):
    """The data, scaled to a mean near 1 and cut into blocks of rows."""

    stays_sparse: bool
    block_size = _CACHED  # dense entries

    def __init__(self, X: Any, beta: float) -> None:
        self.scale, self.beta = 2.0 ** np.round(np.log2(X.sum() / np.prod(X.shape) or 1)), beta
        if not self.scale < np.inf:
            raise ValueError("X is so large that its sum overflows.")
        self.X, self.is_sparse = X / self.scale, sparse.issparse(X)
        self._parts: dict[int, Any] = {}

    @cached_property
    def block_rows(self) -> int:
        rows, columns = self.X.shape
        if self.stays_sparse:
            return max(rows // 4 + 1, 256)
        return (self.block_size // columns // 32 + 1) * 32

    def part(self, block: slice) -> Any:
        if block.start not in self._parts:  # slicing a sparse matrix copies it
            self._parts[block.start] = self.X[block]
        return self._parts[block.start]

    def first_guess(self, H: Array) -> Array:
        """At W, for an H that is fixed and whose rows sum to 1."""
        return np.maximum(self.X.sum(axis=1), LEAST)[:, None] * np.full(len(H), 1 / len(H))

    @abstractmethod
    def sweep(self, before: Factors, fixed: bool) -> tuple[float, Factors]:
        """The objective before; and W and then, unless it is fixed, H after."""


class Multiplicative(Updates):
    """For any divergence and weights."""

    def __init__(self, X: Any, divergence: Any, weights: Any) -> None:
        super().__init__(X, divergence.degree)
        self.divergence, self.weights, self.alpha = divergence, weights, first_power(divergence)
        self.exponent = 1 / (2 - self.beta) if self.beta < 1 else 1 / max(self.beta - 1, 1)
        self.stays_sparse = self.is_sparse and self.alpha == self.beta == 1 and weights is None
        #: Whether the divergence is a sum of powers of X and of the product, with no logarithm.
        self.has_no_logs = self.alpha == 1 and min(abs(self.beta), abs(self.beta - 1)) > 0.1
        #: Whether the core's `beta_pulls` can give the pulls.
        self.has_plain_ratios = self.alpha == 1 and self.beta != 1 and weights is None
        self.block_size = 2 * _CACHED if self.has_plain_ratios else _CACHED
        self._own_terms: dict[int, float] = {}

    def _pulls(self, block: slice, W: Array, H: Array, measure: bool) -> tuple[float, Any, Any]:
        """The objective on some rows, and what pulls each entry of the product up, and down.

        The last is None where it is all ones.
        """
        x = self.part(block)
        up: Any
        if self.stays_sparse:
            indices = x.indptr.astype(np.int64), x.indices.astype(np.int64)
            y = core.batches.sampled_products(W, np.ascontiguousarray(H.T), *indices)
            at_zeros = (
                max(W.sum(axis=0) @ H.sum(axis=1) - y.sum(), 0)
                if x.nnz < W.shape[0] * H.shape[1]
                else 0
            )
            up = sparse.csr_array((x.data / y, x.indices, x.indptr), x.shape)
            return self.divergence(x.data, y) + at_zeros if measure else 0, up, None
        x, y = as_dense(x), W @ H
        weights = None if self.weights is None else self.weights[block]
        objective: Any = 0
        if measure:
            objective = (
                self.divergence(x, y)
                if weights is None
                else np.vdot(weights, self.divergence(x, y, axis=()))
            )
        up, down = np.empty(x.shape), None
        if self.alpha == 1:
            core.batches.beta_ratios(x.ravel(), y.ravel(), up.ravel(), self.beta - 1)
            down = None if self.beta == 1 else y
        else:
            up = (x / y) ** self.alpha if self.alpha else np.log(x / y)
        if weights is not None:
            up, down = up * weights, weights if down is None else down * weights
        return objective, up, down

    def _suits_core(self, W: Array, H: Array) -> bool:
        """Whether BLAS would spend longer on moving the ratios than on multiplying them."""
        return self.has_plain_ratios and len(H) <= 48 and min(len(W), H.shape[1]) >= 24

    def _on_rows(self, block: slice, W: Array, H: Array) -> tuple[float, Array, Any]:
        """The objective, unless `_from_pulls` can give it; and the pulls on W."""
        if not self._suits_core(W, H):
            objective, up, down = self._pulls(block, W, H, not self.has_no_logs)
            return objective, up @ H.T, None if down is None else down @ H.T
        x = as_dense(self.part(block))
        up, down = core.batches.beta_pulls(x.T, H.T, W.T, self.beta - 1).mT
        return 0 if self.has_no_logs else self.divergence(x, W @ H), up, down

    def _on_columns(self, block: slice, W: Array, H: Array) -> tuple[Array, Any]:
        """The pulls on H."""
        if not self._suits_core(W, H):
            _, up, down = self._pulls(block, W, H, False)
            return W.T @ up, None if down is None else W.T @ down
        up, down = core.batches.beta_pulls(as_dense(self.part(block)), W, H, self.beta - 1)
        return up, down

    def _from_pulls(self, block: slice, W: Array, up: Array, down: Array) -> float:
        """The objective, from sums that the update needs anyway; or 0 if they cancel."""
        if block.start not in self._own_terms:
            weights = 1 if self.weights is None else self.weights[block]
            powers = as_dense(self.part(block)) ** self.beta
            self._own_terms[block.start] = np.sum(weights * powers) / (self.beta * (self.beta - 1))
        terms = [
            self._own_terms[block.start],
            np.vdot(W, down) / self.beta,
            np.vdot(W, up) / (1 - self.beta),
        ]
        return sum(terms) if sum(terms) > 1e-3 * max(map(abs, terms)) else 0

    def _updated(self, factor: Array, up: Array, down: Array) -> Array:
        ratio = np.where(down > 0, up / down, float(self.alpha != 0))
        power = self.exponent / self.alpha if self.alpha else 0
        return np.maximum(
            factor * (ratio if power == 1 else ratio**power if power else np.exp(ratio)), LEAST
        )

    def sweep(self, before: Factors, fixed: bool) -> tuple[float, Factors]:
        W, H = np.empty(before.W.shape), before.H
        totals = H.sum(axis=1)

        def work(block: slice) -> tuple[Any, ...]:
            own = before.W[block]
            objective, up, down = self._on_rows(block, own, H)
            if self.has_no_logs:
                objective = (
                    self._from_pulls(block, own, up, down) or self._pulls(block, own, H, True)[0]
                )
            W[block] = own = self._updated(own, up, totals if down is None else down)
            if fixed:
                return (objective,)
            up, down = self._on_columns(block, own, H)
            return objective, up, own.sum(axis=0)[:, None] if down is None else down

        with one_blas_thread():  # even on one block, whose products are too thin to share
            objective, *pulls = over_blocks(work, len(W), self.block_rows)
        return float(objective), Factors(W, H if fixed else self._updated(H, *pulls))


class LeastSquares(Updates):
    """For the plain squared distance: exact steps in one column of W, or row of H, at a time.

    They need only the products of X with a factor, so a sparse X stays sparse.
    """

    def __init__(self, X: Any) -> None:
        super().__init__(X, 2)
        self.stays_sparse = self.is_sparse
        self._pulled: dict[int, tuple[Array, Array]] = {}
        self._squares: dict[int, float] = {}

    def first_guess(self, H: Array) -> Array:
        """The best W of any sign, clipped. An even one would spread an offset over them all."""
        with one_blas_thread():
            free = self.X @ np.linalg.pinv(H)
        return np.maximum(np.minimum(free, self.X.sum(axis=1)[:, None]), LEAST)

    def _pull(self, block: slice, H: Array) -> Array:
        if self._pulled.get(block.start, (None,))[0] is not H:
            self._pulled[block.start] = H, self.part(block) @ H.T
        return self._pulled[block.start][1]

    def _objective(self, block: slice, W: Array, H: Array, gram: Array) -> float:
        x = self.part(block)
        if block.start not in self._squares:
            self._squares[block.start] = float(np.sum(entries(x) ** 2))
        whole = self._squares[block.start]
        left = whole + np.vdot(W, W @ gram - 2 * self._pull(block, H))
        if left > 1e-3 * whole:
            return float(left / 2)
        step = _CACHED // H.shape[1] + 1  # it has cancelled
        few = (slice(start, start + step) for start in range(0, len(W), step))
        return float(sum(np.sum((W[rows] @ H - x[rows]) ** 2) for rows in few) / 2)

    def sweep(self, before: Factors, fixed: bool) -> tuple[float, Factors]:
        W, H = np.empty(before.W.shape), before.H
        gram, sweeps = H @ H.T, 20 if fixed else 3

        def work(block: slice) -> tuple[Any, ...]:
            objective, pull = self._objective(block, before.W[block], H, gram), self._pull(block, H)
            W[block] = own = core.batches.descend(before.W[block], pull, sweeps, LEAST, table=gram)
            return (objective,) if fixed else (objective, self.part(block).T @ own, own.T @ own)

        objective, *sums = over_blocks(work, len(W), self.block_rows)
        if fixed:
            return objective, Factors(W, H)
        H = core.batches.descend(H.T, sums[0], sweeps, LEAST, table=sums[1]).T
        totals = H.sum(axis=1)  # a component that revives from the floor does so out of balance
        return objective, Factors(np.maximum(W * totals, LEAST), H / totals[:, None] + LEAST)


def updates_for(given: Any, divergence: Any, weights: ArrayLike | None) -> Updates:
    divergence, X = read_flat(divergence), read_matrix(given).astype(np.float64, copy=False)
    if not X.shape[0]:
        raise ValueError("X has no rows.")
    is_sparse = sparse.issparse(X)
    shares: Any = None
    if weights is not None:
        shares = np.asarray(as_real(weights, "weights"), np.float64)
        NON_NEGATIVE.check(shares, "weights")
        if shares.ndim != 2 or any(
            n not in (1, m) for n, m in zip(shares.shape, X.shape, strict=True)
        ):
            raise ValueError(f"weights has shape {shares.shape}, but X has {X.shape}.")
        shares = np.broadcast_to(shares, X.shape)
    if not NON_NEGATIVE.contains_all(entries(X)):
        missing = np.isnan(entries(X)) & (not is_sparse)
        NON_NEGATIVE.check(np.where(missing, 0, entries(X)), "X.data" if is_sparse else "X")
        shares = ~missing * (1.0 if shares is None else shares)
    if shares is not None and not is_sparse:
        seen = shares > 0
        X = np.where(seen, X, X[seen].mean() if seen.any() else 1)
    if np.isinf(divergence(0.0, 1.0)) and np.count_nonzero(entries(X)) < np.prod(X.shape):
        raise ValueError(f"X has zeros, which under {divergence} are infinitely far from any fit.")
    if divergence.degree == 2 and shares is None:
        return LeastSquares(X)
    return Multiplicative(X, divergence, shares)
