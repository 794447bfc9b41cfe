# One pass over many rows, for tilting a large finite set.

cdef enum:
    NARROW = 16       # fewer columns cannot fill the vectors, so they are transposed
    NARROW_ROWS = 128
    WIDE_ROWS = 32    # rows are used twice, while they are in the first-level cache


cdef inline void score_rows(
    const real* rows, Py_ssize_t n, Py_ssize_t d, const real* theta, real* columns, real* out
) noexcept nogil:
    """rows @ theta. Narrow rows are left in `columns`."""
    cdef Py_ssize_t i, j
    if d >= NARROW:
        for i in range(n):
            out[i] = dot_product(rows + i * d, theta, d)
        return
    transpose(rows, n, d, 1, columns)
    fill(out, n, 0)
    for j in range(d):
        for i in range(n):
            out[i] += theta[j] * columns[j * n + i]


cdef inline void add_rows(
    const real* rows, Py_ssize_t n, Py_ssize_t d, const real* masses, const real* columns, real* out
) noexcept nogil:
    """Add masses @ rows, after `score_rows`, and ask for the rows that come next."""
    cdef Py_ssize_t i, j
    cdef Stream ahead = Stream(<size_t>(rows + n * d), sizeof(real))
    if d < NARROW:
        for j in range(d):
            prefetch(&ahead, n)
            out[j] += dot_product(masses, columns + j * n, n)
        return
    for i in range(n):
        prefetch(&ahead, d)
        for j in range(d):
            out[j] += masses[i] * rows[i * d + j]


def tilted_sums(
    const real[:, ::1] rows, const real[::1] theta, const real[::1] log_base, real[::1] logs
):
    """Fill logs with rows @ theta + log_base. Returns their log-sum-exp, and the tilted mean."""
    cdef Py_ssize_t i, n, first = 0, count = rows.shape[0], d = rows.shape[1]
    require_shapes(d == theta.shape[0] > 0 and count == log_base.shape[0] == logs.shape[0])
    cdef ndarray result = np.zeros(d)
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real[NARROW_ROWS] masses
    cdef real[NARROW_ROWS * NARROW] columns
    cdef real shrink, highest, top = -INFINITY, total = 0
    cdef real* own
    with nogil:
        while first < count:
            n, own = min(count - first, NARROW_ROWS if d < NARROW else WIDE_ROWS), &logs[first]
            score_rows(&rows[first, 0], n, d, &theta[0], columns, own)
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
            add_rows(&rows[first, 0], n, d, masses, columns, sums)
            first += n
    return top + np.log(total), result / total


def column_extremes(const real[:, ::1] rows):
    """The least and the greatest of each column. They are not finite if any entry is not."""
    cdef Py_ssize_t i, j, d = rows.shape[1], whole = rows.shape[0] // NARROW * NARROW
    if 0 < d < NARROW and whole > 1000:  # several rows go side by side
        found = column_extremes(np.reshape(rows[:whole], (-1, NARROW * d)))
        return column_extremes(np.vstack([np.reshape(found, (-1, d)), rows[whole:]]))
    cdef ndarray result = np.tile([[INFINITY], [-INFINITY], [0]], d)
    cdef real* low = <real*>PyArray_DATA(result)
    cdef real* high = low + d
    cdef real* poison = high + d
    cdef const real* row
    cdef Stream ahead
    with nogil:
        for i in range(rows.shape[0] if d else 0):
            row = &rows[i, 0]
            ahead = Stream(<size_t>row + 8192, sizeof(real) * (d >= 8))
            prefetch(&ahead, d)
            for j in range(d):
                low[j], high[j] = smaller(row[j], low[j]), larger(row[j], high[j])
                poison[j] += row[j] - row[j]
    return result[0] + result[2], result[1]
