# Rearranging a block, so that short slices can share a vector.

cdef inline void transpose_rows(
    const real* x, Py_ssize_t count, Py_ssize_t length, real* out
) noexcept nogil:
    cdef Py_ssize_t row, i
    for row in range(count):
        for i in range(length):
            out[i * count + row] = x[row * length + i]


cdef inline void copy_column(
    const real* x, Py_ssize_t count, Py_ssize_t stride, real* restrict out
) noexcept nogil:
    cdef Py_ssize_t i, row = 0
    while row + 4 <= count:  # four loads to one store
        for i in range(4):
            out[row + i] = x[(row + i) * stride]
        row += 4
    for i in range(row, count):
        out[i] = x[i * stride]


cdef void transpose(
    const real* x, Py_ssize_t count, Py_ssize_t length, Py_ssize_t width, real* out
) noexcept nogil:
    """Shape (count, length, width) to (length, count, width)."""
    cdef Py_ssize_t i, size = sizeof(real)
    if width == 1 and length == 2:  # constant lengths compile to shuffles
        transpose_rows(x, count, 2, out)
    elif width == 1 and length == 3:
        transpose_rows(x, count, 3, out)
    elif width == 1 and length == 4:
        transpose_rows(x, count, 4, out)
    elif width == 1:
        for i in range(length):
            copy_column(x + i, count, length, out + i * count)
    else:
        for i in range(length):
            copy_runs(
                x + i * width, False, count, length * width * size, width, size,
                out + i * count * width,
            )


cdef void repeat(
    const double* x, Py_ssize_t count, Py_ssize_t length, Py_ssize_t width, real* out
) noexcept nogil:
    """Shape (count, width) to (count, length, width). May write LANES entries too many."""
    cdef Py_ssize_t row, i
    if width == 1 and length <= VECTOR:  # one store for each row, which the next overlaps
        for row in range(count):
            fill(out + row * length, VECTOR, <real>x[row])
    elif width == 1:
        for row in range(count):
            for i in range((length + LANES - 1) // LANES):
                fill(out + row * length + i * LANES, LANES, <real>x[row])
    else:
        for row in range(count):
            copy_runs(
                x + row * width, False, length, 0, width, sizeof(double),
                out + row * length * width,
            )
