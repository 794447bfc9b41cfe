# Formulas of a few numbers, as kernels.

ctypedef real (*OfOne)(real) noexcept nogil
ctypedef real (*OfTwo)(real, real) noexcept nogil
ctypedef real (*OfThree)(real, real, real) noexcept nogil
ctypedef real (*OfFour)(real, real, real, real) noexcept nogil
ctypedef real (*OfFive)(real, real, real, real, real) noexcept nogil

ctypedef fused Formula:
    OfOne
    OfTwo
    OfThree
    OfFour
    OfFive

ctypedef fused Density:
    OfTwo
    OfThree
    OfFour


cdef inline int each(const Tile* tile, Formula function) noexcept nogil:
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n):
        if Formula is OfOne:
            t.out[i] = function(t.x[0][i])
        elif Formula is OfTwo:
            t.out[i] = function(t.x[0][i], t.x[1][i])
        elif Formula is OfThree:
            t.out[i] = function(t.x[0][i], t.x[1][i], t.x[2][i])
        elif Formula is OfFour:
            t.out[i] = function(t.x[0][i], t.x[1][i], t.x[2][i], t.x[3][i])
        else:
            t.out[i] = function(t.x[0][i], t.x[1][i], t.x[2][i], t.x[3][i], t.x[4][i])
    return 0


cdef inline int each_datum(const Tile* tile, Density function) noexcept nogil:
    """Where all the data meet one member, what depends on the member alone leaves the loop."""
    if not tile.one_member:
        return each(tile, function)
    cdef Tile t = tile[0]
    cdef real[MOST_OPERANDS] own
    cdef Py_ssize_t i
    for i in range(1, 2 if Density is OfTwo else 3 if Density is OfThree else 4):
        own[i] = t.x[i][0]
    for i in range(t.n):
        if Density is OfTwo:
            t.out[i] = function(t.x[0][i], own[1])
        elif Density is OfThree:
            t.out[i] = function(t.x[0][i], own[1], own[2])
        else:
            t.out[i] = function(t.x[0][i], own[1], own[2], own[3])
    return 0


cdef inline bint are_moderate(const Tile* tile, int arguments) noexcept nogil:
    """Whether so many of the first arguments lie where products of a few stay in range."""
    cdef int i
    for i in range(arguments):
        if not are_within(tile.x[i], 1 if i and tile.one_member else tile.n, 1e-75, 1e75):
            return False
    return True


cdef inline real one_difference(real x, real y) noexcept nogil:
    """Equal infinities are no distance apart."""
    return 0 if x == y else x - y


cdef inline real one_squared_gap(real x, real y) noexcept nogil:
    return (x - y) * (x - y)


cdef inline real one_scaled_gap(real x, real y, real scale) noexcept nogil:
    return (x - y) * scale


cdef inline real one_scaled_squared_gap(real x, real y, real scale) noexcept nogil:
    return one_squared_gap(x, y) * scale


cdef inline real one_inverse_gaussian_deviation(real x, real mean) noexcept nogil:
    cdef real gap = (x - mean) / mean
    return gap * gap / x


cdef inline real one_box_cox_log(real x, real order) noexcept nogil:
    """log(z), from x = (z**order - 1)/order. That of z = 0 is rounded, to either side."""
    cdef real rise = order * x, edge = -1 + 2 * 2.0**-52 if order > 0 else -1
    cdef real log = wide.log_one_minus(1 if rise < edge else -rise)
    return x if order == 0 else (log if rise < INFINITY else rise) / order


cdef inline real one_box_cox_of_log(real log, real order) noexcept nogil:
    return log if order == 0 else wide.exp_minus_one(order * log) / order


cdef inline real one_digamma_rise(real x, real gap) noexcept nogil:
    return log_gamma.rise(x, gap).digamma


cdef inline real one_flushed_exp(real x) noexcept nogil:
    """exp(x), but 0 near the subnormals, which are slow to multiply."""
    return 0 if x < -690 else wide.exponential(larger(x, -690))


cdef inline real one_gibbs(real cost, real least, real temperature) noexcept nogil:
    return 0 if cost == INFINITY else decay(larger((least - cost) / temperature, -690))


cdef inline real one_log_to_midpoint(real x, real y) noexcept nogil:
    """log(2x/(x + y)), where two zeros count as x moving up."""
    cdef bint is_huge = x + y > 1e300
    cdef Number twice = widened(1 if x + y == 0 else x)
    cdef Number total = widened(0.5 * x + 0.5 * y if is_huge else 1 if x + y == 0 else x + y)
    twice.exponent += 0 if is_huge else 1
    cdef real gap = 0.5 * (x - y) if is_huge else x - y
    return log_value(wide.wide_log(twice, total, gap))


