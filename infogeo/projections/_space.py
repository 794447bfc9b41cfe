"""Points given either as θ on a manifold, or as members of a family."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from infogeo._checks import (
    Argument,
    Array,
    Result,
    as_real,
    batch_shape,
    check_choice,
    gives_single,
    refuse_unless,
)
from infogeo._labels import Label, joined_label, match_labels, only
from infogeo.families import (
    Categorical,
    DiagonalNormal,
    IsotropicNormal,
    Multinomial,
    MultivariateNormal,
    Normal,
)
from infogeo.families.flat import DuallyFlat
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import TINY, Potential

#: How a set or a model says what its numbers are. Masses are for the alpha-projection.
type Coordinates = Literal["natural", "expectation", "e", "m", "masses"]


@dataclass(frozen=True)
class Side:
    """The geometry of minimising B(x : p) over x, where B is the divergence of `own`.

    Here x is in own coordinates, and y in their duals. Either may be θ.
    """

    own: Potential
    other: Potential
    manifold: BregmanManifold | None
    is_natural: bool = True

    def is_own(self, coordinates: Coordinates) -> bool:
        if (coordinates == "masses") != (self.manifold is None):
            raise ValueError("Sets in masses are for alpha_projection, and only it takes them.")
        if coordinates == "masses" or self.manifold is None or self.own is self.other:
            return True
        return self.manifold._is_natural(coordinates) == self.is_natural


class Points:
    """A batch of points. Between members the divergence is KL, and otherwise it is B of their θ."""

    @np.errstate(all="ignore")
    def __init__(self, given: Any, manifold: BregmanManifold | None, name: str) -> None:
        self.name, self.members, self._labels = name, None, match_labels("...o", **{name: given})
        if isinstance(given, DuallyFlat) and manifold is None:
            self.members, self.manifold = given._wide, given.family.manifold
            self.single = given._is_single()
            return
        if isinstance(given, DuallyFlat) or not isinstance(manifold, BregmanManifold):
            raise TypeError(f"{name} must be members of a family, or else θ with its manifold=.")
        array = as_real(given, name)
        batch_shape(array, name, (manifold.dim,))
        self.manifold, self.single = manifold, gives_single((given, array))
        self.theta = np.asarray(array, np.float64)
        refuse_unless(manifold.contains(self.theta), array, name, manifold.primal.requirement)

    def alike(self, given: Any, name: str, is_paired: bool = False) -> Points:
        if self.members is not None:
            self.members._check_family(given, name)
        other = Points(given, self.manifold if self.members is None else None, name)
        match_labels("...o,...o" if is_paired else "o,o", **{f"the {self.name}": self, name: other})
        return other

    @cached_property
    @np.errstate(all="ignore")
    def theta(self) -> Array:
        """Of members. Where θ was given, it has been set already."""
        assert self.members is not None
        theta = np.asarray(self.members.natural)
        if isinstance(self.members, Categorical | Multinomial) and (theta == np.inf).any():
            # An impossible reference: this is far enough below the others to stay impossible.
            logs = self.members._logs
            return logs[..., 1:] - np.maximum(logs[..., :1], -1024)
        return theta

    @cached_property
    def eta(self) -> Array:
        if self.members is None:
            return np.asarray(self.manifold.to_expectation(self.theta))
        return np.asarray(self.members.expectation)

    @property
    def _is_reversed(self) -> bool:
        """KL in an exponential family is B with its arguments exchanged."""
        return self.members is not None and self.manifold.e_flat == "natural"

    def match_set(self, onto: Any) -> None:
        """Its labels are those of the points' own axis, or of the outcomes that are coordinates."""
        own, theirs = self._labels.get("o"), getattr(onto, "_labels", {}).get("o")
        if own is None or theirs is None or own.entries is None or theirs.entries is None:
            return
        spare = len(own.entries) - len(theirs.entries)
        if spare == 0 or (spare == 1 and isinstance(self.members, Categorical | Multinomial)):
            joined_label(Label(None, own.entries[spare:]), theirs, f"{self.name} and onto")

    def side(self, argument: Argument) -> Side:
        check_choice(argument, "argument", "first", "second")
        M = self.manifold
        if (argument == "first") != self._is_reversed:
            return Side(M.primal, M.conjugate, M, True)
        return Side(M.conjugate, M.primal, M, False)

    def argument_of(self, kind: Literal["e", "m"]) -> Argument:
        """The free argument of the projection along that kind of geodesic."""
        straight_in_theta = self.manifold._is_natural(kind)
        return "second" if straight_in_theta != self._is_reversed else "first"

    def own(self, side: Side) -> Array:
        return self.theta if side.is_natural else self.eta

    def dual(self, side: Side) -> Array:
        return self.eta if side.is_natural else self.theta

    def divergence_from(self, theta: Array, argument: Argument) -> Array:
        """With θ as this argument, and the points as the other."""
        if self.members is None:
            pair = (theta, self.theta) if argument == "first" else (self.theta, theta)
            return np.asarray(self.manifold.bregman_divergence(*pair))
        free = self.members.family.from_natural(theta)
        p, q = (free, self.members) if argument == "first" else (self.members, free)
        return np.asarray(p.kl_divergence(q))

    def number(self, values: Any) -> Result:
        return np.array(values, np.float32 if self.single else np.float64)[()]

    def like(self, theta: Array) -> Any:
        """Other points, in the form in which these were given."""
        if self.members is None:
            return self.number(theta)
        return self.members.family.from_natural(theta)._published(
            self.single, only(self._labels, "o")
        )


def recentred(members: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Members moved to where θ and η keep their digits, and the way back for one result.

    Along the last batch axis, normals go to the origin and a likely outcome becomes the reference.
    """
    if isinstance(members, Categorical | Multinomial) and members.batch_shape[-1:] > (0,):
        p = members.probabilities
        merits = p.min(axis=-2) + TINY * p.any(axis=-2)
        best, order = merits.argmax(axis=-1, keepdims=True), np.arange(p.shape[-1])
        order = np.where(order == best, 0, np.where(order == 0, best, order))

        def swapped(each: Any, order: Array) -> Any:
            x, order = np.broadcast_arrays(each._values["probabilities"], order)
            return each._with(probabilities=np.take_along_axis(x, order, -1))._published(
                each._single
            )

        return swapped(members, order[..., None, :]), lambda result: swapped(result, order)
    kinds = Normal, DiagonalNormal, IsotropicNormal, MultivariateNormal
    if not isinstance(members, kinds) or not members.batch_shape[-1:] > (0,):
        return members, lambda result: result
    offset = members._wide[..., 0].mean

    def moved(each: Any, by: Array) -> Any:
        return each._with(**each._values | {"mean": each._values["mean"] + by})._published(
            each._single
        )

    return moved(members, -members._wide[..., :1].mean), lambda result: moved(result, offset)
