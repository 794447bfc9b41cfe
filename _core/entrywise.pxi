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


cdef inline int each(const Tile* tile, Formula formula) noexcept nogil:
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n):
        if Formula is OfOne:
            t.out[i] = formula(t.x[0][i])
        elif Formula is OfTwo:
            t.out[i] = formula(t.x[0][i], t.x[1][i])
        elif Formula is OfThree:
            t.out[i] = formula(t.x[0][i], t.x[1][i], t.x[2][i])
        elif Formula is OfFour:
            t.out[i] = formula(t.x[0][i], t.x[1][i], t.x[2][i], t.x[3][i])
        else:
            t.out[i] = formula(t.x[0][i], t.x[1][i], t.x[2][i], t.x[3][i], t.x[4][i])
    return 0


cdef inline int each_datum(const Tile* tile, Formula formula) noexcept nogil:
    """Where all the data meet one member, what depends on the member alone leaves the loop."""
    if not tile.one_member:
        return each(tile, formula)
    cdef Tile t = tile[0]
    cdef real[MOST_OPERANDS] own
    cdef Py_ssize_t i
    for i in range(1, 2 if Formula is OfTwo else 3 if Formula is OfThree else 4):
        own[i] = t.x[i][0]
    for i in range(t.n):
        if Formula is OfTwo:
            t.out[i] = formula(t.x[0][i], own[1])
        elif Formula is OfThree:
            t.out[i] = formula(t.x[0][i], own[1], own[2])
        elif Formula is OfFour:
            t.out[i] = formula(t.x[0][i], own[1], own[2], own[3])
    return 0


cdef int _look_up(Tile* tile) except -1 nogil:
    """table[x + start]. A place outside the table gives one of its ends."""
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n if t.table_size else 0):
        t.out[i] = t.table[<Py_ssize_t>smaller(larger(t.x[0][i] + t.x[1][i], 0), t.table_size - 1)]
    return 0


cdef int _look_up_log(Tile* tile) except -1 nogil:
    _look_up(tile)
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n):
        t.out[i] = log_of(widened(t.out[i]))
    return 0


cdef int _require(Tile* tile) except -1 nogil:
    """Raise unless each x is from low to high and, where asked, a whole number >= 0."""
    cdef real x, low = tile.x[1][0], high = tile.x[2][0]
    cdef real rounding = <real>bit(FRACTION_BITS) * tile.x[3][0]
    cdef word outside = 0
    cdef bint is_whole
    cdef Py_ssize_t i
    for i in range(tile.n):
        x = tile.x[0][i]
        is_whole = (x >= rounding) | (x + rounding - rounding == x)
        outside |= not ((x >= low) & (x <= high) & is_whole)
    if outside:
        with gil:
            raise OutsideDomain
    return 0


cdef inline real one_difference(real x, real y) noexcept nogil:
    return x - y


cdef inline real one_squared_gap(real x, real y) noexcept nogil:
    return (x - y) * (x - y)


cdef inline real one_digamma_rise(real x, real gap) noexcept nogil:
    return log_gamma.rise(x, gap).digamma


cdef inline real one_gamma_kl(real shape, real rate, real shape2, real rate2) noexcept nogil:
    return densities.gamma_kl(shape, rate, shape2, rate2, rate2 - rate)


cdef int _difference(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>one_difference)


cdef int _squared_gap(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>one_squared_gap)


cdef int _burg(Tile* tile) except -1 nogil:
    return each(tile, <OfTwo>wide.burg)


cdef int _exp_rest(Tile* tile) except -1 nogil:
    return each(tile, <OfOne>wide.exp_rest)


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
    return each_datum(tile, <OfFour>densities.gamma_logpdf)


cdef int _inverse_gamma_logpdf(Tile* tile) except -1 nogil:
    return each_datum(tile, <OfFour>densities.inverse_gamma_logpdf)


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


look_up = kernel(_look_up, ",->", 1)
look_up_log = kernel(_look_up_log, ",->", 2)
require = kernel(_require, ",,,->0", 0.15)
difference = kernel(_difference, ",->", 0.3)
squared_gap = kernel(_squared_gap, ",->", 0.3)
burg = kernel(_burg, ",->", 1)
exp_rest = kernel(_exp_rest, "->", 1)
stirling = kernel(_stirling, "->", 2)
log_gamma_rest = kernel(_log_gamma_rest, "->", 2)
digamma_rest = kernel(_digamma_rest, "->", 2)
trigamma_excess = kernel(_trigamma_excess, "->", 2)
digamma_rise = kernel(_digamma_rise, ",->", 4)
rest_divergence = kernel(_rest_divergence, ",,->", 5)
gamma_kl = kernel(_gamma_kl, ",,,->", 6)
dirichlet_kl_term = kernel(_dirichlet_kl_term, ",,,,->", 6)
normal_logpdf = kernel(_normal_logpdf, ",,->", 0.5)
normal_kl = kernel(_normal_kl, ",,,->", 1)
log_normal_logpdf = kernel(_log_normal_logpdf, ",,->", 1)
inverse_gaussian_logpdf = kernel(_inverse_gaussian_logpdf, ",,->", 1)
inverse_gaussian_kl = kernel(_inverse_gaussian_kl, ",,,->", 1)
cauchy_logpdf = kernel(_cauchy_logpdf, ",,->", 1)
cauchy_kl = kernel(_cauchy_kl, ",,,->", 1)
exponential_logpdf = kernel(_exponential_logpdf, ",->", 0.5)
gamma_logpdf = kernel(_gamma_logpdf, ",,,->", 2)
inverse_gamma_logpdf = kernel(_inverse_gamma_logpdf, ",,,->", 2)
beta_logpdf = kernel(_beta_logpdf, ",,,->", 3)
wishart_shape_kl = kernel(_wishart_shape_kl, ",,->", 8)
weibull_logpdf = kernel(_weibull_logpdf, ",,->", 2)
weibull_kl = kernel(_weibull_kl, ",,->", 2)
poisson_logpdf = kernel(_poisson_logpdf, ",->", 3)
bernoulli_logpdf = kernel(_bernoulli_logpdf, ",->", 1)
bernoulli_kl = kernel(_bernoulli_kl, ",,->", 2)
binomial_logpdf = kernel(_binomial_logpdf, ",,->", 8)
negative_binomial_logpdf = kernel(_negative_binomial_logpdf, ",,->", 8)
negative_binomial_kl = kernel(_negative_binomial_kl, ",,->", 2)
geometric_logpdf = kernel(_geometric_logpdf, ",->", 1)
versine = kernel(_versine, ",->", 1)
von_mises_logpdf = kernel(_von_mises_logpdf, ",,,->", 1)
