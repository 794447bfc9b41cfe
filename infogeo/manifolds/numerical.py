"""A user's potential, with whatever the user has left out done numerically."""

from collections.abc import Callable
from typing import Any

import numpy as np

from infogeo._arithmetic import dot
from infogeo._checks import Array, OutsideDomain, as_real, first_true
from infogeo._differences import jacobian, safe_steps, second_differences
from infogeo._legendre import Expansion, match_gradient
from infogeo._matrices import solve_definite
from infogeo.manifolds.potential import EPS, Potential

type Function = Callable[[Array], Array]

_BATCH = 1 << 20  # numbers in the largest temporary, roughly
_MOST_ROWS = 1 << 14  # at a time, so that short ones stay in the cache
_KNOTS = 512  # solutions from which many others are started
_GRADIENT_ERROR = 1e-9  # of differences, relative to the gradient
_MOST_NOISE = 1e-5  # in a derivative, before it is refused


def _refuse_noise(x: Array, rounding: Array, change: Array, name: str) -> None:
    drowned = ~(rounding <= _MOST_NOISE * change)
    if drowned.any():
        row, coordinate = first_true(drowned)
        raise ValueError(
            f"At {x[row].tolist()} the effect of coordinate {coordinate} on F is lost in rounding, "
            f"or F is not convex, so differences cannot give the {name}. Pass it as a function."
        )


