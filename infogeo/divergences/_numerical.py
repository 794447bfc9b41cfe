"""Derivatives of users' formulas, with an honest error estimate."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import Argument, Array, first_true

_DIGITS = 1e-6


def numerical_slope(
    term: Callable[[Array, Array], Array], p: Array, q: Array, argument: Argument, owner: str
) -> Array:
    """The derivative of each term in one argument."""
    from scipy.differentiate import derivative

    free, fixed = (p, q) if argument == "first" else (q, p)

    def moved(x: Array, other: Array) -> Array:
        x, other = np.broadcast_arrays(x, other)
        pair = (x.ravel(), other.ravel()) if argument == "first" else (other.ravel(), x.ravel())
        return term(*pair).reshape(x.shape)

    values = np.abs(term(p, q))
    scale = np.where((p == 0) & (q == 0), 1, np.maximum(p, q))
    slopes = np.zeros(p.shape)
    pending = (p != q) | (p == 0)  # an equal pair is a minimum
    # No step may cross p = q, where there can be a kink. An entry far below the other may be
    # lost in the term's rounding; then only long steps upwards can tell.
    close = np.abs(p - q) < free / 4
    away = np.where(close, np.sign(free - fixed), 0)
    upwards = np.where((free < fixed / 2) | (free == 0), scale / 64, 0)
    for step, direction in [(free / 8, away), (free / 512, away), (upwards, np.ones(p.shape))]:
        chosen = pending & (step > 0)
        if not chosen.any():
            continue
        found = derivative(
            moved,
            free[chosen],
            args=(fixed[chosen],),
            initial_step=step[chosen],
            step_direction=direction[chosen],
            maxiter=3,
            tolerances={"rtol": 1e-9},
        )
        rounding = 64 * np.finfo(float).eps * values[chosen] / step[chosen]
        # A slope near zero is judged against the term's change over a short, fixed distance.
        usual = np.abs(moved(free[chosen] + scale[chosen] / 64, fixed[chosen])) / scale[chosen]
        trusted = found.error + rounding <= _DIGITS * (np.abs(found.df) + usual)
        slopes[chosen] = found.df
        pending[chosen] = ~(trusted & np.isfinite(found.df))
    if pending.any():
        place = first_true(pending)
        raise ValueError(
            f"The term of {owner} cannot be differentiated numerically at p = {p[place]}, "
            f"q = {q[place]}. Define slope(self, p, q, argument) in a subclass."
        )
    return slopes
