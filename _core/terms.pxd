# The formulas, for one pair of positive numbers. Nothing cancels when p is close to q.

from libc.math cimport M_LN2, sqrt, sqrtf

from elementary cimport (
    Log, Power, log_ratio, log_ratio_with_gap, log_value, power, raise_log,
)
from floats cimport (
    Number, from_bits, larger, magnitude, saturated_power_of_two, scale_down, to_bits,
)
from pairs cimport EXTREME, PLAIN, ZEROS, Pair, Parameters, exchanged, pair_log
from precision cimport exp2_near_zero, exp2_tail, real


cdef inline real _kl(real p, real q, Log log) noexcept nogil:
    # p log(p/q) - p + q, using 2sp = gap + gap * s. Only the middle term is of second order.
    return p * (log.octaves * <real>M_LN2 + log.tail) + (log.gap * log.s + (q - log.near))


cdef inline Number kl(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    return Number(_kl(x.p, x.q, pair_log(x, 1)), x.exponent)


cdef inline Number itakura_saito(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    cdef real reverse_kl = _kl(x.q, x.p, pair_log(exchanged(x), 1))
    return Number(reverse_kl / x.whole_q.mantissa, x.exponent - x.whole_q.exponent)


cdef inline Number jeffreys(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    return Number((x.p - x.q) * log_value(pair_log(x, 1)), x.exponent)


cdef inline Number jensen_shannon(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    # The midpoint is rounded, but its distance from either end is exact.
    cdef real middle = <real>0.5 * (x.p + x.q), gap = <real>0.5 * (x.p - x.q)
    cdef real from_p = _kl(x.p, middle, log_ratio_with_gap(x.p, middle, gap))
    cdef real from_q = _kl(x.q, middle, log_ratio_with_gap(x.q, middle, -gap))
    return Number(<real>0.5 * (from_p + from_q), x.exponent)


cdef inline (Pair, Log, real) _lift(Pair x, Log log, Power raised) noexcept nogil:
    """q * 2**raised.octaves, with the pair and its logarithm on a scale that can hold it."""
    if x.care == PLAIN:
        return x, log, from_bits(to_bits(x.q) + raised.shift)
    if x.care == ZEROS:
        return x, log, x.q * saturated_power_of_two(raised.octaves)
    cdef real octaves = x.whole_q.exponent + raised.octaves
    cdef real exponent = larger(octaves, x.exponent)
    cdef real shrink = scale_down(x.exponent - exponent)
    x.q, x.exponent = x.q * shrink, exponent
    log.near, log.gap = log.near * shrink, log.gap * shrink
    return x, log, x.whole_q.mantissa * scale_down(octaves - exponent)


cdef inline Log open_alpha(Pair x, const Parameters* c) noexcept nogil:
    return raise_log(pair_log(x, c.order.binary), c.order)


cdef inline Number alpha(Pair x, Log log, const Parameters* c) noexcept nogil:
    """(q (p/q)**a - q - a (p - q)) * scale, for a <= 1/2 and a scale of 1/(a (a - 1)).

    The first-order parts of q (p/q)**a and of a (p - q) are both 2asq and are left out.
    As a tends to 0 all that remains is proportional to a, so the limit is smooth.
    """
    cdef Power raised = power(log, c.order)
    cdef real lifted
    x, log, lifted = _lift(x, log, raised)
    cdef real curved = raised.r * raised.r * exp2_tail(raised.r, c.scale)
    curved += raised.remainder * (c.scale * <real>M_LN2)
    cdef real above = lifted - log.near
    cdef real linear = log.s * (above + (above - log.gap)) + (x.q - log.near)
    # Subtracting, here, gives an equal pair +0 whatever the sign of the scale.
    cdef real rest = c.scale * (c.order.high + c.order.low) * linear - c.scale * (x.q - lifted)
    return Number(lifted * curved + rest, x.exponent)


cdef inline Number power_gap(Pair x, Log log, const Parameters* c) noexcept nogil:
    """(q (p/q)**a - q) * scale. With a weight, it is any derivative of an alpha or beta term."""
    cdef Power raised = power(log, c.order)
    cdef real lifted
    x.q, x.exponent = x.whole_q.mantissa, x.whole_q.exponent  # however large p is, q matters
    x, log, lifted = _lift(x, log, raised)
    cdef real rise = raised.r * (raised.r * exp2_tail(raised.r, c.scale) + c.scale * <real>M_LN2)
    return Number(lifted * rise + c.scale * (lifted - x.q) + <real>0, x.exponent)  # not -0


cdef inline Log open_reverse_alpha(Pair x, const Parameters* c) noexcept nogil:
    return open_alpha(exchanged(x), c)


cdef inline Number reverse_alpha(Pair x, Log log, const Parameters* c) noexcept nogil:
    return alpha(exchanged(x), log, c)


cdef inline Number chi_squared(Pair x, Log _log, const Parameters* c) noexcept nogil:
    cdef real gap = x.p - x.q
    cdef real exponent = <real>2 * x.exponent - x.whole_q.exponent
    return Number(c.scale * gap * (gap / x.whole_q.mantissa), exponent)


cdef inline Number squared_hellinger(Pair x, Log _log, const Parameters* c) noexcept nogil:
    # sqrt(p) - sqrt(q) loses its digits when p is near q; this quotient keeps them.
    cdef real gap = x.p - x.q
    cdef real root = sqrtf(x.p * x.q) if sizeof(real) == 4 else <real>sqrt(x.p * x.q)
    return Number(c.scale * gap * (gap / (x.p + x.q + <real>2 * root)), x.exponent)


cdef inline Number absolute_gap(Pair x, Log _log, const Parameters* c) noexcept nogil:
    return Number(c.scale * magnitude(x.p - x.q), x.exponent)


cdef inline Number first_argument(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    return x.whole_p


cdef inline Number log_quotient(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    return Number(log_value(pair_log(x, 1)), 0)


# Weights, which change the degree of a term.

cdef inline Number second_argument(Pair x, Log _log, const Parameters* _c) noexcept nogil:
    return x.whole_q


cdef inline Log open_power_of_q(Pair x, const Parameters* c) noexcept nogil:
    cdef Log log = log_ratio(x.whole_q.mantissa, 1, c.power.binary)
    if x.care == EXTREME:
        log.octaves += x.whole_q.exponent
    return raise_log(log, c.power)


cdef inline Number power_of_q(Pair x, Log log, const Parameters* c) noexcept nogil:
    cdef Power raised = power(log, c.power)
    cdef real mantissa = exp2_near_zero(raised.r, 1)
    if x.care == EXTREME:
        return Number(mantissa, raised.octaves)
    return Number(from_bits(to_bits(mantissa) + raised.shift), 0)
