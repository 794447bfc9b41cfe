# One pass over many rows, for tilting a large finite set.

cdef enum:
    ROWS_AT_ONCE = 32  # they are used twice, while they are in the first-level cache


def tilted_sums(
    const real[:, ::1] rows, const real[::1] theta, const real[::1] log_base, real[::1] logs
):
    """Fill logs with rows @ theta + log_base. Returns their log-sum-exp, and the tilted mean."""
    cdef Py_ssize_t i, j, n, first = 0, count = rows.shape[0], d = rows.shape[1]
    if not (d == theta.shape[0] > 0 and count == log_base.shape[0] == logs.shape[0]):
        raise ValueError("The shapes do not match.")
    cdef ndarray result = np.zeros(d)
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real[ROWS_AT_ONCE] masses
    cdef real shrink, top = -INFINITY, total = 0
    cdef const real* row
    cdef Stream ahead
    with nogil:
        while first < count:
            n = min(count - first, ROWS_AT_ONCE)
            for i in range(first, first + n):
                logs[i] = dot_product(&rows[i, 0], &theta[0], d) + log_base[i]
            if row_max(&logs[first], n) > top:
                shrink = decay(top - row_max(&logs[first], n))
                top, total = row_max(&logs[first], n), total * shrink
                for j in range(d):
                    sums[j] *= shrink
            for i in range(n):
                masses[i] = decay(logs[first + i] - top)
            ahead = Stream(<size_t>&rows[first, 0] + n * d * sizeof(real), sizeof(real))
            for i in range(n):
                prefetch(&ahead, d)
                row, total = &rows[first + i, 0], total + masses[i]
                for j in range(d):
                    sums[j] += masses[i] * row[j]
            first += n
    return top + np.log(total), result / total


def column_extremes(const real[:, ::1] rows):
    """The least and the greatest of each column. They are not finite if any entry is not."""
    cdef Py_ssize_t i, j, d = rows.shape[1]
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
