# Legendre inversion on a finite set: tilt a distribution until its features have given means.
#
# It minimises L = log E exp(theta·(f - target)). Steps are solved with the second moment about
# the target, which is Newton's method on exp(L): the direction is that for L, and the length is
# safe. Where that proves timid, the length grows towards Newton's for L.

cdef struct Moments:
    # Of f - target, under the tilted distribution
    real* level   # L
    real* first
    real* second  # its lower triangle


cdef struct Descent:
    real level     # at the last point accepted
    real promise   # the rate at which it falls along the direction: near 1 when far away
    real size      # the multiple of the direction being tried
    real length    # of the direction: a bound on how far it moves a log-probability
    bint done


cdef inline void tilt_outcome(
    const Tile* t, const real* row, const real* theta, real* centred, real* logit
) noexcept nogil:
    cdef Py_ssize_t i, j, n = t.n
    fill(logit, n, row[t.d])
    for j in range(t.d):
        for i in range(n):
            centred[j * n + i] = row[j] - t.x[0][j * n + i]
            logit[i] += theta[j * n + i] * centred[j * n + i]


cdef void sum_moments(const Tile* t, const real* theta, Moments out, real* centred) noexcept nogil:
    """Each row of the table holds the features of an outcome, and then its log-probability."""
    cdef Py_ssize_t i, j, k, outcome, n = t.n, d = t.d, outcomes = t.table_size // (d + 1)
    cdef real[MOST_LANES] mass, total, weighted
    fill(out.level, n, -INFINITY)
    for outcome in range(outcomes):
        tilt_outcome(t, t.table + outcome * (d + 1), theta, centred, mass)
        for i in range(n):
            out.level[i] = larger(out.level[i], mass[i])
    fill(total, n, 0)
    fill(out.first, d * n, 0)
    fill(out.second, d * d * n, 0)
    for outcome in range(outcomes):
        tilt_outcome(t, t.table + outcome * (d + 1), theta, centred, mass)
        for i in range(n):
            mass[i] = decay(mass[i] - out.level[i])
            total[i] += mass[i]
        for j in range(d):
            for i in range(n):
                weighted[i] = -mass[i] * centred[j * n + i]
                out.first[j * n + i] -= weighted[i]
            for k in range(j + 1):
                subtract_product(out.second + (j * d + k) * n, weighted, centred + k * n, n)
    for i in range(n):
        out.level[i] += log_of(widened(total[i]))
        total[i] = 1 / total[i]
    for j in range(d + d * d):  # the two moments lie one after the other
        for i in range(n):
            out.first[j * n + i] *= total[i]


cdef int _tilt(Tile* t) except -1 nogil:
    """From (target, the range of each feature, the least L that a target inside can give).

    The result is theta, and under it the last step, which is negligible on success.
    """
    cdef Py_ssize_t i, j, k, n = t.n, d = t.d
    cdef real* theta = t.out
    cdef real* direction = t.out + d * n
    cdef Moments moments = Moments(t.scratch, t.scratch + n, t.scratch + (1 + d) * n)
    cdef real* root = moments.second + d * d * n
    cdef real* trial = root + d * d * n
    cdef real* proposal = trial + d * n
    cdef Descent[MOST_LANES] descents
    cdef Descent* lane
    cdef real promise, length
    cdef bint pending
    fill(t.out, 2 * d * n, 0)
    for i in range(n):
        descents[i] = Descent(INFINITY, 0, 1, INFINITY, False)

    for _ in range(2000):  # a step gains at least a nat or so, so this spans float64
        for j in range(d):
            for i in range(n):
                trial[j * n + i] = theta[j * n + i] - descents[i].size * direction[j * n + i]
        sum_moments(t, trial, moments, proposal)
        factorise(moments.second, d, n, 1e-14, root)
        memcpy(proposal, moments.first, d * n * sizeof(real))
        substitute(root, d, 1, n, False, proposal)
        substitute(root, d, 1, n, True, proposal)

        pending = False
        for i in range(n):
            lane = &descents[i]
            if lane.done:
                continue
            promise = length = 0
            for j in range(d):
                k = j * n + i
                promise += proposal[k] * moments.first[k]
                length += fabs(proposal[k]) * t.x[1][k]
            if isfinite(length) and makes_progress(lane, moments.level[i]):
                accept(lane, moments.level[i], promise, length)
                for j in range(d):
                    k = j * n + i
                    theta[k], direction[k] = trial[k] - lane.done * proposal[k], proposal[k]
            else:
                lane.size /= 4
                lane.done = lane.size * min(lane.length, 1e300) < 1e-3 or lane.level == INFINITY
            lane.done |= moments.level[i] < t.x[2][i]
            pending |= not lane.done
        if t.table_size * n > 100_000:
            check_signals()
        if not pending or is_cancelled(t.tasks):
            break
    for i in range(n):
        if descents[i].level == INFINITY or descents[i].promise > 0.5:
            direction[i] = NAN
    return 0


cdef inline bint makes_progress(const Descent* lane, real level) noexcept nogil:
    # A short step is sure to, and its gain may be lost in the rounding of the level.
    cdef real asked = lane.size * lane.promise / 8 - 1e-13 * (1 + fabs(level))
    return lane.size * lane.length < 0.1 or level <= lane.level - asked


cdef inline void accept(Descent* lane, real level, real promise, real length) noexcept nogil:
    # A short step that has stopped shrinking is the noise of the moments.
    lane.done = promise < 0.5 and (length < 1e-9 or lane.length / 2 < length < 1e-3)
    lane.size = min(1 / max(1 - promise, 1e-9), 4 * lane.size)
    lane.level, lane.promise, lane.length = level, promise, length


tilt = kernel(_tilt, "d,d,->2d", 20, scratch="6dd", table_cost=10)  # 1 + 3d + 2dd is 6 at d = 1


# Between two probability vectors, the one feature is r = log(p/q), and its target is the mean at
# which the point m, a multiple of p**a q**(1 - a), is equally far from both:
# KL(m : q) - KL(m : p) = sum(m r) - sum(p - q) = 0.

cdef struct Arc:
    const real* p
    const real* q
    real* ratios  # r, or 0 where either has no mass
    real* point   # not normalised
    Py_ssize_t size
    real mass, first, second  # the sums of the point, times 1, r and r**2


cdef void move_point(Arc* arc, real a) noexcept nogil:
    cdef real[MOST_LANES] products
    cdef real p, q, r, root
    cdef Py_ssize_t i, n, start = 0
    cdef Arc own = arc[0]
    arc.mass = arc.first = arc.second = 0
    while start < own.size:
        n = min(own.size - start, MOST_LANES)
        for i in range(n):
            # Down from the greater mass, in two halves and scaled up, so that nothing underflows
            p, q, r = own.p[start + i], own.q[start + i], own.ratios[start + i]
            root = decay(0.5 * (r * (a - 1) if r > 0 else r * a))
            own.point[start + i] = larger(p, q) * 2.0**500 * root * root if smaller(p, q) else 0
            products[i] = own.point[start + i] * r
        arc.mass += row_sum(own.point + start, n)
        arc.first += row_sum(products, n)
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
    cdef real total, mean, square, miss = 0, trial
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
        if is_settled or fabs(miss) <= 4e-16 * (sqrt(square) + a * square) or low == 1 or high == 0:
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
            arc = Arc(&p[row, 0], &q[row, 0], &ratios[0], &out[row, 3], d, 0, 0, 0)
            find_deepest(&arc, &out[row, 0])
    return result
