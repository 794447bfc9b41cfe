# Logarithms, powers and exponentials that vectorise.
# They come in pieces, so that a formula can cancel the leading terms on paper. A constant
# `scale` is free: the compiler multiplies it into the coefficients, outside the loop.

from libc.math cimport M_LN2, M_LOG2E

from floats cimport bit, exponent_field, from_bits, larger, rounder, to_bits
from precision cimport EXPONENT_BIAS, FRACTION_BITS, exp2_near_zero, log_tail, real, word


cdef struct Log:
    # log(p/q) = octaves * log(2) + 2s + tail/scale
    real octaves  # log2(p/q), rounded
    real near     # q * 2**octaves, within a factor 1.5 of p
    real gap      # p - near, which is exact
    real s        # gap/(p + near)
    real tail     # scale * (2s**3/3 + 2s**5/5 + ...)


cdef struct Exponent:
    real high    # its leading bits, so few that high * octaves is exact
    real low     # the rest
    real binary  # the whole, times log2(e)


cdef struct Power:
    # (p/q)**c = 2**(octaves + r), with |r| <= 1/2
    real octaves
    word shift      # octaves, placed to be added to the bits of a float
    real r
    real remainder  # r without its leading term, 2s * c.binary


cdef inline Log _align(real p, real q) noexcept nogil:
    # Bit patterns are nearly logarithms, so p/q, which could overflow, is never formed.
    cdef word difference = to_bits(p) - to_bits(q) + bit(FRACTION_BITS - 1)
    cdef real near = from_bits(to_bits(q) + (difference & ~(bit(FRACTION_BITS) - 1)))
    return Log(exponent_field(difference), near, p - near, 0, 0)


cdef inline Log _sum_series(real p, Log log, real scale) noexcept nogil:
    log.s = log.gap / (p + log.near)
    log.tail = log.s * (log.s * log.s) * log_tail(log.s * log.s, scale)
    return log


cdef inline Log log_ratio(real p, real q, real scale) noexcept nogil:
    """log(p/q) for positive, normal p and q, of which p is not at an end of the range."""
    return _sum_series(p, _align(p, q), scale)


cdef inline Log log_ratio_with_gap(real p, real q, real gap) noexcept nogil:
    """The same, unscaled, where p or q has been rounded but p - q is known."""
    cdef Log log = _align(p, q)
    log.gap = gap if log.octaves == <real>0 else log.gap
    return _sum_series(p, log, 1)


cdef inline real log_value(Log log) noexcept nogil:
    return log.octaves * <real>M_LN2 + ((log.s + log.s) + log.tail)


cdef inline real log_one_plus(real x) noexcept nogil:
    return log_value(log_ratio_with_gap(<real>1 + x, 1, x))


cdef inline Exponent split_exponent(double c, double residue) noexcept nogil:
    """The number c + residue, which may have more digits than a double."""
    # No ratio spans 2**12 octaves.
    cdef real high = from_bits(to_bits(<real>c) & ~(bit(12) - 1))
    return Exponent(high, <real>(c - high + residue), <real>(c * M_LOG2E))


cdef inline Log raise_log(Log log, Exponent c) noexcept nogil:
    """Go on from a logarithm with scale c.binary: c log2(p/q) = octaves + 2s c.binary + tail."""
    log.tail += c.low * log.octaves
    log.octaves *= c.high
    return log


cdef inline Power power(Log raised, Exponent c) noexcept nogil:
    """(p/q)**c. Whole octaves are set aside exactly, so the error does not grow with p/q."""
    cdef real series = (c.binary + c.binary) * raised.s + raised.tail
    cdef real rounded = (raised.octaves + series) + rounder()
    cdef real octaves = rounded - rounder()
    cdef real left_over = raised.octaves - octaves
    cdef word shift = to_bits(rounded) << FRACTION_BITS
    return Power(octaves, shift, left_over + series, left_over + raised.tail)


cdef inline real decay(real x) noexcept nogil:
    """exp(x) for x <= 0, with gradual underflow. NaN stays NaN."""
    # The power of two is built `lift` octaves too high, to be either normal or exactly zero.
    cdef int lift = FRACTION_BITS + 2
    cdef real offset = rounder() + <real>(EXPONENT_BIAS + lift)
    x = larger(<real>(-M_LN2 * (EXPONENT_BIAS + lift)), x)
    cdef real rounded = x * <real>M_LOG2E + offset
    cdef real r = x * <real>M_LOG2E - (rounded - offset)
    cdef real mantissa = exp2_near_zero(r, <real>1 / <real>bit(lift))
    return mantissa * from_bits(to_bits(rounded) << FRACTION_BITS)
