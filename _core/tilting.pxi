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
