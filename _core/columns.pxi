# Maxima and softmax down the columns of a table, so that every loop runs along its rows.

cdef enum:
    COLUMNS = 256  # at a time
    FAINT = -600   # a smaller logarithm counts as -inf: subnormals are slow to multiply


cdef int require_shapes(bint match) except -1:
    if not match:
        raise ValueError("The shapes do not match.")
    return 0


cdef inline void find_best(
    const real* table, Py_ssize_t k, Py_ssize_t stride, Py_ssize_t n, real* top, int64_t* best
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        top[i], best[i] = -INFINITY, 0
    for j in range(k):
        for i in range(n):
            best[i] = j if table[j * stride + i] > top[i] else best[i]
            top[i] = larger(table[j * stride + i], top[i])


cdef void soften(
    real* table, Py_ssize_t k, Py_ssize_t stride, Py_ssize_t n, const real* weights, real* top
) noexcept nogil:
    cdef real[COLUMNS] total
    cdef real* row
    cdef real gap
    cdef Py_ssize_t i, j
    fill(total, n, 0)
    for j in range(k):
        row = table + j * stride
        for i in range(n):
            gap = row[i] - top[i]
            row[i] = decay(larger(gap, FAINT)) if gap > FAINT else 0
            total[i] += row[i]
    for i in range(n):
        top[i] += log_of(widened(total[i]))
        total[i] = weights[i] / larger(total[i], 1)
    for j in range(k):
        for i in range(n):
            table[j * stride + i] *= total[i]
