# Logarithms and divergences of numbers that may be zero, or products beyond the range of `real`.

from elementary cimport Log, _align, _sum_series, decay, log_ratio, log_value
from floats cimport (
    Number, larger, magnitude, power_of_two, put_together, rounder, smaller, take_apart,
)
from libc.math cimport INFINITY, M_LOG2E
from precision cimport exp2_tail, real


cdef inline real HALF_LOG_TWO_PI() noexcept nogil:
    return 0.9189385332046728


cdef inline Number widened(real x) noexcept nogil:
    """A finite x >= 0."""
    cdef Number parts = take_apart(x)
    return Number(parts.mantissa, -INFINITY if x == 0 else parts.exponent)


cdef inline Number times(Number x, Number y) noexcept nogil:
    return Number(x.mantissa * y.mantissa, x.exponent + y.exponent)


cdef inline Number over(Number x, Number y) noexcept nogil:
    return Number(x.mantissa / y.mantissa, x.exponent - y.exponent)


cdef inline real log_of(Number x) noexcept nogil:
    cdef Log log = log_ratio(x.mantissa, 1, 1)
    log.octaves += x.exponent
    return log_value(log)


cdef inline Log wide_log(Number p, Number q, real gap) noexcept nogil:
    """log(p/q). Their gap p - q is used only where they are close."""
    cdef Log log = _align(p.mantissa, q.mantissa)
    log.octaves += p.exponent - q.exponent
    log.gap = put_together(Number(gap, -p.exponent)) if log.octaves == 0 else log.gap
    return _sum_series(p.mantissa, log, 1)


cdef inline real log_one_plus_wide(Number x) noexcept nogil:
    cdef real plain = put_together(x)
    cdef Number total = widened(1 + plain)
    total.mantissa = x.mantissa if x.exponent > 100 else total.mantissa
    total.exponent = x.exponent if x.exponent > 100 else total.exponent
    return log_value(wide_log(total, Number(1, 0), plain))


cdef inline real log_one_minus(real p) noexcept nogil:
    return log_value(wide_log(widened(1 - p), Number(1, 0), -p))


cdef inline real deviance_from_log(real p, real q, Log log, real gap) noexcept nogil:
    cdef real far = (0 if p == 0 else p * (log_value(log) - 1)) + q
    return p * log.tail + gap * log.s if log.octaves == 0 else far


cdef inline real deviance(real p, Number q, real gap) noexcept nogil:
    """p log(p/q) - p + q, given p - q."""
    return deviance_from_log(p, put_together(q), wide_log(widened(p), q, gap), gap)


cdef inline real burg_from_log(Log log) noexcept nogil:
    """r - 1 - log(r)."""
    cdef real above = log.gap / log.near
    cdef real far = put_together(Number(1 + above, log.octaves)) - 1 - log_value(log)
    return above * log.s - log.tail if log.octaves == 0 else far


cdef inline real burg(real p, real q) noexcept nogil:
    """p/q - 1 - log(p/q), for positive p and q."""
    return burg_from_log(wide_log(widened(p), widened(q), p - q))


cdef inline real moderate_burg(real p, real q) noexcept nogil:
    """The same, for numbers so far from the ends of the range that they need no widening."""
    return burg_from_log(log_ratio(p, q, 1))


cdef inline real exponential(real x) noexcept nogil:
    cdef real small = decay(-magnitude(x))
    return 1 / small if x > 0 else small


cdef inline real exp_rest(real x) noexcept nogil:
    """exp(x) - 1 - x."""
    cdef real r = x * M_LOG2E
    return r * r * exp2_tail(r, 1) if magnitude(r) <= 0.5 else exponential(x) - 1 - x


cdef inline real exp_minus_one(real x) noexcept nogil:
    """Whole octaves are set aside exactly, so the error does not grow with x."""
    x = smaller(710, larger(-40, x))
    cdef real octaves = (x * M_LOG2E + rounder()) - rounder()
    cdef real left = (x - octaves * 0.6931471803691238) - octaves * 1.9082149292705877e-10  # log(2)
    cdef real r = left * M_LOG2E, rise = left + r * r * exp2_tail(r, 1)
    cdef real half = power_of_two(octaves - 1)  # the whole may overflow where the result does not
    return rise if octaves == 0 else 2 * (half * rise + (half - 0.5))


cdef inline real one_minus_decay(real x) noexcept nogil:
    """1 - exp(-x), for x >= 0."""
    cdef real r = -x * M_LOG2E
    return x - r * r * exp2_tail(r, 1) if r >= -0.5 else 1 - decay(-x)
