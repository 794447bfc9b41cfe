# The inner loops of NMF.


def sampled_products(
    const real[:, ::1] left, const real[:, ::1] right, const int64_t[::1] starts,
    const int64_t[::1] columns,
):
    """left @ right.T, at the entries of a CSR matrix."""
    cdef Py_ssize_t row, i, count = columns.shape[0], r = left.shape[1]
    require_shapes(right.shape[1] == r > 0 and starts.shape[0] == left.shape[0] + 1)
    cdef ndarray result = np.zeros(count)
    cdef real* out = <real*>PyArray_DATA(result)
    with nogil:
        for row in range(left.shape[0]):
            for i in range(max(starts[row], 0), min(starts[row + 1], count)):
                if 0 <= columns[i] < right.shape[0]:
                    out[i] = dot_product(&left[row, 0], &right[columns[i], 0], r)
    return result


cdef void ratios(
    const real* x, real* restrict y, real* restrict out, Py_ssize_t n, real power
) noexcept nogil:
    cdef Py_ssize_t i
    cdef real inverse
    if power == 0:
        for i in range(n):
            out[i] = x[i] / y[i]
    elif power == -1 or power == -0.5:
        for i in range(n):
            inverse = 1 / y[i]
            y[i] = inverse if power == -1 else sqrt(inverse)
            out[i] = x[i] * inverse * y[i]
    else:
        for i in range(n):
            out[i] = wide.exponential(power * log_of(widened(y[i])))
        for i in range(n):
            y[i], out[i] = out[i], x[i] * out[i] / y[i]


def beta_ratios(const real[::1] x, real[::1] y, real[::1] out, real power):
    """Overwrite y with y**power, and put x y**(power - 1) in `out`. y is positive."""
    require_shapes(y.shape[0] == out.shape[0] == x.shape[0] > 0)
    with nogil:
        ratios(&x[0], &y[0], &out[0], x.shape[0], power)


def beta_pulls(const real[:, :] x, left, const real[:, :] right, real power):
    """left.T times each of the `beta_ratios` of x to left @ right, which never leave the cache."""
    cdef const real[:, ::1] rows = np.ascontiguousarray(left)
    cdef const real[:, ::1] columns = np.ascontiguousarray(left.T)
    cdef Py_ssize_t size = x.shape[0], width = x.shape[1], r = right.shape[0]
    require_shapes(rows.shape[0] == size and rows.shape[1] == r > 0 and right.shape[1] == width)
    cdef Py_ssize_t down = x.strides[0] // 8, across = x.strides[1] // 8
    result = np.empty((2, r, width))
    cdef real[:, :, ::1] out = result
    cdef real[:, :, ::1] own = aligned_panels(1, r), sums = aligned_panels(2, r + 3)
    cdef real[:, :, ::1] staged = aligned_panels(2, 64), memory = aligned_panels(1, 4)
    cdef real* four = &memory[0, 0, 0]
    cdef real[4] zeros
    cdef real* y
    cdef const real* ahead
    cdef Py_ssize_t a, i, j, n, lane, lanes, side, panel, start, first
    with nogil:
        fill(zeros, 4, 0)
        for panel in range((width + WIDE - 1) // WIDE):
            start, lanes = panel * WIDE, min(width - panel * WIDE, WIDE)
            fill(&sums[0, 0, 0], 2 * (r + 3) * WIDE, 0)
            for j in range(r):
                copy_lanes(&right[j, start], lanes, right.strides[1] // 8, &own[0, j, 0])
            for first in range(0, size, 64):
                n = min(size - first, 64)
                for i in range(0, n, 4):
                    y = &staged[1, i, 0]
                    score_four(&own[0, 0, 0], &rows[first + i, 0], r, zeros, r, n - i, y)
                    for a in range(i, min(n, i + 4)):
                        copy_lanes(&x[first + a, start], lanes, across, four + (a - i) * WIDE)
                        ahead = &x[first + a, start] + 24 * down + a % 8 * across
                        for lane in range(WIDE // 8):  # every line, whichever way x is laid out
                            __builtin_prefetch(ahead + 8 * lane * across)
                    ratios(four, y, &staged[0, i, 0], 4 * WIDE, power)
                for side in range(2):
                    y = &staged[side, 0, 0]
                    for j in range(0, r, 4):
                        score_four(y, &columns[j, first], size, zeros, n, r - j, four)
                        add_multiple(&sums[side, j, 0], 1, four, 4 * WIDE)
            for side in range(2):
                for j in range(r):
                    memcpy(&out[side, j, start], &sums[side, j, 0], lanes * sizeof(real))
    return result


cdef inline void descend_lanes(
    Tile* t, Py_ssize_t j, Py_ssize_t first, Py_ssize_t n, real step
) noexcept nogil:
    cdef real[WIDE] slope
    cdef real* w = t.out + first
    cdef real least = t.x[3][0]
    cdef Py_ssize_t i, k
    for i in range(n):
        slope[i] = t.x[1][j * t.n + first + i]
    for k in range(t.d):
        stay_in_registers(t.table)
        add_multiple(slope, -t.table[j * t.d + k], w + k * t.n, n)
    for i in range(n):
        w[j * t.n + i] = larger(w[j * t.n + i] + step * slope[i], least)


cdef int _descend(Tile* t) except -1 nogil:
    """Sweeps of exact steps in each entry of w, above a floor, for w @ table @ w/2 - pull @ w."""
    require_table(t, t.d * t.d)
    cdef Py_ssize_t j, panel, _sweep, whole = t.n - t.n % WIDE
    cdef real step
    memcpy(t.out, t.x[0], t.d * t.n * sizeof(real))
    for _sweep in range(<Py_ssize_t>t.x[2][0]):
        for j in range(t.d):
            step = 1 / t.table[j * t.d + j]
            for panel in range(t.n // WIDE):  # a constant length stays in registers
                descend_lanes(t, j, panel * WIDE, WIDE, step)
            if whole < t.n:
                descend_lanes(t, j, whole, t.n - whole, step)
    return 0


cdef inline real one_carried_on(real new, real old, real pace, real least) noexcept nogil:
    """By a power of the last ratio, which counts as no more than 2 either way."""
    cdef real log = log_value(log_ratio(smaller(larger(new / old, 0.5), 2), 1, 1))
    return larger(least, new + new * wide.exp_minus_one(pace * log))


cdef int _carried_on(Tile* tile) except -1 nogil:
    return each(tile, <OfFour>one_carried_on)


carried_on = formula(_carried_on, 4, 3)
descend = kernel(_descend, "d,d,,->d", 2, "0", 0.5)
