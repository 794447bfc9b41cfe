# One pass over many rows, for tilting a large finite set.

cdef enum:
    NARROW = 16       # fewer columns cannot fill the vectors, so they are transposed
    NARROW_ROWS = 128
    WIDE_ROWS = 32    # rows are used twice, while they are in the first-level cache


cdef struct Four:
    # Wide rows go four at a time, to share the loads and stores of what is kept for each column.
    const real* a
    const real* b
    const real* c
    const real* e


cdef inline Four four_rows(const real* first, Py_ssize_t left, Py_ssize_t d) noexcept nogil:
    """If fewer are left, the last is repeated."""
    cdef const real* last = first + (left - 1) * d
    return Four(first, min(first + d, last), min(first + 2 * d, last), min(first + 3 * d, last))


cdef inline void score_wide_rows(
    const real* rows, Py_ssize_t n, Py_ssize_t d, const real* theta, Stream* ahead, real* out
) noexcept nogil:
    cdef real[WIDE_ROWS * VECTOR] lanes, halves
    cdef real[VECTOR] last, a, b, c, e
    cdef Py_ssize_t i, j, row = 0, end = d - VECTOR
    cdef Four x
    for i in range(VECTOR):  # the last vector overlaps the one before
        last[i] = theta[end + i] if end + i >= (d - 1) // VECTOR * VECTOR else 0
    while row < n:
        x, j = four_rows(rows + row * d, n - row, d), 0
        for i in range(VECTOR):
            a[i], b[i] = last[i] * x.a[end + i], last[i] * x.b[end + i]
            c[i], e[i] = last[i] * x.c[end + i], last[i] * x.e[end + i]
        while j < end:
            prefetch(ahead, 2 * VECTOR)
            for i in range(VECTOR):
                a[i] += theta[j + i] * x.a[j + i]
                b[i] += theta[j + i] * x.b[j + i]
                c[i] += theta[j + i] * x.c[j + i]
                e[i] += theta[j + i] * x.e[j + i]
            j += VECTOR
        for i in range(VECTOR):
            lanes[row * VECTOR + i], lanes[(row + 1) * VECTOR + i] = a[i], b[i]
            lanes[(row + 2) * VECTOR + i], lanes[(row + 3) * VECTOR + i] = c[i], e[i]
        row += 4
    add_neighbours(lanes, 4 * n, 2, halves)
    add_neighbours(halves, 2 * n, 2, lanes)
    add_neighbours(lanes, n, 2, out)


cdef inline void score_rows(
    const real* rows, Py_ssize_t n, Py_ssize_t d, const real* theta, Stream* ahead, real* columns,
    real* out,
) noexcept nogil:
    """rows @ theta. Narrow rows are left in `columns`."""
    cdef Py_ssize_t j
    if d >= NARROW:
        score_wide_rows(rows, n, d, theta, ahead, out)
        return
    transpose(rows, n, d, 1, columns)
    fill(out, n, 0)
    for j in range(d):
        add_multiple(out, theta[j], columns + j * n, n)


cdef inline void add_rows(
    const real* rows, Py_ssize_t n, Py_ssize_t d, const real* masses, Stream* ahead,
    const real* columns, real* restrict out,
) noexcept nogil:
    """Add masses @ rows, after `score_rows`. Three zeros follow the masses."""
    cdef Py_ssize_t j, row = 0
    cdef real a, b, c, e
    cdef Four x
    if d < NARROW:
        for j in range(d):
            prefetch(ahead, n)
            out[j] += dot_product(masses, columns + j * n, n)
        return
    while row < n:
        x = four_rows(rows + row * d, n - row, d)
        a, b, c, e = masses[row], masses[row + 1], masses[row + 2], masses[row + 3]
        prefetch(ahead, 4 * d - (d - 1) // VECTOR * 2 * VECTOR)
        for j in range(d):
            out[j] += (a * x.a[j] + b * x.b[j]) + (c * x.c[j] + e * x.e[j])
        row += 4


def tilted_sums(
    const real[:, ::1] rows, const real[::1] theta, const real[::1] log_base, real[::1] logs
):
    """Fill logs with rows @ theta + log_base. Returns their log-sum-exp, and the tilted mean."""
    cdef Py_ssize_t i, n, first = 0, count = rows.shape[0], d = rows.shape[1]
    require_shapes(d == theta.shape[0] > 0 and count == log_base.shape[0] == logs.shape[0])
    cdef ndarray result = np.zeros(d)
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real[NARROW_ROWS + 3] masses
    cdef real[NARROW_ROWS * NARROW] columns
    cdef real shrink, highest, top = -INFINITY, total = 0
    cdef real* own
    cdef Stream ahead
    with nogil:
        while first < count:
            n, own = min(count - first, NARROW_ROWS if d < NARROW else WIDE_ROWS), &logs[first]
            ahead = Stream(<size_t>(&rows[first, 0] + n * d), sizeof(real))
            score_rows(&rows[first, 0], n, d, &theta[0], &ahead, columns, own)
            for i in range(n):
                own[i] += log_base[first + i]
            highest = row_max(own, n)
            if highest > top:
                shrink, top = decay(top - highest), highest
                total *= shrink
                for i in range(d):
                    sums[i] *= shrink
            for i in range(n):
                masses[i] = decay(own[i] - top)
            total += row_sum(masses, n)
            fill(masses + n, 3, 0)
            add_rows(&rows[first, 0], n, d, masses, &ahead, columns, sums)
            first += n
    return top + np.log(total), result / total


cdef void stretch(
    Four x, Py_ssize_t d, real* restrict low, real* restrict high, real* restrict poison
) noexcept nogil:
    cdef Py_ssize_t j
    cdef real a, b, c, e
    for j in range(d):
        a, b, c, e = x.a[j], x.b[j], x.c[j], x.e[j]
        low[j] = smaller(smaller(smaller(a, b), smaller(c, e)), low[j])
        high[j] = larger(larger(larger(a, b), larger(c, e)), high[j])
        poison[j] += a * 0 * b * c * e


def column_extremes(const real[:, ::1] rows):
    """The least and the greatest of each column. They are not finite if any entry is not."""
    cdef Py_ssize_t row = 0, d = rows.shape[1], whole = rows.shape[0] // NARROW * NARROW
    if 0 < d < NARROW and whole > 1000:  # several rows go side by side
        found = column_extremes(np.reshape(rows[:whole], (-1, NARROW * d)))
        return column_extremes(np.vstack([np.reshape(found, (-1, d)), rows[whole:]]))
    cdef ndarray result = np.tile([[INFINITY], [-INFINITY], [0]], d)
    cdef real* low = <real*>PyArray_DATA(result)
    cdef Stream ahead
    with nogil:
        while row < (rows.shape[0] if d else 0):
            ahead = Stream(<size_t>&rows[row, 0] + 8192, sizeof(real) * (d >= 8))
            prefetch(&ahead, 4 * d)
            stretch(four_rows(&rows[row, 0], rows.shape[0] - row, d), d, low, low + d, low + 2 * d)
            row += 4
    return result[0] + result[2], result[1]
