# The inner loops of k-means: scoring rows, finding their best centres, seeding and summing.
# Tables have a row for each centre.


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
    """coefficients @ (1, row - centre), for long rows. `squares` gets each |row - centre|**2."""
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


def sparse_products(rows, const real[:, ::1] slopes, const real[::1] offsets):
    """slopes @ rows.T + offsets[:, None], for a CSR matrix."""
    cdef const real[::1] entries = rows.data
    cdef const int64_t[::1] starts = np.asarray(rows.indptr, np.int64)
    cdef const int64_t[::1] columns = np.asarray(rows.indices, np.int64)
    cdef Py_ssize_t row, i, c, group, first, left, n = starts.shape[0] - 1
    cdef Py_ssize_t k = slopes.shape[0], d = slopes.shape[1], count = entries.shape[0]
    require_shapes(offsets.shape[0] == k and columns.shape[0] == count and d == rows.shape[1])
    result = np.empty((k, n))
    cdef real[:, ::1] table = result
    cdef ndarray memory = aligned_panels(1, d // 2 + 1)
    cdef real* panel = <real*>PyArray_DATA(memory)  # of shape (d, LANES)
    cdef real[LANES] sums
    with nogil:
        for group in range((k + LANES - 1) // LANES):
            first, left = group * LANES, min(k - group * LANES, LANES)
            for i in range(d):
                for c in range(left):
                    panel[i * LANES + c] = slopes[first + c, i]
            for row in range(n):
                fill(sums, LANES, 0)
                for i in range(max(starts[row], 0), min(starts[row + 1], count)):
                    if 0 <= columns[i] < d:
                        add_multiple(sums, entries[i], panel + columns[i] * LANES, LANES)
                for c in range(left):
                    table[first + c, row] = sums[c] + offsets[first + c]
    return result


def dense_rows(rows, const int64_t[::1] index):
    """rows[index].toarray(), for a CSR matrix without duplicates. SciPy is slow to start."""
    cdef const real[::1] entries = rows.data
    cdef const int64_t[::1] starts = np.asarray(rows.indptr, np.int64)
    cdef const int64_t[::1] columns = np.asarray(rows.indices, np.int64)
    cdef Py_ssize_t place, i, row, count = entries.shape[0]
    result = np.zeros((index.shape[0], rows.shape[1]))
    cdef real[:, ::1] table = result
    for place in range(index.shape[0]):
        row = index[place]
        require_shapes(0 <= row < starts.shape[0] - 1 and columns.shape[0] == count)
        for i in range(max(starts[row], 0), min(starts[row + 1], count)):
            if 0 <= columns[i] < table.shape[1]:
                table[place, columns[i]] = entries[i]
    return result


cdef struct Podium:
    # For each of some rows, the two greatest scores so far, and whose the greatest is
    real[WIDE] top
    real[WIDE] second
    int64_t[WIDE] best


cdef inline void clear_podium(Podium* podium) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WIDE):
        podium.top[i], podium.second[i], podium.best[i] = -INFINITY, -INFINITY, 0


cdef inline void challenge(
    Podium* podium, const real* restrict scores, int64_t first, int count
) noexcept nogil:
    """By a panel of centres. A constant count of them shares the loads and stores."""
    cdef Py_ssize_t i, c
    cdef real score, top, second
    cdef int64_t best
    for i in range(WIDE):
        top, second, best = podium.top[i], podium.second[i], podium.best[i]
        for c in range(count):
            score = scores[c * WIDE + i]
            second = larger(smaller(score, top), second)
            best, top = first + c if score > top else best, larger(score, top)
        podium.top[i], podium.second[i], podium.best[i] = top, second, best


cdef inline void award(
    const Podium* podium, Py_ssize_t n, int64_t* labels, real* tops, real* seconds
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        labels[i], tops[i], seconds[i] = podium.best[i], podium.top[i], podium.second[i]


def best_centres(const real[:, ::1] rows, const real[:, ::1] slopes, const real[::1] offsets):
    """For each row, the index of the greatest of slopes @ row + offsets, and the two greatest.

    BLAS would spend as long on copying short rows as on multiplying them.
    """
    cdef Py_ssize_t c, j, n, first = 0, size = rows.shape[0], d = rows.shape[1], k = len(slopes)
    require_shapes(offsets.shape[0] == k > 0 and slopes.shape[1] == d > 0)
    result = np.empty(size, np.int64), np.empty((2, size))
    cdef int64_t[::1] labels = result[0]
    cdef real[:, ::1] scores = result[1]
    cdef ndarray memory = aligned_panels(1, d)
    cdef real* columns = <real*>PyArray_DATA(memory)
    cdef real[4 * WIDE] four
    cdef Podium podium
    cdef Stream ahead
    with nogil:
        while first < size:
            n = min(size - first, WIDE)
            ahead = Stream(<size_t>&rows[first, 0] + WIDE * d * sizeof(real), sizeof(real))
            for j in range(d):
                copy_column(&rows[first, j], n, d, columns + j * WIDE)
            clear_podium(&podium)
            for j in range(0, k, 4):
                prefetch(&ahead, 4 * WIDE * d // k)
                score_four(columns, &slopes[j, 0], d, &offsets[j], d, k - j, four)
                if k - j >= 4:
                    challenge(&podium, four, j, 4)
                else:
                    for c in range(k - j):
                        challenge(&podium, four + c * WIDE, j + c, 1)
            award(&podium, n, &labels[first], &scores[0, first], &scores[1, first])
            first += n
    return result


def best_rows(const real[:, ::1] table):
    """Likewise, for each column of a table."""
    cdef Py_ssize_t j, n, first = 0, size = table.shape[1]
    result = np.empty(size, np.int64), np.empty((2, size))
    cdef int64_t[::1] labels = result[0]
    cdef real[:, ::1] scores = result[1]
    cdef real[WIDE] last
    cdef Podium podium
    with nogil:
        fill(last, WIDE, 0)
        while first < size:
            n = min(size - first, WIDE)
            clear_podium(&podium)
            for j in range(table.shape[0]):
                if n < WIDE:
                    memcpy(last, &table[j, first], n * sizeof(real))
                challenge(&podium, &last[0] if n < WIDE else &table[j, first], j, 1)
            award(&podium, n, &labels[first], &scores[0, first], &scores[1, first])
            first += n
    return result


cdef real capped_sum(
    const real* x, const real* caps, const real* weights, Py_ssize_t n
) noexcept nogil:
    """minimum(x, caps) @ weights"""
    cdef Py_ssize_t i, first = 0
    cdef real[WIDE] lanes
    fill(lanes, WIDE, 0)
    while first + WIDE <= n:
        stay_in_registers(x + first)
        for i in range(WIDE):
            lanes[i] += smaller(x[first + i], caps[first + i]) * weights[first + i]
        first += WIDE
    for i in range(first, n):
        lanes[0] += smaller(x[i], caps[i]) * weights[i]
    return row_sum(lanes, WIDE)


def adopt_best(
    const real[:, ::1] table, const real[::1] weights, real[::1] nearest, int64_t[::1] labels,
    int64_t label,
):
    """The candidate whose divergences leave least in all. It takes the rows that it is nearer."""
    cdef Py_ssize_t i, j, best = 0, n = table.shape[1]
    require_shapes(weights.shape[0] == nearest.shape[0] == labels.shape[0] == n > 0 < len(table))
    cdef real total, least = INFINITY
    cdef real* kept = &nearest[0]
    cdef int64_t* owners = &labels[0]
    cdef int64_t owner
    cdef const real* row
    with nogil:
        for j in range(table.shape[0]):
            total = capped_sum(&table[j, 0], kept, &weights[0], n)
            if total < least:
                best, least = j, total
        row = &table[best, 0]
        for i in range(n):
            owner = owners[i]
            owners[i], kept[i] = label if row[i] < kept[i] else owner, smaller(row[i], kept[i])
    return best


def draw_rows(const real[::1] weights, const real[::1] sizes, uniforms):
    """A row for each uniform, in proportion to weight times size; or to weight, if no size counts.

    A negative size is 0.
    """
    cdef Py_ssize_t i, n = weights.shape[0]
    require_shapes(sizes.shape[0] == n > 0)
    cdef ndarray result = np.empty(n)
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real total = 0
    for i in range(n):
        sums[i] = weights[i] * larger(sizes[i], 0)
    for i in range(n):  # np.cumsum waits on memory for every entry
        total += sums[i]
        sums[i] = total
    if total == 0:
        result = np.cumsum(weights)
    return np.minimum(result.searchsorted(np.multiply(uniforms, result[n - 1]), "right"), n - 1)


def sum_by_label(
    const cython.floating[:, ::1] rows, const real[::1] weights, const int64_t[::1] labels,
    Py_ssize_t k,
):
    """The weight of the rows with each label, and their weighted sum."""
    cdef Py_ssize_t i, j, n = rows.shape[0], d = rows.shape[1]
    require_shapes(weights.shape[0] == labels.shape[0] == n and d > 0)
    result = np.zeros(k), np.zeros((k, d))
    cdef real* counts = <real*>PyArray_DATA(result[0])
    cdef real* sums = <real*>PyArray_DATA(result[1])
    cdef real* own
    cdef const cython.floating* row
    cdef real weight
    with nogil:
        for i in range(n):
            if 0 <= labels[i] < k:
                own, row, weight = sums + labels[i] * d, &rows[i, 0], weights[i]
                counts[labels[i]] += weight
                for j in range(d):
                    own[j] += weight * row[j]
    return result


def sparse_sum_by_label(rows, const real[::1] weights, const int64_t[::1] labels, Py_ssize_t k):
    """Likewise, for a CSR matrix."""
    cdef const real[::1] entries = rows.data
    cdef const int64_t[::1] starts = np.asarray(rows.indptr, np.int64)
    cdef const int64_t[::1] columns = np.asarray(rows.indices, np.int64)
    cdef Py_ssize_t row, i, n = starts.shape[0] - 1, count = entries.shape[0]
    require_shapes(weights.shape[0] == labels.shape[0] == n and columns.shape[0] == count)
    result = np.zeros((k, rows.shape[1]))
    cdef real[:, ::1] sums = result
    with nogil:
        for row in range(n):
            for i in range(max(starts[row], 0), min(starts[row + 1], count)):
                if 0 <= labels[row] < k and 0 <= columns[i] < sums.shape[1]:
                    sums[labels[row], columns[i]] += weights[row] * entries[i]
    return np.bincount(labels, weights, k), result
