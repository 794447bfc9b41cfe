"""A family as an object: a kind of distribution, with its fixed structure."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, Result, as_real, batch_shape, gives_single, refuse_unless
from infogeo._labels import match_labels
from infogeo.families import bayes
from infogeo.families.accumulator import Accumulator
from infogeo.families.domains import Domain
from infogeo.manifolds.base import BregmanManifold

if TYPE_CHECKING:
    from infogeo.families.distribution import Distribution


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    return type(first) is type(second) and bool(first == second)


def _admits(first: Any, second: Any) -> bool:
    if isinstance(first, Family):
        return isinstance(second, Family) and first._admits(second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_admits, first, second, strict=True))
    return _same(first, second)


class Family[Member: "Distribution"]:
    """All the members of one kind with the same fixed structure.

    `Gamma.family` and `p.family` are such objects. Call one to fix structure:
    ``Binomial.family(n=10)``. Sizes may be left for data or coordinates to settle.
    """

    def __init__(self, kind: type[Member], structure: Mapping[str, Any]) -> None:
        self.kind, self.structure = kind, MappingProxyType(dict(structure))

    def __call__(self, *arguments: Any, **structure: Any) -> "Family[Member]":
        return Family(self.kind, self.structure | self.kind._read_structure(arguments, structure))

    def __reduce__(self) -> tuple[Any, ...]:
        return Family, (self.kind, dict(self.structure))

    def __repr__(self) -> str:
        with np.printoptions(threshold=8):
            fixed = ", ".join(f"{name}={value!r}" for name, value in self.structure.items())
        return f"{self.kind.__name__}.family({fixed})"

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Family)
            and self.kind is other.kind
            and self.structure.keys() == other.structure.keys()
            and all(_same(value, other.structure[name]) for name, value in self.structure.items())
        )

    def _admits(self, other: "Family[Any]") -> bool:
        """Whether the other is this family, perhaps with more of its structure settled."""
        own = self.structure.items()
        return self.kind is other.kind and all(_admits(v, other.structure.get(n)) for n, v in own)

    def __hash__(self) -> int:
        return hash(self.kind)

    @cached_property
    def _blank(self) -> Any:
        """A member without parameters, on which the mathematics of the family is written."""
        for name, field in self.kind._fixed.items():
            if name not in self.structure and not field.optional:
                kind = self.kind.__name__
                raise TypeError(f"{name} is not known. Fix it first: {kind}.family({name}=...).")
        blank = self.kind._assemble(self, {})
        blank._check_structure()
        return blank

    def _offering(self, hook: str, what: str) -> Any:
        if not hasattr(self.kind, hook):
            raise TypeError(f"{self.kind.__name__} has no {what}: it is not an exponential family.")
        return self._blank

    @property
    def manifold(self) -> BregmanManifold:
        """The dually flat manifold on which `natural` and `expectation` are coordinates."""
        manifold: BregmanManifold = self._offering("_natural", "flat coordinates").manifold
        return manifold

    @property
    def support(self) -> Domain:
        """Where data may lie."""
        support: Domain = self._blank.support
        return support

    def member(self, **parameters: ArrayLike) -> Member:
        """The member, or the batch of them, with these usual parameters."""
        member = self.kind.__new__(self.kind)
        member._take(self, parameters)
        return member

    def from_natural(self, theta: ArrayLike) -> Member:
        """The members with these natural coordinates."""
        return self._from_coordinates(theta, "theta", "_from_natural")

    def from_expectation(self, eta: ArrayLike) -> Member:
        """The members with these expectation coordinates."""
        return self._from_coordinates(eta, "eta", "_from_expectation")

    @np.errstate(all="ignore")
    def _from_coordinates(self, given: ArrayLike, name: str, hook: str) -> Member:
        array = as_real(given, name)
        family = self.kind._settle_by_coordinates(self, array.shape[-1]) if array.ndim else self
        manifold = family.manifold
        batch_shape(array, name, (manifold.dim,))
        potential = manifold.primal if hook == "_from_natural" else manifold.conjugate
        points = np.asarray(array, np.float64)
        if array.dtype.char in "fe":
            points = potential.onto_edge(points, float(np.finfo(array.dtype).eps))
        member: Member = getattr(family._blank, hook)(points)
        refuse_unless(member._validity(), array, name, potential.requirement)
        return member._published(gives_single((given, array)))

    def _for_data(self, x: Array) -> "Family[Member]":
        return self.kind._settle_by_data(self, x)

    def _of_data(self, x: ArrayLike, hook: str, what: str) -> Result:
        array = as_real(x, "x")
        blank = self._for_data(array)._offering(hook, what)
        with np.errstate(all="ignore"):
            result = getattr(blank, hook)(np.asarray(blank._data(array), np.float64))
        return np.array(result, np.float32 if gives_single((x, array)) else np.float64)[()]

    def statistic(self, x: ArrayLike) -> Result:
        """t(x), in the density exp(θ·t(x) - F(θ) + k(x))."""
        return self._of_data(x, "_checked_statistic", "sufficient statistic")

    def log_carrier(self, x: ArrayLike) -> Result:
        """k(x), in the density exp(θ·t(x) - F(θ) + k(x))."""
        return self._of_data(x, "log_carrier", "carrier")

    def accumulator(self) -> Accumulator[Member]:
        """An empty summary of data, to add blocks to, merge and finish."""
        return Accumulator(self)

    @np.errstate(all="ignore")
    def fit(
        self, x: ArrayLike, sample_weight: ArrayLike | None = None, prior: Any = None
    ) -> Member:
        """The maximum-likelihood member or, given a conjugate prior, the posterior's mode in θ.

        Observations run along axis 0 of `x` and of `sample_weight`. Further axes, before those of
        one observation, are a batch of separate fits.
        """
        match_labels("n...,n...", x=x, sample_weight=sample_weight)
        return self.kind._fit(self, x, sample_weight, prior)

    def conjugate_prior(self, total: ArrayLike, count: ArrayLike) -> Any:
        """The prior ∝ exp(total·θ - count F(θ)): `count` observations whose t(x) sum to `total`.

        It is a member of one of our families where there is one, and else a `ConjugatePrior`.
        """
        return bayes.conjugate_prior(self, total, count)

    def posterior(self, prior: Any, x: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """The conjugate prior, updated by data. It is of the same kind as the prior."""
        return bayes.family_under(self, prior).accumulator().add(x, sample_weight).posterior(prior)

    def mode(self, prior: Any) -> Member:
        """The member at which a conjugate prior or posterior, as a density of θ, is greatest."""
        mode: Member = bayes.mode(bayes.family_under(self, prior), prior)
        return mode


def as_family(given: Any, name: str) -> Family[Any]:
    """The family of a class, of a member, or itself."""
    family = getattr(given, "family", given)
    if not isinstance(family, Family):
        raise TypeError(f"{name} is {given!r}, but must be a family, such as ig.families.Normal.")
    return family
