# Mean field: each variable in turn believes the expected logarithms of its factors.

@cython.final
cdef class MeanField:
    """`logs` are the layout's tables, in which a penalty may stand for log 0."""

    cdef const int64_t[::1] offsets, scope_starts, table_starts, incident_starts
    cdef const int32_t[::1] scope, incident, factor_of
    cdef const real[::1] logs, unary
    cdef real[::1] masses, joint, expected
    cdef bint parity

    def __init__(self, layout, unary, logs):
        self.offsets, self.scope_starts = layout.offsets, layout.scope_starts
        self.scope, self.table_starts, self.logs = layout.scope, layout.table_starts, logs
        self.incident_starts, self.incident = layout.incidence
        self.factor_of, self.unary, self.parity = layout.factor_of, unary, layout.parity
        self.masses = np.empty(len(unary))
        self.joint, self.expected = np.empty((2, layout.widest))
        require_shapes(len(unary) == len(layout.unary) and len(logs) == len(layout.logs))

    cdef inline Py_ssize_t size(self, Py_ssize_t variable) noexcept nogil:
        return self.offsets[variable + 1] - self.offsets[variable]

    cdef inline void expect(self, Py_ssize_t edge) noexcept nogil:
        """The mean logarithm of the edge's factor, for each state of its variable."""
        cdef Py_ssize_t other, factor = self.factor_of[edge]
        cdef Py_ssize_t first = self.scope_starts[factor], stop = self.scope_starts[factor + 1]
        cdef const real* table = &self.logs[self.table_starts[factor]]
        cdef const real* own
        cdef real even = 1, odd = 0
        if not self.parity:
            self.expect_table(table, first, stop, edge)
            return
        for other in range(first, stop - 1):
            own = &self.masses[2 * <Py_ssize_t>self.scope[other + (other >= edge)]]
            even, odd = even * own[1] + odd * own[0], even * own[0] + odd * own[1]
        self.expected[0] = even * table[1] + odd * table[0]
        self.expected[1] = even * table[0] + odd * table[1]

    cdef void expect_table(
        self, const real* table, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t edge
    ) noexcept nogil:
        cdef Py_ssize_t other, x, i, variable, inner = 1, count = 1
        cdef real* joint = &self.joint[0]
        cdef real mass
        joint[0] = 1
        for other in range(stop - 1, first - 1, -1):
            variable, inner = self.scope[other], count if other == edge else inner
            for x in range(self.size(variable) - 1, -1, -1):
                mass = 1 if other == edge else self.masses[self.offsets[variable] + x]
                for i in range(count):
                    joint[x * count + i] = joint[i] * mass
            count *= self.size(variable)
        for i in range(count):
            joint[i] = weighted(joint[i], table[i])
        for x in range(self.size(self.scope[edge])):
            self.expected[x] = slice_sum(joint, count, self.size(self.scope[edge]), inner, x)

    cdef inline void normalize(self, real* beliefs, Py_ssize_t variable) noexcept nogil:
        """In place, and as masses."""
        cdef Py_ssize_t x, n = self.size(variable)
        cdef real* belief = beliefs + self.offsets[variable]
        cdef real* masses = &self.masses[self.offsets[variable]]
        cdef real top = largest(belief, n)
        exponentiate(belief, n, top, masses)
        cdef real total = row_sum(masses, n), level = log(total)
        for x in range(n):
            belief[x], masses[x] = (belief[x] - top) - level, masses[x] / total

    def sweep(self, real[::1] beliefs):
        """Update logarithms of beliefs, which need not come normalised."""
        require_shapes(beliefs.shape[0] == self.masses.shape[0])
        cdef Py_ssize_t variable, i, x, n
        cdef real* belief
        cdef real top
        with nogil:
            for variable in range(self.offsets.shape[0] - 1):
                self.normalize(&beliefs[0], variable)
            for variable in range(self.offsets.shape[0] - 1):
                belief, n = &beliefs[self.offsets[variable]], self.size(variable)
                for x in range(n):
                    belief[x] = self.unary[self.offsets[variable] + x]
                for i in range(self.incident_starts[variable], self.incident_starts[variable + 1]):
                    self.expect(self.incident[i])
                    top = largest(&self.expected[0], n)  # it must not round the others away
                    for x in range(n):
                        belief[x] += self.expected[x] - top
                self.normalize(&beliefs[0], variable)

    def free_energy(self, const real[::1] beliefs):
        require_shapes(beliefs.shape[0] == self.masses.shape[0])
        cdef Py_ssize_t factor, x, variable, n = beliefs.shape[0]
        cdef real[::1] terms = np.zeros(self.table_starts.shape[0] + n)
        with nogil:
            exponentiate(&beliefs[0], n, 0, &self.masses[0])
            for x in range(n):
                terms[x] = weighted(self.masses[x], beliefs[x] - self.unary[x])
            for factor in range(self.table_starts.shape[0]):
                self.expect(self.scope_starts[factor])
                variable = self.scope[self.scope_starts[factor]]
                for x in range(self.size(variable)):
                    terms[n + factor] -= weighted(
                        self.masses[self.offsets[variable] + x], self.expected[x]
                    )
        return float(np.sum(terms))
