# Cholesky factors of small matrices, and solving with them. LAPACK takes them one at a time.

cdef enum:
    ALONE = 100  # entries of a matrix, from which transposing a tile costs more than it gains


cdef inline void subtract_product(
    real* out, const real* x, const real* y, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] -= x[i] * y[i]


cdef void factorise(
    const real* a, Py_ssize_t d, Py_ssize_t n, real least, real* root
) noexcept nogil:
    """The lower factors. A pivot of at most `least` times its diagonal entry turns into NaN."""
    cdef Py_ssize_t row, column, k, i
    cdef real* entry
    cdef real floor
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
                    floor = least * a[row * (d + 1) * n + i]
                    entry[i] = sqrt(entry[i]) if entry[i] > floor else NAN


cdef inline Py_ssize_t place(
    Py_ssize_t d, Py_ssize_t row, Py_ssize_t column, bint transposed
) noexcept nogil:
    return column * d + row if transposed else row * d + column


cdef void substitute(
    const real* root, Py_ssize_t d, Py_ssize_t m, Py_ssize_t n, bint transposed, real* b
) noexcept nogil:
    """Overwrite the d by m matrices b with root⁻¹ b, or with root⁻ᵀ b."""
    cdef Py_ssize_t step, row, first, column, k, i
    cdef real* entry
    cdef const real* factors
    if n == 1:
        substitute_one(root, d, m, transposed, b)
        return
    for step in range(d):
        row = d - 1 - step if transposed else step
        first = row + 1 if transposed else 0  # of the rows that are solved
        for column in range(m):
            entry = b + (row * m + column) * n
            for k in range(first, first + step):
                factors = root + place(d, row, k, transposed) * n
                subtract_product(entry, factors, b + (k * m + column) * n, n)
            for i in range(n):
                entry[i] /= root[row * (d + 1) * n + i]


cdef inline void substitute_columns(
    const real* root, Py_ssize_t d, Py_ssize_t m, bint transposed, real* b, Py_ssize_t count
) noexcept nogil:
    """With one root. A constant count of columns stays in registers."""
    cdef real[WIDE] left
    cdef Py_ssize_t step, row, first, k, i
    cdef real factor
    for step in range(d):
        row = d - 1 - step if transposed else step
        first = row + 1 if transposed else 0  # of the rows that are solved
        for i in range(count):
            left[i] = b[row * m + i]
        for k in range(first, first + step):
            factor = root[place(d, row, k, transposed)]
            for i in range(count):
                left[i] -= factor * b[k * m + i]
        factor = 1 / root[row * (d + 1)]
        for i in range(count):
            b[row * m + i] = left[i] * factor


cdef void substitute_one(
    const real* root, Py_ssize_t d, Py_ssize_t m, bint transposed, real* b
) noexcept nogil:
    cdef Py_ssize_t done = 0
    while done < m:
        if done + WIDE <= m:
            substitute_columns(root, d, m, transposed, b + done, WIDE)
            done += WIDE
        elif done + VECTOR <= m:
            substitute_columns(root, d, m, transposed, b + done, VECTOR)
            done += VECTOR
        elif m > 1 or transposed:
            substitute_columns(root, d, m, transposed, b + done, m - done)
            done = m
        else:
            substitute_vector(root, d, b)
            done = m


cdef inline void substitute_vector(const real* root, Py_ssize_t d, real* b) noexcept nogil:
    """A few rows at a time, so that their sums do not wait for each other."""
    cdef real[VECTOR] left
    cdef Py_ssize_t rows, k, i, first = 0
    while first < d:
        rows = min(d - first, VECTOR)
        for i in range(VECTOR):
            left[i] = b[first + min(i, rows - 1)]
        for k in range(first):
            for i in range(VECTOR):
                left[i] -= root[(first + min(i, rows - 1)) * d + k] * b[k]
        for k in range(rows):
            b[first + k] = left[k] * (1 / root[(first + k) * (d + 1)])
            for i in range(k + 1, rows):
                left[i] -= root[(first + i) * d + first + k] * b[first + k]
        first += rows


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


cdef inline void subtract(const real* x, const real* y, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] - y[i]


cdef inline void sum_squares(real* x, Py_ssize_t size, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t i, j
    if n == 1:
        for j in range(size):
            x[j] *= x[j]
        out[0] = row_sum(x, size)
    else:
        fill(out, n, 0)
        for j in range(size):
            for i in range(n):
                out[i] += x[j * n + i] * x[j * n + i]
    for i in range(n):  # an entry that has overflowed makes NaN of those after it
        out[i] = smaller(out[i], INFINITY)


cdef int _whitened_distance(Tile* t) except -1 nogil:
    subtract(t.x[1], t.x[2], t.d * t.m * t.n, t.scratch)
    substitute(t.x[0], t.d, t.m, t.n, False, t.scratch)
    sum_squares(t.scratch, t.d * t.m, t.n, t.out)
    return 0


cdef int _distance_by_one_root(Tile* t) except -1 nogil:
    """The same for vectors, with the root in the table."""
    require_table(t, t.d * t.d)
    subtract(t.x[0], t.x[1], t.d * t.n, t.scratch)
    substitute_one(t.table, t.d, t.n, False, t.scratch)
    sum_squares(t.scratch, t.d, t.n, t.out)
    return 0


cholesky = kernel(_cholesky, "dd->dd", 2)
whiten = kernel(_whiten, "dd,dm->dm", 2, "0", 0, ALONE)
solve = kernel(_solve, "dd,dm->dm", 2, "0", 0, ALONE)
whitened_distance = kernel(_whitened_distance, "dd,dm,dm->", 1, "dm", 0, ALONE)
distance_by_one_root = kernel(_distance_by_one_root, "d,d->", 1, "d", 0.02)
