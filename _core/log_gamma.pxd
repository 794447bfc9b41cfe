# What is left of log Gamma, and of its derivatives, once the terms that cancel are taken out.
#
#     rest(x) = log Gamma(x) - x log(x) + x = log(2 pi/x)/2 + binet(x)
#
# Binet's function is a polynomial in w = 1/(z + 1/2) for z >= 1. Smaller x are shifted up by one.

from elementary cimport log_ratio_with_gap, log_value
from floats cimport smaller
from precision cimport real
from wide cimport HALF_LOG_TWO_PI, burg_from_log, deviance_from_log, log_of, wide_log, widened


cdef struct Differences:
    # Of a polynomial P: P(x), P'(x), and (P(y) - P(x) - (y - x) P'(x))/(y - x)**2
    real value
    real slope
    real bend


cdef struct Rise:
    real digamma  # digamma(y) - digamma(x)
    real rest     # the same of rest', which is digamma - log
    real excess   # x rest''(x)


cdef inline Differences extend(Differences c, real x, real y, real coefficient) noexcept nogil:
    """One step of Horner's rule."""
    return Differences(c.value * x + coefficient, c.slope * x + c.value, c.bend * y + c.slope)


cdef inline Differences _binet(real x, real y, bint derived) noexcept nogil:
    """Binet's function of w; or, if `derived`, minus its derivative in z, as a function of w."""
    # tools/polynomials.py derives the coefficients.
    cdef Differences c = Differences(0, 0, 0)
    c = extend(c, x, y, -0.0022167585543785137 * (21 if derived else 1))
    c = extend(c, x, y, 0.017283778911743132 * (20 if derived else 1))
    c = extend(c, x, y, -0.06282221509279658 * (19 if derived else 1))
    c = extend(c, x, y, 0.14101149059313517 * (18 if derived else 1))
    c = extend(c, x, y, -0.21789122863386698 * (17 if derived else 1))
    c = extend(c, x, y, 0.2438667299480568 * (16 if derived else 1))
    c = extend(c, x, y, -0.2014159199424507 * (15 if derived else 1))
    c = extend(c, x, y, 0.12138630287868604 * (14 if derived else 1))
    c = extend(c, x, y, -0.05025164927337592 * (13 if derived else 1))
    c = extend(c, x, y, 0.01174880984429749 * (12 if derived else 1))
    c = extend(c, x, y, -0.00046467176900369427 * (11 if derived else 1))
    c = extend(c, x, y, 0.00042334405485327397 * (10 if derived else 1))
    c = extend(c, x, y, -0.0007884150020821055 * (9 if derived else 1))
    c = extend(c, x, y, 0.00022124127199533454 * (8 if derived else 1))
    c = extend(c, x, y, 0.0010785813526729081 * (7 if derived else 1))
    c = extend(c, x, y, 0.0011160853674517953 * (6 if derived else 1))
    c = extend(c, x, y, 0.0018353170080652158 * (5 if derived else 1))
    c = extend(c, x, y, 0.006250000008857482 * (4 if derived else 1))
    c = extend(c, x, y, 0.018055555555470365 * (3 if derived else 1))
    c = extend(c, x, y, 0.04166666666666688 * (2 if derived else 1))
    c = extend(extend(c, x, y, 1.0 / 12), x, y, 0)
    return extend(c, x, y, 0) if derived else c


cdef inline real _shift(real x) noexcept nogil:
    return 1.0 if x < 1 else 0.0


cdef inline real _shifted_log(real x, real shift) noexcept nogil:
    """log((x + shift)/x)."""
    return log_value(wide_log(widened(x + shift), widened(x), shift))


cdef inline real stirling(real x) noexcept nogil:
    """log(x!) - x log(x) + x, for x >= 0."""
    cdef real shift = _shift(x), z = x + shift, w = 1 / (z + 0.5)
    cdef real shifted = 0.5 * log_of(widened(z)) + HALF_LOG_TWO_PI() + _binet(w, w, False).value
    return 0 if x == 0 else shifted + (x * _shifted_log(x, shift) - shift)


cdef inline real rest(real x) noexcept nogil:
    return stirling(x) - log_of(widened(x))


cdef inline real rest_slope(real x) noexcept nogil:
    """digamma(x) - log(x)."""
    cdef real shift = _shift(x), z = x + shift, w = 1 / (z + 0.5)
    return (_shifted_log(x, shift) - shift / x) - (0.5 / z + _binet(w, w, True).value)


cdef inline real _excess(real x, real shift, real w, Differences derived) noexcept nogil:
    cdef real inverse = 1 / (x + shift)
    return inverse * (shift / x + 0.5 * x * inverse) + x * w * w * derived.slope


cdef inline real excess(real x) noexcept nogil:
    """x trigamma(x) - 1."""
    cdef real shift = _shift(x), w = 1 / (x + shift + 0.5)
    return _excess(x, shift, w, _binet(w, w, True))


cdef inline Rise rise(real x, real gap) noexcept nogil:
    """From x to y = x + gap, for gap >= 0. Nothing cancels, however small the gap."""
    cdef real shift = _shift(x), y = x + gap, low = x + shift, high = y + shift
    cdef real w = 1 / (low + 0.5), v = 1 / (high + 0.5)
    cdef Differences derived = _binet(w, v, True)
    cdef real fall = gap * v * w, share = gap / high
    cdef real small = (derived.slope - derived.bend * fall) * fall + 0.5 * share / low
    cdef real shifted = log_value(log_ratio_with_gap(high, low, gap))
    cdef real digamma = shifted + small + (gap / y / x if x < 1 else 0)
    cdef real log = log_value(wide_log(widened(y), widened(x), gap))
    return Rise(digamma, digamma - log if x < 1 else small, _excess(x, shift, w, derived))


cdef inline real rest_divergence(real y, real x, real gap) noexcept nogil:
    """The Bregman divergence of `rest` from y to x, given their gap y - x."""
    cdef real shift = _shift(smaller(x, y)), top = y + shift, bottom = x + shift
    cdef real w = 1 / (bottom + 0.5), v = 1 / (top + 0.5)
    cdef Differences c = _binet(w, v, False)
    shifted = wide_log(widened(top), widened(bottom), gap)
    cdef real binet = gap * w * (gap * v * w) * (c.slope + c.bend * v)
    cdef real total = 0.5 * burg_from_log(shifted) + binet

    # The shift takes (x + 1) log(x + 1) - x log(x) - log(x) from the function.
    log = wide_log(widened(y), widened(x), gap)
    cdef real close = deviance_from_log(top, bottom, shifted, gap)
    close -= deviance_from_log(y, x, log, gap)
    cdef real far = top * log_value(shifted) - y * log_value(log)
    cdef real taken = burg_from_log(log) + (close if log.octaves == 0 else far)
    return total + taken if shift > 0 else total
