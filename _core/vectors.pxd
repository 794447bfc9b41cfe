# Small loops over contiguous memory, written so that they vectorise without reassociation.

from floats cimport larger
from precision cimport real

cdef enum:
    LANES = 128 // sizeof(real)
    # Values are added in `real` at most this many at a time; longer sums are kept in double.
    RUN = 32


cdef inline void fill(real* out, Py_ssize_t n, real value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = value


cdef inline real _join(real x, real y, bint maximum) noexcept nogil:
    return larger(x, y) if maximum else x + y


cdef inline real _fold(const real* x, Py_ssize_t n, bint maximum) noexcept nogil:
    """The sum or the maximum of n >= 1 values."""
    cdef real[LANES] lanes
    cdef Py_ssize_t i, lane, done = 1
    cdef real total = x[0]
    if n >= LANES:
        for lane in range(LANES):
            lanes[lane] = x[lane]
        for i in range(1, n // LANES):
            for lane in range(LANES):
                lanes[lane] = _join(lanes[lane], x[i * LANES + lane], maximum)
        for lane in range(LANES // 2):
            lanes[lane] = _join(lanes[lane], lanes[lane + LANES // 2], maximum)
        for lane in range(LANES // 4):
            lanes[lane] = _join(lanes[lane], lanes[lane + LANES // 4], maximum)
        for lane in range(LANES // 8):
            lanes[lane] = _join(lanes[lane], lanes[lane + LANES // 8], maximum)
        total = lanes[0]
        for lane in range(1, LANES // 8):
            total = _join(total, lanes[lane], maximum)
        done = n - n % LANES
    for i in range(done, n):
        total = _join(total, x[i], maximum)
    return total


cdef inline real row_max(const real* x, Py_ssize_t n) noexcept nogil:
    return _fold(x, n, True)


cdef inline double row_sum(const real* x, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    while n > 0:
        total += _fold(x, min(n, RUN * LANES), False)
        x, n = x + RUN * LANES, n - RUN * LANES
    return total
