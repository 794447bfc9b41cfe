"""Non-negative matrix factorisation under an alpha- or beta-divergence."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._blocks import over_blocks
from infogeo._checks import Array, as_real, count
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._labels import Labels, match_labels, only
from infogeo._variants import core
from infogeo.families.domains import NON_NEGATIVE
from infogeo.learning._geometries import entries, first_power, is_single, read_flat, read_matrix

# With X scaled to a mean near 1. A factor that reached 0 could never grow again.
_LEAST = 1e-50
_CACHED = 1 << 17


class _Factors(NamedTuple):
    W: Array
    H: Array


class _Problem:
    """Multiplicative updates, each of which minimises a bound that touches the objective."""

    def __init__(
        self, X: Any, divergence: Any, weights: ArrayLike | None, scale: float | None = None
    ) -> None:
        self.divergence = read_flat(divergence)
        self.alpha, self.beta = first_power(self.divergence), self.divergence.degree
        self.exponent = 1 / (2 - self.beta) if self.beta < 1 else 1 / max(self.beta - 1, 1)
        X = read_matrix(X)
        self.weights: Any = None
        if not X.shape[0]:
            raise ValueError("X has no rows.")
        self.is_sparse = not isinstance(X, np.ndarray)
        if weights is not None:
            given = np.asarray(as_real(weights, "weights"), np.float64)
            NON_NEGATIVE.check(given, "weights")
            if given.ndim != 2 or np.broadcast_shapes(given.shape, X.shape) != X.shape:
                raise ValueError(f"weights has shape {given.shape}, but X has {X.shape}.")
            self.weights = np.broadcast_to(given, X.shape)
        if not NON_NEGATIVE.contains_all(entries(X)):
            missing = np.isnan(entries(X)) & (not self.is_sparse)
            NON_NEGATIVE.check(
                np.where(missing, 0, entries(X)), "X.data" if self.is_sparse else "X"
            )
            self.weights = ~missing * (1.0 if self.weights is None else self.weights)
        if self.weights is not None and not self.is_sparse:
            seen = self.weights > 0
            X = np.where(seen, X, X[seen].mean() if seen.any() else 1)
        if np.isinf(self.divergence(0.0, 1.0)) and np.count_nonzero(entries(X)) < np.prod(X.shape):
            raise ValueError(
                f"X has zeros, which under {self.divergence} are infinitely far from any fit."
            )
        self.scale = scale or float(2.0 ** np.round(np.log2(X.mean() or 1)))
        self.X = X / self.scale
        self.is_kl = self.alpha == self.beta == 1 and self.weights is None

    def _pulls(self, block: slice, W: Array, H: Array, measure: bool) -> tuple[float, Any, Any]:
        """The objective on some rows, and what pulls each entry of the product up, and down.

        The last is None where it is all ones.
        """
        x = self.X[block]
        up: Any
        if self.is_sparse and self.is_kl:
            indices = x.indptr.astype(np.int64), x.indices.astype(np.int64)
            y = core.batches.sampled_products(W, np.ascontiguousarray(H.T), *indices)
            at_zeros = (
                max(W.sum(axis=0) @ H.sum(axis=1) - y.sum(), 0)
                if x.nnz < W.shape[0] * H.shape[1]
                else 0
            )
            up = sparse.csr_array((x.data / y, x.indices, x.indptr), x.shape)
            return self.divergence(x.data, y) + at_zeros if measure else 0, up, None
        x, y = x.toarray() if self.is_sparse else x, W @ H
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

    def _updated(self, factor: Array, up: Array, down: Array) -> Array:
        ratio = np.where(down > 0, up / down, float(self.alpha != 0))
        power = self.exponent / self.alpha if self.alpha else 0
        return np.maximum(
            factor * (ratio if power == 1 else ratio**power if power else np.exp(ratio)), _LEAST
        )

    def sweep(self, before: _Factors, fixed: bool) -> tuple[float, _Factors]:
        """The objective before; and W and then, unless it is fixed, H after."""
        W, H = np.empty(before.W.shape), before.H
        totals = H.sum(axis=1)

        def work(block: slice) -> tuple[Any, ...]:
            objective, up, down = self._pulls(block, before.W[block], H, True)
            W[block] = own = self._updated(
                before.W[block], up @ H.T, totals if down is None else down @ H.T
            )
            if fixed:
                return (objective,)
            _, up, down = self._pulls(block, own, H, False)
            return objective, own.T @ up, own.sum(axis=0)[:, None] if down is None else own.T @ down

        rows = len(W) // 4 + 1 if self.is_sparse and self.is_kl else max(_CACHED // H.shape[1], 32)
        objective, *pulls = over_blocks(work, len(W), rows)
        return float(objective), _Factors(W, H if fixed else self._updated(H, *pulls))


class _Momentum:
    """Carries each update on in the direction of the last, while that lowers the objective.

    Most entries that head for 0 do so at a steady rate in their logarithm, which this follows.
    """

    def __init__(self, problem: _Problem, fixed: bool, accelerate: bool) -> None:
        self.problem, self.fixed, self.accelerate = problem, fixed, accelerate
        self.history: list[float] = []
        self.previous: _Factors | None = None
        self.streak = 0

    def step(self, plain: _Factors) -> Step[_Factors]:
        objective = np.inf
        if self.accelerate and self.previous and self.streak > 1:
            pace = (self.streak - 1) / (self.streak + 2)
            leap = _Factors(
                *[
                    np.maximum(new * np.clip(new / old, 0.5, 2) ** pace, _LEAST)
                    for new, old in zip(plain, self.previous, strict=True)
                ]
            )
            objective, after = self.problem.sweep(leap, self.fixed)
            self.streak = self.streak if objective <= self.history[-1] else 0
        if not self.history or not objective <= self.history[-1]:
            objective, after = self.problem.sweep(plain, self.fixed)
        self.previous, self.streak = plain, self.streak + 1
        self.history.append(objective)
        fall = (self.history[-11] - objective) / 10 if len(self.history) > 10 else np.inf
        # An exact fit is approached for ever, so its objective counts as small but not 0.
        residual = max(fall, 0) / (objective + 1e-8 * self.history[0]) if objective else 0
        return Step(after, objective * self.problem.scale**self.problem.beta, residual)


@dataclass(frozen=True, kw_only=True)
class Factorization(Report):
    """X is near W @ H. The residual is the objective's relative fall per step, of the last ten."""

    W: Array
    #: Each row sums to 1.
    H: Array
    divergence: float
    _divergence: Any = field(repr=False)
    _labels: Labels = field(repr=False)

    @np.errstate(all="ignore")
    def transform(
        self,
        X: Any,
        weights: ArrayLike | None = None,
        *,
        tol: float = 1e-7,
        **options: Unpack[Options],
    ) -> Array:
        """W for new rows, with H fixed."""
        match_labels("no,no,o", **{"X": X, "weights": weights, "the fit": self})
        problem, H = (
            _Problem(X, self._divergence, weights),
            np.maximum(self.H, _LEAST, dtype=np.float64),
        )
        if problem.X.shape[1] != H.shape[1]:
            raise ValueError(f"X has {problem.X.shape[1]} columns, but H has {H.shape[1]}.")
        start = np.maximum(problem.X.sum(axis=1), _LEAST)[:, None] * np.full(len(H), 1 / len(H))
        run = iterate(
            _Momentum(problem, True, True).step,
            _Factors(start, H),
            name="transform",
            tol=tol,
            **options,
        )
        return _tidied(run.after.W, problem.scale, X)


