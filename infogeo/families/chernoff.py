"""Chernoff information: the deepest point of the Bhattacharyya arc."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from infogeo._checks import Array, Result
from infogeo._labels import match_labels
from infogeo._variants import core
from infogeo.families._batch import by_rows
from infogeo.families.arc import BhattacharyyaArc, find_exponent, powers
from infogeo.families.categorical import Categorical, Multinomial
from infogeo.families.cauchy import Cauchy
from infogeo.families.distribution import Distribution
from infogeo.families.domains import total
from infogeo.families.exponential import ExponentialFamily, stacked
from infogeo.families.mixture import Mixture, as_member, is_list_of_members


@dataclass(frozen=True)
class ChernoffResult:
    """The Chernoff information, and the point of the Bhattacharyya arc that has it."""

    #: The largest -log ∫ p**exponent q**(1 - exponent), in nats.
    information: Result
    #: The power of p at which it is reached: 0.5 if every power gives the same.
    exponent: Result
    #: The distribution ∝ p**exponent q**(1 - exponent). If p and q share no mass, p stands in.
    #: Outside exponential families it is on a `BhattacharyyaArc`; for a batch of those, None.
    point: Any
    #: How far the point is from being equally far from p and q, unless it is at an end.
    residual: Result
    n_iter: int
    converged: bool = True  # the root is bracketed, so the search cannot fail
    #: Among several hypotheses, the indices of the two that are hardest to tell apart.
    pair: tuple[Result, Result] | None = None


def chernoff_information(p: Any, q: Any = None) -> ChernoffResult:
    """The exponent at which the least error in telling p from q falls with the number of samples.

    Parameters
    ----------
    p, q : members of one family, or probability vectors along the last axis
        Their batches broadcast. Without q, the last batch axis of p holds several hypotheses,
        whose exponent is that of the closest pair.

    Examples
    --------
    >>> found = ig.chernoff_information([0.1, 0.2, 0.7], [0.5, 0.4, 0.1])
    >>> found.information.round(8)
    np.float64(0.26067016)
    >>> ig.chernoff_information(ig.families.Poisson(rate=[1, 9, 3])).pair
    (np.int64(0), np.int64(2))
    """
    first = as_member(p, "p")
    match_labels("...o,...o", p=p, q=q)
    found = _among(first) if q is None else _of_pair(first, as_member(q, "q"))
    if isinstance(p, Distribution) or is_list_of_members(p):
        return found
    return replace(found, point=found.point.probabilities)


class _Deepest(NamedTuple):
    information: Array
    exponent: Array
    miss: Array
    steps: int
    point: Any = None


def _of_vectors(p: Any, q: Any) -> _Deepest:
    """The core searches these by itself, without making a member at each step."""

    def search(*rows: Array) -> Array:
        return core.batches.chernoff_points(*map(np.ascontiguousarray, rows))

    found = by_rows(search, 2 * p.outcomes, p.probabilities, q.probabilities)
    exponent, masses = found[..., 0], found[..., 3:]
    middle, (a, b) = p._with(probabilities=masses), powers(exponent)
    information = a * middle._kl(p) + b * middle._kl(q)
    point = p._with(probabilities=masses / total(masses)[..., None])
    steps = int(found[..., 2].max(initial=0))
    return _Deepest(information, exponent.copy(), p.n * found[..., 1], steps, point)


def _find(p: Any, q: Any) -> _Deepest:
    if isinstance(p, Categorical | Multinomial):
        return _of_vectors(p, q)
    counts = [0]

    def solve(p: Any, q: Any) -> Array:
        exponent, miss, steps = find_exponent(p, q, np.zeros(()))
        counts.append(steps)
        return stacked(p._skew(q, *powers(exponent)), exponent, miss)

    if isinstance(p, Mixture):
        found = p._sums.by_rows(lambda *w: solve(*map(p._on_nodes, w)), p.weights, q.weights)
    elif isinstance(p, Cauchy):  # every divergence is symmetric
        found = stacked(p._skew(q, 0.5, 0.5), 0.5, 0)
    else:
        found = solve(p, q)
    information, exponent, miss = np.moveaxis(found, -1, 0)
    point = p._split(q, *powers(exponent))[0] if isinstance(p, ExponentialFamily) else None
    return _Deepest(information, exponent, miss, max(counts), point)


@np.errstate(all="ignore")
def _of_pair(first: Any, second: Any) -> ChernoffResult:
    shape = first._against(second, "q")
    p, q, point = first._wide, second._wide, None
    information, exponent, miss, steps, middle = _find(p, q)
    if middle is not None:
        point = middle._published(first._is_single(second))
    elif not shape:
        point = BhattacharyyaArc(first=first, second=second, t=1 - exponent)
    residual = np.where((exponent > 0) & (exponent < 1), np.abs(miss), 0)
    numbers = [first._result(each, shape, second) for each in (information, exponent, residual)]
    return ChernoffResult(numbers[0], numbers[1], point, numbers[2], steps)


def _among(hypotheses: Any) -> ChernoffResult:
    if hypotheses.batch_shape[-1:] < (2,):
        raise ValueError(
            f"p has the batch shape {hypotheses.batch_shape}, but without q it must "
            "end in two or more hypotheses."
        )
    first, second = np.triu_indices(hypotheses.batch_shape[-1], 1)
    closest = _of_pair(hypotheses[..., first], hypotheses[..., second]).information.argmin(axis=-1)
    pair, batch = (first[closest], second[closest]), np.indices(closest.shape, sparse=True)
    return replace(_of_pair(*[hypotheses[*batch, each] for each in pair]), pair=pair)
