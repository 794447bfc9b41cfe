# Log-densities and KL divergences of the families, for one member. Each is a sum of parts that
# do not cancel at large counts, large shapes or nearby members.

from libc.math cimport M_PI

from elementary cimport Log, log_ratio_with_gap, log_value
from floats cimport Number, larger, magnitude, put_together, rounder, smaller
from log_gamma cimport rest_divergence, stirling
from precision cimport real
from wide cimport (
    HALF_LOG_TWO_PI, burg, deviance, deviance_from_log, exp_rest, exponential, log_of,
    log_one_minus, log_one_plus_wide, over, times, wide_log, widened,
)


cdef inline real _log(real x) noexcept nogil:
    return log_of(widened(x))


cdef inline real _log_quotient(real p, real q) noexcept nogil:
    return log_value(wide_log(widened(p), widened(q), p - q))


# Normals and their relatives

cdef inline real normal_logpdf(real x, real mean, real variance) noexcept nogil:
    return -0.5 * ((x - mean) * ((x - mean) / variance) + _log(variance)) - HALF_LOG_TWO_PI()


cdef inline real normal_kl(real mean, real variance, real mean2, real variance2) noexcept nogil:
    return 0.5 * (burg(variance, variance2) + (mean - mean2) * ((mean - mean2) / variance2))


cdef inline real log_normal_logpdf(real x, real mean, real variance) noexcept nogil:
    cdef real log = _log(x)
    return normal_logpdf(log, mean, variance) - log


cdef inline real _inverse_gaussian_distance(real x, real mean, real shape) noexcept nogil:
    cdef Number gap = over(widened(magnitude(x - mean)), widened(mean))
    return put_together(times(times(gap, gap), over(widened(shape), widened(x))))


cdef inline real inverse_gaussian_logpdf(real x, real mean, real shape) noexcept nogil:
    cdef real log = log_of(over(widened(shape), times(widened(x), times(widened(x), widened(x)))))
    return 0.5 * (log - _inverse_gaussian_distance(x, mean, shape)) - HALF_LOG_TWO_PI()


cdef inline real inverse_gaussian_kl(real mean, real shape, real mean2, real shape2) noexcept nogil:
    return 0.5 * (burg(shape2, shape) + _inverse_gaussian_distance(mean, mean2, shape2))


cdef inline real cauchy_logpdf(real x, real location, real scale) noexcept nogil:
    cdef real gap = magnitude(x - location), most = larger(gap, scale)
    cdef real ratio = smaller(gap, scale) / most
    cdef Number square = times(widened(most), widened(most))
    return log_of(over(widened(scale), times(square, Number(M_PI * (1 + ratio * ratio), 0))))


cdef inline real cauchy_kl(real location, real scale, real location2, real scale2) noexcept nogil:
    cdef real along = magnitude(location - location2), across = magnitude(scale - scale2)
    cdef real most = larger(along, across), ratio = smaller(along, across) / larger(most, 5e-324)
    cdef Number square = times(times(widened(most), widened(most)), Number(1 + ratio * ratio, -2))
    return log_one_plus_wide(over(square, times(widened(scale), widened(scale2))))


# Gammas and their relatives. `rest` is minus the log-density at the x where no deviance is left:
# shape/rate for a gamma, scale/shape for its inverse, and a/(a + b) for a beta.

cdef inline real exponential_logpdf(real x, real rate) noexcept nogil:
    return _log(rate) - rate * x


cdef inline real _gamma_logpdf(real x, real shape, real rate, real gap) noexcept nogil:
    """The gap is shape - rate * x."""
    cdef Number expected = times(widened(rate), widened(x))
    cdef Log log = wide_log(widened(shape), expected, gap)
    cdef real at_zero = (1 - shape) * 1e300 * 1e300 + 1  # inf, 1 or -inf, and no branch
    cdef real inside = log_value(log) - deviance_from_log(shape, put_together(expected), log, gap)
    return at_zero if x == 0 else inside


cdef inline real gamma_logpdf(real x, real shape, real rate, real rest) noexcept nogil:
    return _gamma_logpdf(x, shape, rate, shape - rate * x) - rest


cdef inline real moderate_gamma_logpdf(real x, real shape, real rate, real rest) noexcept nogil:
    """The same, for numbers so far from the ends of the range that they need no widening."""
    cdef real gap = shape - rate * x  # fused, and so exact, only if the product has no other use
    cdef real expected = (2 * rate) * (0.5 * x)
    cdef Log log = log_ratio_with_gap(shape, expected, gap)
    return log_value(log) - deviance_from_log(shape, expected, log, gap) - rest


cdef inline real inverse_gamma_logpdf(real x, real shape, real scale, real rest) noexcept nogil:
    cdef Number expected = over(widened(scale), widened(x))
    cdef real value = put_together(expected)
    cdef Log log = wide_log(widened(shape), expected, shape - value)
    return -log_value(log) - deviance_from_log(shape, value, log, shape - value) - rest


