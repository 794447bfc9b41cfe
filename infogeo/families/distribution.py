"""What every member of every family can do, whether that is exponential or not."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._blocks import over_blocks
from infogeo._checks import (
    Array,
    OutsideDomain,
    Result,
    Screened,
    as_real,
    batch_shape,
    broadcast_batches,
    count,
    generator,
    real_parameter,
)
from infogeo._labels import PLAIN, match_labels
from infogeo.divergences.alpha_beta import Convention, alpha_powers
from infogeo.families._batch import Batch
from infogeo.families.domains import Domain
from infogeo.families.family import Family

Shape = tuple[int, ...]

_PAIRS = 1 << 20  # numbers in a slab of pairs, roughly
_LARGEST_POWER = 1e12
_DRAWS = 1 << 15  # numbers in a block of samples
_MOST_DRAWS = 10**14


def in_core[Method: Callable[..., Any]](method: Method) -> Method:
    """Marks a `_logpdf` or `_summarise` that takes x of any type, and so needs no copy of it.

    Such a `_logpdf` only hands x to a kernel, which may be asked to check it too.
    """
    method.in_core = True  # type: ignore[attr-defined]
    return method


class Distribution(Batch, ABC):
    """A member of a parametric family, or a batch of members whose parameters broadcast.

    Public methods check their arguments and choose the precision. They call the method of the
    same name with an underscore, which sees checked float64 members, with warnings off.
    """

    @property
    @abstractmethod
    def support(self) -> Domain:
        """Where data may lie."""

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation."""
        return ()

    @abstractmethod
    def _logpdf(self, x: Array) -> Array: ...

    @abstractmethod
    def _kl(self, other: Self) -> Array: ...

    @abstractmethod
    def _skew(self, other: Self, a: float, b: float) -> Array:
        """-log ∫ p**a q**b, where a + b = 1 and neither is 0."""

    @abstractmethod
    def _fisher(self) -> Array: ...

    def _score(self, x: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define _score(x).")

    def _entropy(self) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define _entropy().")

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        """Observations that fill `shape`, which ends in the batch's."""
        raise NotImplementedError(f"{type(self).__name__} must define _sample(shape, rng).")

    @classmethod
    def _settle_by_data(cls, family: Family[Self], x: Array) -> Family[Self]:
        return cls._with_size(family, x.shape[-1] if x.ndim else 1)

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        return cls._with_size(family, dim)

    @classmethod
    def _fit(cls, family: Family[Self], x: ArrayLike, weights: Any, prior: Any) -> Self:
        raise NotImplementedError(f"{cls.__name__} cannot be fitted to data.")

    # Checks

    def _data(self, x: Array, name: str = "x") -> Array:
        batch_shape(x, name, self.event_shape)
        self.support.check(x, name, f" to lie in the support of {type(self).__name__}")
        return x

    def _against_data(self, x: Array, name: str = "x") -> Shape:
        batch = batch_shape(self._data(x, name), name, self.event_shape)
        return broadcast_batches({name: batch, "the members": self.batch_shape})

    @property
    def _event_owner(self) -> Any:
        """What has the labels of one observation."""
        return self

    def _read_data(self, x: ArrayLike) -> Array:
        if type(x) not in PLAIN:
            members = {"the members": self, "the members' columns": self._event_owner}
            match_labels(f"...{'o' * len(self.event_shape)},...,o", x=x, **members)
        return as_real(x, "x")

    def _checked_logpdf(self, x: Array) -> tuple[Array, Shape]:
        """With the shape of the result. Where it can, the pass that reads x checks it."""
        if not hasattr(self._logpdf, "in_core"):
            shape = self._against_data(x)
            return self._logpdf(np.asarray(x, np.float64)), shape
        shape, limits = batch_shape(x, "x", self.event_shape), self.support.limits(x)
        if limits and self.batch_shape in ((), shape):
            try:
                return self._logpdf(Screened(x, limits)), shape  # type: ignore[arg-type]
            except OutsideDomain:
                pass  # the check below names the entry
        shape = self._against_data(x)
        return self._logpdf(x), shape

    def _check_family(self, other: Any, name: str = "other") -> None:
        if not isinstance(other, Distribution) or other.family != self.family:
            found = other.family if isinstance(other, Distribution) else other
            raise TypeError(f"{name} must be a member of {self.family}, not of {found!r}.")
        if self._labels and other._labels:
            match_labels("o,o", **{"the members": self, name: other})

    def _against(self, other: Self, name: str = "other") -> Shape:
        self._check_family(other, name)
        if self._labels and other._labels:
            match_labels("...,...", **{"the members": self, name: other})
        return broadcast_batches({"the members": self.batch_shape, name: other.batch_shape})

    def _stacked_with(self, others: list[Self]) -> Self:
        """One batch, along a new last axis."""
        for other in others:
            self._check_family(other)
        members = [self, *others]
        shape = broadcast_batches({f"member {i}": m.batch_shape for i, m in enumerate(members)})
        values = {}
        for name in self._parameters:
            own = shape + self._shape_of(name)
            values[name] = np.stack(
                [np.broadcast_to(m._values[name], own) for m in members], len(shape)
            )
        return self._with(**values)._published(self._is_single(*others))

    # Data

    @classmethod
    def fit(cls, x: ArrayLike, sample_weight: ArrayLike | None = None, prior: Any = None) -> Self:
        """The member that fits the observations along axis 0 best. See `Family.fit`."""
        fitted: Self = cls.family.fit(x, sample_weight, prior)
        return fitted

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike) -> Result:
        """The log-density, or log-probability, of data whose leading axes broadcast with the batch.

        Data outside the family's support is an error. Data that only this member rules out,
        such as a count at a rate of 0, gives -inf.
        """
        array = self._read_data(x)
        return self._in_precision(*self._wide._checked_logpdf(array), (x, array))

    def pdf(self, x: ArrayLike) -> Result:
        """The density, or the probability."""
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(x))

    @np.errstate(all="ignore")
    def score(self, x: ArrayLike) -> Result:
        """The gradient of the log-density in θ, which on an exponential family is t(x) - η."""
        array = self._read_data(x)
        shape = self._against_data(array)
        score = self._wide._score(np.asarray(array, np.float64))
        if np.isnan(score).any():
            raise ValueError("The score is undefined: an x is impossible, or t(x) overflows.")
        return self._in_precision(score, shape + score.shape[-1:], (x, array))

    @np.errstate(all="ignore")
    def sample(self, n: int | Shape = (), rng: Any = None) -> Result:
        """Independent observations, of shape (n, *batch_shape, *event_shape).

        `rng` is a seed or a ``numpy.random.Generator``. Counts and outcomes are integers.
        """
        sizes = tuple([count(size, "n", 0) for size in (n if isinstance(n, tuple | list) else [n])])
        if math.prod(filter(None, sizes + self.batch_shape)) > _MOST_DRAWS:
            raise ValueError(f"n is {n}, but the limit is 1e14 observations in all.")
        x = self._wide._sample_in_blocks(sizes, generator(rng))
        if x.dtype.kind != "f":
            return x[()]
        if self._single:  # what float32 cannot hold must stay in the support
            limits = np.finfo(np.float32)
            x = np.copysign(np.clip(np.abs(x), limits.smallest_subnormal * (x != 0), limits.max), x)
            if getattr(getattr(self, "_interior", None), "high", 2) < 1:
                x = np.minimum(x, 1 - limits.epsneg)
        return self._result(x, x.shape)

    def _sample_in_blocks(self, sizes: Shape, rng: np.random.Generator) -> Array:
        """On threads. Each block has a stream of its own, so their number makes no difference."""
        total, each = math.prod(sizes), math.prod(self.batch_shape + self.event_shape)
        if total <= 2 * (rows := _DRAWS // max(each, 1) + 1) or not each:
            return np.asarray(self._sample(sizes + self.batch_shape, rng))
        first, key = self._sample((1, *self.batch_shape), rng), rng.integers(2**63, size=2).tolist()
        x = np.empty((total, *first.shape[1:]), first.dtype)

        def draw(block: slice) -> tuple[()]:
            own = np.random.Generator(np.random.SFC64([*key, block.start]))  # NumPy's fastest
            x[block] = self._sample((block.stop - block.start, *self.batch_shape), own)
            return ()

        over_blocks(draw, total, rows)
        return x.reshape(sizes + x.shape[1:])

    # Information

    @np.errstate(all="ignore")
    def entropy(self) -> Result:
        """-E log p(x), in nats."""
        return self._result(self._wide._entropy(), self.batch_shape)

    @np.errstate(all="ignore")
    def fisher_information(self) -> Result:
        """The covariance of the score, of shape (*batch_shape, dim, dim)."""
        matrices = self._wide._fisher()
        return self._result(matrices, self.batch_shape + matrices.shape[-2:])

    @np.errstate(all="ignore")
    def kl_divergence(self, other: Self) -> Result:
        """KL(self‖other), for members of one family whose batches broadcast."""
        shape = self._against(other)
        return self._result(self._wide._kl(other._wide), shape, other, least=0)

    @np.errstate(all="ignore")
    def pairwise_kl(self, other: Self | None = None) -> Result:
        """KL(self[i]‖other[j]) at [i, j], for all i and j. `other` defaults to self."""
        other = self if other is None else other
        self._check_family(other)
        first, second = self._lined_up(), other._lined_up()
        shape = self.batch_shape + other.batch_shape
        return self._result(first._pairwise_kl(second).reshape(shape), shape, other, least=0)

    def _lined_up(self) -> Self:
        """Along one axis, on which a parameter that all the members share has a length of 1."""
        shared = {n: np.shape(v) == self._shape_of(n) for n, v in self._values.items()}
        flat = self._flat(self.batch_shape)._values
        return self._with(**{n: v[:1] if shared[n] else v for n, v in flat.items()})

    def _pairwise_kl(self, other: Self) -> Array:
        result = np.empty((len(self), len(other)))
        own = [value for p in (self, other) for value in p._values.values() if len(value) > 1]
        rows = _PAIRS // (sum(value[0].size for value in own) * len(other) + 1) + 1
        for start in range(0, len(self), rows):
            slab = slice(start, start + rows)
            values = {n: (v[slab] if len(v) > 1 else v)[:, None] for n, v in self._values.items()}
            result[slab] = self._with(**values)._kl(other)
        return result

    def jeffreys_divergence(self, other: Self) -> Result:
        """KL(self‖other) + KL(other‖self)."""
        return self.kl_divergence(other) + other.kl_divergence(self)

    @np.errstate(all="ignore")
    def renyi_divergence(self, other: Self, order: float) -> Result:
        """log(∫ p**order q**(1 - order))/(order - 1), for an order from 0 to 1e12; at 1, KL."""
        order = real_parameter(order, "order")
        if not 0 <= order <= _LARGEST_POWER:
            raise ValueError(f"order is {order}, but must be from 0 to 1e12.")
        if order == 1:
            return self.kl_divergence(other)
        shape = self._against(other)
        skew = self._wide._skew(other._wide, order or 1e-300, 1 - order)
        # At order 0 all that is wanted is the mass that q has outside the support of p.
        skew = skew if order else np.where(skew < 1e-100, 0, skew)
        return self._result(np.maximum(skew / (1 - order), 0), shape, other)

    @np.errstate(all="ignore")
    def alpha_divergence(
        self, other: Self, alpha: float, convention: Convention = "amari"
    ) -> Result:
        """The alpha-divergence. On Amari's scale, the default, -1 is KL(self‖other).

        With ``convention="nmf"``, 1 is.
        """
        a, b = alpha_powers(alpha, convention)
        shape = self._against(other)
        if a == 0 or b == 0:
            return self.kl_divergence(other) if b == 0 else other.kl_divergence(self)
        skew = self._wide._skew(other._wide, a, b)
        return self._result(np.maximum(-np.expm1(-skew) / (a * b), 0), shape, other)

    def squared_hellinger(self, other: Self) -> Result:
        """∫ (√p - √q)², which is at most 2. Some texts halve it."""
        return self.alpha_divergence(other, 0) / 2

    def bhattacharyya_divergence(self, other: Self) -> Result:
        """-log ∫ √(pq)."""
        return self.renyi_divergence(other, 0.5) / 2

    # SciPy

    def to_scipy(self) -> Any:
        """The same distribution, as a frozen one of ``scipy.stats``."""
        from infogeo.families._scipy import to_scipy

        return to_scipy(self._wide)

    @classmethod
    def from_scipy(cls, frozen: Any) -> Self:
        """The member that equals a frozen distribution of ``scipy.stats``."""
        from infogeo.families._scipy import from_scipy

        member = from_scipy(frozen)
        if not isinstance(member, cls):
            raise TypeError(f"That belongs to {type(member).__name__}, not to {cls.__name__}.")
        return member
