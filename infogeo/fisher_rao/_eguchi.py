"""The mixed derivatives of a divergence, which are its metric and its connections."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import (
    Array,
    as_real,
)

type Divergence = Callable[[Array, Array], Array]

# A first derivative, to sixth order.
_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
_WEIGHTS = np.array([-1, 9, -45, 45, -9, 1]) / 60


def _on_rows(divergence: Divergence, x: Array, y: Array) -> Array:
    x, y = np.broadcast_arrays(x, y)
    values = divergence(x.reshape(-1, x.shape[-1]), y.reshape(-1, x.shape[-1]))
    values = as_real(values, "The result of divergence")
    if np.shape(values) != (x.size // x.shape[-1],):
        raise ValueError("The divergence must give one number for each pair of rows.")
    return np.reshape(values, x.shape[:-1])


def _steps(divergence: Divergence, x: Array) -> Array:
    """For each coordinate, a step over many of which the divergence is nearly quadratic."""
    steps, here = np.exp2(np.ceil(np.log2(np.maximum(np.abs(x), 1)))), x[:, None]
    shares = 1, -1, 0.5, 0.0137  # the last shows up a step that has leapt a period or a bump
    for _ in range(1100):
        moves = steps[:, :, None] * np.eye(x.shape[1])
        values = np.array([_on_rows(divergence, here, here + s * moves) for s in shares])
        up, down, half, short = values
        good = (np.abs(up - down) < 0.2 * up) & (np.abs(up - 4 * half) < 0.1 * up) & (up < 1)
        good &= np.abs(up - short / shares[-1] ** 2) < 0.25 * up
        if good.all():
            return steps / 16
        steps = np.where(good, steps, steps / 2)
        if (x + steps == x).any():
            break
    raise ValueError("The divergence is not smooth and positive about the point, or is at an edge.")


def derivatives(divergence: Divergence, x: Array, order: int) -> Array:
    """-∂∂'D or -∂∂∂'D, where the prime is on the second argument."""
    steps, (n, d) = _steps(divergence, x), x.shape
    moves = steps[:, :, None, None] * _OFFSETS[:, None] * np.eye(d)[:, None]
    moves = moves.reshape(n, -1, d)
    first = moves if order == 2 else (moves[:, :, None] + moves[:, None]).reshape(n, -1, d)
    values = _on_rows(divergence, (x[:, None] + first)[:, :, None], (x[:, None] + moves)[:, None])
    for _ in range(order):  # each round differentiates the last index, and moves it to the front
        values = (values.reshape(n, -1, d, 6) @ _WEIGHTS / steps[:, None]).mT
    return -values.reshape(n, *[d] * order)


def lenient(divergence: Divergence) -> Divergence:
    """NaN, where it raises for points outside its domain."""

    def or_nan(x: Array, y: Array) -> Array:
        try:
            return divergence(x, y)
        except ValueError:
            if len(x) == 1:
                return np.full(1, np.nan)
            return np.concatenate([or_nan(x[s], y[s]) for s in np.array_split(range(len(x)), 2)])

    return or_nan
