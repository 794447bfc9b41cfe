"""A dually flat manifold: all its geometry, from a convex potential and its conjugate."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import between, dot, times
from infogeo._checks import (
    Array,
    Result,
    as_real,
    batch_shape,
    check_choice,
    check_functions,
    count,
    refuse_unless,
)
from infogeo.manifolds._arguments import compute, confirm
from infogeo.manifolds.numerical import Conjugate, Function, Given
from infogeo.manifolds.potential import DirectSum, Potential

type Coordinates = Literal["natural", "expectation"]
type Flat = Literal["natural", "expectation", "e", "m"]

_OTHER: dict[Coordinates, Coordinates] = {"natural": "expectation", "expectation": "natural"}


class BregmanManifold:
    """A space with natural coordinates θ, a convex potential F, and expectation coordinates ∇F.

    The last axis of an array holds the coordinates, and leading axes are a batch that
    broadcasts. Tangent vectors are given by their components in θ. `dual` is the same space
    with the two coordinate systems exchanged, so it does in η whatever this does in θ.

    Parameters
    ----------
    primal, conjugate : Potential
        F and its Legendre transform. `from_potential` builds both from a plain function.
    e_flat : {"natural", "expectation"}, optional
        The coordinates in which e-geodesics are straight; m-geodesics are so in the others.
    """

    def __init__(
        self, primal: Potential, conjugate: Potential, e_flat: Coordinates | None = "natural"
    ) -> None:
        if not (isinstance(primal, Potential) and isinstance(conjugate, Potential)):
            raise TypeError("primal and conjugate must be Potentials. See from_potential.")
        if e_flat is not None:
            check_choice(e_flat, "e_flat", "natural", "expectation")
        self.primal, self.conjugate, self.e_flat = primal, conjugate, e_flat
        self.dim = primal.dim

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of dimension {self.dim}>"

    @staticmethod
    def from_potential(
        F: Function,
        gradient: Function | None = None,
        hessian: Function | None = None,
        *,
        dim: int,
        domain: Function | None = None,
        start: ArrayLike | None = None,
        e_flat: Coordinates = "natural",
    ) -> BregmanManifold:
        """The manifold of a strictly convex NumPy function. Its conjugate is found numerically.

        Parameters
        ----------
        F, gradient, hessian : callable
            Functions of a batch of points, shape (n, dim), that return the shapes (n,), (n, dim)
            and (n, dim, dim). Missing derivatives are taken by differences, usually to 1e-8;
            where rounding would cost more than 1e-5, that is an error.
        domain : callable, optional
            Says which points of a batch are inside. The default is wherever F is finite, which
            is too wide if F, like gammaln, is finite again beyond a pole.
        start : array_like, optional
            A point inside, from which Newton's method sets out. By default one is searched for.

        Examples
        --------
        >>> poisson = ig.manifolds.BregmanManifold.from_potential(
        ...     lambda theta: np.exp(theta).sum(axis=-1), dim=2
        ... )
        >>> np.exp(poisson.to_natural([0.001, 70]))
        array([1.e-03, 7.e+01])
        """
        dim = count(dim, "dim")
        check_functions(F=F)
        check_functions(gradient=gradient, hessian=hessian, domain=domain, optional=True)
        point = None if start is None else np.asarray(as_real(start, "start"), np.float64)
        if point is not None and batch_shape(point, "start", (dim,)):
            raise ValueError(f"start has shape {point.shape}, but must be a single point.")
        primal = Given(F, gradient, hessian, domain, dim, point)
        return BregmanManifold(primal, Conjugate(primal), e_flat)

    @property
    def dual(self) -> BregmanManifold:
        """The same space, whose natural coordinates are this one's expectation coordinates."""
        return BregmanManifold(self.conjugate, self.primal, self.e_flat and _OTHER[self.e_flat])

    def contains(self, theta: ArrayLike) -> Result:
        """Whether each point lies on the manifold, or on an edge where its limits exist."""
        points = np.asarray(as_real(theta, "theta"), np.float64)
        batch_shape(points, "theta", (self.dim,))
        with np.errstate(all="ignore"):
            return self.primal.surely_contains(points)[()]

    def to_expectation(self, theta: ArrayLike) -> Result:
        """η = ∇F(θ)."""
        return compute(self.primal.gradient, theta=(theta, self.primal))

    def to_natural(self, eta: ArrayLike) -> Result:
        """θ = ∇F*(η), the inverse of `to_expectation`."""
        return compute(self.conjugate.gradient, eta=(eta, self.conjugate))

    def potential(self, theta: ArrayLike) -> Result:
        """F(θ)."""
        return compute(self.primal.value, theta=(theta, self.primal))

    def dual_potential(self, eta: ArrayLike) -> Result:
        """F*(η) = θ·η - F(θ)."""
        return compute(self.conjugate.value, eta=(eta, self.conjugate))

    def metric(self, theta: ArrayLike) -> Result:
        """∇²F(θ), of shape (..., dim, dim)."""
        return compute(self.primal.hessian, theta=(theta, self.primal))

    def dual_metric(self, eta: ArrayLike) -> Result:
        """∇²F*(η), the inverse of the metric at the same point."""
        return compute(self.conjugate.hessian, eta=(eta, self.conjugate))

    def inner_product(self, theta: ArrayLike, u: ArrayLike, v: ArrayLike) -> Result:
        """uᵀ ∇²F(θ) v, without forming the matrix where that can be avoided."""
        return compute(
            lambda x, u, v: dot(u, self.primal.hessian_times(x, v)),
            theta=(theta, self.primal),
            u=(u, (self.dim,)),
            v=(v, (self.dim,)),
        )

    def _pair(self, theta1: ArrayLike, theta2: ArrayLike) -> dict[str, tuple[ArrayLike, Potential]]:
        return {"theta1": (theta1, self.primal), "theta2": (theta2, self.primal)}

    def bregman_divergence(self, theta1: ArrayLike, theta2: ArrayLike) -> Result:
        """B(θ1 : θ2) = F(θ1) - F(θ2) - (θ1 - θ2)·η2.

        On an exponential family it is KL(second‖first): the order is reversed.
        """
        return compute(self.primal.divergence, **self._pair(theta1, theta2))

    def symmetrized_divergence(self, theta1: ArrayLike, theta2: ArrayLike) -> Result:
        """B(θ1 : θ2) + B(θ2 : θ1) = (θ1 - θ2)·(η1 - η2)."""
        divergence = self.primal.divergence
        return compute(
            lambda x, y: divergence(x, y) + divergence(y, x), **self._pair(theta1, theta2)
        )

    def fenchel_young_divergence(self, theta: ArrayLike, eta: ArrayLike) -> Result:
        """F(θ) + F*(η) - θ·η: the Bregman divergence, with its second point given by η."""

        def divergence(x: Array, y: Array) -> Array:
            other = self.conjugate.gradient(y)
            inside = self.primal.contains(other)
            stable = self.primal.divergence(x, np.where(inside[..., None], other, x))
            inside = inside & (stable < np.inf)
            if inside.all():
                return stable
            plain = self.primal.value(x) + self.conjugate.value(y) - dot(x, y)
            return np.where(inside, stable, np.maximum(plain, 0))

        return compute(divergence, theta=(theta, self.primal), eta=(eta, self.conjugate))

    def jensen_divergence(
        self, theta1: ArrayLike, theta2: ArrayLike, skew: ArrayLike = 0.5
    ) -> Result:
        """(1 - skew) F(θ1) + skew F(θ2) - F((1 - skew) θ1 + skew θ2), for a skew from 0 to 1."""

        def divergence(x: Array, y: Array, t: Array) -> Array:
            refuse_unless((t >= 0) & (t <= 1), t, "skew", "be from 0 to 1")
            F, B, middle = self.primal.value, self.primal.divergence, between(x, y, t)
            # As a sum of divergences nothing cancels, but that sum is infinite on an edge.
            stable = times(1 - t, B(x, middle)) + times(t, B(y, middle))
            if np.isfinite(stable).all():
                return np.asarray(stable)
            plain = times(1 - t, F(x)) + times(t, F(y)) - F(middle)
            return np.where(np.isfinite(stable), stable, np.maximum(plain, 0))

        return compute(divergence, **self._pair(theta1, theta2), skew=(skew, ()))

    def _is_natural(self, flat: Flat) -> bool:
        check_choice(flat, "flat", "natural", "expectation", "e", "m")
        if flat in ("natural", "expectation"):
            return flat == "natural"
        if self.e_flat is None:
            raise ValueError(
                f"flat is {flat!r}, but neither coordinate system of this manifold is e-flat. "
                "Pass 'natural' or 'expectation'."
            )
        return (flat == "e") == (self.e_flat == "natural")

    def geodesic(
        self, theta1: ArrayLike, theta2: ArrayLike, t: ArrayLike, flat: Flat = "natural"
    ) -> Result:
        """θ of the point a fraction t along a geodesic. t broadcasts against the batch axes.

        `flat` names the coordinates in which the geodesic is straight: "natural" or
        "expectation", or "e" or "m". A t outside [0, 1] extends it, as far as the manifold goes.

        Examples
        --------
        >>> M = ig.manifolds.Simplex(outcomes=2)
        >>> ends = M.from_probabilities([[0.5, 0.5], [0.1, 0.9]])
        >>> M.probabilities([M.geodesic(*ends, 0.5, flat) for flat in ("m", "e")])
        array([[0.3 , 0.7 ],
               [0.25, 0.75]])
        """
        natural = self._is_natural(flat)

        def travel(x: Array, y: Array, t: Array) -> Array:
            confirm(self.primal, x, y)
            extended = ((t < 0) | (t > 1))[..., None]
            if natural:
                points = between(x, y, t)
            else:
                points = self.primal.dual_geodesic(self.conjugate, x, y, np.clip(t, 0, 1))
                points = np.where((t == 0)[..., None], x, np.where((t == 1)[..., None], y, points))
            if not extended.any():
                return points
            gradient = self.primal.gradient
            straight = self.primal if natural else self.conjugate
            line = points if natural else between(gradient(x), gradient(y), t)
            inside = straight.surely_contains(line) | ~extended[..., 0]
            asked = np.broadcast_to(t, inside.shape)
            refuse_unless(inside, asked, "t", "not take the geodesic off the manifold")
            return points if natural else np.where(extended, self.conjugate.gradient(line), points)

        return compute(travel, **self._pair(theta1, theta2), t=(t, ()))

    def parallel_transport(
        self, theta1: ArrayLike, theta2: ArrayLike, v: ArrayLike, flat: Flat = "natural"
    ) -> Result:
        """Carry the tangent vector v from θ1 to θ2, keeping its components in the `flat` system.

        Carrying one vector each way preserves their inner product.
        """
        natural = self._is_natural(flat)

        def carry(x: Array, y: Array, v: Array) -> Array:
            confirm(self.primal, x, y)
            if natural:
                return np.array(np.broadcast_arrays(x, y, v)[2])
            return self.primal.dual_transport(self.conjugate, x, y, v)

        return compute(carry, **self._pair(theta1, theta2), v=(v, (self.dim,)))


class Product(BregmanManifold):
    """The product of manifolds: their coordinates side by side, and their potentials added.

    Examples
    --------
    >>> M = ig.manifolds.Product(ig.manifolds.Euclidean(1), ig.manifolds.Simplex(outcomes=2))
    >>> M.to_expectation([3, 0])
    array([3. , 0.5])
    """

    def __init__(self, *factors: BregmanManifold) -> None:
        count(len(factors), "The number of factors")
        if not all(isinstance(M, BregmanManifold) for M in factors):
            raise TypeError(f"Each argument must be a manifold, but they are {factors!r}.")
        self.factors = factors
        # A potential that is its own conjugate has both kinds of flatness.
        e_flat = {M.e_flat for M in factors if M.primal is not M.conjugate}
        primal = DirectSum([M.primal for M in factors])
        if e_flat:
            conjugate = DirectSum([M.conjugate for M in factors])
            super().__init__(primal, conjugate, e_flat.pop() if len(e_flat) == 1 else None)
        else:
            super().__init__(primal, primal)
