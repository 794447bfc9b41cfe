# The statistics of normals about a centre, and products with them.


def normal_statistics(const real[:, ::1] rows, const real[::1] centre, str kind, real[:, ::1] out):
    """Ones, and then t(row - centre) for "full", "diagonal" or "isotropic" normals."""
    cdef Py_ssize_t i, j, k, first, count, n = rows.shape[0], d = rows.shape[1], place = 1 + d
    cdef bint full = kind == "full", diagonal = kind == "diagonal"
    sizes = 1 + d + (d * (d + 1) // 2 if full else d if diagonal else 1)
    require_shapes(centre.shape[0] == d > 0 and out.shape[0] == sizes and out.shape[1] == n > 0)
    cdef real* x
    cdef real* y
    cdef real* product
    cdef real factor
    cdef Stream ahead
    with nogil:
        fill(&out[0, 0], n, 1)
        fill(&out[place, 0], n, 0)
        for first in range(0, n, 64):  # so few rows stay in the cache while their columns are read
            count = min(n - first, 64)
            ahead = Stream(<size_t>&rows[first, 0] + 64 * d * sizeof(real), sizeof(real))
            for j in range(d):
                x, factor = &out[1 + (2 * j if diagonal else j), first], centre[j]
                prefetch(&ahead, 64)
                copy_column(&rows[first, j], count, d, x)
                for i in range(count):
                    x[i] -= factor
                if diagonal:
                    for i in range(count):
                        x[n + i] = x[i] * x[i]
                elif not full:
                    product = &out[place, first]
                    for i in range(count):
                        product[i] += x[i] * x[i]
        for j in range(d if full else 0):
            for k in range(j, d):
                x, y, product = &out[1 + j, 0], &out[1 + k, 0], &out[place, 0]
                factor, place = 1 if k == j else M_SQRT2, place + 1
                for i in range(n):
                    product[i] = factor * x[i] * y[i]


# In many dimensions a table of them would be read from memory for only a few multiplications
# each, so the products with it are made from the rows, which stay in the cache.
# Those of full normals are 1, then x, then x[j] x[m] for m >= j.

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
