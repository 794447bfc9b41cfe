# Sums along each row of a tile, and weighted sums across the rows.

cdef void sum_rows(
    const real* x, Py_ssize_t n, Py_ssize_t d, real* out, real** spare
) noexcept nogil:
    cdef Py_ssize_t i
    if d < 2 * LANES:
        sum_short_rows(x, n, d, out, spare[0], spare[1])
    else:
        for i in range(n):
            out[i] = row_sum(x + i * d, d)


cdef inline void add_strip(
    const real* x, const real* shares, Py_ssize_t n, real* restrict sums
) noexcept nogil:
    cdef real term
    cdef Py_ssize_t i
    for i in range(n):
        term = shares[i] * x[i]  # apart, because a load under a condition is slow
        sums[i] += 0 if shares[i] == 0 else term


cdef inline void add_shares(
    const real* x, const real* shares, Py_ssize_t n, real* sums, Stream ahead
) noexcept nogil:
    cdef Py_ssize_t start = 0
    while start + 64 <= n:  # a constant length unrolls
        prefetch(&ahead, 64)
        add_strip(x + start, shares + start, 64, sums + start)
        start += 64
    add_strip(x + start, shares + start, n - start, sums + start)


cdef void fold(ndarray rows, ndarray result) noexcept:
    """Sum flat rows of the result's size, by halves, so that rounding does not pile up."""
    cdef real* x = <real*>PyArray_DATA(rows)
    cdef Py_ssize_t i, half, size = PyArray_SIZE(result), left = PyArray_SIZE(rows)
    while left > size:
        half = left // size // 2 * size
        left -= half
        for i in range(half):
            x[i] += x[left + i]
    for i in range(size):
        (<real*>PyArray_DATA(result))[i] = x[i] if left else 0
