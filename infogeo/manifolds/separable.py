"""A user's convex function U, summed over a representation k of each mass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import (
    Array,
    Result,
    as_real,
    check_functions,
    count,
    real_parameter,
    refuse_unless,
    returned,
)
from infogeo.manifolds._arguments import compute
from infogeo.manifolds.base import BregmanManifold, Coordinates
from infogeo.manifolds.numerical import Conjugate, Function, Given
from infogeo.manifolds.potential import Copies


@dataclass(frozen=True)
class _OnColumn:
    """An elementwise function, as a function of points with one coordinate."""

    function: Function
    name: str
    axes: int

    def __call__(self, x: Array) -> Array:
        values = as_real(self.function(x[:, 0]), f"The result of {self.name}")
        values = returned(values, self.name, (len(x),)) if values.ndim else np.full(len(x), values)
        return values.reshape((len(x),) + (1,) * self.axes)


class Separable(BregmanManifold):
    """F(θ) = sum(U(θ)) with θ = k(z), for a strictly convex U and a monotone k.

    Parameters
    ----------
    U, derivative, second_derivative, domain : callable
        Elementwise NumPy functions, as in `BregmanManifold.from_potential`, and so is `start`.
    representation : pair of callables, optional
        k and its inverse. The default is the identity.

    Examples
    --------
    >>> M = ig.manifolds.Separable(2, np.exp, np.exp, np.exp, representation=(np.log, np.exp))
    >>> theta = M.from_measure([[1, 2], [2, 2]])
    >>> print(f"{M.bregman_divergence(*theta):.12f} {ig.kl_divergence([2, 2], [1, 2]):.12f}")
    0.386294361120 0.386294361120
    """

    def __init__(
        self,
        dim: int,
        U: Function,
        derivative: Function | None = None,
        second_derivative: Function | None = None,
        *,
        representation: tuple[Function, Function] = (np.array, np.array),
        domain: Function | None = None,
        start: float | None = None,
        e_flat: Coordinates = "natural",
    ) -> None:
        dim, self.representation = count(dim, "dim"), representation
        check_functions(U=U)
        check_functions(
            derivative=derivative, second_derivative=second_derivative, domain=domain, optional=True
        )
        is_pair = isinstance(representation, tuple | list) and len(representation) == 2
        if not (is_pair and all(map(callable, representation))):
            raise TypeError(f"representation is {representation!r}, but must be two functions.")
        scalar = Given(
            _OnColumn(U, "U", 0),
            derivative and _OnColumn(derivative, "derivative", 1),
            second_derivative and _OnColumn(second_derivative, "second_derivative", 2),
            domain and _OnColumn(domain, "domain", 0),
            1,
            None if start is None else np.array([real_parameter(start, "start")]),
        )
        super().__init__(Copies(scalar, dim), Copies(Conjugate(scalar), dim), e_flat)

    def from_measure(self, z: ArrayLike) -> Result:
        """θ = k(z)."""

        def represent(z: Array) -> Array:
            theta = np.asarray(self.representation[0](z.copy()), np.float64)
            refuse_unless(self.primal.contains(theta), z, "z", "have k(z) in the domain of U")
            return theta

        return compute(represent, z=(z, (self.dim,)))

    def to_measure(self, theta: ArrayLike) -> Result:
        """z, from θ = k(z)."""
        return compute(lambda x: self.representation[1](x.copy()), theta=(theta, self.primal))
