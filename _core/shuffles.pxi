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


cdef inline void add_neighbours(
    const real* x, Py_ssize_t count, Py_ssize_t group, real* restrict out
) noexcept nogil:
    """Sum each of `count` groups. A small constant size compiles to shuffles."""
    cdef Py_ssize_t place, i
    cdef real total
    for place in range(count):
        total = x[place * group]
        for i in range(1, group):
            total += x[place * group + i]
        out[place] = total


cdef void sum_short_rows(
    const real* x, Py_ssize_t count, Py_ssize_t length, double* out, real* spare, real* other
) noexcept nogil:
    cdef Py_ssize_t row
    while length > 1:
        if length % 4 == 0:
            length //= 4
            add_neighbours(x, count * length, 4, spare)
        elif length % 2 == 0:
            length //= 2
            add_neighbours(x, count * length, 2, spare)
        elif length % 3 == 0:
            length //= 3
            add_neighbours(x, count * length, 3, spare)
        elif length % 5 == 0:
            length //= 5
            add_neighbours(x, count * length, 5, spare)
        elif length == 7:
            length = 1
            add_neighbours(x, count, 7, spare)
        else:
            add_neighbours(x, count, length, spare)
            length = 1
        x, spare, other = spare, other, spare
    for row in range(count):
        out[row] = x[row]
