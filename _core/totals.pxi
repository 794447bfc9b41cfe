# Sums along each row of a tile, and weighted sums across the rows.

cdef enum:
    # Of `even_moments`: a sum gathers so many terms, and then joins one of the next level.
    GROUP = 8
    LEVELS = 5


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


cdef inline void add_gaps(
    const real* x, const real* about, Py_ssize_t n, Py_ssize_t rows, Py_ssize_t width, real* sums
) noexcept nogil:
    """Of n <= LANES columns: to their sums, and to those of their squares a width later."""
    cdef real[LANES] gaps, squares
    cdef Py_ssize_t i, row
    for i in range(LANES):
        gaps[i] = squares[i] = 0
    for row in range(rows):
        stay_in_registers(x + (row + GROUP) * width)
        for i in range(n):
            gaps[i] += x[row * width + i] - about[i]
            squares[i] += one_squared_gap(x[row * width + i], about[i])
    add_multiple(sums, 1, gaps, n)
    add_multiple(sums + width, 1, squares, n)


cdef void add_group(
    const real* x, const real* about, Py_ssize_t rows, Py_ssize_t width, real* sums
) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first + LANES <= width:  # a constant length stays in registers
        add_gaps(x + first, about + first, LANES, rows, width, sums + first)
        first += LANES
    if first < width:
        add_gaps(x + first, about + first, width - first, rows, width, sums + first)


def even_moments(const real[::1] x, const real[::1] about):
    """The means of row - about and of its square, in one pass over flat rows of its length."""
    cdef Py_ssize_t i, group, left, d = about.shape[0], size = x.shape[0]
    require_shapes(0 < d <= size and size % d == 0)
    cdef Py_ssize_t width = d * (2 * LANES if d < 2 * LANES else 1), tiles = size // width
    cdef ndarray memory = np.zeros((LEVELS + 1, 2, width))
    cdef real* sums = <real*>PyArray_DATA(memory)
    cdef real* repeated = sums + 2 * LEVELS * width
    cdef real* last = repeated + width  # the rows that fill no tile, and then ones with no gap
    cdef real* level
    with nogil:
        for i in range(width):
            repeated[i] = last[i] = about[i % d]
        memcpy(last, &x[0] + tiles * width, (size - tiles * width) * sizeof(real))
        add_group(last, repeated, 1, width, sums)
        for group in range((tiles + GROUP - 1) // GROUP):
            i = group * GROUP
            add_group(&x[i * width], repeated, min(tiles - i, GROUP), width, sums)
            left, level = group + 1, sums
            while left % GROUP == 0 and level + 2 * width < repeated:
                add_multiple(level + 2 * width, 1, level, 2 * width)
                fill(level, 2 * width, 0)
                left, level = left // GROUP, level + 2 * width
    result = np.empty((2, d))
    for i in range(2):
        fold(memory[:LEVELS, i].copy(), result[i])
    return result / (size // d)
