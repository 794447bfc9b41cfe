# Sums along each row of a tile, and weighted sums across the rows.

cdef enum:
    GROUP = 8  # terms that `even_moments` adds plainly, before they join a compensated sum
    SPAN = 512  # columns that it takes at a time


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


cdef struct Gaps:
    # For some columns: the sums of x - about and of its square, each with what rounding has lost
    real[SPAN] about
    real[4][SPAN] sums


cdef inline void add_carefully(const real* terms, Py_ssize_t n, real* restrict sums) noexcept nogil:
    """Kahan's summation."""
    cdef real term, before
    cdef Py_ssize_t i
    for i in range(n):
        term, before = terms[i] + sums[SPAN + i], sums[i]
        sums[i] = before + term
        sums[SPAN + i] = term - (sums[i] - before)


cdef inline void add_lanes(
    Gaps* own, const real* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    cdef real[LANES] gaps, squares
    cdef Py_ssize_t i, _row
    for i in range(LANES):
        gaps[i] = squares[i] = 0
    for _row in range(rows):
        stay_in_registers(x + first + GROUP * stride)
        for i in range(n):
            gaps[i] += x[first + i] - own.about[first + i]
            squares[i] += one_squared_gap(x[first + i], own.about[first + i])
        x += stride
    add_carefully(gaps, n, &own.sums[0][first])
    add_carefully(squares, n, &own.sums[2][first])


cdef void add_gaps(
    Gaps* own, const real* x, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t part, group, whole = width - width % LANES
    while rows > 0:
        group = min(rows, GROUP)
        for part in range(width // LANES):  # a constant length stays in registers
            add_lanes(own, x, group, stride, part * LANES, LANES)
        if whole < width:
            add_lanes(own, x, group, stride, whole, width - whole)
        x, rows = x + group * stride, rows - group


cdef bint find_moments(
    const real* x, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t d, real* restrict means,
    real* restrict variances,
) noexcept nogil:
    """About a guess from a few rows; and again about the mean, if the guess was too far."""
    cdef Gaps own
    cdef Py_ssize_t abreast = LANES if stride < 2 * LANES < n else 1  # rows, to fill the vectors
    cdef Py_ssize_t i, half, _attempt, width = abreast * d, tiles = n // abreast
    cdef Py_ssize_t every = tiles // 32 | 1, rows = tiles // every * abreast
    cdef real step, square
    cdef int64_t is_far
    memcpy(own.about, x, d * sizeof(real))
    for _attempt in range(3):
        for i in range(d, width):
            own.about[i] = own.about[i - d]
        for i in range(4):
            fill(own.sums[i], width, 0)
        add_gaps(&own, x, rows // abreast, every * abreast * stride, width)
        if rows % abreast:
            add_gaps(&own, x + tiles * width, 1, 0, rows % abreast * d)
        half, is_far = width, rows < n
        while half > d:
            half //= 2
            add_multiple(own.sums[0], 1, own.sums[0] + half, half)
            add_multiple(own.sums[2], 1, own.sums[2] + half, half)
        for i in range(d):
            step, square = own.sums[0][i] / rows, own.sums[2][i] / rows
            means[i], variances[i] = own.about[i] + step, square - step * step
            is_far |= (2 * fabs(step) > fabs(means[i])) & (own.about[i] != 0)
            is_far |= (2 * step * step > square) | (not square < INFINITY)
            # To take off a small mean would round as much as it saves.
            own.about[i] = 0 if 4 * means[i] * means[i] < variances[i] else means[i]
        if not is_far:
            return True
        every, rows = 1, n
    return False


def even_moments(const real[:, ::1] x):
    """The means and the variances of the columns; or None, if squares are out of range."""
    cdef Py_ssize_t first = 0, n = x.shape[0], d = x.shape[1]
    require_shapes(n > 0)
    cdef ndarray result = np.empty((2, d))
    cdef real* out = <real*>PyArray_DATA(result)
    with nogil:
        while first < d and find_moments(
            &x[0, first], n, d, min(d - first, SPAN), out + first, out + d + first
        ):
            first += SPAN
    return None if first < d else result
