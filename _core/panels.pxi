# Small matrix products that stay in registers, on panels whose rows have WIDE lanes.

cdef extern from *:
    # 4 where a register holds a VECTOR, and otherwise 2. Sums that spill go at half the speed.
    enum:
        SIDE "PANEL_SIDE"
        PAIR "(4 * PANEL_SIDE)"  # the entries in two registers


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


cdef inline void score_pairs(
    const real* columns, const real* slopes, Py_ssize_t stride, const real* offsets, Py_ssize_t d,
    Py_ssize_t second, Py_ssize_t third, Py_ssize_t fourth, Py_ssize_t later, real* out,
) noexcept nogil:
    """Of row 0 and the second; and of the third and the fourth, so many lanes later."""
    cdef real[PAIR] a, b, c, e
    cdef Py_ssize_t i, j, rest = later or 2 * WIDE
    for i in range(PAIR):
        a[i], b[i], c[i], e[i] = offsets[0], offsets[second], offsets[third], offsets[fourth]
    for j in range(d):
        stay_in_registers(slopes + j)
        for i in range(PAIR):
            a[i] += slopes[j] * columns[j * WIDE + i]
            b[i] += slopes[second * stride + j] * columns[j * WIDE + i]
            c[i] += slopes[third * stride + j] * columns[j * WIDE + later + i]
            e[i] += slopes[fourth * stride + j] * columns[j * WIDE + later + i]
    for i in range(PAIR):
        out[i], out[WIDE + i], out[rest + i], out[rest + WIDE + i] = a[i], b[i], c[i], e[i]


cdef void score_four(
    const real* columns, const real* slopes, Py_ssize_t stride, const real* offsets, Py_ssize_t d,
    Py_ssize_t left, real* out,
) noexcept nogil:
    """Four rows of slopes @ columns + offsets, which stay in registers until they are whole.

    If fewer are left, the others mean nothing. Inlined, it would lose registers to its caller.
    """
    cdef Py_ssize_t lane = 0, last = min(left - 1, 3)
    while lane < WIDE:
        if left > 2:
            score_pairs(columns + lane, slopes, stride, offsets, d, 1, 2, last, 0, out + lane)
            lane += PAIR
        else:
            score_pairs(columns + lane, slopes, stride, offsets, d, last, 0, last, PAIR, out + lane)
            lane += 2 * PAIR


cdef inline void cross_square(
    const real* weighted, const real* columns, Py_ssize_t panels, real* out
) noexcept nogil:
    """SIDE by SIDE products, as partial sums."""
    cdef real[SIDE][SIDE][VECTOR] sums
    cdef Py_ssize_t a, b, i, _panel, part
    for a in range(SIDE):
        for b in range(SIDE):
            for i in range(VECTOR):
                sums[a][b][i] = 0
    for _panel in range(panels):
        for part in range(WIDE // VECTOR):
            for i in range(VECTOR):
                for a in range(SIDE):
                    for b in range(SIDE):
                        sums[a][b][i] += (
                            weighted[a * WIDE + part * VECTOR + i]
                            * columns[b * WIDE + part * VECTOR + i]
                        )
        weighted, columns = weighted + 4 * WIDE, columns + 4 * WIDE
    for a in range(SIDE):
        add_neighbours(&sums[a][0][0], 4 * SIDE, 2, out + 16 * a)


cdef inline void cross_four(
    const real* weighted, const real* columns, Py_ssize_t panels, real* out
) noexcept nogil:
    """The 4 by 4 products of two sets of rows, each of shape (panels, 4, WIDE)."""
    cdef real[64] halves, quarters
    cdef Py_ssize_t a, b, square
    for square in range(16 // (SIDE * SIDE)):
        a, b = square // 2 * SIDE, square % 2 * SIDE
        cross_square(weighted + a * WIDE, columns + b * WIDE, panels, halves + 16 * a + 4 * b)
    add_neighbours(halves, 32, 2, quarters)
    add_neighbours(quarters, 16, 2, out)
