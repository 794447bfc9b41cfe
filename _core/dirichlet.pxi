# Legendre inversion for the Dirichlet family, in O(d) a step.
#
# Given the total A, each digamma(A) - digamma(a) = -eta fixes one concentration a. Their sum is
# a concave function of A, so Newton's method for A falls monotonically from an upper bound. Each
# a is held as the odds (A - a)/a, in which its own equation is concave and is solved from below.

cdef struct Totals:
    # For each lane
    real[MOST_LANES] total, excess
    real[MOST_LANES] slope     # minus the derivative of the surplus in log(total), at the root
    real[MOST_LANES] by_gains  # the surplus, sum(a)/A - 1, in a form for large A
    real[MOST_LANES] by_shares, majorities  # and in one for small A, as two parts
    real[MOST_LANES] change    # the largest relative step


cdef void refine_odds(
    const real* eta, real* odds, real* drift, Totals* t, Py_ssize_t n
) noexcept nogil:
    """One Newton step for one coordinate. `drift` is d log(1 + odds)/d log(total)."""
    cdef real a, miss, inverse, fall, share, gain
    cdef Rise rise
    cdef Py_ssize_t i
    for i in range(n):
        a = t.total[i] / (1 + odds[i])
        rise = log_gamma.rise(a, a * odds[i])
        miss, inverse = -eta[i] - rise.digamma, 1 / (1 + rise.excess)
        odds[i] = larger(0, odds[i] + (1 + odds[i]) * miss * inverse)
        # Where one coordinate has nearly all the mass, the difference would be only rounding.
        fall = rise.excess * odds[i] if odds[i] < 1e-10 else rise.excess - t.excess[i]
        drift[i] = inverse * fall
        share, gain = 1 / (1 + odds[i]), rise.rest + miss * rise.excess * inverse
        t.slope[i] += share * drift[i]
        t.by_gains[i] += share * one_minus_decay(larger(0, gain))
        t.by_shares[i] += -share * odds[i] if odds[i] < 1 else share
        t.majorities[i] += 1.0 if odds[i] < 1 else 0.0
        t.change[i] = larger(t.change[i], magnitude(miss) * larger(inverse, -1 / eta[i]))


cdef int _dirichlet_concentration(Tile* tile) except -1 nogil:
    """From eta and its deficit, 1 - sum(exp(eta)). Failure leaves NaN."""
    cdef Py_ssize_t i, j, k, n = tile.n, d = tile.d
    cdef const real* eta = tile.x[0]
    cdef const real* deficit = tile.x[1]
    cdef real* odds = tile.out
    cdef real* drift = tile.scratch
    cdef Totals t
    cdef real[MOST_LANES] factor
    cdef real surplus, held
    cdef word pending

    # The bounds come from digamma(x) > log(x - 1/2).
    for i in range(n):
        t.total[i] = 0.5 * (d - 1) / deficit[i] if deficit[i] > 0 else NAN
    for j in range(d):
        for i in range(n):
            k = j * n + i
            odds[k] = one_minus_decay(-eta[k]) * t.total[i] / (decay(eta[k]) * t.total[i] + 0.5)
    for i in range(n):
        t.total[i] += 0.5

    for _ in range(1500):  # the total at least halves, so this is enough for all of float64
        for i in range(n):
            t.excess[i] = log_gamma.excess(t.total[i])
            t.by_gains[i], t.majorities[i] = -deficit[i], -1
            t.slope[i] = t.by_shares[i] = t.change[i] = 0
        for j in range(d):
            refine_odds(eta + j * n, odds + j * n, drift + j * n, &t, n)
        pending = 0
        for i in range(n):
            surplus = t.by_shares[i] + t.majorities[i] if t.total[i] < 1 else t.by_gains[i]
            factor[i] = t.slope[i] / (t.slope[i] - smaller(0.5 * t.slope[i], surplus))
            factor[i] = 1 if t.change[i] > 0.1 else factor[i]  # the odds are not yet near enough
            t.total[i] *= factor[i]
            t.change[i] = larger(t.change[i], magnitude(factor[i] - 1))
            pending |= t.change[i] > 1e-10
        for j in range(d):  # follow the tangent, which keeps the odds below their root
            for i in range(n):
                k = j * n + i
                held = drift[k] * (1 - factor[i])
                odds[k] = larger(0, (odds[k] * factor[i] - held) / (factor[i] + held))
        if not pending:
            break

    for j in range(d):
        for i in range(n):
            odds[j * n + i] = t.total[i] / (1 + odds[j * n + i]) if t.change[i] <= 1e-10 else NAN
    return 0


dirichlet_concentration = kernel(_dirichlet_concentration, "d,->d", 50, scratch="d")
