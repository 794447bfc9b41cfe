# Entropies that have no closed form.

from libc.math cimport exp


cdef int _poisson_entropy(Tile* tile) except -1 nogil:
    """A sum over the counts; or, from a rate of 32, the table's series in 1/rate."""
    cdef Tile t = tile[0]
    cdef real[MOST_LANES] small, mass, inverse, series
    cdef real count = 0, large, coefficient
    cdef word pending = 1
    cdef Py_ssize_t i, k
    for i in range(t.n):
        small[i] = t.x[0][i] if t.x[0][i] < 32 else 0
        mass[i] = exp(-small[i])  # every mass inherits its error, and `decay` has more
    for i in range(t.n):
        t.out[i], inverse[i], series[i] = mass[i] * small[i], 1 / larger(t.x[0][i], 32), 0
    while pending:
        count, pending = count + 1, 0
        for i in range(t.n):
            mass[i] = mass[i] * small[i] / count if mass[i] > 1e-19 else 0
            t.out[i] -= mass[i] * log_of(widened(larger(mass[i], 5e-324)))
            pending |= mass[i] > 0
    for k in range(t.table_size):
        coefficient = t.table[k]
        for i in range(t.n):
            series[i] = (series[i] + coefficient) * inverse[i]
    for i in range(t.n):
        large = 0.5 * log_of(widened(t.x[0][i])) + (0.5 + wide.HALF_LOG_TWO_PI() - series[i])
        t.out[i] = t.out[i] if t.x[0][i] < 32 else large
    return 0


poisson_entropy = kernel(_poisson_entropy, "->", 40)