cdef inline real one_gamma_kl(real shape, real rate, real shape2, real rate2) noexcept nogil:
    return densities.gamma_kl(shape, rate, shape2, rate2, rate2 - rate)


cdef int _difference(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>one_difference)


cdef int _squared_gap(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>one_squared_gap)


cdef int _scaled_gap(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>one_scaled_gap)


cdef int _scaled_squared_gap(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>one_scaled_squared_gap)


cdef int _inverse_gaussian_deviation(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>one_inverse_gaussian_deviation)


cdef int _box_cox_log(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>one_box_cox_log)


cdef int _box_cox_change(Tile* tile) except -1 nogil:
    """From the transform of one order to that of another."""
    cdef Tile part = tile[0]
    part.out = tile.scratch
    _box_cox_log(&part)
    part.x[0], part.x[1], part.out = tile.scratch, tile.x[2], tile.out
    return each_datum(&part, <OfTwo>one_box_cox_of_log)


cdef int _burg(Tile* tile) except -1 nogil:
    if are_moderate(tile, 2):
        return each_datum(tile, <OfTwo>wide.moderate_burg)
    return each(tile, <OfTwo>wide.burg)


cdef int _exp_rest(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>wide.exp_rest)


cdef int _flushed_exp(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>one_flushed_exp)


cdef inline real one_tanh(real x) noexcept nogil:
    """NumPy's is fast only with AVX-512."""
    cdef real rise = wide.exp_minus_one(smaller(2 * x, 40))
    return rise / (rise + 2) if x == x else x


cdef int _tanh(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>one_tanh)


cdef int _gibbs(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>one_gibbs)


cdef int _log_to_midpoint(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>one_log_to_midpoint)


cdef int _stirling(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>log_gamma.stirling)


cdef int _log_gamma_rest(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>log_gamma.rest)


cdef int _digamma_rest(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>log_gamma.rest_slope)


cdef int _trigamma_excess(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>log_gamma.excess)


cdef int _digamma_rise(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>one_digamma_rise)


cdef int _rest_divergence(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>log_gamma.rest_divergence)


cdef int _gamma_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfFour>one_gamma_kl)


cdef int _dirichlet_kl_term(Tile* tile) except -1 nogil:
    return each(tile, <OfFive>densities.gamma_kl)


cdef int _beta_kl(Tile* tile) except -1 nogil:
    """From (a, b) to (a2, b2), by the kernels of a Dirichlet's; but NaN where they cancel."""
    cdef Tile t = tile[0], part = t
    cdef Py_ssize_t i, n = t.n
    cdef real* first = t.scratch
    cdef real* second = first + n
    cdef real* gap = second + n
    cdef real* terms = gap + n  # of a, of b, and of the totals
    for i in range(n):
        first[i], second[i] = t.x[0][i] + t.x[1][i], t.x[2][i] + t.x[3][i]
        gap[i] = (t.x[2][i] - t.x[0][i]) + (t.x[3][i] - t.x[1][i])
    for i in range(2):
        part.x[0], part.x[1], part.x[2], part.x[3] = t.x[i], first, t.x[2 + i], second
        part.x[4], part.out = gap, terms + i * n
        _dirichlet_kl_term(&part)
    part.x[0], part.x[1], part.x[2], part.out = second, first, gap, terms + 2 * n
    _rest_divergence(&part)
    for i in range(n):
        t.out[i] = terms[i] + terms[n + i] - terms[2 * n + i]
        t.out[i] = t.out[i] if t.out[i] >= 1e-3 * terms[2 * n + i] else NAN
    return 0


cdef int _normal_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.normal_logpdf)


cdef int _normal_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfFour>densities.normal_kl)


cdef int _log_normal_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.log_normal_logpdf)


cdef int _inverse_gaussian_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.inverse_gaussian_logpdf)


cdef int _inverse_gaussian_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfFour>densities.inverse_gaussian_kl)


cdef int _cauchy_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.cauchy_logpdf)


cdef int _cauchy_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfFour>densities.cauchy_kl)


cdef int _exponential_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>densities.exponential_logpdf)


