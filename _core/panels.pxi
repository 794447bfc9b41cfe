# Small matrix products that stay in registers, on panels whose rows have WIDE lanes.


cdef ndarray aligned_panels(Py_ssize_t count, Py_ssize_t rows):
    """Zeros. A vector that straddles two cache lines takes twice as long to load."""
    cdef ndarray memory = np.zeros(count * rows * WIDE + VECTOR)
    start = (-<size_t>PyArray_DATA(memory) % 64) // sizeof(real)
    return memory[start:start + count * rows * WIDE].reshape(count, rows, WIDE)


cdef inline void copy_lanes(
    const real* x, Py_ssize_t n, Py_ssize_t stride, real* out
) noexcept nogil:
    if n == WIDE and stride == 1:
        memcpy(out, x, WIDE * sizeof(real))
    else:
        copy_column(x, n, stride, out)


cdef inline void add_multiple(real* sums, real factor, const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += factor * x[i]


cdef void score_four(
    const real* columns, const real* slopes, Py_ssize_t stride, const real* offsets, Py_ssize_t d,
    Py_ssize_t left, real* out,
) noexcept nogil:
    """Four rows of slopes @ columns + offsets, which stay in registers until they are whole.

    If fewer are left, the last is repeated. Inlined, it would lose registers to its caller.
    """
    cdef real[LANES] a, b, c, e
    cdef Py_ssize_t two = min(left - 1, 1), three = min(left - 1, 2), four = min(left - 1, 3)
    cdef Py_ssize_t i, j, _part
    for _part in range(WIDE // LANES):
        for i in range(LANES):
            a[i], b[i], c[i], e[i] = offsets[0], offsets[two], offsets[three], offsets[four]
        for j in range(d):
            stay_in_registers(slopes + j)
            for i in range(LANES):
                a[i] += slopes[j] * columns[j * WIDE + i]
                b[i] += slopes[two * stride + j] * columns[j * WIDE + i]
                c[i] += slopes[three * stride + j] * columns[j * WIDE + i]
                e[i] += slopes[four * stride + j] * columns[j * WIDE + i]
        for i in range(LANES):
            out[i], out[WIDE + i], out[2 * WIDE + i], out[3 * WIDE + i] = a[i], b[i], c[i], e[i]
        columns, out = columns + LANES, out + LANES


cdef inline void cross_four(
    const real* weighted, const real* columns, Py_ssize_t panels, real* out
) noexcept nogil:
    """The 4 by 4 products of two sets of rows, each of shape (panels, 4, WIDE)."""
    cdef real[4][4][VECTOR] sums
    cdef real[64] halves, quarters
    cdef Py_ssize_t a, b, i, _panel, part
    for a in range(4):
        for b in range(4):
            for i in range(VECTOR):
                sums[a][b][i] = 0
    for _panel in range(panels):
        for part in range(WIDE // VECTOR):
            for i in range(VECTOR):
                for a in range(4):
                    for b in range(4):
                        sums[a][b][i] += (
                            weighted[a * WIDE + part * VECTOR + i]
                            * columns[b * WIDE + part * VECTOR + i]
                        )
        weighted, columns = weighted + 4 * WIDE, columns + 4 * WIDE
    add_neighbours(&sums[0][0][0], 64, 2, halves)
    add_neighbours(halves, 32, 2, quarters)
    add_neighbours(quarters, 16, 2, out)
