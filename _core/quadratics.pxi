# Products with the statistics of full normals, which in many dimensions are too many to write out.
# They are 1, then x, then x[j] x[m] for m >= j. A table of them would be read from memory for
# only a few multiplications each; the columns of x stay in the cache.


cdef ndarray aligned_panels(Py_ssize_t count, Py_ssize_t rows):
    """Zeros. A vector that straddles two cache lines takes twice as long to load."""
    cdef ndarray memory = np.zeros(count * rows * WIDE + VECTOR)
    start = (-<size_t>PyArray_DATA(memory) % 64) // sizeof(real)
    return memory[start:start + count * rows * WIDE].reshape(count, rows, WIDE)


def centred_columns(const real[:, ::1] rows, const real[::1] centre):
    """In panels of shape (d, WIDE), of which the last is filled with zeros."""
    cdef Py_ssize_t i, j, panel, n, size = rows.shape[0], d = rows.shape[1]
    require_shapes(centre.shape[0] == d > 0)
    result = aligned_panels((size + WIDE - 1) // WIDE, d)
    cdef real[:, :, ::1] panels = result
    with nogil:
        for panel in range(panels.shape[0]):
            n = min(size - panel * WIDE, WIDE)
            for j in range(d):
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
    const real* weighted, const real* columns, Py_ssize_t d, Py_ssize_t left, Py_ssize_t panels,
    real* out,
) noexcept nogil:
    """The 4 by 4 products of weighted rows with some of the columns. The last may be repeated."""
    cdef real[4][4][VECTOR] sums
    cdef Py_ssize_t[4] places
    cdef Py_ssize_t a, b, i, _panel, part
    for a in range(4):
        places[a] = min(left - 1, a) * WIDE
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
                            * columns[places[b] + part * VECTOR + i]
                        )
        weighted, columns = weighted + 4 * WIDE, columns + d * WIDE
    for a in range(4):
        for b in range(4):
            for i in range(VECTOR // 2):
                sums[a][b][i] += sums[a][b][i + VECTOR // 2]
            out[4 * a + b] = (sums[a][b][0] + sums[a][b][2]) + (sums[a][b][1] + sums[a][b][3])


def quadratic_sums(const real[:, :, ::1] panels, const real[:, ::1] table):
    """table @ statistics.T"""
    cdef Py_ssize_t i, j, m, a, b, panel, first, place, n, d = panels.shape[1]
    cdef Py_ssize_t k = table.shape[0], size = table.shape[1], count = panels.shape[0]
    result = np.zeros((k, count_statistics(panels, size)))
    cdef real[:, ::1] sums = result
    cdef real[:, :, ::1] weighted = aligned_panels(max(count, 1), 4)
    cdef real[WIDE] lanes
    cdef real[16] products
    cdef real* own
    with nogil:
        for first in range(0, k if count else 0, 4):
            place = 1 + d
            for j in range(d):
                for a in range(min(k - first, 4)):
                    fill(lanes, WIDE, 0)
                    for panel in range(count):
                        n, own = min(size - panel * WIDE, WIDE), &weighted[panel, a, 0]
                        for i in range(n):
                            own[i] = table[first + a, panel * WIDE + i] * panels[panel, j, i]
                        for i in range(WIDE):
                            lanes[i] += own[i]
                    sums[first + a, 1 + j] = row_sum(lanes, WIDE)
                for m in range(j, d, 4):
                    cross_four(&weighted[0, 0, 0], &panels[0, m, 0], d, d - m, count, products)
                    for a in range(min(k - first, 4)):
                        for b in range(min(d - m, 4)):
                            sums[first + a, place + m - j + b] = products[4 * a + b]
                place += d - j
        for a in range(k if count else 0):
            sums[a, 0] = row_sum(&table[a, 0], size)
    return result
