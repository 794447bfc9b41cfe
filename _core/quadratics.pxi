# Products with statistics that in many dimensions are too many to write out. A table of them would
# be read from memory for only a few multiplications each, while the rows stay in the cache.
# Those of full normals are 1, then x, then x[j] x[m] for m >= j.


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


def centred_columns(const real[:, ::1] rows, const real[::1] centre):
    """In panels of shape (d, WIDE), of which the last is filled with zeros."""
    cdef Py_ssize_t i, j, panel, n, size = rows.shape[0], d = rows.shape[1]
    require_shapes(centre.shape[0] == d > 0)
    result = aligned_panels((size + WIDE - 1) // WIDE, d)
    cdef real[:, :, ::1] panels = result
    cdef Stream ahead
    with nogil:
        for panel in range(panels.shape[0]):
            n = min(size - panel * WIDE, WIDE)
            ahead = Stream(<size_t>&rows[panel * WIDE, 0] + WIDE * d * sizeof(real), sizeof(real))
            for j in range(d):
                prefetch(&ahead, WIDE)
                copy_column(&rows[panel * WIDE, j], n, d, &panels[panel, j, 0])
                for i in range(n):
                    panels[panel, j, i] -= centre[j]
    return result


cdef Py_ssize_t count_statistics(const real[:, :, ::1] panels, Py_ssize_t size) except -1:
    cdef Py_ssize_t d = panels.shape[1]
    require_shapes(d > 0 and panels.shape[2] == WIDE)
    require_shapes(panels.shape[0] == (size + WIDE - 1) // WIDE)
    return 1 + d + d * (d + 1) // 2


def quadratic_forms(const real[:, :, ::1] panels, const real[:, ::1] coefficients, Py_ssize_t size):
    """coefficients @ statistics, as a constant plus each x[j] times a linear form in x[j:]."""
    cdef Py_ssize_t i, j, c, panel, first, left, place, n, d = panels.shape[1]
    cdef Py_ssize_t k = coefficients.shape[0], stride = count_statistics(panels, size)
    require_shapes(coefficients.shape[1] == stride)
    result = np.empty((k, size))
    cdef real[:, ::1] table = result
    cdef real[4 * WIDE] forms, totals
    cdef real[4] linear
    cdef const real* x
    with nogil:
        for first in range(0, k, 4):
            left = min(k - first, 4)
            for panel in range(panels.shape[0]):
                fill(totals, 4 * WIDE, 0)
                place, n = 1 + d, min(size - panel * WIDE, WIDE)
                for j in range(d):
                    x = &panels[panel, j, 0]
                    for c in range(left):
                        linear[c] = coefficients[first + c, 1 + j]
                    score_four(x, &coefficients[first, place], stride, linear, d - j, left, forms)
                    place += d - j
                    for c in range(4):
                        for i in range(WIDE):
                            totals[c * WIDE + i] += x[i] * forms[c * WIDE + i]
                for c in range(left):
                    for i in range(n):
                        table[first + c, panel * WIDE + i] = (
                            coefficients[first + c, 0] + totals[c * WIDE + i]
                        )
    return result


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


cdef inline void multiply(const real* x, const real* y, real* restrict out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WIDE):
        out[i] = x[i] * y[i]


def quadratic_sums(const real[:, :, ::1] panels, const real[:, ::1] table):
    """table @ statistics.T"""
    cdef Py_ssize_t i, j, m, a, b, panel, first, left, place, d = panels.shape[1]
    cdef Py_ssize_t k = table.shape[0], size = table.shape[1], count = panels.shape[0]
    result = np.zeros((k, count_statistics(panels, size)))
    cdef real[:, ::1] sums = result
    cdef real[:, :, ::1] weights = aligned_panels(count, 4), weighted = aligned_panels(count, 4)
    # Fours of columns, each in one stretch of memory.
    cdef real[:, :, ::1] fours = aligned_panels((d + 3) // 4 * count, 4)
    cdef real[16] products
    with nogil:
        for panel in range(count):
            for j in range(d):
                memcpy(&fours[j // 4 * count + panel, j % 4, 0], &panels[panel, j, 0], WIDE * 8)
        for first in range(0, k if count else 0, 4):
            place, left = 1 + d, min(k - first, 4)
            for panel in range(count):
                for a in range(left):
                    for i in range(min(size - panel * WIDE, WIDE)):
                        weights[panel, a, i] = table[first + a, panel * WIDE + i]
            for j in range(d):
                if j % 4 == 0:
                    cross_four(&weights[0, 0, 0], &fours[j // 4 * count, 0, 0], count, products)
                    for a in range(left):
                        for b in range(min(d - j, 4)):
                            sums[first + a, 1 + j + b] = products[4 * a + b]
                for panel in range(count):
                    for a in range(4):
                        multiply(
                            &weights[panel, a, 0], &fours[j // 4 * count + panel, j % 4, 0],
                            &weighted[panel, a, 0],
                        )
                for m in range(j - j % 4, d, 4):
                    cross_four(&weighted[0, 0, 0], &fours[m // 4 * count, 0, 0], count, products)
                    for a in range(left):
                        for b in range(max(j - m, 0), min(d - m, 4)):
                            sums[first + a, place + m - j + b] = products[4 * a + b]
                place += d - j
        for a in range(k if count else 0):
            sums[a, 0] = row_sum(&table[a, 0], size)
    return result


# Those of diagonal normals are 1, and then each entry of x - centre and its square.

def diagonal_forms(const real[:, ::1] rows, const real[::1] centre, const real[:, ::1] forms):
    """forms @ statistics"""
    cdef Py_ssize_t a, i, j, n, left, first = 0, size = rows.shape[0], d = rows.shape[1]
    cdef Py_ssize_t k = forms.shape[0]
    require_shapes(centre.shape[0] == d > 0 and forms.shape[1] == 1 + 2 * d)
    result = np.empty((k, size))
    cdef real[:, ::1] table = result
    cdef real[:, :, ::1] staged = aligned_panels(d, 2)
    cdef real[4 * WIDE] four
    cdef real[4] constants
    cdef real* x
    cdef real middle
    cdef Stream ahead
    with nogil:
        while first < size:
            n = min(size - first, WIDE)
            ahead = Stream(<size_t>&rows[first, 0] + WIDE * d * sizeof(real), sizeof(real))
            for j in range(d):
                copy_column(&rows[first, j], n, d, &staged[j, 0, 0])
            for j in range(d):
                x, middle = &staged[j, 0, 0], centre[j]
                for i in range(WIDE):
                    x[i] -= middle
                    x[WIDE + i] = x[i] * x[i]
            for j in range(0, k, 4):
                left = min(k - j, 4)
                prefetch(&ahead, left * WIDE * d // k)
                for a in range(left):
                    constants[a] = forms[j + a, 0]
                score_four(&staged[0, 0, 0], &forms[j, 1], 1 + 2 * d, constants, 2 * d, left, four)
                for a in range(left):
                    copy_lanes(four + a * WIDE, n, 1, &table[j + a, first])
            first += n
    return result


cdef inline void stage_squares(
    const real* x, const real* centre, Py_ssize_t n, real* restrict out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[2 * i], out[2 * i + 1] = x[i] - centre[i], (x[i] - centre[i]) * (x[i] - centre[i])


def diagonal_sums(const real[:, ::1] rows, const real[::1] centre, const real[:, ::1] table):
    """table @ statistics.T"""
    cdef Py_ssize_t a, i, j, n, panel, start, first, size = rows.shape[0], d = rows.shape[1]
    cdef Py_ssize_t k = table.shape[0], count = (2 * d + WIDE - 1) // WIDE
    require_shapes(centre.shape[0] == d > 0 and table.shape[1] == size)
    result = np.zeros((k, 1 + 2 * d))
    cdef real[:, ::1] out = result
    cdef real[:, :, ::1] sums = aligned_panels(k, count), staged = aligned_panels(1, 64)
    cdef real[4 * WIDE] four
    cdef real[4] zeros
    cdef const real* x
    with nogil:
        fill(zeros, 4, 0)
        for first in range(0, size, 64):
            n = min(size - first, 64)
            for panel in range(count):
                start = panel * WIDE // 2
                for i in range(n):
                    x = &rows[first + i, start]
                    if d - start >= WIDE // 2:  # a constant length is unrolled
                        stage_squares(x, &centre[start], WIDE // 2, &staged[0, i, 0])
                    else:
                        stage_squares(x, &centre[start], d - start, &staged[0, i, 0])
                for j in range(0, k, 4):
                    score_four(&staged[0, 0, 0], &table[j, first], size, zeros, n, k - j, four)
                    for a in range(min(k - j, 4)):
                        add_multiple(&sums[j + a, panel, 0], 1, four + a * WIDE, WIDE)
        for j in range(k if size else 0):
            out[j, 0] = row_sum(&table[j, 0], size)
            memcpy(&out[j, 1], &sums[j, 0, 0], 2 * d * sizeof(real))
    return result


# Those of k-means are 1, and then x - centre.

cdef inline void stage_gaps(
    const cython.floating* x, const real* centre, Py_ssize_t n, real* restrict out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] - centre[i]


def row_forms(
    const cython.floating[:, ::1] rows, const real[::1] centre, const real[:, ::1] coefficients,
    real[::1] squares=None,
):
    """coefficients @ statistics, for long rows. `squares` gets the squared length of each gap."""
    cdef Py_ssize_t a, b, i, j, panel, first, n, size = rows.shape[0], d = rows.shape[1]
    cdef Py_ssize_t k = coefficients.shape[0]
    cdef bint measures = squares is not None
    require_shapes(centre.shape[0] == d > 0 and coefficients.shape[1] == 1 + d)
    require_shapes(not measures or squares.shape[0] == size)
    cdef Py_ssize_t count = (d + WIDE - 1) // WIDE, groups = (k + 3) // 4
    cdef real[:, :, ::1] slopes = aligned_panels(groups * count, 4)
    cdef real[:, :, ::1] staged = aligned_panels(count, 4)
    result = np.empty((k, size))
    cdef real[:, ::1] table = result
    cdef real[16] products
    cdef real[WIDE] lanes
    cdef real* own
    cdef Stream ahead
    with nogil:
        for j in range(k):
            for i in range(d):
                slopes[j // 4 * count + i // WIDE, j % 4, i % WIDE] = coefficients[j, 1 + i]
        for first in range(0, size, 4):
            n = min(size - first, 4)
            ahead = Stream(<size_t>&rows[first, 0] + 4 * rows.strides[0], rows.strides[1])
            for a in range(n):
                fill(lanes, WIDE, 0)
                for panel in range(count):
                    i, own = panel * WIDE, &staged[panel, a, 0]
                    prefetch(&ahead, WIDE)
                    if d - i >= WIDE:
                        stage_gaps(&rows[first + a, i], &centre[i], WIDE, own)
                    else:
                        stage_gaps(&rows[first + a, i], &centre[i], d - i, own)
                if measures:
                    for panel in range(count):
                        for i in range(WIDE):
                            lanes[i] += staged[panel, a, i] * staged[panel, a, i]
                    squares[first + a] = row_sum(lanes, WIDE)
            for j in range(0, k, 4):
                cross_four(&staged[0, 0, 0], &slopes[j // 4 * count, 0, 0], count, products)
                for b in range(min(k - j, 4)):
                    for a in range(n):
                        table[j + b, first + a] = coefficients[j + b, 0] + products[4 * a + b]
    return result
