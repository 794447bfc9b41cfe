# The work between the matrix products of EM. Tables have a row for each component and a column
# for each observation, so that every loop runs along the observations.

from elementary cimport log_ratio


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
