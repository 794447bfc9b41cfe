"""A two-dimensional space, and the coordinates in which it is drawn. It knows no matplotlib."""

from typing import Any, Literal

import numpy as np

from infogeo._checks import Argument, Array, as_real, check_choice, refuse_unless
from infogeo._labels import UNLABELLED, check_labels, match_labels, only
from infogeo.families import (
    Categorical,
    Distribution,
    FiniteFeatures,
    Multinomial,
    VonMises,
    VonMisesFisher,
    _entropies,
    closed_form,
)
from infogeo.families.domains import SIMPLEX
from infogeo.families.family import as_family
from infogeo.families.mixture import as_member, is_list_of_members
from infogeo.fisher_rao import information
from infogeo.fisher_rao._charts import dimension, from_usual, usual_coordinates
from infogeo.manifolds import BregmanManifold, Simplex, numerical
from infogeo.manifolds._domain import inside
from infogeo.manifolds.potential import Copies, DirectSum, Potential
from infogeo.projections._space import Points, Side

type Coordinates = Literal["natural", "expectation", "usual", "triangle"]

#: Where outcomes 0, 1 and 2 are certain.
CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
_FROM_TRIANGLE = np.linalg.inv(CORNERS[1:])


def are_members(given: Any) -> bool:
    return isinstance(given, Distribution) or is_list_of_members(given)


