# The work between the matrix products of EM and k-means. Tables have a row for each component
# and a column for each observation, so that every loop runs along the observations.

from elementary cimport log_ratio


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


def respond(real[:, ::1] table, const real[::1] weights, real[::1] scores, bint hard):
    """Turn log-joint densities into weighted posteriors, or into the weights on the best of each.

    The scores get each column's log-sum-exp, or if `hard` its maximum. Their weighted sum is
    returned.
    """
    cdef Py_ssize_t i, j, n, first = 0, k = table.shape[0], size = table.shape[1]
    require_shapes(k > 0 and weights.shape[0] == scores.shape[0] == size)
    cdef int64_t[COLUMNS] best
    cdef real[COLUMNS] terms
    cdef real total = 0
    with nogil:
        while first < size:
            n = min(size - first, COLUMNS)
            find_best(&table[0, first], k, size, n, &scores[first], best)
            if hard:
                for j in range(k):
                    for i in range(n):
                        table[j, first + i] = weights[first + i] if best[i] == j else 0
            else:
                soften(&table[0, first], k, size, n, &weights[first], &scores[first])
            for i in range(n):
                terms[i] = 0 if weights[first + i] == 0 else weights[first + i] * scores[first + i]
            total += row_sum(terms, n)
            first += n
    return total


def harmonise(real[:, ::1] table, const real[::1] weights):
    """From log-joint densities: the weighted sums of their log-sum-exps, of the posteriors'
    entropies and of each -log(1 - posterior); and the weights of two M-steps, one above the other.

    The first is that of EM. The second, along harmony's gradient, rewards a component for what
    it wins, and may be negative.
    """
    cdef Py_ssize_t i, j, n, first = 0, k = table.shape[0], size = table.shape[1]
    require_shapes(k > 0 and weights.shape[0] == size)
    both, needs = np.empty((2 * k, size)), np.zeros(k)
    cdef real[:, ::1] out = both
    cdef real[::1] needed = needs
    cdef int64_t[COLUMNS] best
    cdef real[COLUMNS] ones, scores, entropies, terms
    cdef real score = 0, entropy = 0
    cdef real* p
    cdef real* own
    cdef const real* w
    with nogil:
        fill(ones, COLUMNS, 1)
        while first < size:
            n, w = min(size - first, COLUMNS), &weights[first]
            for j in range(k):
                memcpy(&out[k + j, first], &table[j, first], n * sizeof(real))
            find_best(&table[0, first], k, size, n, scores, best)
            soften(&table[0, first], k, size, n, ones, scores)
            fill(entropies, n, 0)
            for j in range(k):
                p, own = &table[j, first], &out[k + j, first]
                for i in range(n):
                    own[i] = 0 if p[i] == 0 else p[i] * (own[i] - scores[i])
                    entropies[i] -= own[i]
                for i in range(n):
                    terms[i] = log_value(log_ratio(1, larger(1 - p[i], 1e-16), 1))
                needed[j] += dot_product(terms, w, n)
            for j in range(k):
                p, own = &table[j, first], &out[k + j, first]
                for i in range(n):
                    own[i] = w[i] * (own[i] + p[i] * (1 + entropies[i]))
                for i in range(n):
                    out[j, first + i] = w[i] * p[i]
            for i in range(n):
                terms[i] = 0 if w[i] == 0 else w[i] * scores[i]
            score += row_sum(terms, n)
            entropy += dot_product(entropies, w, n)
            first += n
    return score, entropy, needs, both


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


cdef struct Podium:
    # For each of some rows, the two greatest scores so far, and whose the greatest is
    real[WIDE] top
    real[WIDE] second
    int64_t[WIDE] best


cdef inline void clear_podium(Podium* podium) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WIDE):
        podium.top[i], podium.second[i], podium.best[i] = -INFINITY, -INFINITY, 0


cdef inline void challenge(Podium* podium, const real* scores, int64_t label) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WIDE):
        podium.second[i] = larger(smaller(scores[i], podium.top[i]), podium.second[i])
        podium.best[i] = label if scores[i] > podium.top[i] else podium.best[i]
        podium.top[i] = larger(scores[i], podium.top[i])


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
                for c in range(min(k - j, 4)):
                    challenge(&podium, four + c * WIDE, j + c)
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
                challenge(&podium, &last[0] if n < WIDE else &table[j, first], j)
            award(&podium, n, &labels[first], &scores[0, first], &scores[1, first])
            first += n
    return result


def capped_sums(const real[:, ::1] table, const real[::1] caps, const real[::1] weights):
    """minimum(table, caps) @ weights"""
    cdef Py_ssize_t i, j, first, n = table.shape[1], whole = n - n % WIDE
    require_shapes(caps.shape[0] == weights.shape[0] == n > 0)
    result = np.empty(table.shape[0])
    cdef real[::1] sums = result
    cdef real[WIDE] lanes
    cdef const real* row
    with nogil:
        for j in range(table.shape[0]):
            row, first = &table[j, 0], 0
            fill(lanes, WIDE, 0)
            while first < whole:
                stay_in_registers(row + first)
                for i in range(WIDE):
                    lanes[i] += smaller(row[first + i], caps[first + i]) * weights[first + i]
                first += WIDE
            for i in range(whole, n):
                lanes[0] += smaller(row[i], caps[i]) * weights[i]
            sums[j] = row_sum(lanes, WIDE)
    return result


def running_sums(const real[::1] x):
    """np.cumsum, which waits on memory for every entry."""
    result = np.empty(x.shape[0])
    cdef real[::1] sums = result
    cdef real total = 0
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        total += x[i]
        sums[i] = total
    return result


def sum_by_label(
    const cython.floating[:, ::1] rows, const real[::1] weights, const int64_t[::1] labels,
    Py_ssize_t k,
):
    """The weighted sum of the rows with each label."""
    cdef Py_ssize_t i, j, n = rows.shape[0], d = rows.shape[1]
    require_shapes(weights.shape[0] == labels.shape[0] == n and d > 0)
    cdef ndarray result = np.zeros((k, d))
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real* own
    cdef const cython.floating* row
    cdef real weight
    with nogil:
        for i in range(n):
            if 0 <= labels[i] < k:
                own, row, weight = sums + labels[i] * d, &rows[i, 0], weights[i]
                for j in range(d):
                    own[j] += weight * row[j]
    return result


cdef inline void add_multiple(real* sums, real factor, const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += factor * x[i]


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
