# Whether numbers lie in a domain, asked of a tile while it is in the cache.

cdef struct Limits:
    # As in infogeo._checks
    real low, high
    bint whole
    int power
    real total, slack


cdef inline bint are_within(const real* x, Py_ssize_t n, real low, real high) noexcept nogil:
    cdef word outside = 0
    cdef Py_ssize_t i
    for i in range(n):
        outside |= not ((x[i] >= low) & (x[i] <= high))
    return not outside


cdef inline bint are_whole(const real* x, Py_ssize_t n) noexcept nogil:
    """Of numbers >= 0."""
    cdef real rounding = <real>bit(FRACTION_BITS)
    cdef word outside = 0
    cdef Py_ssize_t i
    for i in range(n):
        outside |= (x[i] < rounding) & (x[i] + rounding - rounding != x[i])
    return not outside


cdef bint obeys(
    const Limits* limits, const real* x, Py_ssize_t n, Py_ssize_t d, real** spare
) noexcept nogil:
    """Of n rows of d. It needs three spare buffers of their size."""
    cdef real* sums = spare[0]
    cdef Py_ssize_t i
    if limits.power == 2:  # which bounds the entries too
        for i in range(n * d):
            sums[i] = x[i] * x[i]
        x = sums
    elif not are_within(x, n * d, limits.low, limits.high):
        return False
    if limits.whole and not are_whole(x, n * d):
        return False
    if not limits.power:
        return True
    sum_rows(x, n, d, sums, spare + 1)
    return are_within(sums, n, limits.total - limits.slack, limits.total + limits.slack)