def is_regular(metric: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.isfinite(metric).all(axis=(-2, -1)) & (np.linalg.det(metric) > 0)


def is_searched(potential: Potential) -> bool:
    """Whether it takes Newton's method to tell if a point is in the domain."""
    if isinstance(potential, DirectSum):
        return any(is_searched(part) for part, _ in potential.parts)
    if isinstance(potential, Copies):
        return is_searched(potential.one)
    if isinstance(potential, closed_form._Conjugate):
        return isinstance(potential.blank, FiniteFeatures)
    return isinstance(potential, numerical.Conjugate | _entropies.Conjugate)


def _systems_of(blank: Any) -> list[Coordinates]:
    """The default comes first."""
    flat: list[Coordinates] = ["natural", "expectation"] if hasattr(blank, "_natural") else []
    if isinstance(blank, VonMises | VonMisesFisher) or "theta" in blank._parameters:
        return flat  # an angle would tear curves where it wraps
    if [p.domain(blank) for p in blank._parameters.values()] == [SIMPLEX]:
        return ["triangle", *flat, "usual"]
    return ["usual", *flat]


class Chart:
    """Points are members of the family, or rows of θ on a manifold. `Simplex` takes both."""

    def __init__(self, space: Any, coordinates: Coordinates | None = None) -> None:
        self.takes_theta = isinstance(space, BregmanManifold)
        self.blank: Any = None
        #: The names of the corners, if any were given; and the labels of what has been drawn.
        self.outcomes: list[Any] = []
        self._labels = UNLABELLED
        if isinstance(space, Simplex):
            self.blank = Categorical.family(outcomes=space.outcomes)._blank
        elif not self.takes_theta:
            family = as_family(space, "space")
            self.blank = family.kind._settle_by_coordinates(family, 2)._blank
        self.space = space if self.takes_theta else self.blank.family
        if (dim := space.dim if self.takes_theta else dimension(self.blank)) != 2:
            raise ValueError(f"{self.space!r} has dimension {dim}, but a picture needs 2.")
        systems: list[Coordinates] = ["natural", "expectation"]
        systems = systems if self.blank is None else _systems_of(self.blank)
        self.coordinates = systems[0] if coordinates is None else coordinates
        check_choice(self.coordinates, "coordinates", *systems)
        self.is_simplex = isinstance(self.blank, Categorical | Multinomial)

    @classmethod
    def suiting(cls, given: Any, name: str) -> Chart:
        if not are_members(given) and np.shape(given)[-1:] != (3,):
            raise ValueError(
                f"{name} has shape {np.shape(given)}, but must be probabilities of 3 outcomes, or "
                "members of a family. To draw θ on a manifold, first call plot.chart(manifold)."
            )
        return cls(as_member(given, name))

    @property
    def manifold(self) -> BregmanManifold:
        return self.space if self.takes_theta else self.space.manifold

    def potential(self, natural: bool) -> Potential:
        return self.manifold.primal if natural else self.manifold.conjugate

    @property
    def names(self) -> list[str]:
        """Of the corners, or of the axes."""
        if self.coordinates == "triangle":
            return ["0", "1", "2"]
        if self.coordinates != "usual":
            return ["θ₁", "θ₂"] if self.coordinates == "natural" else ["η₁", "η₂"]
        names = list(self.blank._parameters)
        first = self.blank._shape_of(names[0]) == (3,)
        return names if len(names) == 2 else [f"{names[0]}[{first + i}]" for i in range(2)]

    def read(self, given: Any, name: str, *, single: bool = False) -> Any:
        """Checked float64 points, along one axis."""
        self._labels = only(match_labels("o,...o", **{"the picture": self, name: given}), "o")
        if self.outcomes and "o" in self._labels:
            check_labels(self._labels["o"], name, self.outcomes)
        if are_members(given):
            members = as_member(given, name)
        elif self.takes_theta and not (self.is_simplex and np.shape(given)[-1:] == (3,)):
            members, points = None, Points(given, self.manifold, name).theta.reshape(-1, 2)
        elif self.is_simplex:
            array = as_real(given, name)
            if array.shape[-1:] != (3,):
                raise ValueError(f"{name} has shape {array.shape}, but must hold 3 probabilities.")
            SIMPLEX.check(array, name)
            members = self.blank.family.member(probabilities=array)
        else:
            raise TypeError(f"{name} must be members of {self.space!r}, which this Axes shows.")
        if members is not None:
            if self.blank is None or members.family != self.blank.family:
                raise TypeError(
                    f"{name} is of {members.family!r}, but this Axes shows {self.space!r}."
                )
            points = members._flat(members.batch_shape)
        if not len(points) or (single and len(points) > 1):
            wanted = "one" if single else "at least one"
            raise ValueError(f"{name} holds {len(points)} points, but must hold {wanted}.")
        return points

    def read_pair(self, p: Any, q: Any, *, single: bool = False) -> tuple[Any, Any]:
        """Equally many of each. One point pairs with all the others."""
        match_labels("...o,...o", p=p, q=q)
        p, q = self.read(p, "p", single=single), self.read(q, "q", single=single)
        if are_members(p) != are_members(q):
            raise TypeError("p and q must both be θ, or both be distributions.")
        if len(p) != len(q) and min(len(p), len(q)) > 1:
            raise ValueError(f"p holds {len(p)} points and q holds {len(q)}, which do not pair.")
        rows = np.arange(max(len(p), len(q)))
        return p[rows % len(p)], q[rows % len(q)]

    def members(self, points: Any) -> Any:
        """As members, if the space has any."""
        keep = self.blank is None or are_members(points)
        return points if keep else self.blank._from_natural(points)

    def manifold_for(self, points: Any) -> BregmanManifold | None:
        """What the projections take as ``manifold=``."""
        manifold = self.manifold  # a family without one says so here
        return None if are_members(points) else manifold

    def flat(self, points: Any, natural: bool) -> Array:
        """θ or η."""
        manifold = self.manifold
        if are_members(points):
            return points.natural if natural else points.expectation
        return points if natural else manifold.to_expectation(points)

    def side(self, points: Any, argument: Argument) -> Side:
        """Balls and cells whose points take this argument are convex in its own coordinates."""
        return Points(points, self.manifold_for(points), "points").side(argument)

    def inward(self, points: Any, side: Side, name: str) -> Any:
        """Points with finite coordinates, from which the divergence is the same to rounding."""
        refuse_unless(
            np.isfinite(self.flat(points, not side.is_natural)).all(axis=-1),
            self.flat(points, False),
            f"η of {name}",
            "be off the edge: with this argument, all the interior is infinitely far from it",
        )
        if self.is_simplex and not np.isfinite(self.flat(points, True)).all():
            p = self.members(points).probabilities
            moved = self.blank._with(probabilities=np.where(p > 0, p, 1e-20))
            return moved if are_members(points) else moved.natural
        own = self.flat(points, side.is_natural)
        refuse_unless(np.isfinite(own).all(axis=-1), own, name, "be off the manifold's edge")
        return points

    @np.errstate(all="ignore")
    def basis(self, x: Array, natural: bool) -> Array:
        """Two rows that are orthonormal at the flat coordinates x, so that units do not matter."""
        metric = self.potential(natural).hessian(x)
        if self.is_simplex or not is_regular(metric):
            return np.eye(2)  # near an edge the metric is no guide to the picture
        return np.linalg.inv(np.linalg.cholesky(metric))

    @np.errstate(all="ignore")
    def locate(self, points: Any) -> Array:
        """Where the points are drawn."""
        if self.coordinates in ("natural", "expectation"):
            return self.flat(points, self.coordinates == "natural")
        members = self.members(points)
        usual = usual_coordinates(members._flat(members.batch_shape))
        return usual @ CORNERS[1:] if self.coordinates == "triangle" else usual

    @np.errstate(all="ignore")
    def _existing(self, x: Array, coordinates: Coordinates) -> tuple[Array, Any]:
        """Which rows are points, and those points."""
        natural = coordinates == "natural"
        if self.blank is None:
            potential = self.potential(natural)
            valid = inside(potential, x)
            theta = x[valid] if natural or not valid.any() else potential.gradient(x[valid])
            valid[valid] = kept = self.manifold.primal.contains(theta)
            return valid, theta[kept]
        if coordinates in ("usual", "triangle"):
            members = from_usual(self.blank, x if coordinates == "usual" else x @ _FROM_TRIANGLE)
        else:
            members = self.blank._from_natural(x) if natural else self.blank._from_expectation(x)
        valid = members._validity()
        return valid, members[valid]

    def points_at(self, xy: Array) -> Any:
        """The points that are drawn at these places, where there are any."""
        return self._existing(xy, self.coordinates)[1]

    def place(self, x: Array, natural: bool) -> Array:
        """Where rows of θ or of η are drawn: NaN for those outside the space."""
        coordinates: Coordinates = "natural" if natural else "expectation"
        valid, points = self._existing(x, coordinates)
        xy = np.full(x.shape, np.nan)
        if valid.any():
            xy[valid] = x[valid] if coordinates == self.coordinates else self.locate(points)
        return xy

    @np.errstate(all="ignore")
    def metric(self, points: Any) -> Array:
        """In the coordinates of the picture. On an edge it is not finite, or is singular."""
        points = self.members(points)
        if not are_members(points):
            metric = self.manifold.metric(points)
            return metric if self.coordinates == "natural" else np.linalg.inv(metric)
        if self.coordinates != "triangle":
            return information(points, self.coordinates)
        if self.is_simplex:  # η is the probabilities times the number of draws
            usual = information(points, "expectation") * points.n**2
        else:
            usual = information(points, "natural")  # a mixture's θ is its weights
        return _FROM_TRIANGLE @ usual @ _FROM_TRIANGLE.T
