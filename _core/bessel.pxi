# The cumulant C of the von Mises-Fisher family, as a function of the concentration.
#
# exp(C) is a power series for small concentrations, and Debye's uniform expansion otherwise.
# The order is fixed for a call, so each is one polynomial, which comes in the table.

cdef enum:
    BESSEL_TERMS = 7 * 7


cdef struct BesselTable:
    real order
    real reach  # Debye's polynomial is in reach/hypot(order, concentration)
    real limit  # the largest concentration for the series
    real constant
    real[BESSEL_TERMS] series, debye  # highest power first. The series lacks its leading 1.


cdef struct Cumulant:
    real value
    real beyond     # C - concentration
    real length     # C', the length of the mean
    real shortfall  # 1 - C'
    real variance   # C''


cdef inline Cumulant by_series(real kappa, real order, Differences c) noexcept nogil:
    cdef real curve = 0.5 / (order + 1), speed = kappa * curve, inverse = 1 / (1 + c.value)
    cdef real slope = c.slope * inverse, value = log_one_plus(c.value)
    cdef real variance = slope * curve + speed * speed * (2 * c.bend * inverse - slope * slope)
    return Cumulant(value, value - kappa, slope * speed, 1 - slope * speed, variance)


cdef inline Cumulant by_debye(
    real kappa, const BesselTable* table, real radius, real v, Differences c
) noexcept nogil:
    cdef real order = table.order, w = 1 / radius, inverse = 1 / (order + radius)
    cdef real above_order = kappa * (kappa * inverse)
    cdef real above_kappa = order * order / (radius + kappa)
    cdef real common = table.constant + 0.5 * log_of(widened(c.value * c.value * w))
    common -= 0 if order == 0 else order * log_one_plus(0.5 * above_order / order)
    cdef real slope = v * c.slope / c.value, correction = 0.5 + slope, sine = kappa * w
    cdef real bend = slope + 2 * v * v * c.bend / c.value - slope * slope
    return Cumulant(
        above_order + common,
        above_kappa - order + common,
        kappa * inverse - sine * w * correction,
        (order + above_kappa) * inverse + sine * w * correction,
        w * (order * inverse + w * (sine * sine * (2 * correction + bend) - correction)),
    )


cdef inline Cumulant cumulant(real kappa, const BesselTable* table) noexcept nogil:
    cdef real most = larger(larger(kappa, table.order), 1e-300)
    cdef real ratio = smaller(kappa, table.order) / most, radius = most * sqrt(1 + ratio * ratio)
    cdef real small = 1.0 if kappa <= table.limit else 0.0
    cdef real v = kappa * kappa * (0.25 / (table.order + 1)) if small else table.reach / radius
    cdef Differences c = Differences(0, 0, 0)
    cdef int group, i, k
    for group in range(7):  # short enough to be unrolled
        for i in range(7):
            k = 7 * group + i
            c = log_gamma.extend(c, v, v, small * table.series[k] + (1 - small) * table.debye[k])
    cdef Cumulant near = by_series(kappa, table.order, c)
    cdef Cumulant far = by_debye(kappa, table, radius, v, c)
    return Cumulant(
        near.value if small else far.value,
        near.beyond if small else far.beyond,
        near.length if small else far.length,
        near.shortfall if small else far.shortfall,
        near.variance if small else far.variance,
    )


cdef inline int read_bessel_table(const Tile* tile, BesselTable* table) except -1 nogil:
    require_table(tile, sizeof(BesselTable) // sizeof(real))
    memcpy(table, tile.table, sizeof(BesselTable))
    return 0


cdef int _sphere_cumulant(Tile* tile) except -1 nogil:
    cdef BesselTable table
    read_bessel_table(tile, &table)
    cdef real[5][MOST_LANES] out
    cdef Cumulant c
    cdef Py_ssize_t i
    for i in range(tile.n):
        c = cumulant(tile.x[0][i], &table)
        out[0][i], out[1][i], out[2][i] = c.value, c.beyond, c.length
        out[3][i], out[4][i] = c.shortfall, c.variance
    for i in range(5):
        memcpy(tile.out + i * tile.n, out[i], tile.n * sizeof(real))
    return 0


cdef int _sphere_peak(Tile* tile) except -1 nogil:
    """The greatest log-density, from (concentration, the logarithm of the area)."""
    cdef BesselTable table
    read_bessel_table(tile, &table)
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n):
        t.out[i] = -t.x[1][i] - cumulant(t.x[0][i], &table).beyond
    return 0


sphere_cumulant = kernel(_sphere_cumulant, "->5", 2)
sphere_peak = kernel(_sphere_peak, ",->", 7)