cdef int _gamma_logpdf(Tile* tile) except -1 nogil:
    if are_moderate(tile, 3):
        return each_datum(tile, <OfFour>densities.moderate_gamma_logpdf)
    return each_datum(tile, <OfFour>densities.gamma_logpdf)


cdef int _inverse_gamma_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfFour>densities.inverse_gamma_logpdf)


cdef int _beta_rest(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>densities.beta_rest)


cdef int _beta_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfFour>densities.beta_logpdf)


cdef int _wishart_shape_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>densities.wishart_shape_kl)


cdef int _weibull_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.weibull_logpdf)


cdef int _weibull_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>densities.weibull_kl)


cdef int _poisson_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>densities.poisson_logpdf)


cdef int _bernoulli_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>densities.bernoulli_logpdf)


cdef int _bernoulli_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>densities.bernoulli_kl)


cdef int _binomial_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.binomial_logpdf)


cdef int _negative_binomial_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfThree>densities.negative_binomial_logpdf)


cdef int _negative_binomial_kl(Tile* tile) except -1 nogil:
    return each(tile, <OfThree>densities.negative_binomial_kl)


cdef int _geometric_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfTwo>densities.geometric_logpdf)


cdef int _versine(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>densities.versine)


cdef int _von_mises_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfFour>densities.von_mises_logpdf)


screen = formula(NULL, 1, 0.15, "0")
difference = formula(_difference, 2, 0.2)
squared_gap = formula(_squared_gap, 2, 0.2)
scaled_gap = formula(_scaled_gap, 3, 0.3)
scaled_squared_gap = formula(_scaled_squared_gap, 3, 0.4)
inverse_gaussian_deviation = formula(_inverse_gaussian_deviation, 2, 0.5)
box_cox_log = formula(_box_cox_log, 2, 1)
box_cox_change = kernel(_box_cox_change, ",,->", 2, "1")
burg = formula(_burg, 2, 1)
exp_rest = formula(_exp_rest, 1, 1)
flushed_exp = formula(_flushed_exp, 1, 1)
tanh = formula(_tanh, 1, 1.5)
gibbs = formula(_gibbs, 3, 1)
log_to_midpoint = formula(_log_to_midpoint, 2, 1)
stirling = formula(_stirling, 1, 2)
log_gamma_rest = formula(_log_gamma_rest, 1, 2)
digamma_rest = formula(_digamma_rest, 1, 2)
trigamma_excess = formula(_trigamma_excess, 1, 2)
digamma_rise = formula(_digamma_rise, 2, 4)
rest_divergence = formula(_rest_divergence, 3, 5)
gamma_kl = formula(_gamma_kl, 4, 6)
dirichlet_kl_term = formula(_dirichlet_kl_term, 5, 6)
beta_kl = kernel(_beta_kl, ",,,->", 15, "6")
normal_logpdf = formula(_normal_logpdf, 3, 0.5)
normal_kl = formula(_normal_kl, 4, 1)
log_normal_logpdf = formula(_log_normal_logpdf, 3, 1)
inverse_gaussian_logpdf = formula(_inverse_gaussian_logpdf, 3, 1)
inverse_gaussian_kl = formula(_inverse_gaussian_kl, 4, 1)
cauchy_logpdf = formula(_cauchy_logpdf, 3, 1)
cauchy_kl = formula(_cauchy_kl, 4, 1)
exponential_logpdf = formula(_exponential_logpdf, 2, 0.5)
gamma_logpdf = formula(_gamma_logpdf, 4, 2)
inverse_gamma_logpdf = formula(_inverse_gamma_logpdf, 4, 2)
beta_rest = formula(_beta_rest, 2, 6)
beta_logpdf = formula(_beta_logpdf, 4, 3)
wishart_shape_kl = formula(_wishart_shape_kl, 3, 8)
weibull_logpdf = formula(_weibull_logpdf, 3, 2)
weibull_kl = formula(_weibull_kl, 3, 2)
poisson_logpdf = formula(_poisson_logpdf, 2, 3)
bernoulli_logpdf = formula(_bernoulli_logpdf, 2, 1)
bernoulli_kl = formula(_bernoulli_kl, 3, 2)
binomial_logpdf = formula(_binomial_logpdf, 3, 8)
negative_binomial_logpdf = formula(_negative_binomial_logpdf, 3, 8)
negative_binomial_kl = formula(_negative_binomial_kl, 3, 2)
geometric_logpdf = formula(_geometric_logpdf, 2, 1)
versine = formula(_versine, 2, 1)
von_mises_logpdf = formula(_von_mises_logpdf, 4, 1)
