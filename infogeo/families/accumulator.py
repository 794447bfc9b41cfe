"""The mergeable summary of data behind every fit: add a weighted block, merge, finish."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._blocks import over_blocks
from infogeo._checks import (
    Array,
    as_real,
    batch_shape,
    broadcast_batches,
    common_shape,
    entry,
    first_true,
    gives_single,
    is_all,
)
from infogeo._labels import PLAIN, UNLABELLED, Labels, match_labels, only
from infogeo.families import bayes
from infogeo.families.domains import NON_NEGATIVE, POSITIVE

if TYPE_CHECKING:
    from infogeo.families.distribution import Distribution
    from infogeo.families.family import Family


_BLOCK = 1 << 19  # numbers in a block of rows: enough to dwarf its summary, which may be a matrix
_FEWEST_ROWS = 256


def constant(value: float, shape: tuple[int, ...]) -> Array:
    """``np.broadcast_to`` of one number, in a fifth of the time."""
    return np.ndarray(shape, np.float64, np.float64(value), strides=(0,) * len(shape))


def observations(blank: Any, x: Array, sample_weight: ArrayLike | None) -> tuple[Array, Array]:
    """Checked data and weights, with the same number of batch axes after axis 0."""
    event_axes = len(blank.event_shape)
    if x.ndim <= event_axes:
        raise ValueError(f"x has shape {x.shape}, but must have observations along axis 0.")
    batch_shape(x, "x", blank.event_shape)
    is_inside = getattr(blank, "_interior", blank.support).contains_all(x)
    if not is_inside:
        blank._data(x)
    if sample_weight is None:
        data, weights = x, constant(1, (len(x),) + (1,) * (x.ndim - event_axes - 1))
    else:
        data, weights = _with_weights(x, event_axes, as_real(sample_weight, "sample_weight"))
    if not is_inside:
        _refuse_edge(blank, x, weights)
    return data, weights


def _with_weights(x: Array, event_axes: int, weights: Array) -> tuple[Array, Array]:
    if weights.shape[:1] != x.shape[:1]:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but x has {len(x)} observations."
        )
    NON_NEGATIVE.check(weights, "sample_weight")
    batches = {"x": x.shape[1 : x.ndim - event_axes], "sample_weight": weights.shape[1:]}
    axes = len(broadcast_batches(batches))
    x_gap, weight_gap = ([None] * (axes - len(shape)) for shape in batches.values())
    return x[:, *x_gap], weights[:, *weight_gap]


def _refuse_edge(blank: Any, x: Array, weights: Array) -> None:
    """Observations where the statistic is infinite pass only if they have no weight."""
    counted = np.asarray(weights.reshape(len(x), -1).any(axis=1))
    if counted.any():
        shown = np.where(counted[:, *[None] * (x.ndim - 1)], x, x[counted.argmax()])
        blank._interior.check(shown, "x", ": on the edge of the support no fit is finite")


def check_total(weight: Array) -> None:
    if not POSITIVE.contains_all(weight):
        place = first_true(~POSITIVE.contains(weight))
        raise ValueError(
            f"The observations{entry(' for the fit', place) if place else ''} weigh "
            f"{weight[place]} in all, but a fit needs a positive, finite weight."
        )


def refuse_runaway(valid: Array, kind: str, reason: str) -> None:
    if not valid.all():
        place = first_true(~valid)
        which = entry(" for the fit", place) if place else ""
        raise ValueError(
            f"No {kind} has the greatest likelihood{which}: {reason}. If that is not so, "
            "the observations are too close together or too far apart for float64."
        )


class Accumulator[Member: "Distribution"]:
    """What an exponential family needs to know of some weighted data, in constant memory.

    It holds means, and spreads about those means, so that nothing cancels far from the origin.
    Weights with further axes keep one summary for each, such as for each component of a mixture.

    Examples
    --------
    >>> first, second = (ig.families.Normal.family.accumulator() for _ in range(2))
    >>> first.add([1e9 - 1, 1e9]).merge(second.add([1e9 + 1])).finish()
    Normal(mean=1.e+09, variance=0.66666667)
    """

    def __init__(self, family: "Family[Member]") -> None:
        if not hasattr(family, "accumulator"):
            raise TypeError(f"family is {family!r}, but must be one such as Normal.family.")
        self.family = family
        #: The total weight so far.
        self.weight: Array = np.zeros(())
        self._moments: Any = None
        self._single = True
        self._declared = family
        self._labels: Labels = UNLABELLED

    @np.errstate(all="ignore")
    def add(self, x: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Take in the observations along axis 0. After an error, nothing has been taken in."""
        array = as_real(x, "x")
        family = self.family._for_data(array)
        blank = family._offering("statistic", "sufficient statistic")
        labels = self._labels
        if labels or not {type(x), type(sample_weight)} <= PLAIN:
            given = {"x": x, "sample_weight": sample_weight, "the earlier data": self}
            labels = match_labels(f"n...{'o' * len(blank.event_shape)},n...,...o", **given)
        try:
            data, weights = observations(blank, array, sample_weight)
        except ValueError as error:
            raise ValueError(f"{error}{self._advice}") from None
        batch = common_shape([data.shape[1 : weights.ndim], weights.shape[1:]])
        most = max(_BLOCK // max(math.prod(batch + blank.event_shape), 1), _FEWEST_ROWS)

        def summarise(block: slice) -> tuple[Array, Any]:
            if sample_weight is None:
                weight: Any = float(block.stop - block.start)
                shares = constant(1 / weight, weights[block].shape)
            else:
                weight, shares = bayes.as_shares(np.asarray(weights[block], np.float64))
            dtype = None if hasattr(blank._summarise, "in_core") else np.float64
            return np.full(batch, weight), blank._summarise(np.asarray(data[block], dtype), shares)

        if len(data):
            rows = math.ceil(len(data) / math.ceil(len(data) / most))  # as even as can be
            part = over_blocks(summarise, len(data), rows, lambda parts: bayes.pool(blank, parts))
            self._absorb(family, part, gives_single((x, array)))
            self._labels = labels and only(labels, "...o")
        return self

    @np.errstate(all="ignore")
    def merge(self, other: Self) -> Self:
        """Take in all that another accumulator of the same family has seen."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other is {other!r}, but must be an accumulator.")
        if other._moments is not None:
            if not self.family._admits(other.family):
                raise TypeError(
                    f"other is of {other.family}, but this is of {self.family}.{self._advice}"
                )
            labels = match_labels("...o,...o", **{"the earlier data": self, "other": other})
            self._absorb(other.family, (other.weight, other._moments), other._single)
            self._labels = labels
        return self

    def _absorb(self, family: "Family[Member]", part: tuple[Array, Any], single: bool) -> None:
        parts = [part]
        if self._moments is not None:
            broadcast_batches({"so far": self.weight.shape, "added": part[0].shape})
            parts = [(self.weight, self._moments), *parts]
        self.weight, self._moments = bayes.pool(family._blank, parts)
        self.family, self._single = family, self._single and single

    @property
    def _advice(self) -> str:
        if self.family == self._declared:
            return ""
        return f" The first block settled the family as {self.family}; you may fix it beforehand."

    @np.errstate(all="ignore")
    def posterior(self, prior: Any) -> Any:
        """A conjugate prior, updated by what has been seen."""
        family = bayes.family_under(self.family, prior)
        match_labels("...o,...o", **{"the data": self, "prior": getattr(prior, "mode", prior)})
        if self._moments is None:
            return prior
        return bayes.update(family._blank, prior, self.weight, self._moments)

    @np.errstate(all="ignore")
    def finish(self, prior: Any = None) -> Member:
        """The maximum-likelihood member or, given a conjugate prior, the posterior's mode in θ."""
        if prior is not None:
            return self.family.mode(self.posterior(prior))._published(
                self._is_single(), self._labels
            )
        check_total(self.weight)
        blank = self.family._blank
        member: Member = blank._from_moments(self._moments)
        if not is_all(valid := member._validity()):
            reason = blank._reason_for_no_fit(member, first_true(~valid))
            refuse_runaway(valid, type(blank).__name__, reason)
        return member._published(self._is_single(), self._labels)

    def _is_single(self) -> bool:
        return self._single and self._moments is not None