def _tidied(factor: Array, scale: Any, X: Any) -> Array:
    dtype = np.float32 if is_single(X) else np.float64
    return (np.where(factor > _LEAST, factor, 0) * scale).astype(dtype)


def _start(X: Any, rank: int, rng: np.random.Generator) -> _Factors:
    """The independence table, with each entry of its factors scattered at random."""
    rows, columns = X.sum(axis=1), X.sum(axis=0)
    W = rows[:, None] * rng.uniform(0.1, 1.9, (len(rows), rank)) / rank
    H = columns / (columns.sum() or 1) * rng.uniform(0.1, 1.9, (rank, len(columns)))
    return _Factors(np.maximum(W, _LEAST), np.maximum(H, _LEAST))


@np.errstate(all="ignore")
def nmf(
    X: Any,
    n_components: int,
    divergence: Any = "kl",
    weights: ArrayLike | None = None,
    *,
    rng: Any = None,
    tol: float = 1e-4,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> Factorization:
    """Non-negative W and H that make the divergence D(X, W @ H) small. It never rises.

    Parameters
    ----------
    X : array_like or SciPy sparse
        Non-negative. In a dense X, NaN marks a missing entry. For a sparse X under KL, the dense
        product is never formed.
    divergence : str or Divergence
        "kl", "itakura_saito", "euclidean", or any alpha- or beta-divergence object.
    weights : array_like, optional
        For each entry's term; a matrix that broadcasts against X.

    Examples
    --------
    >>> found = ig.learning.nmf([[1, 2], [3, np.nan]], 1, rng=0)
    >>> (found.W @ found.H).round(6)
    array([[1., 2.],
           [3., 6.]])
    """
    labels = match_labels("no,no", X=X, weights=weights)
    problem = _Problem(X, divergence, weights)
    start = _start(problem.X, count(n_components, "n_components"), np.random.default_rng(rng))
    run = iterate(_Momentum(problem, False, accelerate).step, start, name="nmf", tol=tol, **options)
    W, H = run.after
    totals = H.sum(axis=1)
    return Factorization(
        W=_tidied(W, problem.scale * totals, X),
        H=_tidied(H, 1 / totals[:, None], X),
        divergence=problem.sweep(run.after, True)[0] * problem.scale**problem.beta,
        _divergence=divergence,
        _labels=only(labels, "o"),
        **run.report,
    )
