# Cholesky factors of small matrices, and solving with them. LAPACK takes them one at a time.

cdef inline void subtract_product(real* out, const real* x, const real* y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] -= x[i] * y[i]


cdef void factorise(const real* a, Py_ssize_t d, Py_ssize_t n, real least, real* root) noexcept nogil:
    """The lower factors. A pivot of at most `least` times its diagonal entry turns into NaN."""
    cdef Py_ssize_t row, column, k, i
    cdef real* entry
    for row in range(d):
        memcpy(root + row * d * n, a + row * d * n, (row + 1) * n * sizeof(real))
        fill(root + (row * d + row + 1) * n, (d - row - 1) * n, 0)
        for column in range(row + 1):
            entry = root + (row * d + column) * n
            for k in range(column):
                subtract_product(entry, root + (row * d + k) * n, root + (column * d + k) * n, n)
            if column < row:
                for i in range(n):
                    entry[i] /= root[column * (d + 1) * n + i]
            else:
                for i in range(n):
                    entry[i] = sqrt(entry[i]) if entry[i] > least * a[row * (d + 1) * n + i] else NAN


cdef void substitute(
    const real* root, Py_ssize_t d, Py_ssize_t m, Py_ssize_t n, bint transposed, real* b
) noexcept nogil:
    """Overwrite the d by m matrices b with root⁻¹ b, or with root⁻ᵀ b."""
    cdef Py_ssize_t step, row, column, k, i
    cdef real* entry
    for step in range(d):
        row = d - 1 - step if transposed else step
        for column in range(m):
            entry = b + (row * m + column) * n
            if transposed:
                for k in range(row + 1, d):
                    subtract_product(entry, root + (k * d + row) * n, b + (k * m + column) * n, n)
            else:
                for k in range(row):
                    subtract_product(entry, root + (row * d + k) * n, b + (k * m + column) * n, n)
            for i in range(n):
                entry[i] /= root[row * (d + 1) * n + i]


cdef int _cholesky(Tile* t) except -1 nogil:
    factorise(t.x[0], t.d, t.n, 0, t.out)
    return 0


cdef inline int solve_tile(Tile* t, bint twice) noexcept nogil:
    memcpy(t.out, t.x[1], t.d * t.m * t.n * sizeof(real))
    substitute(t.x[0], t.d, t.m, t.n, False, t.out)
    if twice:
        substitute(t.x[0], t.d, t.m, t.n, True, t.out)
    return 0


cdef int _whiten(Tile* t) except -1 nogil:
    return solve_tile(t, False)


cdef int _solve(Tile* t) except -1 nogil:
    return solve_tile(t, True)


cdef int _whitened_distance(Tile* tile) except -1 nogil:
    cdef Tile t = tile[0]
    cdef Py_ssize_t i, j
    for i in range(t.d * t.m * t.n):
        t.scratch[i] = t.x[1][i] - t.x[2][i]
    substitute(t.x[0], t.d, t.m, t.n, False, t.scratch)
    fill(t.out, t.n, 0)
    for j in range(t.d * t.m):
        for i in range(t.n):
            t.out[i] += t.scratch[j * t.n + i] * t.scratch[j * t.n + i]
    return 0


cholesky = kernel(_cholesky, "dd->dd", 2)
whiten = kernel(_whiten, "dd,dm->dm", 2)
solve = kernel(_solve, "dd,dm->dm", 2)
whitened_distance = kernel(_whitened_distance, "dd,dm,dm->", 1, scratch="dm")
