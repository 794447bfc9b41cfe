"""Derive the polynomials in each ``precision.pxd`` and in ``_core/log_gamma.pxd``.

Interpolating at Chebyshev points comes within a fraction of a bit of the minimax
polynomial on intervals this short. Run ``python tools/polynomials.py``.
"""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60


def log_tail(z: mp.mpf) -> mp.mpf:
    """(log((1 + s)/(1 - s)) - 2s)/s**3 at z = s**2."""
    return 2 * mp.hyp2f1(1, 1.5, 2.5, z) / 3


def exp2_tail(r: mp.mpf) -> mp.mpf:
    """(2**r - 1 - r log(2))/r**2."""
    return mp.ln2**2 * mp.hyp1f1(1, 3, r * mp.ln2) / 2


def exp2_slope(r: mp.mpf) -> mp.mpf:
    """(2**r - 1)/r."""
    return mp.ln2 * mp.hyp1f1(1, 2, r * mp.ln2)


def binet_bend(w: mp.mpf) -> mp.mpf:
    """The second derivative of Binet's function with respect to w = 1/(z + 1/2)."""
    z = 1 / w - 0.5
    slope = mp.psi(0, z) - mp.log(z) + 1 / (2 * z)
    return (mp.psi(1, z) - 1 / z - 1 / (2 * z**2)) / w**4 + 2 * slope / w**3


def show_binet(terms: int) -> None:
    """Fitting the second derivative, and integrating twice, keeps all three accurate."""
    print("binet, highest power first, down to the square:")
    for place, coefficient in enumerate(mp.chebyfit(binet_bend, [0, 2 / 3], terms)):
        power = terms + 1 - place
        print(f"    {float(coefficient / (power * (power - 1)))!r}")


def show(function: Callable[[mp.mpf], mp.mpf], interval: list[float], terms: int) -> None:
    coefficients, error = mp.chebyfit(function, interval, terms, error=True)
    print(f"  {function.__name__}, error {mp.nstr(error, 2)}, highest power first:")
    for coefficient in coefficients:
        print(f"    {float(coefficient)!r}")


if __name__ == "__main__":
    for precision, log_terms, exp_terms in [("float32", 3, 5), ("float64", 7, 10)]:
        print(precision)
        show(log_tail, [0, 0.2**2], log_terms)
        show(exp2_tail, [-0.5, 0.5], exp_terms)
        show(exp2_slope, [-0.5, 0.5], exp_terms)
    show_binet(20)
