# Floating-point numbers as bits, without branches, so that loops over them vectorise.
# Literals are cast to `real` throughout the core: a bare one would widen float32 to double.

from libc.string cimport memcpy

from precision cimport EXPONENT_BIAS, FRACTION_BITS, real, word

cdef enum:
    SIGN_SHIFT = 8 * sizeof(word) - 1
    # Scaling down stops here: far below any rounding error, yet clear of slow subnormals.
    NEGLIGIBLE = FRACTION_BITS + 12 - EXPONENT_BIAS


cdef struct Number:
    # mantissa * 2**exponent, for values that may lie outside the range of `real`
    real mantissa
    real exponent


cdef inline word to_bits(real x) noexcept nogil:
    cdef word bits
    memcpy(&bits, &x, sizeof(real))
    return bits


cdef inline real from_bits(word bits) noexcept nogil:
    cdef real x
    memcpy(&x, &bits, sizeof(real))
    return x


cdef inline word bit(int position) noexcept nogil:
    return (<word>1) << position


cdef inline real magnitude(real x) noexcept nogil:
    return from_bits(to_bits(x) & ~bit(SIGN_SHIFT))


cdef inline real larger(real x, real y) noexcept nogil:
    """The greater of the two; y if either is NaN."""
    return x if x > y else y


cdef inline real smaller(real x, real y) noexcept nogil:
    """The lesser of the two; y if either is NaN."""
    return x if x < y else y


cdef inline real rounder() noexcept nogil:
    """Adding this rounds to an integer, which lands in the lowest bits of the sum."""
    return <real>(3 * bit(FRACTION_BITS - 1))


cdef inline real power_of_two(real n) noexcept nogil:
    """2**n, for an integer n in the normal range."""
    return from_bits(to_bits(n + (rounder() + <real>EXPONENT_BIAS)) << FRACTION_BITS)


cdef inline real scale_down(real n) noexcept nogil:
    """2**n for an integer n <= 0, or something negligible if that is smaller."""
    return power_of_two(larger(n, <real>NEGLIGIBLE))


cdef inline real saturated_power_of_two(real n) noexcept nogil:
    """2**n for an integer n: infinity above the normal range, and zero below it."""
    return power_of_two(smaller(larger(n, <real>-EXPONENT_BIAS), <real>(EXPONENT_BIAS + 1)))


cdef inline real exponent_field(word bits) noexcept nogil:
    """The bits above the fraction, read as a signed integer. AVX2 cannot convert int64."""
    cdef word zero = to_bits(<real>(bit(FRACTION_BITS) + bit(SIGN_SHIFT - FRACTION_BITS)))
    return from_bits((bits >> FRACTION_BITS) ^ zero) - from_bits(zero)


cdef inline Number take_apart(real x) noexcept nogil:
    """A positive x, subnormal or not, with its mantissa in [1, 2)."""
    cdef bint subnormal = x < from_bits(bit(FRACTION_BITS))
    cdef word bits = to_bits(x * <real>bit(FRACTION_BITS) if subnormal else x)
    cdef real bias = <real>(EXPONENT_BIAS + FRACTION_BITS) if subnormal else <real>EXPONENT_BIAS
    cdef real mantissa = from_bits(bits & (bit(FRACTION_BITS) - 1) | to_bits(1))
    return Number(mantissa, exponent_field(bits) - bias)


cdef inline real put_together(Number x) noexcept nogil:
    """The nearest `real`. Two steps reach from the subnormals to infinity."""
    cdef real limit = 2 * (EXPONENT_BIAS - 1)
    cdef real exponent = smaller(larger(x.exponent, -limit), limit)
    cdef real half = (<real>0.5 * exponent + rounder()) - rounder()
    return x.mantissa * power_of_two(half) * power_of_two(exponent - half)
