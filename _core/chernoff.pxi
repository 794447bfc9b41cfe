# The deepest point of the Bhattacharyya arc between two probability vectors.
#
# It is the multiple m of p**a q**(1 - a) that is equally far from both. With r = log(p/q),
# KL(m : q) - KL(m : p) = sum(m r) - sum(p - q) = 0.

cdef struct Arc:
    const real* p
    const real* q
    real* ratios  # r, or 0 where either has no mass
    real* point   # not normalised
    Py_ssize_t size
    real mass, first, bulk, second  # the sums of the point, times 1, r, |r| and r**2


cdef void move_point(Arc* arc, real a) noexcept nogil:
    cdef real[MOST_LANES] products, sizes
    cdef real p, q, r, root
    cdef Py_ssize_t i, n, start = 0
    cdef Arc own = arc[0]
    arc.mass = arc.first = arc.bulk = arc.second = 0
    while start < own.size:
        n = min(own.size - start, MOST_LANES)
        for i in range(n):
            # Down from the greater mass, in two halves and scaled up, so that nothing underflows
            p, q, r = own.p[start + i], own.q[start + i], own.ratios[start + i]
            root = decay(0.5 * (r * (a - 1) if r > 0 else r * a))
            own.point[start + i] = larger(p, q) * 2.0**500 * root * root if smaller(p, q) else 0
            products[i] = own.point[start + i] * r
            sizes[i] = magnitude(products[i])
        arc.mass += row_sum(own.point + start, n)
        arc.first += row_sum(products, n)
        arc.bulk += row_sum(sizes, n)
        arc.second += dot_product(products, own.ratios + start, n)
        start += n


cdef void find_deepest(Arc* arc, real* out) noexcept nogil:
    """Newton's method, which tries an end or bisects where it would leave the bracket or crawl."""
    cdef Py_ssize_t i, steps, d = arc.size
    cdef const real* p = arc.p
    cdef const real* q = arc.q
    cdef real* ratios = arc.ratios
    cdef real* point = arc.point
    for i in range(d):
        ratios[i] = log_value(wide.wide_log(widened(p[i]), widened(q[i]), p[i] - q[i]))
        ratios[i], point[i] = ratios[i] if smaller(p[i], q[i]) else 0, p[i] - q[i]
    cdef real excess = row_sum(point, d), of_q = row_sum(q, d)
    cdef real a = 0.5, low = -1, high = 2, step = 4, earlier = 4  # no end has been tried
    cdef real total, mean, square, rounding, miss = 0, trial
    cdef bint is_settled = False
    for steps in range(1, 200):
        move_point(arc, a)
        if not arc.mass:
            break
        # The point has the total between those of p and q, so their rounding adds no divergence.
        total, mean, square = of_q + a * excess, arc.first / arc.mass, arc.second / arc.mass
        miss = excess - total * mean
        low, high = a if miss > 0 else low, a if miss < 0 else high
        trial = a + miss / larger(square - mean * mean, 0)
        rounding = 4e-16 * (arc.bulk / arc.mass + a * square)
        if is_settled or fabs(miss) <= rounding or low == 1 or high == 0:
            break
        if larger(low, 0) < trial < smaller(high, 1) and fabs(trial - a) < 0.5 * earlier:
            is_settled = fabs(trial - a) < 1e-10  # the next step would be only rounding
        else:
            trial = 0 if low < 0 else 1 if high > 1 else 0.5 * (low + high)
        if trial == low or trial == high:
            break
        earlier, step, a = step, fabs(trial - a), trial
    cdef real scale = total / arc.mass if arc.mass else 0
    for i in range(d):
        point[i] = point[i] * scale if scale else p[i]
    out[0], out[1], out[2] = a, miss, steps


def chernoff_points(const real[:, ::1] p, const real[:, ::1] q):
    """For each pair of rows: the power of p, the miss, the steps taken, and then the point.

    If they share no mass, the point is p.
    """
    cdef Py_ssize_t row, n = p.shape[0], d = p.shape[1]
    require_shapes(q.shape[0] == n and q.shape[1] == d > 0)
    result = np.empty((n, 3 + d))
    cdef real[:, ::1] out = result
    cdef real[::1] ratios = np.empty(d)
    cdef Arc arc
    with nogil:
        for row in range(n):
            arc = Arc(&p[row, 0], &q[row, 0], &ratios[0], &out[row, 3], d, 0, 0, 0, 0)
            find_deepest(&arc, &out[row, 0])
    return result
