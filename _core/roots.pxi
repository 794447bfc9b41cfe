# Legendre inversion that comes down to one unknown: gamma, Wishart and von Mises-Fisher.
# Each equation is written so that its two sides are nearly proportional.

cdef struct Search:
    # For each lane: solve value(x) = target, where value increases and low <= x <= high.
    real[MOST_LANES] target, x, low, high
    real[MOST_LANES] value, elasticity  # d log(value)/d log(x)

ctypedef int (*Equation)(const Tile*, Search*) except -1 nogil


cdef int find_root(const Tile* tile, Equation evaluate, Search* s) except -1 nogil:
    """Newton's method, which bisects instead of leaving the bracket. Failure leaves NaN."""
    cdef real miss, newton, middle
    cdef word pending
    cdef Py_ssize_t i
    for _ in range(100):
        evaluate(tile, s)
        pending = 0
        for i in range(tile.n):
            miss = s.target[i] / s.value[i] - 1
            s.low[i] = s.x[i] if miss > 0 else s.low[i]
            s.high[i] = s.x[i] if miss < 0 else s.high[i]
            newton = s.x[i] + s.x[i] * miss / larger(s.elasticity[i], 1e-9)
            middle = s.x[i] if magnitude(miss) < 1e-9 else sqrt(s.low[i]) * sqrt(s.high[i])
            s.x[i] = newton if (newton >= s.low[i]) & (newton <= s.high[i]) else middle
            pending |= magnitude(miss) >= 1e-9
        if not pending:
            return 0
    for i in range(tile.n):
        s.x[i] = s.x[i] if magnitude(s.target[i] / s.value[i] - 1) < 1e-9 else NAN
    return 0


cdef int wishart_spread(const Tile* tile, Search* s) except -1 nogil:
    """log det(E X) - E log det(X), as a function of 1/least, the smallest of the shapes."""
    cdef Py_ssize_t i, j, size = <Py_ssize_t>tile.x[1][0]
    cdef real least, shape, lag
    fill(s.value, tile.n, 0)
    fill(s.elasticity, tile.n, 0)
    for j in range(size):
        lag = 0.5 * (size - 1 - j)
        for i in range(tile.n):
            least = 1 / s.x[i]
            shape = least + 0.5 * j
            s.value[i] += log_one_plus(lag / shape) - log_gamma.rest_slope(shape)
            s.elasticity[i] += (log_gamma.excess(shape) + lag / (shape + lag)) * (least / shape)
    for i in range(tile.n):
        s.elasticity[i] /= s.value[i]
    return 0


cdef int _wishart_least_shape(Tile* tile) except -1 nogil:
    """From (spread, size of the matrix). With a size of 1, that is the shape of a gamma."""
    cdef Search s
    cdef real spread, terms = 0.5 * tile.x[1][0] * (tile.x[1][0] + 1)
    cdef Py_ssize_t i
    for i in range(tile.n):
        spread = tile.x[0][i] if tile.x[0][i] > 0 else NAN
        s.target[i], s.low[i], s.high[i] = spread, 0.5 * spread / terms, 4 * spread
        s.x[i] = spread / terms * (1 + 3 / (3 + 2 * spread))
    find_root(tile, wishart_spread, &s)
    for i in range(tile.n):
        tile.out[i] = 1 / s.x[i]
    return 0


cdef int sphere_odds(const Tile* tile, Search* s) except -1 nogil:
    """The length of the mean over its shortfall from 1."""
    cdef BesselTable table
    read_bessel_table(tile, &table)
    cdef Cumulant c
    cdef Py_ssize_t i
    for i in range(tile.n):
        c = cumulant(s.x[i], &table)
        s.value[i] = c.length / c.shortfall
        s.elasticity[i] = 1 if s.x[i] > 1e100 else s.x[i] * c.variance / (c.length * c.shortfall)
    return 0


cdef int _sphere_concentration(Tile* tile) except -1 nogil:
    """From (length, 1 - length, dimension)."""
    cdef Search s
    cdef real length
    cdef Py_ssize_t i
    for i in range(tile.n):
        length = tile.x[0][i]
        s.target[i] = length / tile.x[1][i] if tile.x[1][i] > 0 else NAN
        s.x[i] = s.target[i] * (tile.x[2][i] - length * length) / (1 + length)  # within 7%
        s.low[i], s.high[i] = 0.5 * s.x[i], 2 * s.x[i]
    find_root(tile, sphere_odds, &s)
    memcpy(tile.out, s.x, tile.n * sizeof(real))
    return 0


wishart_least_shape = kernel(_wishart_least_shape, ",->", 15)
sphere_concentration = kernel(_sphere_concentration, ",,->", 40)
