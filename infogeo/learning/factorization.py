"""Non-negative matrix factorisation under an alpha- or beta-divergence."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, count, generator
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._labels import Labels, match_labels, only
from infogeo._variants import core
from infogeo.learning._geometries import is_single
from infogeo.learning._updates import LEAST, Factors, LeastSquares, Updates, updates_for


class _Momentum:
    """Carries each update on in the direction of the last, while that lowers the objective.

    Most entries that head for 0 do so at a steady rate in their logarithm, which this follows.
    """

    def __init__(self, problem: Updates, fixed: bool, accelerate: bool) -> None:
        self.problem, self.fixed, self.accelerate = problem, fixed, accelerate
        self.history: list[float] = []
        self.previous: Factors | None = None
        self.streak = 0

    def step(self, plain: Factors) -> Step[Factors]:
        objective = np.inf
        if self.accelerate and self.previous and self.streak > 1:
            pace, carried_on = (self.streak - 1) / (self.streak + 2), core.batches.carried_on
            W = carried_on(plain.W, self.previous.W, pace, LEAST)
            H = plain.H if self.fixed else carried_on(plain.H, self.previous.H, pace, LEAST)
            objective, after = self.problem.sweep(Factors(W, H), self.fixed)
            self.streak = self.streak if objective <= self.history[-1] else 0
        if not self.history or not objective <= self.history[-1]:
            objective, after = self.problem.sweep(plain, self.fixed)
        self.previous, self.streak = plain, self.streak + 1
        self.history.append(objective)
        fall = (self.history[-11] - objective) / 10 if len(self.history) > 10 else np.inf
        if len(self.history) > 10 and self.history[-6] - objective > 5.5 * fall:
            fall = np.inf  # it is gathering pace, as on leaving a saddle
        if self.fixed and self.history[-2:-1] == [objective]:
            fall = 0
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
        problem = updates_for(X, self._divergence, weights)
        H = np.maximum(self.H, LEAST, dtype=np.float64)
        if problem.X.shape[1] != H.shape[1]:
            raise ValueError(f"X has {problem.X.shape[1]} columns, but H has {H.shape[1]}.")
        run = iterate(
            _Momentum(problem, True, True).step,
            Factors(problem.first_guess(H), H),
            name="transform",
            tol=tol,
            **options,
        )
        return _tidied(run.after.W, problem.scale, X)


def _tidied(factor: Array, scale: Any, X: Any) -> Array:
    dtype = np.float32 if is_single(X) else np.float64
    return (np.where(factor > LEAST, factor, 0) * scale).astype(dtype)


def _start(problem: Updates, rank: int, rng: np.random.Generator) -> Factors:
    """The independence table, with each entry of its factors scattered at random."""
    X = problem.X
    rows, columns = X.sum(axis=1), X.sum(axis=0)
    columns = columns / (columns.sum() or 1)
    W = rows[:, None] * rng.uniform(0.1, 1.9, (len(rows), rank)) / rank
    H = columns * rng.uniform(0.1, 1.9, (rank, len(columns)))
    if isinstance(problem, LeastSquares) and not problem.is_sparse and X.all():
        # If all the components shared a large offset, they would be too alike to be told apart.
        share = ((X / columns).min(axis=1) / rows).min()
        if share > 0.5:
            W *= 1 - share
            W[:, 0], H[0] = share * rows, columns
    return Factors(np.maximum(W, LEAST), np.maximum(H, LEAST))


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
        Non-negative. In a dense X, NaN marks a missing entry. For a sparse X under KL or
        "euclidean", the dense product is never held.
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
    problem = updates_for(X, divergence, weights)
    start = _start(problem, count(n_components, "n_components"), generator(rng))
    run = iterate(_Momentum(problem, False, accelerate).step, start, name="nmf", tol=tol, **options)
    W, H = run.after
    totals = H.sum(axis=1)
    return Factorization(
        W=_tidied(W, problem.scale * totals, X),
        H=_tidied(H, 1 / totals[:, None], X),
        divergence=float(problem.sweep(run.after, True)[0] * problem.scale**problem.beta),
        _divergence=divergence,
        _labels=only(labels, "o"),
        **run.report,
    )