cdef inline real beta_rest(real a, real b) noexcept nogil:
    return (stirling(a) + stirling(b)) - (stirling(a + b) + _log(a + b))


cdef inline real beta_logpdf(real x, real a, real b, real rest) noexcept nogil:
    cdef real gap = a * (1 - x) - b * x
    return _gamma_logpdf(x, a, a + b, gap) + _gamma_logpdf(1 - x, b, a + b, -gap) - rest


cdef inline real gamma_kl(
    real shape, real rate, real shape2, real rate2, real rate_gap
) noexcept nogil:
    """The gap is rate2 - rate, which may be known better than they are."""
    cdef Number expected = times(widened(shape), over(widened(rate2), widened(rate)))
    cdef real shape_gap = shape2 - shape
    cdef real by_gaps = shape_gap - shape * (rate_gap / rate)
    cdef real gap = by_gaps if magnitude(shape_gap) < shape2 else shape2 - put_together(expected)
    return rest_divergence(shape2, shape, shape_gap) + deviance(shape2, expected, gap)


cdef inline real wishart_shape_kl(real a, real a2, real lag) noexcept nogil:
    """What the factor Gamma(a - lag) of the multivariate gamma function adds to KL."""
    cdef Number growth = over(widened(a2), widened(a))
    cdef real gap = lag * ((a2 - a) / a)
    cdef real split = deviance(a2 - lag, times(widened(a - lag), growth), gap)
    split += deviance(lag, times(widened(lag), growth), -gap)
    return rest_divergence(a2 - lag, a - lag, a2 - a) + split


cdef inline real weibull_logpdf(real x, real shape, real scale) noexcept nogil:
    cdef real log = _log_quotient(x, scale)
    cdef real power = 0 if shape == 1 else (shape - 1) * log
    return _log_quotient(shape, scale) + power - exponential(shape * log)


cdef inline real weibull_kl(real scale, real scale2, real shape) noexcept nogil:
    return exp_rest(shape * _log_quotient(scale, scale2))


# Counts

cdef inline real poisson_logpdf(real x, real rate) noexcept nogil:
    return 0 - deviance(x, widened(rate), x - rate) - stirling(x)


cdef inline real bernoulli_logpdf(real x, real p) noexcept nogil:
    cdef real chance = p if x == 1 else 1 - p, miss = p - 1 if x == 1 else -p
    return log_value(wide_log(widened(chance), Number(1, 0), miss))


cdef inline real bernoulli_kl(real p, real q, real trials) noexcept nogil:
    return trials * (deviance(p, widened(q), p - q) + deviance(1 - p, widened(1 - q), q - p))


cdef inline real _binomial_logpdf(real hits, real misses, real p) noexcept nogil:
    cdef real n = hits + misses, gap = hits * (1 - p) - misses * p
    cdef real total = deviance(hits, times(widened(n), widened(p)), gap)
    total += deviance(misses, times(widened(n), widened(1 - p)), -gap)
    return (stirling(n) - stirling(hits) - stirling(misses)) - total


cdef inline real binomial_logpdf(real x, real n, real p) noexcept nogil:
    return _binomial_logpdf(x, n - x, p)


cdef inline real negative_binomial_logpdf(real x, real n, real p) noexcept nogil:
    return _binomial_logpdf(n, x, p) - log_one_plus_wide(over(widened(x), widened(n)))


cdef inline real negative_binomial_kl(real p, real q, real n) noexcept nogil:
    return bernoulli_kl(p, q, n) / p


cdef inline real geometric_logpdf(real x, real p) noexcept nogil:
    return _log(p) + (0 if x == 0 else x * log_one_minus(p))


# Angles

cdef inline real versine(real a, real b) noexcept nogil:
    """1 - cos(a - b). Whole turns come off exactly, so close angles may lie either side of pi."""
    cdef real angle = a - b, taken = a - angle
    cdef real rounding = (a - (angle + taken)) + (taken - b)
    cdef real turns = (angle * (0.5 / M_PI) + rounder()) - rounder()
    # 2 pi, in parts short enough for exact products up to a million turns
    angle = (angle - turns * 6.2831853069365025) - turns * 2.4308402025215864e-10
    cdef real half = 0.5 * smaller(magnitude(angle + (rounding - turns * 8.089064995183803e-21)), 4)
    cdef real sine = 1
    cdef int group, i, k
    for group in range(2):  # short enough to be unrolled
        for i in range(6):
            k = 24 - 12 * group - 2 * i
            sine = 1 - sine * (half * half * (1.0 / (k * (k + 1))))
    return 2 * (half * sine) * (half * sine)


cdef inline real von_mises_logpdf(real x, real mean, real concentration, real peak) noexcept nogil:
    return peak - concentration * versine(x, mean)