class Given(Potential):
    """A function of batches of points. Its domain is where it is finite and `domain` holds."""

    requirement = "lie where the potential is finite"

    def __init__(
        self,
        function: Function,
        gradient: Function | None,
        hessian: Function | None,
        domain: Function | None,
        dim: int,
        start: Array | None,
    ) -> None:
        self.dim = dim
        self.functions = {"F": function, "gradient": gradient, "hessian": hessian, "domain": domain}
        if gradient is None:
            self._gradient_error = _GRADIENT_ERROR
        with np.errstate(all="ignore"):
            self.start = self._find_start(start)

    def _call(self, name: str, rows: Array, axes: int) -> Array:
        function, shape = self.functions[name], (len(rows),) + (self.dim,) * axes
        assert function is not None
        if not len(rows):
            return np.zeros(shape)
        result = as_real(function(rows.copy()), f"The result of {name}")
        if result.shape != shape:
            raise ValueError(
                f"{name} must turn a batch of points of shape {rows.shape} into shape {shape}, "
                f"but returned {result.shape}. Index with theta[..., i] and sum with axis=-1."
            )
        return result

    def _find_start(self, start: Array | None) -> Array:
        """A point at which the function is finite and curves upwards."""
        if start is None:
            plain = np.array([0, 1, -1, 0.5 / self.dim])[:, None] * np.ones(self.dim)
            # More rows than coordinates, so that a function of one point cannot pass for batched.
            mixed = np.random.default_rng(0).choice([-2, -0.5, 0.5, 2], (201 + self.dim, self.dim))
            candidates = np.concatenate([plain, mixed])
        else:
            candidates = np.tile(start, (self.dim + 1, 1))
        cramped = []  # nowhere near quadratic, as |x|**3 is at 0, or else on a tiny scale
        for x in candidates[np.isfinite(self.values(candidates))][:32]:
            _, hessian, reach = self.expand(x[None])
            if np.isfinite(solve_definite(hessian, np.ones(self.dim), ridge=-1e-7)).all():
                if start is not None or reach.min() > EPS:
                    return np.asarray(x)
                cramped.append(x)
        if cramped:
            return np.asarray(cramped[0])
        where = "at start" if start is not None else "at any point tried. Pass one as start"
        raise ValueError(f"F is not finite and strictly convex {where}.")

    # On rows, as Newton's method takes them

    def values(self, x: Array) -> Array:
        inside = np.asarray(np.isfinite(x).all(axis=1))
        if self.functions["domain"] is not None:
            inside[inside] = self._call("domain", x[inside], 0)
        if inside.all():
            values = self._call("F", x, 0)
        else:
            values = np.full(len(x), np.inf)
            values[inside] = self._call("F", x[inside], 0)
        return np.where(np.isfinite(values), values, np.inf)

    def _gradients(self, x: Array, steps: Array | None = None, levels: int = 5) -> Array:
        if self.functions["gradient"] is not None:
            return self._call("gradient", x, 1)
        return jacobian(
            self.values, x, safe_steps(self.values, x) if steps is None else steps, levels
        )

    def _hessians(self, x: Array, steps: Array | None = None) -> Array:
        if self.functions["hessian"] is not None:
            return self._call("hessian", x, 2)
        # Half steps, so that moving two coordinates at once stays inside a convex domain.
        half = (safe_steps(self.values, x) if steps is None else steps) / 2
        repeated = np.repeat(half, self.dim, axis=0)
        matrices = jacobian(lambda moved: self._gradients(moved, repeated, 4), x, half, 4)
        return np.asarray((matrices + matrices.mT) / 2)

    def expand(self, x: Array, most_reach: Any = np.inf) -> Expansion:
        steps = safe_steps(self.values, x, most_reach)
        return Expansion(self._gradients(x, steps), self._hessians(x, steps), steps)

    def _checked_gradients(self, x: Array) -> Array:
        if self.functions["gradient"] is not None:
            return self._gradients(x)
        steps = safe_steps(self.values, x)
        gradients, values = self._gradients(x, steps), self.values(x)
        # A slope that passes through zero is judged by how much it changes nearby.
        change = np.abs(gradients) * steps + second_differences(self.values, x, steps, values)[0]
        _refuse_noise(x, 16 * EPS * np.abs(values)[:, None], change, "gradient")
        return gradients

    def _checked_hessians(self, x: Array) -> Array:
        if self.functions["hessian"] is not None:
            return self._hessians(x)
        gradients, hessians, steps = self.expand(x)
        rounding = 16 * EPS * np.abs(gradients) * steps
        if self.functions["gradient"] is None:
            rounding = 256 * EPS * np.abs(self.values(x))[:, None]
        _refuse_noise(
            x, rounding, np.diagonal(hessians, axis1=1, axis2=2) * steps * steps, "hessian"
        )
        return hessians

    # On batches of any shape

    def in_batches(self, function: Function, x: Array) -> Array:
        rows = x.reshape(-1, self.dim)
        differences = self.functions["gradient"] is None and self.functions["hessian"] is None
        size = min(_BATCH // self.dim ** (3 if differences else 2) + 1, _MOST_ROWS)
        parts = [function(rows[i : i + size]) for i in range(0, max(len(rows), 1), size)]
        return np.concatenate(parts).reshape(x.shape[:-1] + parts[0].shape[1:])

    def value(self, x: Array) -> Array:
        return self.in_batches(self.values, x)

    def gradient(self, x: Array) -> Array:
        return self.in_batches(self._checked_gradients, x)

    def hessian(self, x: Array) -> Array:
        return self.in_batches(self._checked_hessians, x)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return dot(self.hessian(x), v[..., None, :])

    def _curvature(self, x: Array, v: Array) -> Array:
        # Noise in a direction that v hardly takes does no harm, so this is not checked.
        return dot(v, dot(self.in_batches(self._hessians, x), v[..., None, :]))

    def contains(self, x: Array) -> Array:
        return np.asarray(np.isfinite(self.value(x)))


class Conjugate(Potential):
    """The Legendre transform of a user's potential, by Newton's method."""

    requirement = (
        "lie inside the range of the potential's gradient. If it does, Newton's method has failed "
        "on it: check or pass the gradient and the hessian"
    )

    def __init__(self, primal: Given) -> None:
        self.primal, self.dim = primal, primal.dim

    def _solve(self, y: Array) -> Array:
        primal = self.primal
        if self.dim > 1 or y.size < 8 * _KNOTS:
            return primal.in_batches(lambda rows: match_gradient(primal, rows, primal.start), y)
        # In one dimension the inverse is monotone, so a few solutions bracket all the rest.
        knots = np.sort(y, axis=None)[np.linspace(0, y.size - 1, _KNOTS).astype(int)]
        solutions = self._solve(knots[:, None])[:, 0]

        def from_knots(rows: Array) -> Array:
            starts, x = np.interp(rows, knots, solutions), np.full(rows.shape, np.nan)
            inside = primal.contains(starts)
            x[inside] = match_gradient(primal, rows[inside], starts[inside])
            if (lost := np.isnan(x[:, 0])).any():  # a start may have no curvature, as for x**4
                x[lost] = match_gradient(primal, rows[lost], primal.start)
            return x

        return primal.in_batches(from_knots, y)

    def _invert(self, y: Array) -> Array:
        x = self._solve(y)
        if np.isnan(x).any():
            raise OutsideDomain
        return x

    def surely_contains(self, y: Array) -> Array:
        return np.asarray(np.isfinite(self._solve(y)).all(axis=-1))

    def gradient(self, y: Array) -> Array:
        return self._invert(y)

    def value(self, y: Array) -> Array:
        x = self._invert(y)
        return np.asarray(dot(x, y) - self.primal.value(x))

    def hessian_times(self, y: Array, v: Array) -> Array:
        return solve_definite(self.primal.hessian(self._invert(y)), v)

    def divergence(self, x: Array, y: Array) -> Array:
        return self.primal.divergence(self._invert(y), self._invert(x))
